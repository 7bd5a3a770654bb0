// The package's own behaviour. Each case takes the package and a new device, under Node or in a browser.

import { fails, same } from "./support.js";

const OPS = `
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> value: f32;
@group(0) @binding(3) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(64) fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] = input[id.x] * value; }
}
@compute @workgroup_size(64) fn add(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] += value; }
}
@compute @workgroup_size(1) fn count_down() { words[0] -= 1u; }
@compute @workgroup_size(1) fn stray() { output[u32(value)] = 1.0; }
@compute @workgroup_size(64) fn race() { words[0] += 1u; }`;

const [COPY_SRC, COPY_DST, STORAGE, MAP_READ] = [4, 8, 128, 1];
const floats = (...numbers) => new Float32Array(numbers);

/** A graph with `y = x * gain`. */
function scaling({ Graph }, x = floats(1, 2, 3)) {
  const graph = new Graph();
  const ops = graph.module(OPS, "ops.wgsl");
  const [input, gain] = [graph.buffer("x", x), graph.parameter("gain", 2)];
  const y = graph.buffer("y", { type: "f32", len: input.len });
  graph.add(ops.kernel("scale").threads(y.len).bind({ input, output: y, value: gain }).name("scale"));
  return { graph, ops, x: input, y, gain, outputs: [y] };
}

function ownBuffer(device, data, usage = STORAGE) {
  const buffer = device.createBuffer({ size: data.byteLength, usage: usage | COPY_DST });
  device.queue.writeBuffer(buffer, 0, data);
  return buffer;
}

/** Reads as a page would, with no help from the package. */
async function readOwn(device, size, copy) {
  const [staging, encoder] = [device.createBuffer({ size, usage: MAP_READ | COPY_DST }), device.createCommandEncoder()];
  copy(encoder, staging);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(MAP_READ);
  return staging.getMappedRange().slice(0);
}

async function readFloats(device, buffer) {
  return new Float32Array(
    await readOwn(device, buffer.size, (it, to) => it.copyBufferToBuffer(buffer, 0, to, 0, buffer.size)),
  );
}

function next(program, output) {
  program.run();
  return program.read(output);
}

/** Counts the buffers, textures and query sets that are made from now on and not destroyed. */
function watchObjects(device) {
  const live = new Set();
  for (const method of ["createBuffer", "createTexture", "createQuerySet"]) {
    const create = device[method].bind(device);
    device[method] = (descriptor) => {
      const object = create(descriptor);
      const destroy = object.destroy.bind(object);
      object.destroy = () => live.delete(object) && destroy();
      live.add(object);
      return object;
    };
  }
  return () => [...live].map((it) => it.label);
}

