"""Times graphs and transfers against wgpu-py, a replay, and what Dask adds to its blocks.

    python bench/main.py [--quick] [GRAPH.json...]

A graph may have a phase `init`. Both sides must give the same outputs. Give `programs` the file
`replay.json` for the same replay in Rust.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array
import distributed
import kernelgraph
import numpy as np
import wgpu
from by_hand import ByHand
from kernelgraph.dask import map_blocks

IS_QUICK = "--quick" in sys.argv
ROUNDS, SAMPLES = (1, 2) if IS_QUICK else (5, 40)

STEP = """
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> turns: u32;
@compute @workgroup_size(64) fn step(@builtin(global_invocation_id) id: vec3u) {
    var word = x[id.x];
    for (var turn = 0u; turn < turns; turn++) { word = (word ^ (word >> 7u)) * 747796405u + 1u; }
    x[id.x] = word;
}"""


def medians(*sides: Callable[[], object], samples: int = SAMPLES) -> list[float]:
    """The microseconds of each side. They take turns, and the first half of a turn warms the device up."""
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(ROUNDS):
        for side, own in zip(sides, times, strict=True):
            for sample in range(samples):
                start = time.perf_counter()
                side()
                own += [1e6 * (time.perf_counter() - start)] * (sample >= samples // 2)
    return [statistics.median(it) for it in times]


def row(*cells: str | float) -> None:
    print("|", " | ".join(it if isinstance(it, str) else f"{it:.2f}" for it in cells), "|", flush=True)


def gain(device: Any, name: str, keys: dict[str, Any]) -> float:
    graph = kernelgraph.load(keys)
    theirs, ours = ByHand(device, keys, graph.kernel_info()), graph.compile()
    for phase in ["init"] * any(it.get("phase") == "init" for it in keys["nodes"]) + [None, None]:
        theirs.run(phase)
        ours.run(phase)
    for output in keys["outputs"]:
        found = ours.read(output)
        expected = np.frombuffer(device.queue.read_buffer(theirs.buffers[output]), found.dtype)
        assert expected.any()
        np.testing.assert_allclose(found, expected, 0, 2e-3 * abs(expected).max() if found.dtype.kind == "f" else 0)

    def by_hand() -> None:
        theirs.run()
        theirs.finish()

    slow, quick = medians(by_hand, lambda: ours.run().wait())
    row(name, slow, quick, slow / quick)
    return slow / quick


def stepping(length: int, turns: int) -> dict[str, Any]:
    return {
        "outputs": ["x"],
        "parameters": {"turns": turns},
        "kernels": {"step": {"source": STEP}},
        "buffers": {"x": {"type": "u32", "len": length, "persistent": True}},
        "nodes": [{"kernel": "step", "threads": "x.len", "bind": {"x": "x", "turns": "turns"}}],
    }


def transfers(device: Any) -> None:
    data = np.arange(1 << (16 if IS_QUICK else 26), dtype=np.uint32)
    buffer = device.create_buffer(size=data.nbytes, usage="STORAGE|COPY_SRC|COPY_DST")
    program = kernelgraph.load(stepping(data.size, 1) | {"nodes": []}).compile()

    def their_write() -> None:
        device.queue.write_buffer(buffer, 0, data)
        device.queue.submit([])
        device._poll_wait()

    def our_write() -> None:
        program.write("x", data)
        program.finish()

    def their_read() -> Any:
        return np.frombuffer(device.queue.read_buffer(buffer), np.uint32)

    for name, sides in {"in": (their_write, our_write), "out": (their_read, lambda: program.read("x"))}.items():
        slow, quick = medians(*sides, samples=4)
        row(f"{data.nbytes >> 20} MB {name}", slow, quick, slow / quick)
    assert np.array_equal(their_read(), data) and np.array_equal(program.read("x"), data)


def replay() -> None:
    program = kernelgraph.load(Path(__file__).with_name("replay.json")).compile()
    (latency,) = medians(lambda: program.run().wait(), samples=50 * SAMPLES)
    print(f"\nA replay of one small dispatch takes {latency:.1f} µs.")


def dask_blocks() -> None:
    length, blocks = (1 << 10, 4) if IS_QUICK else (1 << 20, 60)
    graph, ones = kernelgraph.load(stepping(length, 1)), np.ones(length, np.uint32)
    program, turns, seconds = graph.compile(), 1, 0.0

    def block() -> int:
        program.write("x", ones)
        program.run()
        return int(program.read("x").sum(dtype=np.uint64))

    while not seconds or (seconds < 0.095 and not IS_QUICK):
        turns = int(turns * min(10, 0.1 / seconds)) if seconds else 100
        program.set("turns", turns)
        seconds = medians(block, samples=2)[0] / 1e6
    # One worker has the device to itself, so that its blocks take as long as these.
    with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        array = dask.array.ones(blocks * length, dtype=np.uint32, chunks=length)
        total = map_blocks(graph, {"x": array}, "x", set={"turns": turns}).sum(dtype=np.uint64)
        assert total.compute() == blocks * block()
        start = time.perf_counter()
        total.compute()
        over = (time.perf_counter() - start) / (blocks * seconds) - 1
    print(f"Dask adds {over:.1%} to {blocks} blocks of {1000 * seconds:.0f} ms.")


def main() -> None:
    adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
    device = adapter.request_device_sync()
    print(f"{adapter.summary}, {kernelgraph.Device()}\n")
    row("what", "wgpu-py, µs", "kernelgraph, µs", "speed-up")
    launch = {"kernel": "step", "threads": 64, "bind": {"x": "x", "turns": 1}}
    gain(device, "one small dispatch", stepping(64, 1) | {"parameters": {}, "nodes": [launch]})
    paths = [Path(it) for it in sys.argv[1:] if it != "--quick"]
    if gains := [gain(device, it.stem, json.loads(it.read_text())) for it in paths]:
        row("geometric mean of the files", "", "", statistics.geometric_mean(gains))
    transfers(device)
    replay()
    dask_blocks()


if __name__ == "__main__":
    main()
