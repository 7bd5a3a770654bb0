// Times graphs on Dawn against hand-written WebGPU, and the host's time for each dispatch of a replay.
//
//   node bench/main.js [--quick] [GRAPH.json...]
//
// A graph may have a phase `init`. Both sides must give the same outputs.

import { readFileSync } from "node:fs";
import { basename } from "node:path";

import { create } from "webgpu";

import { compile, kernelInfo } from "../dist/index.js";
import { ByHand } from "./by-hand.js";

/** @import { CompileOptions, GraphStructure } from "../dist/index.js" */

const isQuick = process.argv.includes("--quick");
const [ROUNDS, SAMPLES] = isQuick ? [1, 2] : [5, 40];

const gpu = create([]);
const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
if (!adapter) throw new Error("there is no WebGPU adapter");
/** @type {Record<string, number>} */
const requiredLimits = {};
for (const name in adapter.limits) requiredLimits[name] = Reflect.get(adapter.limits, name);
const device = await adapter.requestDevice({ requiredLimits });
console.log(`${adapter.info.description}, ${adapter.info.device}\n`);

/** @type {(numbers: number[]) => number} */
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1] ?? NaN;

/**
 * The median microseconds of each side: until its call returns, and until the device has finished.
 * @type {(graph: GraphStructure, options?: CompileOptions) => Promise<{ host: number, total: number }[]>}
 */
async function measure(graph, options) {
  const sides = [new ByHand(device, graph, await kernelInfo(device, graph)), await compile(device, graph, options)];
  for (const side of sides) {
    if (graph.nodes?.some((it) => it.phase === "init")) void side.run("init");
    void side.run();
    void side.run();
  }
  for (const name of graph.outputs ?? []) {
    const isFloat = graph.buffers?.[name]?.type === "f32";
    const reads = await Promise.all(sides.map((side) => side.readBytes(name)));
    const [expected = [], found = []] = reads.map((bytes) => [...new (isFloat ? Float32Array : Uint32Array)(bytes)]);
    const scale = expected.reduce((most, it) => Math.max(most, Math.abs(it)), 0);
    const agrees = expected.every((it, at) => Math.abs(it - (found[at] ?? NaN)) <= (isFloat ? 2e-3 * scale : 0));
    if (!agrees || scale === 0) throw new Error(`the sides disagree on \`${name}\`, or it is all zeros`);
  }
  const times = sides.map((side) => ({
    side,
    host: /** @type {number[]} */ ([]),
    total: /** @type {number[]} */ ([]),
  }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const { side, host, total } of times) {
      for (let sample = 0; sample < SAMPLES; sample++) {
        const start = performance.now();
        void side.run();
        const returned = performance.now();
        await device.queue.onSubmittedWorkDone();
        // The first half warms the device and the code up.
        if (sample < SAMPLES / 2) continue;
        host.push(1000 * (returned - start));
        total.push(1000 * (performance.now() - start));
      }
    }
  }
  for (const side of sides) side.dispose();
  return times.map(({ host, total }) => ({ host: median(host), total: median(total) }));
}

/** @type {(...cells: (string | number | undefined)[]) => void} */
const row = (...cells) =>
  console.log(`| ${cells.map((it) => (typeof it === "number" ? it.toFixed(2) : it)).join(" | ")} |`);

const gains = [];
row("program", "by hand, µs", "kernelgraph, µs", "speed-up");
for (const path of process.argv.slice(2).filter((it) => it !== "--quick")) {
  const [theirs = NaN, ours = NaN] = (await measure(JSON.parse(readFileSync(path, "utf8")))).map((it) => it.total);
  gains.push(theirs / ours);
  row(basename(path, ".json"), theirs, ours, theirs / ours);
}
if (gains.length > 0) row("geometric mean", "", "", gains.reduce((all, it) => all * it) ** (1 / gains.length));

const source = `@group(0) @binding(0) var<storage> before: array<u32>;
  @group(0) @binding(1) var<storage, read_write> after: array<u32>;
  @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { after[id.x] = before[id.x] * 3u + 1u; }`;
console.log();
row("dispatches as written", "host time by hand, µs", "kernelgraph, µs", "ratio");
for (const length of [2, 20, 1000]) {
  const buffer = { type: "u32", len: 64, persistent: true };
  const nodes = Array.from({ length }, (_, at) => ({
    kernel: "main",
    threads: 64,
    bind: { before: `b${at % 2}`, after: `b${1 - (at % 2)}` },
  }));
  const chain = { outputs: ["b0"], kernels: { main: { source } }, buffers: { b0: buffer, b1: buffer }, nodes };
  const [theirs = NaN, ours = NaN] = (await measure(chain, { optimize: "off" })).map((it) => it.host);
  row(String(length), theirs, ours, ours / theirs);
}
device.destroy();
// Dawn stops working once this is collected, and keeps Node running until then.
void gpu;
process.exit();
