// Builds the package into `dist`: the TypeScript, and the compiler as one module that is loaded on first use.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

const TARGET = "wasm32-unknown-unknown";
/** Deeply nested WGSL needs more than the linker's default. */
const STACK_BYTES = 4 << 20;
/** What Rust's wasm32 target uses, and so every browser with WebGPU has. */
const FEATURES = ["bulk-memory", "multivalue", "nontrapping-float-to-int", "reference-types", "sign-ext"];

/** @type {(program: string, ...words: string[]) => string} */
const run = (program, ...words) => execFileSync(program, words, { encoding: "utf8", stdio: ["ignore", "pipe", 2] });
/** @type {(tool: string, ...words: string[]) => void} */
const runTool = (tool, ...words) => {
  execFileSync(process.execPath, [join("node_modules", tool), ...words], { stdio: ["ignore", 2, 2] });
};

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
runTool("typescript/bin/tsc", "--project", "tsconfig.build.json");

const crate = ["--package", "kernelgraph-js-compiler", "--profile", "npm", "--target", TARGET, "--locked"];
const events = run(
  "cargo",
  "rustc",
  ...crate,
  "--message-format=json-render-diagnostics",
  "--",
  `-Clink-arg=-zstack-size=${STACK_BYTES}`,
);
const built = events.split("\n").findLast((line) => line.includes('.wasm"')) ?? "";
const [wasm] = /** @type {{ filenames: [string] }} */ (JSON.parse(built)).filenames;
const optimized = wasm.replace(/\.wasm$/, ".optimized.wasm");
// Copies of one generic function then lie together, where gzip finds their likeness. `-Oz` takes a minute and gains no more.
const passes = ["--reorder-functions-by-name", "--strip-debug", "--strip-producers"];
runTool("binaryen/bin/wasm-opt", wasm, ...passes, ...FEATURES.map((name) => `--enable-${name}`), "-o", optimized);

// As a string it loads wherever JavaScript does, with no setting for a bundler, a server or Node.
const packed = gzipSync(readFileSync(optimized), { level: 9 }).toString("base64");
writeFileSync("dist/wasm-bytes.js", `export default "${packed}";\n`);
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${licence}`, `dist/${licence}`);
