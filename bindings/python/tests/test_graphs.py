"""Building and running graphs."""

import base64
import json
import pickle
import subprocess
from xml.etree import ElementTree

import kernelgraph as kg
import numpy as np
import pytest
from support import BINARIES, OPS, ROOT, fails, scaling, step


def test_parameters_writes_and_reads_take_effect_in_order():
    it = scaling()
    program = it.graph.compile(it.y)
    program.run()
    first = program.read_later(it.y)
    program.set(it.gain, 0.5)
    program.write(it.x, [10], start=1)
    assert step(program, it.y) == [0.5, 5, 1.5]
    assert first.wait().tolist() == first.wait().tolist() == [2, 4, 6]
    assert program.read(it.y, start=1, stop=2).tolist() == [5]


def test_what_no_output_needs_is_not_compiled():
    it = scaling()
    it.graph.launch(it.ops.count_down(words=it.graph.buffer("unused", [5])), threads=1, name="idle")
    assert [(node.name, node.is_live) for node in it.graph.plan(it.y).nodes] == [("scale", True), ("idle", False)]
    assert it.graph.compile(it.y).stats().kernels == ["scale"]


def test_a_dict_is_a_uniform():
    it = scaling()
    affine = {"gain": it.gain, "offset": np.array([0, 100])}
    it.graph.launch(it.ops.transform(input=it.x, output=it.y, affine=affine), threads=1)
    assert step(it.graph.compile(it.y), it.y) == [102, 4, 6]


def test_blocks_counts_and_overrides():
    graph = kg.Graph()
    ops, turns = graph.module(OPS), graph.count("turns", 4, 10)
    total, flag, off = graph.buffer("total", shape=1), graph.buffer("flag", [6]), graph.buffer("off", [0])
    with graph.repeat(turns) as turn:
        graph.launch(ops.tally(words=total, number=turn), threads=1)
    with graph.repeat(100, while_=flag):
        graph.launch(ops.kernel("count_down", STEP=2)(words=flag), threads=1)
        graph.launch(ops.tally(words=total, number=100), threads=1)
    with graph.when(off):
        graph.clear(total)
    program = graph.compile(total)
    assert step(program, total) == [306]
    program.set(turns, 10)
    assert step(program, total) == [45]
    assert program.exhausted_loops() == []


def test_a_subgraph_is_inlined_by_its_ports():
    inner = kg.Graph()
    inner.launch(inner.module(OPS).add(output=inner.port("target"), value=inner.port("amount")), threads=3)
    graph = kg.Graph()
    x = graph.buffer("x", [1, 2, 3])
    graph.inline(inner(target=x, amount=10))
    graph.inline(inner(target=x, amount=0.5))
    assert step(graph.compile(x), x) == [11.5, 12.5, 13.5]


def counter():
    graph = kg.Graph()
    ops, state = graph.module(OPS), graph.buffer("state", shape=(2, 2), persistent=True)
    with graph.phase("setup"):
        graph.launch(ops.add(output=state, value=100), threads=state.len)
    graph.launch(ops.add(output=state, value=1), threads=state.len)
    return graph


def test_phases_share_a_state_that_is_saved_and_resized():
    program = counter().compile("state")
    program.run("setup")
    assert step(program, "state") == [[101, 101]] * 2
    restored = counter().compile("state")
    restored.restore_state(program.save_state())
    restored.resize("state", (1, 3))
    assert step(restored, "state") == [[102, 102, 1]]
    assert step(restored, "state", "setup") == [[202, 202, 101]]
    with fails("name", "`set_up`", "`setup`"):
        program.run("set_up")


def test_primitives_agree_with_numpy():
    data = np.random.default_rng(1).integers(-50, 50, 5000)
    graph = kg.Graph()
    keys, order = graph.buffer("keys", data), graph.buffer("order", np.arange(data.size))
    sums, total = graph.buffer("sums", shape=keys.shape), graph.buffer("total", shape=1)
    graph.scan(keys, sums)
    graph.sum(keys, total, count=100)
    graph.sort(keys, order)
    program = graph.compile([order, sums, total])
    assert step(program, order) == np.argsort(data, kind="stable").tolist()
    assert program.read(sums).tolist() == (np.cumsum(data) - data).tolist()
    assert program.read(total) == data[:100].sum()


def test_a_tuning_changes_no_result_and_is_taken_back():
    it = scaling(np.arange(10_000))
    program = it.graph.compile(it.y)
    tuning = program.tune(0.2)
    assert step(program, it.y) == step(it.graph.compile(it.y, tuning=tuning), it.y) == [*range(0, 20_000, 2)]


