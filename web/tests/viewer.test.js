// The viewer on its page.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { eventually, open, screenshot, withoutAdapter, withoutWebGpu, withSlowClock } from "./support.js";
import { Viewer, outputOf } from "./viewer.js";

/** @typedef {import("./viewer.js").Capture} Capture */

const DESKTOP_CAPTURE = await readFile(new URL("../../scheduler/src/capture/fixtures/version-1.json", import.meta.url));
const PHOTO = await readFile(new URL("../../examples/photo/rocket.jpg", import.meta.url));

/** A drawn graph has more colours than this, from the edges of its text and lines; a photograph has far more. */
const [GRAPH_COLOURS, PHOTO_COLOURS] = [500, 8000];

/** @type {(body: string) => string} */
const kernel = (body) => `@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(4) fn scale(@builtin(local_invocation_index) i: u32) {
    ${body}
}`;

const FILES = {
  "mes données.toml": `version = 1
    outputs = ["y"]
    kernels.scale.file = "shaders/scale.wgsl"
    buffers.x = { type = "u32", file = "x.bin" }
    buffers.y = { type = "u32", len = 4 }
    nodes = [{ kernel = "scale", bind = { x = "x", y = "y" }, threads = [4] }]`,
  "scale.wgsl": kernel("y[i] = 2u * x[i];"),
  "x.bin": new Uint8Array(Uint32Array.of(1, 2, 3, 4).buffer),
};

/** @type {(...wanted: number[]) => (capture: Capture) => void} */
const hasY = (...wanted) => (capture) => assert.deepEqual([...new Uint32Array(outputOf(capture, "y").buffer)], wanted);

/** @param {Viewer} viewer */
async function runOwnFiles(viewer) {
  await viewer.shows(({ title }) => assert.equal(title, "mes données.toml"));
  await viewer.press("Control+Enter");
  await viewer.shows(hasY(2, 4, 6, 8));
}

/**
 * The photograph as the browser decodes it.
 * @param {Viewer} viewer
 * @returns {Promise<{ width: number, height: number, pixels: Buffer }>}
 */
async function decodePhoto({ page }) {
  const { width, height, text } = await page.evaluate(async (bytes) => {
    const image = await createImageBitmap(new Blob([Uint8Array.from(bytes)]), { colorSpaceConversion: "none" });
    const { width, height } = image;
    const context = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(width, height).getContext("2d"));
    context.drawImage(image, 0, 0);
    const { data } = context.getImageData(0, 0, width, height);
    return { width, height, text: Array.from(data, (byte) => String.fromCharCode(byte)).join("") };
  }, [...PHOTO]);
  return { width, height, pixels: Buffer.from(text, "latin1") };
}

/**
 * One channel of one pixel after a Gaussian blur with a sigma of 3, the example's.
 * @param {Awaited<ReturnType<typeof decodePhoto>>} photo
 * @param {number} at the channel's place among all the bytes
 * @returns {number}
 */
function blurred({ width, height, pixels }, at) {
  /** @type {(value: number, size: number) => number} */
  const clamp = (value, size) => Math.max(0, Math.min(size - 1, value));
  const [x, y] = [(at >> 2) % width, Math.floor((at >> 2) / width)];
  let [sum, weights] = [0, 0];
  for (let dy = -12; dy <= 12; dy++) {
    for (let dx = -12; dx <= 12; dx++) {
      const weight = Math.exp(-(dx * dx + dy * dy) / 18);
      sum += weight * pixels[4 * (clamp(y + dy, height) * width + clamp(x + dx, width)) + (at % 4)];
      weights += weight;
    }
  }
  return sum / weights;
}

test("the photo example is drawn, runs, and gives the CPU's blur", async (t) => {
  const viewer = await Viewer.open(t);
  await viewer.shows(({ title, devices, run }) => {
    assert.deepEqual([title, devices.length, run], ["photo.toml", 1, null]);
    const sobel = devices[0].kernels.find(({ kernel }) => kernel === "sobel");
    assert.deepEqual([sobel?.workgroup_size, sobel?.obstacles], [[16, 16, 1], []]);
  });
  const colours = await screenshot(viewer.page, "viewer");
  assert.ok(colours > GRAPH_COLOURS && colours < PHOTO_COLOURS, `the graph has ${colours} colours`);

  const photo = await decodePhoto(viewer);
  await viewer.press("Control+Enter");
  await viewer.shows((capture) => {
    const blur = outputOf(capture, "blur");
    assert.equal(blur.length, photo.pixels.length);
    // JPEG decoders round differently.
    for (let at = 0; at < blur.length; at += 101) assert.ok(Math.abs(blur[at] - blurred(photo, at)) <= 2, `byte ${at}`);
    assert.ok(capture.run?.spans.some(({ seconds }) => seconds > 0), "the run was timed");
  });
  assert.ok((await screenshot(viewer.page, "viewer-run")) > PHOTO_COLOURS, "the blurred photograph is drawn");
});

