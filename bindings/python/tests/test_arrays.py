"""Arrays on their way in and out."""

import kernelgraph as kg
import numpy as np
import pytest
from support import OPS, fails, scaling, step

GRID = np.arange(24).reshape(4, 6)
LAYOUTS = {
    "int64": GRID,
    "float64": GRID / 1,
    "big-endian": GRID.astype(">f4"),
    "big-endian float64": GRID.astype(">f8"),
    "fortran": np.asfortranarray(GRID, np.float32),
    "reversed": GRID.astype(np.float32)[::-1, ::2],
    "broadcast": np.broadcast_to(np.float32(3), (2, 5)),
    "unaligned": np.frombuffer(b"\0" + GRID.astype("f4").tobytes(), "f4", offset=1),
    "uint8": GRID.astype(np.uint8),
    "uint32": GRID.astype(np.uint32),
    "float16": GRID.astype(np.float16),
    "bool": GRID > 5,
    "list": GRID.tolist(),
    "three axes": GRID.reshape(2, 3, 4).transpose(2, 0, 1),
}


@pytest.mark.parametrize("data", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_keeps_its_values_and_shape(data):
    expected = (np.asarray(data) * 2).tolist()
    assert step(scaling(data).graph.compile("y"), "y") == expected
    program = scaling(np.zeros(np.shape(data))).graph.compile("y")
    program.write("x", data)
    assert step(program, "y") == expected
    assert program.read("y").dtype == np.float32


@pytest.mark.parametrize("misfit", [-1, 2**32, 0.5, np.nan])
def test_a_value_that_an_integer_cannot_hold_is_an_error(misfit):
    def compiled(data):
        graph = kg.Graph()
        graph.launch(graph.module(OPS).count_down(words=graph.buffer("words", data)), threads=1)
        return graph.compile("words")

    with pytest.raises(kg.Error, match="words"):
        compiled([1, misfit])
    program = compiled([1, 2**32 - 1])
    with fails("value", "`words[1]`"):
        program.write("words", [1, misfit])
    assert step(program, "words") == [0, 2**32 - 1]


def test_a_float_that_overflows_is_an_error_and_an_infinity_is_not():
    with pytest.raises(kg.Error, match="`x`"):
        scaling([1e300]).graph.compile("y")
    program = scaling([np.inf]).graph.compile(["x", "y"])
    with fails("value", "1e+300"):
        program.write("x", [1e300])
    with pytest.raises(kg.Error, match="gain"):
        program.set("gain", 1e300)
    assert program.read("x").tolist() == [np.inf]


def test_a_wrong_array_is_refused():
    program = scaling(GRID).graph.compile("y")
    for data, kind, words in [
        (GRID.T, "binding", "(6, 4)"),
        ([1], "binding", "(4, 6)"),
        (GRID + 1j, "value", "complex"),
        (np.ma.masked_equal(GRID, 3), "value", "masked"),
        ([[1], [2, 3]], "value", "not an array"),
    ]:
        with fails(kind, words):
            program.write("x", data)


def test_a_later_change_to_an_array_does_not_reach_the_graph():
    data = np.ones(2, np.float32)
    it = scaling(data)
    data[:] = 9
    assert step(it.graph.compile(it.y), it.y) == [2, 2]


def test_structs_are_structured_arrays():
    graph = kg.Graph()
    ops = graph.module(OPS)
    data = np.zeros(2, ops.struct("Particle"))
    data["mass"], data["turn"], data["id"] = [1, 2], np.arange(9).reshape(3, 3), [7, 8]
    graph.launch(ops.fall(particles=graph.buffer("particles", data)), threads=2)
    program = graph.compile("particles")
    program.run()
    found = program.read("particles")
    assert found.dtype == data.dtype
    assert (found["position"].tolist(), found["id"].tolist()) == ([[6, 7, 8], [12, 14, 16]], [8, 9])

    reordered = np.ones(2, [("id", ">i8"), ("turn", "f8", (3, 3)), ("mass", "f8"), ("position", "f8", 3)])
    program.write("particles", reordered)
    program.run()
    assert program.read("particles")["position"].tolist() == [[2, 2, 2]] * 2
    with fails("value", "structured array"):
        program.write("particles", reordered[["id", "mass"]])


def test_a_texture_is_rows_of_texels():
    pixels = np.arange(2 * 3 * 4).reshape(2, 3, 4)
    graph = kg.Graph()
    source = graph.texture("source", "rgba8unorm", pixels)
    target = graph.texture("target", "rgba8unorm", size=(source.width, source.height))
    graph.copy(source, target)
    program = graph.compile(target)
    assert step(program, target) == pixels.tolist()
    program.write(source, pixels[::-1])
    assert step(program, target) == pixels[::-1].tolist()
    program.resize(source, (1, 3, 4))
    assert step(program, target) == pixels[1:].tolist()


def test_bytes_are_packed_into_words_only_when_asked():
    def counted_down(**dtype):
        graph = kg.Graph()
        graph.launch(graph.module(OPS).count_down(words=graph.buffer("x", np.uint8([0, 1, 2, 3]), **dtype)), threads=1)
        return step(graph.compile("x"), "x")

    with fails("value", "needs a `dtype`", "packs"):
        counted_down()
    assert (counted_down(dtype=np.uint8), counted_down(dtype=np.uint32)) == ([255, 0, 2, 3], [2**32 - 1, 1, 2, 3])


def test_what_would_be_misread_is_refused():
    with fails("value", "axes of `x`"):
        scaling().graph.compile("y", inputs={"x": GRID})
    with fails("usage", ".flat"):
        scaling(GRID).x[1]
    it = scaling()
    words = it.graph.buffer("words", shape=3)
    it.graph.launch(it.ops.count_down(words=words), threads=1)
    it.graph.copy(words, it.x)
    with fails("value", "nothing converts"):
        it.graph.compile(it.y)
    graph = kg.Graph()
    shader = "@group(0) @binding(0) var<storage, read_write> o: array<vec3f>; @compute @workgroup_size(1) fn f() { o[1].x = 1; }"
    graph.launch(graph.module(shader).f(o=graph.buffer("o", shape=(4, 3), dtype=np.float32)), threads=1)
    with fails("value", "fourth column"):
        graph.compile("o")


def test_sizes_take_arithmetic():
    it = scaling(GRID)
    z = it.graph.buffer("z", shape=(2 * it.x.len // 5, it.x.shape[0] * it.x.shape[1] - 1), dtype=np.float32)
    program = it.graph.compile(z)
    program.resize(it.x, (1, 6))
    assert program.shape(z) == (2, 5)