export const CASES = {
  async "calls take effect in their order, with nothing awaited"(kg, device) {
    const { graph, x, y, gain, outputs } = scaling(kg);
    const program = await kg.compile(device, graph, { outputs });
    const first = next(program, y);
    program.set(gain, 10);
    program.write(x, [5], { start: 1 });
    same(await Promise.all([first, next(program, "y"), program.read(y, { start: 1, end: 2 })]), [
      [2, 4, 6],
      [10, 50, 30],
      [50],
    ]);
  },

  async "a plain object is a graph"(kg, device) {
    const program = await kg.compile(
      device,
      {
        outputs: ["y"],
        kernels: { scale: { file: "lib/main.wgsl" } },
        constants: { gain: 1 },
        buffers: { x: { type: "f32", data: [1, NaN, -Infinity, -0] }, y: { type: "f32", len: "x.len" } },
        nodes: [
          { copy: { from: "x", to: "y" } },
          { kernel: "scale", bind: { input: "x", output: "y[..1]", value: "gain" }, threads: [1] },
        ],
      },
      { files: { "lib/main.wgsl": '#include "ops.wgsl"', "lib/ops.wgsl": OPS }, set: { gain: 7 } },
    );
    const y = await next(program, "y");
    same([y.constructor.name, y, 1 / y[3]], ["Float32Array", [7, NaN, -Infinity, 0], -Infinity]);
  },

  async "what the outputs do not need is pruned"(kg, device) {
    const { graph, ops, outputs } = scaling(kg);
    const huge = graph.buffer("huge", { type: "f32", len: 2 ** 31 });
    graph.add(ops.kernel("add").threads(1).bind({ output: huge, value: 1 }).name("unused"));
    const { nodes } = await kg.plan(graph, { outputs });
    same(
      nodes.map((it) => [it.name, it.isLive]),
      [
        ["scale", true],
        ["unused", false],
      ],
    );
    const program = await kg.compile(device, graph, { outputs });
    same([program.stats().kernels, program.stats().dispatches], [["scale"], 1]);
    await fails(() => program.read(huge), "usage", "not among the outputs");
    await fails(() => program.read("y"), "usage", "run first");
  },

  async "kernel info tells what a kernel needs"(kg, device) {
    const { graph } = scaling(kg);
    graph.module("@compute @workgroup_size(4096) fn wide() {}").kernel("wide");
    const [scale, wide] = await kg.kernelInfo(device, graph);
    same([scale.workgroupSize, scale.obstacles], [[64, 1, 1], []]);
    same(
      scale.bindings.map((it) => [it.name, it.access, it.leastSize]),
      [
        ["input", "read", 4],
        ["output", "write", 4],
        ["value", "read", 4],
      ],
    );
    same(
      wide.obstacles.some((it) => it.includes("4096")),
      true,
    );
  },

  async "errors have their node and position"(kg, device) {
    const broken = new kg.Graph();
    broken.module("@compute @workgroup_size(1)\nfn main() { let a = nothing; }", "broken.wgsl").kernel("main");
    const error = await fails(() => kg.compile(device, broken), "shader", "nothing");
    same([error instanceof kg.KernelgraphError, error.location], [true, { file: "broken.wgsl", line: 2, column: 21 }]);
    const inline = { kernels: { k: { source: "\n\nfn f( {" } } };
    same((await fails(() => kg.plan(inline), "shader")).location.line, 3);

    for (const [bindings, kind, words] of [
      [{ value: 1 }, "binding", "output"],
      [{ output: "nowhere", value: 1 }, "file", "graph.nodes[1].bind.output"],
    ]) {
      const { graph, ops } = scaling(kg);
      graph.add(ops.kernel("add").threads(1).bind(bindings).name("second"));
      same((await fails(() => kg.compile(device, graph), kind, words)).node, "second");
    }
    await fails(() => new kg.Graph().add(kg.Op.clear(scaling(kg).y)), "handle", "another graph");
    await fails(() => kg.compile(device, {}, { output: [] }), "name", "`output`");
    await fails(() => kg.compile(device, { buffers: { x: null } }), "file", "graph.buffers.x");
    await fails(() => kg.compile({}, {}), "usage", "GPUDevice");
  },

  async "what the device's own compiler refuses is placed in the user's source"(kg, device) {
    const graph = new kg.Graph();
    const source = `@group(0) @binding(0) var<storage, read_write> o: array<u32>;
      @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
        if i < 4u {
          workgroupBarrier();
        }
        o[i] = i;
      }`;
    const o = graph.buffer("o", { type: "u32", len: 8 });
    graph.add(graph.module(source, "sync.wgsl").kernel("main").workgroups(1).bind({ o }).name("sync"));
    const error = await fails(() => kg.compile(device, graph, { outputs: [o] }), "shader", "uniform");
    same([error.node, error.location.file, error.location.line], ["sync", "sync.wgsl", 4]);
  },

  async "a refused kernel's nodes run as written"(kg, device) {
    const { graph, ops, y, outputs } = scaling(kg, new Float32Array(4096).fill(1));
    graph.add(ops.kernel("add").threads(y.len).bind({ output: y, value: 1 }));
    const create = device.createShaderModule.bind(device);
    device.createShaderModule = (it) => create(it.label.startsWith("fused") ? { code: "refuse this" } : it);
    const program = await kg.compile(device, graph, { outputs });
    same(
      [(await next(program, y))[9], program.stats().dispatches, program.warnings[0].includes("as written")],
      [3, 2, true],
    );
  },

  async "values are laid out as the shader's types demand"(kg, device) {
    const graph = new kg.Graph();
    const kernel = graph
      .module(
        `
      struct Body { mass: f32, place: vec3f, id: i32 }
      struct Settings { turn: mat3x3f, shift: vec3f, steps: array<vec4u, 2> }
      @group(0) @binding(0) var<storage, read_write> bodies: array<Body>;
      @group(0) @binding(1) var<uniform> settings: Settings;
      @compute @workgroup_size(1) fn main() {
        bodies[0].place = settings.turn * bodies[0].place + settings.shift;
        bodies[0].id -= i32(settings.steps[1].y);
      }`,
      )
      .kernel("main");
    const bodies = graph.buffer("bodies", {
      type: kernel.struct("Body"),
      data: [{ mass: 2, place: [1, 2, 3], id: 0 }],
    });
    const steps = [[0, 0, 0, 0], new Uint32Array([0, 5, 0, 0])];
    const settings = graph.parameter("settings", { turn: floats(0, 1, 0, 1, 0, 0, 0, 0, 1), shift: [0, 0, 1], steps });
    graph.add(kernel.threads(1).bind({ bodies, settings }));
    const program = await kg.compile(device, graph, { outputs: [bodies] });
    same(await next(program, bodies), [{ mass: 2, place: [2, 1, 4], id: -5 }]);
    const good = {
      turn: [
        [2, 0, 0],
        [0, 3, 0],
        [1, 0, 1],
      ],
      shift: new Set([10, 20, 30]),
      steps,
    };
    program.set(settings, good);
    program.write(bodies, [{ id: 9, mass: 1, place: [1, 1, 1] }]);
    await fails(() => program.set(settings, { ...good, shift: [1, 2] }), "value", "member `shift`", "list of 3");
    await fails(
      () => program.set(settings, { ...good, steps: [steps[0], [0, -1, 0, 0]] }),
      "value",
      "item 1",
      "-1",
      "u32",
    );
    await fails(() => program.set(settings, { ...good, shfit: 1 }), "name", "`shfit`");
    await fails(() => program.set(settings, { ...good, turn: undefined }), "value", "member `turn`");
    same(await next(program, bodies), [{ mass: 1, place: [13, 23, 31], id: 4 }]);
    program.set(settings, { ...good, turn: floats(0, 0, 0, 0, 0, 0, 1, 0, 0) });
    same((await next(program, bodies))[0].place, [41, 20, 30]);
  },

  async "arrays of another type are converted, unless a number does not fit"(kg, device) {
    const graph = new kg.Graph();
    const reused = floats(1, 2);
    const [words, bytes] = [
      graph.buffer("words", { type: "u32", data: reused }),
      graph.buffer("bytes", new Uint8Array([1, 2, 3, 4, 5, 6, 7])),
    ];
    reused.fill(0);
    const program = await kg.compile(device, graph, { outputs: [words, bytes] });
    same(await program.read(words), [1, 2]);
    program.write(words, new Float64Array([3, 2 ** 32 - 1]));
    await fails(() => program.write(words, [1, 2.5]), "value", "element 1", "2.5");
    await fails(() => program.write(words, [1]), "binding", "room for 2");
    await fails(() => program.write(bytes, [1], { start: 1 }), "binding", "misaligned");
    await fails(() => program.read(words, { end: 3 }), "binding", "0..3");
    program.write(bytes, new Uint8Array([9, 9, 8, 7, 6]).subarray(2), { start: 4 });
    same(
      [await program.read(words), await program.read(bytes, { start: 3 })],
      [
        [3, 2 ** 32 - 1],
        [4, 8, 7, 6],
      ],
    );
  },

  async "halves round as the compiler's do"(kg, device) {
    const edges = [
      0,
      2 ** -25,
      2 ** -25 * 1.01,
      2 ** -14 * 0.9999,
      65504,
      65519,
      Infinity,
      1 + 2 ** -11,
      1 + 3 * 2 ** -11,
      2047.5,
    ];
    const numbers = [...edges, ...Array.from({ length: 500 }, (_, at) => Math.sin(at) * 2 ** ((at % 42) - 26))];
    const buffers = { theirs: { type: "f16", data: numbers }, ours: { type: "f16", data: new Float64Array(numbers) } };
    const program = await kg.compile(device, { buffers, outputs: ["theirs", "ours"] });
    same(new Uint16Array(await program.readBytes("ours")), new Uint16Array(await program.readBytes("theirs")));
    same(await program.read("ours", { end: 10 }), [
      0,
      0,
      2 ** -24,
      2 ** -14,
      65504,
      65504,
      Infinity,
      1,
      1 + 2 ** -9,
      2048,
    ]);
    await fails(() => program.write("ours", [65520, 0], { start: 0 }), "value", "f16");
  },

  async "formulas follow their parameters as the compiler's do"(kg, device) {
    const formulas = ["-a", "!a", "abs(b)", "ceil(b)", "floor(b)", "round(b)", "sqrt(a)", "log2(a + 1)", "pow(b, a)", "min(a, b)",
      "max(a, b)", "a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "b << a", "b >> a", "a < b", "a <= b", "a == b", "a != b",
      "a >= b", "a > b", "a && b", "a || 0", "select(7, 1 / a, a)", "v[1] + out.len"]; // prettier-ignore
    const source = `@group(0) @binding(0) var<storage> values: array<f32, ${formulas.length}>;
      @group(0) @binding(1) var<storage, read_write> out: array<f32, ${formulas.length}>;
      @compute @workgroup_size(1) fn main() { out = values; }`;
    const graph = {
      outputs: ["out"],
      parameters: { a: 1, b: 1, v: [0, 0] },
      assertions: [{ that: "a < 100", message: "a is too great" }],
      kernels: { main: { source } },
      buffers: { out: { type: "f32", len: formulas.length } },
      nodes: [{ kernel: "main", bind: { values: formulas, out: "out" }, threads: 1 }],
    };
    const program = await kg.compile(device, graph);
    for (const set of [
      { a: 3, b: -2.5, v: [0, 4] },
      { a: 0, b: 0.5, v: [0, 1] },
      { a: 2, b: 2, v: [1, 0] },
    ]) {
      for (const [name, value] of Object.entries(set)) program.set(name, value);
      await fails(() => program.set("a", 100), "value", "a is too great");
      await fails(() => program.set("b", 0), "value", "division by zero");
      same(await next(program, "out"), (await kg.check(graph, { set })).read("out"));
    }
  },

  async "phases share parameters and what is persistent"(kg, device) {
    const graph = new kg.Graph();
    const ops = graph.module(OPS);
    const [state, y] = [
      graph.buffer("state", { type: "f32", len: 2, persistent: true }),
      graph.buffer("y", { type: "f32", len: 2 }),
    ];
    const [add, gain] = [ops.kernel("add").threads(2), graph.parameter("gain", 1)];
    graph.add(kg.Op.group([kg.Op.clear(state), add.bind({ output: state, value: gain })]).phase("reset"));
    graph.add(add.bind({ output: state, value: kg.RUN_NUMBER }).phase("step"));
    graph.add(ops.kernel("scale").threads(2).bind({ input: state, output: y, value: gain }));
    const program = await kg.compile(device, graph, { outputs: [y] });
    program.set(gain, 10);
    for (const phase of ["reset", "step", "step", "step", undefined, "reset"]) program.run(phase);
    same(await program.read(y), [130, 130]);
    await fails(() => program.run("rest"), "name", "`rest`", "`reset`");
  },

  async "blocks, subgraphs and primitives are nodes"(kg, device) {
    const { Op } = kg;
    const [graph, twice] = [new kg.Graph(), new kg.Graph()];
    const target = twice.port("target");
    twice.add(Op.repeat(2, [twice.module(OPS).kernel("add").threads(target.len).bind({ output: target, value: 100 })]));
    const [keys, values] = [graph.buffer("keys", floats(3, 1, 2)), graph.buffer("values", new Uint32Array([7, 8, 9]))];
    const [total, sums] = [
      graph.buffer("total", { type: "f32", len: 1 }),
      graph.buffer("sums", { type: "u32", len: 3 }),
    ];
    const [add, turns] = [graph.module(OPS).kernel("add").threads(1), graph.count("turns", 2, 10)];
    graph.add(Op.sort(keys, values), Op.scan(values, sums), Op.sum(keys, total).count(2));
    graph.add(Op.repeat(turns, (turn) => [add.bind({ output: total, value: turn })]));
    graph.add(Op.when(sums.range(0, 1), [Op.clear(total)]), twice.instance().bind({ target: total }));
    const program = await kg.compile(device, graph, { outputs: [total, sums] });
    program.set(turns, 5);
    await fails(() => program.set(turns, 11), "value", "0 to 10");
    same([await next(program, total), await program.read(sums)], [[3 + 10 + 200], [0, 8, 17]]);
  },

  async "a long while stops early, and later calls wait behind it"(kg, device) {
    const graph = new kg.Graph();
    const ops = graph.module(OPS);
    const [left, total] = [
      graph.buffer("left", new Uint32Array([100])),
      graph.buffer("total", { type: "f32", len: 1 }),
    ];
    const [step, most] = [graph.parameter("step", 1), graph.count("most", 1e9)];
    const body = [
      ops.kernel("count_down").threads(1).bind({ words: left }),
      ops.kernel("add").threads(1).bind({ output: total, value: step }),
    ];
    graph.add(kg.Op.repeatWhile(left, most, body).name("solve"));
    const program = await kg.compile(device, graph, { outputs: [total] });
    await fails(() => program.encode(device.createCommandEncoder()), "unsupported", "commands");
    const [results, reused] = [[next(program, total), program.exhaustedLoops()], new Uint32Array([50])];
    await fails(() => program.encode(device.createCommandEncoder()), "usage", "await");
    program.write(left, reused);
    reused[0] = 0;
    program.set(step, 2);
    program.set(most, 30);
    same(await Promise.all([...results, next(program, total), program.exhaustedLoops()]), [[100], [], [60], ["solve"]]);
  },

  async "a repeat of very many commands runs in full"(kg, device) {
    const [graph, turns] = [new kg.Graph(), 66_001];
    const [a, b] = [graph.buffer("a", floats(1)), graph.buffer("b", floats(2))];
    graph.add(kg.Op.repeat(turns, [kg.Op.swap(a, b)]));
    const program = await kg.compile(device, graph, { outputs: [a], optimize: "off" });
    same(await next(program, a), [2]);
  },

  async "the page's buffers are bound, and ours handed out, with no copy"(kg, device) {
    const { graph, x, y } = scaling(kg, { type: "f32", len: 2, imported: true });
    const program = await kg.compile(device, graph, { exports: [y] });
    const [exported, frames] = [program.buffer(y), [floats(1, 2), floats(3, 4)].map((it) => ownBuffer(device, it))];
    await fails(() => program.run(), "usage", "nothing has been imported");
    await fails(() => program.import(x, ownBuffer(device, floats(1))), "binding", "8 bytes");
    for (const [frame, expected] of [
      [0, [2, 4]],
      [1, [6, 8]],
      [0, [2, 4]],
    ]) {
      program.import(x, frames[frame]);
      program.run();
      same(await readFloats(device, exported), expected);
    }
    program.import(x, ownBuffer(device, floats(1, 2), COPY_SRC));
    program.run();
    await fails(() => program.read(y), "device", "Storage");
    program.import(x, frames[1]);
    same(await next(program, y), [6, 8]);
  },

  async "textures are imported, sampled, exported and read"(kg, device) {
    const graph = new kg.Graph();
    const kernel = graph
      .module(
        `
      @group(0) @binding(0) var photo: texture_2d<f32>;
      @group(0) @binding(1) var blend: sampler;
      @group(0) @binding(2) var result: texture_storage_2d<rgba16float, write>;
      @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
        textureStore(result, id.xy, round(textureSampleLevel(photo, blend, vec2(0.5), 0.0) * 8.0) + f32(id.y));
      }`,
      )
      .kernel("main");
    const photo = graph.texture("photo", { format: "rgba8unorm", size: [2, 1], imported: true });
    const result = graph.texture("result", { format: "rgba16float", size: [1, 2] });
    const levels = graph.texture("levels", {
      format: "r8sint",
      size: [2, 2],
      layers: 2,
      mips: true,
      data: new Int8Array([1, 2, 3, 4, 5, 6, 7, -8]),
    });
    graph.add(
      kernel
        .threads(result.width, result.height)
        .bind({ photo, blend: graph.sampler("blend", { filter: "linear" }), result }),
    );
    const program = await kg.compile(device, graph, { exports: [result], outputs: [levels] });
    const own = (format) => device.createTexture({ size: [2, 1], format, usage: 6 });
    await fails(() => program.import(photo, own("r8unorm")), "binding", "rgba8unorm", "r8unorm");
    const texture = own("rgba8unorm");
    device.queue.writeTexture({ texture }, new Uint8Array([255, 0, 0, 255, 0, 0, 255, 255]), {}, [2, 1]);
    program.import(photo, texture);
    same(await next(program, result), [4, 0, 4, 8, 5, 1, 5, 9]);
    const texel = await readOwn(device, 8, (it, buffer) =>
      it.copyTextureToBuffer({ texture: program.texture(result) }, { buffer }, [1, 1]),
    );
    same(new Uint16Array(texel), [0x4400, 0, 0x4400, 0x4800]);
    program.write(levels, [-1, 9], { level: 1 });
    same(
      [await program.read(levels), await program.read(levels, { level: 1 })],
      [
        [1, 2, 3, 4, 5, 6, 7, -8],
        [-1, 9],
      ],
    );
  },

  async "runs in the page's encoder each have their own values"(kg, device) {
    const { graph, y, gain } = scaling(kg, floats(1));
    const program = await kg.compile(device, graph, { exports: [y] });
    const bytes = await readOwn(device, 12, (encoder, staging) => {
      for (const [at, value] of [3, 3, 5].entries()) {
        program.set(gain, value);
        program.encode(encoder);
        encoder.copyBufferToBuffer(program.buffer(y), 0, staging, 4 * at, 4);
      }
    });
    same(new Float32Array(bytes), [3, 3, 5]);
    program.set(gain, 7);
    program.encode(device.createCommandEncoder());
    same(await next(program, y), [7]);
  },

  async "a swap leaves an exported object in its place"(kg, device) {
    const graph = new kg.Graph();
    const [a, b, c] = [1, 2, 3].map((number) => graph.buffer(`b${number}`, floats(number)));
    graph.add(kg.Op.swap(a, b));
    const program = await kg.compile(device, graph, { exports: [a], outputs: [b, c] });
    const exported = program.buffer(a);
    program.run();
    same(await readFloats(device, exported), [2]);
    program.swap(a, c);
    program.swap(b, c);
    same([await readFloats(device, exported), await program.read(b), await program.read(c)], [[3], [2], [1]]);
  },

  async "a resize keeps coordinates, values and the objects that stay as large"(kg, device) {
    const { graph, x, y, gain } = scaling(kg, { data: floats(1, 2, 3, 4), shape: [2, 2] });
    const bytes = graph.buffer("bytes", { type: "u8", shape: [2, 3], persistent: true });
    const texels = graph.texture("texels", { format: "r32uint", size: [2, 1], persistent: true });
    const other = graph.buffer("other", floats(8));
    graph.require(`${x.len} < 100`, "x is too long");
    const program = await kg.compile(device, graph, { outputs: [y, bytes, texels], exports: [other] });
    const exported = program.buffer(other);
    program.write(x, [5], { start: 3 });
    program.write(bytes, [1, 2, 3, 4, 5, 6]);
    program.write(texels, [7, 8]);
    const resizes = [program.resize(x, [2, 3]), program.resize(bytes, [3, 2]), program.resize(texels, [1, 2])];
    program.set(gain, 10);
    same(await next(program, y), [10, 20, 30, 50]);
    await Promise.all(resizes);
    await fails(() => program.resize(x, [10, 10]), "value", "x is too long");
    await fails(() => program.resize(y, 1), "usage", "follows");
    same(
      [await next(program, y), program.shape(x)],
      [
        [10, 20, 0, 30, 50, 0],
        [2, 3],
      ],
    );
    same(
      [await program.read(bytes), await program.read(texels)],
      [
        [1, 2, 4, 5, 0, 0],
        [7, 0],
      ],
    );
    same([program.buffer(other) === exported, await readFloats(device, exported)], [true, [8]]);
  },

  async "buffers that were packed for one dispatch are written, swapped and resized"(kg, device) {
    const graph = new kg.Graph();
    const add = graph.module(OPS).kernel("add");
    const all = Array.from({ length: 24 }, (_, at) => graph.buffer(`b${at}`, new Float32Array(64).fill(at)));
    for (const output of all) graph.add(add.threads(output.len).bind({ output, value: 100 }));
    const program = await kg.compile(device, graph, { outputs: all });
    same(program.stats().dispatches, 1);
    program.run();
    program.swap(all[1], all[2]);
    program.write(all[3], [-1], { start: 0 });
    await program.resize(all[4], 65);
    program.run();
    const reads = await Promise.all(all.slice(0, 5).map((it) => program.read(it)));
    same([reads.map((it) => it[0]), reads[4][64]], [[200, 202, 201, 99, 204], 100]);
  },

  async "tuning changes no data, and its choices can be given again"(kg, device) {
    const graph = new kg.Graph();
    const count = graph.buffer("count", new Uint32Array(5000).fill(1));
    const sums = graph.buffer("sums", { type: "u32", len: 5000, persistent: true });
    graph.add(kg.Op.scan(count, sums), graph.module(OPS).kernel("count_down").threads(1).bind({ words: count }));
    const live = watchObjects(device);
    const program = await kg.compile(device, graph, { outputs: [sums, count] });
    program.write(count, [10], { start: 0 });
    const tuning = await program.tune({ seconds: 1.5 });
    same([(await next(program, sums))[4999], (await program.read(count))[0]], [5008, 9]);
    const again = await kg.compile(device, graph, { outputs: [sums, count], tuning });
    same([again.stats().rewrites, again.stats().rewrites.includes("the defaults")], [program.stats().rewrites, true]);
    await fails(() => kg.compile(device, graph, { tuning: tuning.slice(9) }), "file", "tuning");
    program.dispose();
    again.dispose();
    same(live(), []);
  },

  async "a check finds a race with no device, and can be stopped"(kg) {
    const { graph, ops, y } = scaling(kg);
    const words = graph.buffer("words", { type: "u32", len: 1 });
    graph.add(ops.kernel("race").threads(64).bind({ words }).name("count"));
    const report = await kg.check(graph, { outputs: [y, words], watch: ["scale", [1, 0, 0]] });
    same(
      report.findings.map((it) => [it.kind, it.node, it.location.file, it.location.line]),
      [["race", "count", "ops.wgsl", 15]],
    );
    same([report.complete, report.read(y), report.traces[0].values.at(-1).value], [true, [2, 4, 6], "4.0"]);
    const stopped = await kg
      .check(graph, { outputs: [y], runs: 1e9, signal: AbortSignal.timeout(50) })
      .catch((error) => error);
    same(stopped.name, "TimeoutError");
  },

  async "a failed run's error is given once, to whoever asks first"(kg, device) {
    const { graph, ops, y, outputs } = scaling(kg);
    graph.add(
      ops
        .kernel("stray")
        .threads(1)
        .bind({ output: y, value: graph.parameter("index", 3) })
        .name("poke"),
    );
    const program = await kg.compile(device, graph, { outputs, checked: true });
    const error = await fails(() => program.run(), "finding");
    same([error.node, error.location.line, error.findings[0].kind], ["poke", 14, "out_of_bounds"]);
    await fails(() => program.read(y), "finding");
    for (const isEncoded of [false, true]) {
      program.set("index", 0);
      same(await next(program, y), [1, 4, 6]);
      program.set("index", 9);
      const encoder = device.createCommandEncoder();
      if (isEncoded) program.encode(encoder);
      else program.run();
      device.queue.submit([encoder.finish()]);
      program.set("index", 0);
      await fails(() => (isEncoded ? program.finish() : next(program, y)), "finding", "9");
    }
  },

  async "an indirect count past the limit fails the run"(kg, device) {
    const { graph, ops, y, outputs } = scaling(kg);
    const counts = graph.buffer("counts", new Uint32Array([2 ** 32 - 1, 1, 1]));
    graph.add(ops.kernel("add").indirect(counts).bind({ output: y, value: 1 }).name("grow"));
    const program = await kg.compile(device, graph, { outputs });
    same((await fails(() => program.run(), "unsupported", "4294967295 workgroups")).node, "grow");
    program.write(counts, [1, 1, 1]);
    same(await next(program, y), [3, 5, 7]);
  },

  async "a capture has the run's timings and outputs"(kg, device) {
    const { graph, outputs } = scaling(kg);
    const live = watchObjects(device);
    const program = await kg.compile(device, graph, { outputs });
    const pending = program.capture({ title: "scaling" });
    program.set("gain", 0);
    program.run();
    const { format, capture } = JSON.parse(new TextDecoder().decode(await pending));
    same([format, capture.title, capture.run.spans.at(-1).label], ["kernelgraph-capture", "scaling", "scale"]);
    same(capture.run.outputs[0].base64, btoa(String.fromCharCode(...new Uint8Array(floats(2, 4, 6).buffer))));
    program.dispose();
    same(live(), []);
  },

  async "an exported scratch buffer does not show one phase what another left"(kg, device) {
    const { graph, ops, x, y } = scaling(kg);
    const seen = graph.buffer("seen", floats(9, 9, 9));
    graph.add(kg.Op.swap(y, seen).phase("look"), kg.Op.swap(y, seen).phase("look"), kg.Op.copy(y, seen).phase("look"));
    graph.add(ops.kernel("add").threads(3).bind({ output: x, value: 1 }).phase("other"));
    const program = await kg.compile(device, graph, { outputs: [seen], exports: [y] });
    same(await next(program, y), [2, 4, 6]);
    program.run("look");
    same(
      [await program.read(seen), await program.read(y)],
      [
        [0, 0, 0],
        [0, 0, 0],
      ],
    );
  },

  async "a resize or a tuning loses nothing of the last run"(kg, device) {
    const { graph, ops, y } = scaling(kg);
    const [other, flag] = [graph.buffer("other", floats(1)), graph.buffer("flag", new Uint32Array([1]))];
    graph.add(
      kg.Op.repeatWhile(flag, 40, [ops.kernel("add").threads(1).bind({ output: other, value: 1 })]).name("endless"),
    );
    const program = await kg.compile(device, graph, { outputs: [y, other] });
    const [, resized] = [program.run(), program.resize(other, 2)];
    const before = program.read(other);
    await resized;
    await program.tune({ seconds: 0.01 });
    same([await before, await program.read(other), await program.read(y)], [[41], [41, 0], [2, 4, 6]]);
    same(await program.exhaustedLoops(), ["endless"]);
    await program.resize("x", 5);
    await fails(() => program.read(y), "usage", "run first");
  },

  async "a resize does not lose the findings of an encoded run"(kg, device) {
    const { graph, ops, y, outputs } = scaling(kg);
    graph.add(ops.kernel("stray").threads(1).bind({ output: y, value: 99 }));
    const [program, encoder] = [
      await kg.compile(device, graph, { outputs, checked: true }),
      device.createCommandEncoder(),
    ];
    program.encode(encoder);
    device.queue.submit([encoder.finish()]);
    await program.resize("x", 4);
    await fails(() => program.finish(), "finding", "99");
  },

  async "two imports can change places"(kg, device) {
    const { graph, ops, x } = scaling(kg, { type: "f32", len: 1, imported: true });
    const z = graph.buffer("z", { type: "f32", len: 1, imported: true });
    graph.add(ops.kernel("scale").threads(1).bind({ input: x, output: z, value: 3 }));
    const [a, b] = [0, 1].map(() => ownBuffer(device, floats(1), STORAGE | COPY_SRC));
    const program = await kg.compile(device, graph, { outputs: [z] });
    for (const [from, to] of [
      [a, b],
      [b, a],
    ]) {
      program.import(x, from);
      program.import(z, to);
      program.run();
    }
    same(await readFloats(device, a), [9]);
    program.import(x, a);
    await fails(() => program.run(), "binding", "both");
  },

  async "modules whose names differ only in spelling stay apart"(kg, device) {
    const graph = new kg.Graph();
    const x = graph.buffer("x", { file: "x.bin", type: "f32" });
    for (const [name, factor] of [
      ["ops.wgsl", 1],
      ["./ops.wgsl", 10],
      ["a\\..\\ops.wgsl", 100],
    ]) {
      const ops = graph.module(OPS.replace("+= value", `+= value * ${factor}`), name);
      graph.add(ops.kernel("add").threads(1).bind({ output: x, value: 1 }));
    }
    same(await next(await kg.compile(device, graph, { outputs: [x], files: { "x.bin": floats(0.5) } }), x), [111.5]);
  },

  async "a missing or misspelt argument is refused"(kg, device) {
    const { graph, ops, y, outputs } = scaling(kg);
    const [{ Op }, program] = [kg, await kg.compile(device, graph, { outputs })];
    for (const [call, kind, words] of [
      [() => Op.when(undefined, []), "usage", "the flag is undefined"],
      [() => Op.repeat(undefined, []), "usage", "iterations"],
      [() => Op.repeat(2, () => {}), "usage", "body"],
      [() => Op.sum(y, y).count(), "usage", "the count"],
      [() => ops.kernel(), "usage", "entry point"],
      [() => program.read(y, { offset: 1 }), "name", "no option `offset`"],
      [() => program.write("x", [1], 2), "usage", "`start`"],
      [() => program.tune("phase"), "usage", "`phase`"],
      [() => program.encode("phase"), "usage", "GPUCommandEncoder"],
      [() => kg.check(graph, { run: 2 }), "name", "`runs`"],
      [() => kg.plan(graph, null), "usage", "`outputs`"],
      [() => kg.plan(graph, { files: { "a.wgsl": 3 } }), "usage", "`a.wgsl`"],
      [() => kg.plan({ buffers: { x: { data: new Float64Array(1) } } }), "value", "Float64Array"],
    ])
      await fails(call, kind, words);
  },

  async "dispose frees everything but the page's own"(kg, device) {
    const { graph, x, y } = scaling(kg, { type: "f32", len: 1, imported: true });
    const texture = graph.texture("texture", { format: "r32float", size: [4, 4], persistent: true });
    const own = ownBuffer(device, floats(4), STORAGE | COPY_SRC);
    const live = watchObjects(device);
    const program = await kg.compile(device, graph, { exports: [y, texture] });
    program.import(x, own);
    await program.resize(texture, [8, 8]);
    const [encoder, resized] = [device.createCommandEncoder(), program.resize(texture, [2, 2])];
    program.encode(encoder);
    device.queue.submit([encoder.finish()]);
    const read = program.read(y);
    program.dispose();
    program.dispose();
    await fails(() => resized, "usage", "disposed");
    await fails(() => program.run(), "usage", "disposed");
    same([await read, live()], [[8], []]);
    same(await readFloats(device, own), [4]);
  },

  async "a lost device rejects all that is pending"(kg, device) {
    const { graph, ops, y, outputs } = scaling(kg);
    const flag = graph.buffer("flag", new Uint32Array([1]));
    graph.add(kg.Op.repeatWhile(flag, 1e9, [ops.kernel("add").threads(1).bind({ output: y, value: 1 })]));
    const [program, idle] = [
      await kg.compile(device, graph, { outputs }),
      await kg.compile(device, scaling(kg).graph, { outputs }),
    ];
    const pending = [
      program.run(),
      program.read(y),
      program.finish(),
      program.resize("x", 9),
      kg.compile(device, graph, { outputs }),
    ];
    device.destroy();
    pending.push(next(idle, "y"), idle.run(), idle.finish());
    await Promise.all(pending.map((call) => fails(() => call, "device", "lost")));
    await fails(() => idle.run(), "device", "lost");
  },

  async "the page's own error scope sees nothing of ours"(kg, device) {
    const { graph, x, outputs } = scaling(kg, { type: "f32", len: 1, imported: true });
    const handler = device.onuncapturederror;
    const program = await kg.compile(device, graph, { outputs });
    program.import(x, ownBuffer(device, floats(1), COPY_SRC));
    device.pushErrorScope("validation");
    const ran = program.run();
    same([await device.popErrorScope(), device.onuncapturederror === handler], [null, true]);
    await fails(() => ran, "device");
  },
};