test("tuning measures candidates, and the run that follows has its outputs", async (t) => {
  const viewer = await Viewer.open(t, "?example=heat");
  await viewer.press("Control+Shift+Enter");
  await viewer.shows(({ measurements, run }) => {
    assert.ok(measurements?.some(({ change, kept }) => change === "the defaults" && kept));
    assert.ok(run?.outputs.some(({ base64 }) => /[^A=]/.test(base64)), "all is zero");
  });
  await screenshot(viewer.page, "viewer-tuned");
});

for (const example of ["heat", "fluid", "lanes"]) {
  test(`the ${example} example runs`, async (t) => {
    const viewer = await Viewer.open(t, `?example=${example}`);
    await viewer.press("Control+Enter");
    await viewer.shows(({ run }) => assert.ok(run?.outputs.some(({ base64 }) => /[^A=]/.test(base64)), "all is zero"));
    await screenshot(viewer.page, `viewer-${example}`);
  });
}

test("the fluid plays from the device, is stirred, pauses and is reset", async (t) => {
  // The viewer reads back any frame that takes over half a second.
  const viewer = await Viewer.open(t, "?example=fluid", withSlowClock);
  const frame = () => viewer.handle.evaluate((viewer) => viewer.frame());
  const read = async () => JSON.parse((await viewer.handle.evaluate((viewer) => viewer.capture())) ?? "").capture.run;
  await viewer.press("3");
  await viewer.press("Space");
  await eventually(async () => assert.ok((await frame()) > 8));
  const early = await read();
  await viewer.page.mouse.move(450, 250);
  await viewer.page.mouse.down();
  for (let x = 470; x < 800; x += 20) {
    await viewer.page.mouse.move(x, 250);
    await viewer.frames();
  }
  await viewer.page.mouse.up();
  assert.deepEqual([await read(), early.spans], [early, []], "no frame is read back or timed");
  assert.ok((await screenshot(viewer.page, "viewer-playing")) > GRAPH_COLOURS);

  // The smoke from the source has not yet risen to the top of the picture.
  const isStirred = (/** @type {Capture} */ capture) => outputOf(capture, "picture").some((level, at) => at < 32 * 256 * 4 && at % 4 === 0 && level > 40);
  await viewer.press("Space");
  await viewer.shows((capture) => assert.ok(isStirred(capture)));
  await viewer.press("r");
  await viewer.shows((capture) => assert.ok(!isStirred(capture)));
  assert.equal(await frame(), 1);
});

test("a PNG of the graph has the letters that the browser supplies", async (t) => {
  const viewer = await Viewer.open(t);
  const exported = async (/** @type {string} */ name) => {
    await viewer.drop({ [`${name}.toml`]: `buffers.x = { type = "u32", len = 1 }\nnodes = [{ name = "${name}", clear = "x" }]` });
    await viewer.shows(({ nodes }) => assert.equal(nodes[0].name, name));
    await viewer.click(66, 20);
    return (await viewer.download(() => viewer.click(100, 222))).bytes;
  };
  // The viewer's own fonts have neither letter, and would draw one box for both.
  const [one, other] = [await exported("א"), await exported("ש")];
  assert.deepEqual([one.subarray(1, 4).toString(), one.equals(other)], ["PNG", false]);
});

test("dropped files run, and a kernel can be edited, broken, mended and saved", async (t) => {
  const viewer = await Viewer.open(t);
  await viewer.drop(FILES);
  await runOwnFiles(viewer);

  await viewer.press("6");
  await viewer.click(680, 110);
  await viewer.retype(kernel("y[i] = nonsense;"));
  await viewer.complains(/scale\.wgsl:4:12/);
  await screenshot(viewer.page, "viewer-editor");

  // Only the browser's compiler refuses this.
  await viewer.retype(kernel("if i < 2u { workgroupBarrier(); } y[i] = x[i];"));
  await viewer.complains(/kernel `scale`.*uniform control flow\n.*scale\.wgsl:4:17/);
  await screenshot(viewer.page, "viewer-refused");

  const mended = kernel("y[i] = 10u * x[i];");
  await viewer.retype(mended);
  await viewer.shows(hasY(10, 20, 30, 40));
  const { name, bytes } = await viewer.download(() => viewer.press("Control+s"));
  assert.deepEqual([name, bytes.toString()], ["scale.wgsl", mended]);
});

