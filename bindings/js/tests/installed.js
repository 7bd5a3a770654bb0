// Installs the package's tarball in a new folder outside the checkout, as a user would.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const ROOT = resolve(PACKAGE, "../..");
export const folder = mkdtempSync(join(tmpdir(), "kernelgraph-"));
after(() => rmSync(folder, { recursive: true }));

export const write = (name, text) => writeFileSync(join(folder, name), text);
export const read = (name) => readFileSync(join(folder, name), "utf8");
export const run = (program, ...words) =>
  execFileSync(program, words, { cwd: folder, encoding: "utf8", maxBuffer: 2 ** 30 });

/** One of the programs that `scripts/test-js` has built. */
export const built = (name) => resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug", name);

/** The fenced blocks of a page, in one language. */
export function blocks(page, language) {
  const all = readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w+)\n([^]*?)^```/gm);
  return [...all].filter((it) => it[1] === language).map((it) => it[2]);
}

/** What the Rust tests' models say of the words that the scripts read. */
export function judge(results) {
  write("results.json", JSON.stringify(results));
  const { status, stdout } = spawnSync(built("scripts"), [join(folder, "results.json")], { encoding: "utf8" });
  return { passed: status === 0, words: stdout };
}

export function assertRight(results) {
  const { passed, words } = judge(results);
  assert.ok(passed, words);
}

const { version } = JSON.parse(readFileSync(join(PACKAGE, "package.json"), "utf8"));
write("package.json", '{ "type": "module" }');
run("npm", "install", "--offline", "--no-audit", "--no-fund", join(PACKAGE, `kernelgraph-${version}.tgz`));
for (const name of ["webgpu", "@webgpu"])
  symlinkSync(join(PACKAGE, "node_modules", name), join(folder, "node_modules", name));
for (const name of ["cases.js", "support.js", "dawn.js"]) cpSync(join(PACKAGE, "tests", name), join(folder, name));
cpSync(join(ROOT, "examples/hello/ops.wgsl"), join(folder, "ops.wgsl"));
