// What the browser tests have in common.

import assert from "node:assert/strict";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

import { PNG } from "pngjs";

import { startBrowser } from "../tools/browser.js";

/** @typedef {import("playwright-core").Page} Page */

export const browser = await startBrowser();
after(() => browser.close());

/**
 * Opens a page for one test, which fails if a script throws or WebGPU complains.
 * @param {import("node:test").TestContext} test
 * @param {string} path
 * @param {(page: Page) => Promise<unknown>} [prepare]
 * @returns {Promise<Page>}
 */
export async function open(test, path, prepare) {
  /** @type {string[]} */
  const complaints = [];
  const page = await browser.open(path, async (page) => {
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (line) => /panicked|While (calling|encoding)/.test(line.text()) && complaints.push(line.text()));
    await prepare?.(page);
  });
  test.after(async () => {
    await page.close();
    assert.deepEqual(complaints, []);
  });
  return page;
}

/**
 * Makes a page see a browser that has no WebGPU at all.
 * @param {Page} page
 */
export function withoutWebGpu(page) {
  return page.addInitScript(() => Reflect.deleteProperty(Navigator.prototype, "gpu"));
}

/**
 * Makes a page see a browser that has WebGPU but no GPU that it trusts.
 * @param {Page} page
 */
export function withoutAdapter(page) {
  return page.addInitScript(() => (GPU.prototype.requestAdapter = async () => null));
}

/**
 * Makes a page's clock a hundred times slower, so that a software GPU on a busy machine passes for a fast one.
 * @param {Page} page
 */
export function withSlowClock(page) {
  return page.addInitScript(() => {
    const now = performance.now.bind(performance);
    performance.now = () => now() / 100;
  });
}

/**
 * Saves a screenshot in target/screenshots.
 * @param {Page} page
 * @param {string} name
 * @returns {Promise<number>} how many colours it has
 */
export async function screenshot(page, name) {
  const path = fileURLToPath(new URL(`../../target/screenshots/${name}.png`, import.meta.url));
  const { data } = PNG.sync.read(await page.screenshot({ path }));
  return new Set(new Uint32Array(Uint8Array.from(data).buffer)).size;
}

/**
 * Repeats some assertions until they hold, for up to a minute.
 * @param {() => Promise<void>} assertions
 */
export async function eventually(assertions) {
  for (const deadline = Date.now() + 60_000; ; await new Promise((resume) => setTimeout(resume, 250))) {
    try {
      return await assertions();
    } catch (error) {
      if (!(error instanceof assert.AssertionError) || Date.now() > deadline) throw error;
    }
  }
}
