// Prints what each page downloads, and fails if that is past its budget.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { SITE } from "./server.js";

const PAGES = [
  { name: "library example", budget: 1e6, files: ["example/pkg/example_bg.wasm", "example/pkg/example.js"] },
  { name: "viewer", budget: 4e6, files: ["pkg/viewer_bg.wasm", "pkg/viewer.js"] },
];

/** @type {(bytes: number) => string} */
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;

for (const { name, budget, files } of PAGES) {
  const contents = Buffer.concat(files.map((file) => readFileSync(join(SITE, file))));
  const compressed = gzipSync(contents).length;
  const verdict = compressed < budget ? "under" : "OVER";
  console.log(`${name}: ${megabytes(contents.length)}, ${megabytes(compressed)} with gzip, ${verdict} ${megabytes(budget)}`);
  if (compressed >= budget) process.exitCode = 1;
}
