"""Graphs on a real scheduler, with two worker processes on loopback."""

import os
import signal

import dask.array as da
import distributed
import kernelgraph as kg
import numpy as np
import psutil
import pytest
from kernelgraph.dask import map_blocks, map_items
from scipy import ndimage
from support import OPS, fails, scaling

MEMORY_LIMIT = 700 << 20

BLUR = """
@group(0) @binding(0) var<storage> image: array<f32>;
@group(0) @binding(1) var<storage, read_write> blurred: array<f32>;
@group(0) @binding(2) var<uniform> size: vec2i;
@compute @workgroup_size(8, 8) fn blur(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(id.xy);
    if any(at >= size) { return; }
    var total = 0.0;
    for (var i = 0; i < 25; i++) {
        let near = clamp(at + vec2(i % 5, i / 5) - 2, vec2(0), size - 1);
        total += image[near.y * size.x + near.x];
    }
    blurred[at.y * size.x + at.x] = total / 25.0;
}"""


def blurring():
    graph = kg.Graph()
    image = graph.buffer("image", np.zeros((1, 1)))
    size, blurred = image.shape[::-1], graph.buffer("blurred", shape=image.shape)
    graph.launch(graph.module(BLUR).blur(image=image, blurred=blurred, size=size), threads=size)
    return graph


def cluster(folder):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": folder}
    return distributed.Client(n_workers=2, threads_per_worker=1, memory_limit=MEMORY_LIMIT, **options)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture
def own_client(tmp_path):
    """New workers that no other test meets. `Client.restart` can lose a worker that was still starting."""
    with cluster(tmp_path) as client:
        yield client


IMAGE = np.random.default_rng(1).random((203, 150))


@pytest.mark.parametrize(("boundary", "mode"), [("reflect", "reflect"), ("periodic", "wrap"), (0, "constant")])
def test_a_blur_over_blocks_is_scipys_over_the_whole(client, boundary, mode):
    blurred = map_blocks(blurring(), {"image": da.from_array(IMAGE, 64)}, "blurred", depth=2, boundary=boundary)
    assert (blurred.shape, blurred.dtype) == (IMAGE.shape, np.float32)
    np.testing.assert_allclose(blurred.compute(), ndimage.uniform_filter(IMAGE, 5, mode=mode), atol=1e-6)


def test_a_worker_is_killed_half_way(own_client, tmp_path):
    def fatal(block, block_id):
        if block_id == (3, 2) and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    blurred = map_blocks(blurring(), {"image": da.from_array(IMAGE, 32)}, "blurred", depth=2)
    found = blurred.map_blocks(fatal, meta=blurred._meta).compute()
    assert (tmp_path / "killed").exists()
    np.testing.assert_allclose(found, ndimage.uniform_filter(IMAGE, 5), atol=1e-6)
    own_client.wait_for_workers(2, timeout=120)


def test_workers_take_different_devices_and_compile_once(own_client):
    def used():
        from kernelgraph import _worker

        return _worker.device([0, 1]).adapter.index, _worker._compile.cache_info().misses

    # A new worker must not keep the device that it was given outside any task.
    assert {index for index, _ in own_client.run(used).values()} == {0}
    doubled = map_blocks(scaling().graph, {"x": da.arange(4000, chunks=100)}, "y", devices=[0, 1])
    assert doubled.compute().tolist() == [*range(0, 8000, 2)]
    tasks = [own_client.submit(used, workers=it, pure=False) for it in own_client.nthreads()]
    devices, compiles = zip(*own_client.gather(tasks), strict=True)
    assert sorted(devices) == [0, 1]
    assert max(compiles) == 1


def test_memory_stays_flat_over_an_array_of_several_times_the_limit(client):
    def resident_after(blocks):
        ones = da.ones(blocks << 20, dtype=np.float32, chunks=1 << 20)
        assert map_blocks(scaling().graph, {"x": ones}, "y").sum(dtype=np.float64).compute() == 2 * ones.size
        return client.run(lambda: (os.getpid(), psutil.Process().memory_info().rss))

    before, after = resident_after(40), resident_after(3 * MEMORY_LIMIT >> 22)
    assert before.keys() == after.keys()
    for worker, (process, resident) in after.items():
        assert process == before[worker][0]
        assert resident < before[worker][1] + (80 << 20)


def test_each_item_starts_from_the_same_state(client):
    it = scaling()
    total = it.graph.buffer("total", [100.0])
    it.graph.launch(it.ops.add(output=total, value=1), threads=1)
    it.graph.copy(total, it.y[:1])
    items = [np.arange(2 + n % 2) for n in range(8)]
    found = map_items(it.graph, items, it.y, input=it.x, set={it.gain: 3}).compute()
    assert [it.tolist() for it in found] == [[101, 3], [101, 3, 6]] * 4


def test_an_error_in_a_worker_arrives_whole(client):
    graph = kg.Graph()
    graph.launch(graph.module(OPS).count_down(words=graph.buffer("words", [1])), threads=1)
    with fails("value", "`words[0]` is -1"):
        map_items(graph, [[-1]], "words", input="words").compute()


def test_a_halo_takes_any_axis_and_any_number(client):
    image = np.arange(12).reshape(1, 12)
    blurred = map_blocks(blurring(), {"image": da.from_array(image, 4)}, "blurred", depth={-1: 2}, boundary=0.5)
    expected = ndimage.uniform_filter1d(image / 1, 5, mode="constant", cval=0.5)
    np.testing.assert_allclose(blurred.compute(), expected, atol=1e-5)
    with fails("value", "2 axes"):
        map_blocks(blurring(), {"image": image}, "blurred", depth={2: 1})
