// The installed package under Node, on Dawn.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";

import { CASES } from "./cases.js";
import { gpu } from "./dawn.js";
import { assertRight, blocks, built, folder, judge, PACKAGE, read, ROOT, run, write } from "./installed.js";
import { fails, runScripts, same, withDevice } from "./support.js";

const load = (name) => import(pathToFileURL(join(folder, name)));
const kg = await load("node_modules/kernelgraph/dist/index.js");

/** Checks a file's types strictly, and writes its JavaScript beside it. */
function typescript(name, source) {
  write(`${name}.ts`, source);
  const options = ["--strict", "--target", "es2022", "--module", "nodenext", "--types", "@webgpu/types"];
  try {
    run(process.execPath, join(PACKAGE, "node_modules/typescript/bin/tsc"), `${name}.ts`, ...options);
  } catch (error) {
    assert.fail(error.stdout);
  }
}

for (const [name, check] of Object.entries(CASES)) test(name, () => withDevice(gpu, (device) => check(kg, device)));

test("the random programs and kernel cases give their models' results", async () => {
  const scripts = JSON.parse(run(built("scripts")));
  const results = await withDevice(gpu, (device) => runScripts(kg.compile, device, scripts));
  assertRight(results);
  results["restructured 1048576"][0][0] ^= 1;
  assert.equal(judge(results).passed, false, "a wrong word passes");
});

test("the manual's examples have the right types, and print what they say", () => {
  run(built("kernelgraph"), "new", ".");
  run(built("kernelgraph"), "build", "graph.toml", "--js", "graph.js");
  const sources = [
    blocks("README.md", "ts"),
    blocks("bindings/js/README.md", "ts"),
    blocks("docs/javascript.md", "ts"),
  ];
  const wgsl = JSON.stringify(read("ops.wgsl"));
  const prelude = `import { gpu } from "./dawn.js"; globalThis.navigator = { gpu }; globalThis.wgsl = ${wgsl};`;
  write("prelude.js", prelude);
  for (const source of sources.map((it) => it.join("\n"))) {
    typescript("example", `declare const wgsl: string;\n${source.replace(/^import wgsl .*/m, "")}`);
    write("main.js", 'await import("./prelude.js"); await import("./example.js"); process.exit();');
    const expected = [...source.matchAll(/console\.log.* \/\/ (.*)/g)].map((it) => it[1]);
    assert.ok(expected.length > 0);
    assert.deepEqual(run(process.execPath, "main.js").trim().split("\n"), expected);
  }
});

test("a module that was built ahead has types, and runs on a device with the default limits", async () => {
  const name = 'odd "name" </script>';
  write(
    "built.json",
    JSON.stringify({
      outputs: ["y", name],
      kernels: { square: { file: "ops.wgsl" } },
      counts: { used: { value: 3, max: 3 } },
      buffers: {
        x: { type: "f32", data: [1, 2, 3] },
        seed: { type: "f32", len: 3, imported: true },
        y: { type: "f32", len: 3 },
        [name]: { type: "u32", len: 1 },
        unused: { type: "f32", data: Array.from({ length: 50_000 }, Math.random) },
      },
      nodes: [
        { copy: { from: "seed", to: "x" }, phase: "reset" },
        { kernel: "square", bind: { input: "x", output: "y" }, threads: [3] },
        { primitive: "sum", bind: { input: "y", output: "x[..1]" }, count: "used", phase: "fold" },
      ],
    }),
  );
  run(built("kernelgraph"), "build", "built.json", "--js", "built.js", "--export", "y");
  typescript(
    "typed",
    `import { create, KernelgraphError } from "./built.js";
    export async function use(device: GPUDevice, seed: GPUBuffer) {
      const program = await create(device);
      program.run();
      const first: Float32Array = await program.read("y");
      program.import("seed", seed);
      program.set("used", 2);
      await program.run("reset");
      program.write("x", [7], { start: 2 });
      program.run();
      const exported: GPUBuffer = program.buffer("y");
      return [first, await program.read("y"), exported.size, new Error() instanceof KernelgraphError];
    }
    export function misuse(program: Awaited<ReturnType<typeof create>>) {
      // @ts-expect-error
      program.read("x");
      // @ts-expect-error
      program.set("used", [1]);
      // @ts-expect-error
      program.run("rest");
      // @ts-expect-error
      program.write("x", new Uint32Array(3));
    }`,
  );
  const { use } = await load("typed.js");
  await withDevice(
    gpu,
    async (device) => {
      const seed = device.createBuffer({ size: 12, usage: 0x8c });
      device.queue.writeBuffer(seed, 0, new Float32Array([4, 5, 6]));
      same(await use(device, seed), [[1, 4, 9], [16, 25, 49], 12, false]);
    },
    { modest: true },
  );
  assert.doesNotMatch(read("built.js"), /WebAssembly|<\/script/);
  const withoutKernels = read("built.js").replace(/\\"code\\":.*?\\"layout\\"/g, "");
  assert.ok(gzipSync(withoutKernels).length < 15_000);
});

test("a built module names the feature that a device lacks", async () => {
  const source =
    "enable f16; @group(0) @binding(0) var<storage, read_write> o: vec2h; @compute @workgroup_size(1) fn main() { o += 1h; }";
  const nodes = [{ kernel: "main", bind: { o: "o" }, threads: 1 }];
  write(
    "half.json",
    JSON.stringify({ outputs: ["o"], kernels: { main: { source } }, buffers: { o: { type: "f16", len: 2 } }, nodes }),
  );
  run(built("kernelgraph"), "build", "half.json", "--js", "half.mjs");
  const { create } = await load("half.mjs");
  await withDevice(gpu, (device) => fails(() => create(device), "unsupported", "shader-f16"), { modest: true });
});

test("a built fluid does what the command does", async () => {
  const fluid = [join(ROOT, "examples/fluid/fluid.toml")];
  run(built("kernelgraph"), "build", ...fluid, "--js", "fluid.js");
  const { outputs } = JSON.parse(run(built("kernelgraph"), "run", ...fluid, "--runs", "3", "--json", "--no-cache"));
  await withDevice(
    gpu,
    async (device) => {
      const program = await (await load("fluid.js")).create(device);
      for (let frame = 0; frame < 3; frame++) program.run();
      for (const [name, values] of Object.entries(outputs)) {
        const [expected, found] = [values.flat(9), await program.read(name)];
        const scale = expected.reduce((most, it) => Math.max(most, Math.abs(it)), 0);
        assert.ok(scale > 0 && expected.every((it, at) => Math.abs(it - found[at]) <= 0.005 * scale), name);
      }
    },
    { modest: true },
  );
});

test("the package stays within its size", (t) => {
  const dist = "node_modules/kernelgraph/dist";
  const files = readdirSync(join(folder, dist), { recursive: true }).filter((it) => it.endsWith(".js"));
  const bytes = gzipSync(files.map((it) => read(join(dist, it))).join("")).length;
  t.diagnostic(`${bytes} bytes with gzip`);
  assert.ok(bytes < 1.2e6);
});
