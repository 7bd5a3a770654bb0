// The installed package in Chromium: from a plain module, in a worker, and through Vite.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";

import { build, createServer } from "vite";

import { launch } from "../../../web/tools/browser.js";
import { serve } from "../../../web/tools/server.js";
import { CASES } from "./cases.js";
import { assertRight, blocks, built, folder, run, write } from "./installed.js";

const [browser, server] = [await launch(), await serve(0, "", folder)];
after(() => {
  server.close();
  return browser.close();
});

const ENTRY = "./node_modules/kernelgraph/dist/index.js";
write("blank.html", "<!doctype html>");

/** Opens a page, and gives the first line that it prints. */
async function firstLine(url) {
  const page = await browser.newPage();
  const line = new Promise((resolve, reject) => {
    page.on("console", (it) => it.type() === "log" && resolve(it.text()));
    page.on("pageerror", reject);
  });
  await page.goto(url);
  return line.finally(() => page.close());
}

const page = await browser.newPage();
const requested = [];
page.on("request", (request) => requested.push(request.url()));
await page.goto(`${server.url}blank.html`);

test("the compiler is loaded only by those who compile", async () => {
  await page.evaluate(async (entry) => void new (await import(entry)).Graph(), ENTRY);
  assert.ok(requested.some((it) => it.endsWith("graph.js")) && !requested.some((it) => it.includes("wasm-bytes")));
});

for (const name of Object.keys(CASES)) {
  test(name, () =>
    page.evaluate(
      async ([name, entry]) => {
        const [kg, { CASES }, { withDevice }] = await Promise.all([
          import(entry),
          import("./cases.js"),
          import("./support.js"),
        ]);
        await withDevice(navigator.gpu, (device) => CASES[name](kg, device));
      },
      [name, ENTRY],
    ),
  );
}

test("in a worker, the random programs and kernel cases give their models' results", async () => {
  write("scripts.json", run(built("scripts")));
  write(
    "worker.js",
    `import { compile } from "${ENTRY}";
    import { runScripts, withDevice } from "./support.js";
    const scripts = await (await fetch("scripts.json")).json();
    withDevice(navigator.gpu, (device) => runScripts(compile, device, scripts))
      .then((results) => postMessage(JSON.stringify(results)), reportError);`,
  );
  const results = await page.evaluate(
    () =>
      new Promise((onmessage, onerror) => {
        Object.assign(new Worker("worker.js", { type: "module" }), {
          onmessage: (it) => onmessage(it.data),
          onerror: (it) => onerror(it.message),
        });
      }),
  );
  assertRight(JSON.parse(results));
});

test("a module that was built ahead runs from a plain script", async () => {
  run(built("kernelgraph"), "new", ".");
  run(built("kernelgraph"), "build", "graph.toml", "--js", "graph.js");
  write(
    "built.html",
    `<!doctype html><script type="module">
    import { create } from "./graph.js";
    const program = await create(await (await navigator.gpu.requestAdapter()).requestDevice());
    program.run();
    console.log(String(await program.read("total")));
  </script>`,
  );
  assert.equal(await firstLine(`${server.url}built.html`), "12");
});

test("the README's example runs through Vite, when served and when built", async (t) => {
  write("main.ts", blocks("README.md", "ts")[0]);
  write("index.html", '<!doctype html><script type="module" src="main.ts"></script>');
  const options = { root: folder, base: "./", logLevel: "error", configFile: false };
  const vite = await createServer({
    ...options,
    optimizeDeps: { entries: ["index.html"] },
    server: { host: "127.0.0.1" },
  });
  t.after(() => vite.close());
  assert.equal(await firstLine((await vite.listen()).resolvedUrls.local[0]), "14");
  await build({ ...options, build: { outDir: join(folder, "site") } });
  assert.equal(await firstLine(`${server.url}site/`), "14");
});