def test_a_capture_has_the_timings_and_the_outputs():
    file = json.loads(scaling().graph.compile("y").capture(title="scaling"))
    run = file["capture"]["run"]
    assert (file["format"], file["capture"]["title"]) == ("kernelgraph-capture", "scaling")
    assert run["spans"][-1]["label"] == "scale"
    assert np.frombuffer(base64.b64decode(run["outputs"][0]["base64"]), np.float32).tolist() == [2, 4, 6]


def test_modules_whose_names_differ_only_in_spelling_stay_apart():
    graph = kg.Graph()
    x = graph.buffer("x", [0])
    for name, factor in [("ops.wgsl", 1), ("./ops.wgsl", 10), ("a\\..\\ops.wgsl", 100)]:
        ops = graph.module(OPS.replace("+= value", f"+= value * {factor}"), name)
        graph.launch(ops.add(output=x, value=1), threads=1)
    assert step(graph.compile(x), x) == [111]


def test_a_check_finds_a_race_and_the_checked_mode_a_stray_index():
    it = scaling()
    words = it.graph.buffer("words", shape=1)
    it.graph.launch(it.ops.race(words=words), threads=64, name="racy")
    it.graph.launch(it.ops.stray(output=it.y, value=7), threads=1, name="far")
    (finding,) = it.graph.check(words).findings
    assert (finding.kind, finding.node, finding.location.file) == ("race", "racy", "ops.wgsl")
    with fails("finding", "7") as caught:
        step(it.graph.compile(it.y, checked=True), it.y)
    assert (caught.value.node, caught.value.findings[0].kind) == ("far", "out_of_bounds")
    assert scaling().graph.check("y").outputs["y"].tolist() == [2, 4, 6]


def test_errors_name_the_node_and_the_place():
    with fails("shader", "nothing") as caught:
        kg.Graph().module("@compute @workgroup_size(1)\nfn main() { nothing(); }", "bad.wgsl")
    assert caught.value.location == kg.Location("bad.wgsl", 2, 13)
    it = scaling()
    it.graph.launch(it.ops.add(output=it.y), threads=1, name="lacking")
    with fails("binding", "`value`") as caught:
        it.graph.compile(it.y)
    assert pickle.loads(pickle.dumps(caught.value)).node == "lacking"
    with fails("handle", "another graph"):
        kg.Graph().clear(it.y)


def test_a_closed_program_refuses_calls():
    with scaling().graph.compile("y") as program:
        program.run()
    with fails("usage", "closed"):
        program.run()


def test_a_dict_is_a_graph():
    structure = {
        "outputs": ["y"],
        "kernels": {"scale": {"source": OPS}},
        "buffers": {"x": {"data": np.ones(2)}, "y": {"type": "f32", "len": "x.len"}},
        "nodes": [{"kernel": "scale", "threads": "x.len", "bind": {"input": "x", "output": "y", "value": 3}}],
    }
    graph = kg.load(structure)
    assert step(graph.compile(), "y") == [3, 3]
    assert step(graph.compile(inputs={"x": [1, 2, 3]}), "y") == [3, 6, 9]


def test_a_graph_file_gives_what_the_command_does_and_pickles_whole(tmp_path):
    command = BINARIES / "kernelgraph"
    subprocess.run([command, "new", tmp_path], check=True)
    summary = subprocess.run([command, "run", tmp_path / "graph.toml", "--json"], check=True, capture_output=True)
    pickled = pickle.dumps(kg.load(tmp_path / "graph.toml"))
    for path in tmp_path.glob("*.*"):
        path.unlink()
    assert step(pickle.loads(pickled).compile(), "total") == json.loads(summary.stdout)["outputs"]["total"]


def test_a_module_that_was_read_from_a_file_pickles():
    graph = kg.Graph()
    x, y = graph.buffer("x", [2, 3]), graph.buffer("y", shape=2)
    graph.launch(graph.module(ROOT / "examples/hello/ops.wgsl").square(input=x, output=y), threads=2)
    program = pickle.loads(pickle.dumps(graph)).compile(y)
    assert step(program, y) == [4, 9]
    with pytest.raises(TypeError, match="pickle its Graph"):
        pickle.dumps(program)


def test_a_notebook_gets_names_as_text():
    it = scaling()
    it.graph.clear(it.y[:1], name="<b>&")
    for drawn in (it.graph, it.graph.plan(it.y)):
        texts = [node.text for node in ElementTree.fromstring(drawn._repr_svg_()).findall(".//{*}text")]
        assert texts == ["scale", "<b>&"]
    info = it.graph.kernel_info()
    assert info["scale"].workgroup_size == (64, 1, 1)
    assert [cell.text for cell in ElementTree.fromstring(info._repr_html_())[1]][:2] == ["scale", "64 x 1 x 1"]
