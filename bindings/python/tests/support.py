"""What the tests share."""

import contextlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import kernelgraph as kg
import pytest

ROOT = Path(__file__).parents[3]
BINARIES = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"

OPS = """
struct Affine { gain: f32, offset: vec2f }
struct Particle { position: vec3f, mass: f32, turn: mat3x3f, id: u32 }
override STEP: u32 = 1;
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> value: f32;
@group(0) @binding(3) var<storage, read_write> words: array<u32>;
@group(0) @binding(4) var<uniform> affine: Affine;
@group(0) @binding(5) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(6) var<uniform> number: u32;

@compute @workgroup_size(64) fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] = input[id.x] * value; }
}
@compute @workgroup_size(64) fn add(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] += value; }
}
@compute @workgroup_size(1) fn transform() { output[0] = input[0] * affine.gain + affine.offset.y; }
@compute @workgroup_size(1) fn fall(@builtin(global_invocation_id) id: vec3u) {
    let p = &particles[id.x];
    p.position += p.turn[2] * p.mass;
    p.id += 1u;
}
@compute @workgroup_size(1) fn tally() { words[0] += number; }
@compute @workgroup_size(1) fn count_down() { words[0] -= STEP; }
@compute @workgroup_size(1) fn stray() { output[u32(value)] = 1.0; }
@compute @workgroup_size(64) fn race() { words[0] += 1u; }
"""


def scaling(data=(1, 2, 3)):
    """A graph with `y = x * gain`."""
    graph = kg.Graph()
    ops, x, gain = graph.module(OPS, "ops.wgsl"), graph.buffer("x", data), graph.parameter("gain", 2)
    y = graph.buffer("y", shape=x.shape)
    graph.launch(ops.scale(input=x, output=y, value=gain), threads=x.len, name="scale")
    return SimpleNamespace(graph=graph, ops=ops, x=x, y=y, gain=gain)


def step(program, output, phase=None):
    program.run(phase)
    return program.read(output).tolist()


@contextlib.contextmanager
def fails(kind, *words):
    """Expects an error of this kind whose message has all the words."""
    with pytest.raises(kg.Error) as caught:
        yield caught
    assert caught.value.kind == kind, caught.value
    assert all(it in str(caught.value) for it in words), caught.value


def python(code, **environment):
    """Starts another interpreter, which has what this module has."""
    return subprocess.Popen(
        [sys.executable, "-c", "from support import *\n" + textwrap.dedent(code)],
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    try:
        out, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out
