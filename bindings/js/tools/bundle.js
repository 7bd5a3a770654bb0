// Bundles the runtime for `kernelgraph build --js`. The command keeps a copy, so that building it needs no Node.
// With `--check` this only fails if that copy is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { buildSync } from "esbuild";

const copy = new URL("../../../cli/src/build/runtime.js", import.meta.url);
const { outputFiles } = buildSync({
  entryPoints: [fileURLToPath(new URL("../src/runtime/standalone.ts", import.meta.url))],
  bundle: true,
  minify: true,
  target: "es2022",
  globalName: "kernelgraph",
  write: false,
});
const bundle = outputFiles.map((file) => file.text).join("");
if (!process.argv.includes("--check")) writeFileSync(copy, bundle);
else if (readFileSync(copy, "utf8") !== bundle) throw new Error("the runtime has changed; run `npm run bundle`");
