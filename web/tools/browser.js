// Headless Chromium on a software GPU, with the built site served to it.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

import { serve } from "./server.js";

/** @typedef {import("playwright-core").Page} Page */

/** With the first flag alone, kernels run but canvases stay blank. */
const SOFTWARE_GPU = [
  "--enable-unsafe-webgpu",
  "--enable-features=Vulkan",
  "--use-vulkan=swiftshader",
  "--use-webgpu-adapter=swiftshader",
  "--use-angle=swiftshader",
  // A software device is slow enough to be taken for one that hangs.
  "--disable-gpu-watchdog",
];
const PATIENCE_MILLISECONDS = 120_000;

/** @returns {string} */
function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const places = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((at) => join(at, name)));
  const found = process.env.CHROMIUM ?? places.find((place) => existsSync(place));
  if (!found) throw new Error("Chromium is not on PATH: install it, or set CHROMIUM to its program");
  return found;
}

/** @returns {Promise<import("playwright-core").Browser>} */
export function launch() {
  return chromium.launch({ executablePath: findChromium(), args: [...SOFTWARE_GPU, "--disable-quic"] });
}

/** Starts a server and a browser. The site is under a path, as it would be on a shared host. */
export async function startBrowser() {
  const browser = await launch();
  const server = await serve(0, "/some/path");
  return {
    /**
     * Opens a page of the site in a tab that shares nothing with the others.
     * @param {string} path
     * @param {(page: Page) => Promise<unknown>} [prepare] is called before anything loads
     * @returns {Promise<Page>}
     */
    async open(path, prepare) {
      const page = await browser.newPage({ viewport: { width: 1360, height: 840 }, colorScheme: "dark" });
      page.setDefaultTimeout(PATIENCE_MILLISECONDS);
      await prepare?.(page);
      await page.goto(server.url + path, { waitUntil: "commit" });
      return page;
    },
    async close() {
      server.close();
      await browser.close();
    },
  };
}

/**
 * Presses the button of the page of shapes, and waits for its verdict.
 * @param {Page} page
 * @returns {Promise<{ passed: boolean, words: string, rows: string[][] }>}
 */
export async function measureShapes(page) {
  await page.getByRole("button", { name: "Measure" }).click();
  const verdict = page.locator("[role=status]:is(.passed, .failed)");
  await verdict.waitFor({ timeout: 30 * 60_000 });
  const rows = (await page.getByRole("row").allInnerTexts()).map((row) => row.split("\t"));
  return { passed: (await verdict.getAttribute("class")) === "passed", words: await verdict.innerText(), rows };
}