test("a dropped shader finds the file that it includes, and WESL is refused by name", async (t) => {
  const viewer = await Viewer.open(t);
  const scale = `#include "lib/gain.wgsl"\n${kernel("y[i] = GAIN * x[i];")}`;
  await viewer.drop({ ...FILES, "scale.wgsl": scale, "gain.wgsl": "#define GAIN 2u" });
  await runOwnFiles(viewer);
  await viewer.drop({ "gain.wgsl": "\nconst GAIN = nonsense;" });
  await viewer.complains(/gain\.wgsl:2:14/);
  await viewer.drop({ "scale.wgsl": "import package::gain::GAIN;" });
  await viewer.complains(/this is WESL/);
});

test("picked files run, and their output and capture can be downloaded", async (t) => {
  // The first listener makes Playwright ask the browser for file choosers, which must come before the key.
  const viewer = await Viewer.open(t, "", async (page) => page.on("filechooser", () => {}));
  // A key is taken at the next frame. If a slow start delays that by 5 s, the browser no longer allows a chooser, and
  // the page shows a dialog with a button for one.
  await viewer.frames();
  const [chooser] = await Promise.all([viewer.page.waitForEvent("filechooser"), viewer.press("Control+o")]);
  await chooser.setFiles(Object.entries(FILES).map(([name, contents]) => ({ name, mimeType: "", buffer: Buffer.from(contents) })));
  await runOwnFiles(viewer);

  await viewer.click(66, 20);
  await screenshot(viewer.page, "viewer-menu");
  const capture = await viewer.download(() => viewer.click(100, 120));
  hasY(2, 4, 6, 8)(JSON.parse(capture.bytes.toString()).capture);

  await viewer.press("3");
  await screenshot(viewer.page, "viewer-data");
  const output = await viewer.download(() => viewer.click(1000, 58));
  assert.equal(output.name, "y.npy");
  assert.deepEqual([...new Uint32Array(Uint8Array.from(output.bytes.subarray(-16)).buffer)], [2, 4, 6, 8]);
});

test("a check marks its findings and shows a thread's values, with no WebGPU", async (t) => {
  const viewer = await Viewer.open(t, "", withoutWebGpu);
  await viewer.drop({ ...FILES, "scale.wgsl": kernel("let twice = 2u * x[i];\n    y[i / 2u] = twice + x[i + 1u];") });
  await viewer.shows(({ title }) => assert.equal(title, "mes données.toml"));
  await viewer.press("Control+k");
  await viewer.shows(({ check }) => assert.deepEqual(check?.findings.map(({ kind }) => kind), ["out_of_bounds", "race"]));
  await screenshot(viewer.page, "viewer-findings");

  await viewer.handle.evaluate((viewer) => viewer.watch("scale#0", 2, 0, 0));
  await viewer.shows(({ check }) => assert.ok(check?.traces[0]?.values.some(({ name, value }) => name === "twice" && value === "6")));
  await screenshot(viewer.page, "viewer-watch");
});

for (const without of [withoutWebGpu, withoutAdapter]) {
  test(`graphs and a desktop's capture are shown ${without.name}`, async (t) => {
    const viewer = await Viewer.open(t, "", without);
    await viewer.shows(({ title, devices: [limits] }) => {
      assert.deepEqual([title, limits.name, limits.kernels[0].workgroup_size.length], ["photo.toml", "WebGPU's default limits", 3]);
    });
    assert.ok((await screenshot(viewer.page, `viewer-${without.name}`)) > GRAPH_COLOURS);

    await viewer.drop({ "desktop.json": DESKTOP_CAPTURE });
    const { nodes, run } = JSON.parse(DESKTOP_CAPTURE.toString()).capture;
    await viewer.shows((capture) => assert.deepEqual([capture.nodes, capture.run], [nodes, run]));
    assert.ok((await screenshot(viewer.page, "viewer-capture")) > GRAPH_COLOURS);
  });
}

test("with nothing to draw with, the page says so", async (t) => {
  const page = await open(t, "", async (page) => {
    await withoutWebGpu(page);
    await page.addInitScript(() => Object.assign(HTMLCanvasElement.prototype, { getContext: () => null }));
  });
  await page.getByText("This browser does not offer WebGPU").waitFor();
});

test("a slow load shows its progress", async (t) => {
  const page = await open(t, "", async (page) => {
    const session = await page.context().newCDPSession(page);
    await session.send("Network.enable");
    await session.send("Network.emulateNetworkConditions", { offline: false, latency: 0, downloadThroughput: 1e6, uploadThroughput: -1 });
  });
  await page.getByText(/Loading… [2-8]\d%/).waitFor();
  await screenshot(page, "loading");
});

test("a failed load says why", async (t) => {
  const missing = await open(t, "", (page) => page.route("**/*.wasm", (route) => route.fulfill({ status: 404 })));
  await missing.getByText("the server answered 404 for pkg/viewer_bg.wasm").waitFor();
  const unknown = await open(t, "?example=<b>x");
  await unknown.getByText("no example is named <b>x").waitFor();
});
