// Works the viewer as a user would, and reads what it holds through its script interface.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { eventually, open } from "./support.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("../site/pkg/viewer.js").WebViewer} WebViewer */

/**
 * The parts of a capture that the tests look at.
 * @typedef {object} Capture
 * @property {string} title
 * @property {{ name: string }[]} nodes
 * @property {{ name: string }[]} resources
 * @property {{ name: string, kernels: { kernel: string, workgroup_size: number[], obstacles: unknown[] }[] }[]} devices
 * @property {{ findings: { kind: string }[], traces: { values: { name: string, value: string }[] }[] }} [check]
 * @property {{ change: string, kept: boolean }[]} [measurements]
 * @property {{ spans: { seconds: number }[], outputs: { resource: number, base64: string }[] } | null} run
 */

/**
 * The bytes that a run left in an output.
 * @param {Capture} capture
 * @param {string} name
 * @returns {Uint8Array}
 */
export function outputOf({ run, resources }, name) {
  const output = run?.outputs.find(({ resource }) => resources[resource].name === name);
  assert.ok(output, `there is no output named ${name}`);
  return Uint8Array.from(Buffer.from(output.base64, "base64"));
}

export class Viewer {
  /**
   * @param {import("node:test").TestContext} test
   * @param {string} [query]
   * @param {(page: Page) => Promise<unknown>} [prepare]
   */
  static async open(test, query = "", prepare) {
    const page = await open(test, query, prepare);
    await page.locator("#cover[hidden], .failed").waitFor({ state: "attached" });
    assert.equal(await page.locator("#cover").isVisible(), false, (await page.locator("#cover p").textContent()) ?? "");
    const viewer = new Viewer(page, await page.evaluateHandle("import(new URL('viewer.js', location.href)).then((m) => m.viewer)"));
    await viewer.shows((capture) => assert.ok(capture.nodes.length > 0));
    return viewer;
  }

  /**
   * @param {Page} page
   * @param {import("playwright-core").JSHandle<WebViewer>} handle
   */
  constructor(page, handle) {
    this.page = page;
    this.handle = handle;
  }

  /** Lets input be taken, and its result be drawn. */
  async frames() {
    for (let frame = 0; frame < 3; frame++) await this.page.evaluate(() => new Promise(requestAnimationFrame));
  }

  /** @param {string} keys */
  async press(keys) {
    await this.page.keyboard.press(keys);
    await this.frames();
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  async click(x, y) {
    await this.page.mouse.move(x, y);
    await this.frames();
    await this.page.mouse.click(x, y);
    await this.frames();
  }

  /**
   * Pastes over the text in the editor, which must have the focus.
   * @param {string} text
   */
  async retype(text) {
    await this.press("Control+a");
    await this.page.evaluate((text) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", text);
      document.activeElement?.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }, text);
  }

  /** @param {Record<string, string | Uint8Array>} files contents by name */
  async drop(files) {
    const named = Object.entries(files).map(([name, contents]) => ({ name, bytes: [...Buffer.from(contents)] }));
    const dataTransfer = await this.page.evaluateHandle((named) => {
      const transfer = new DataTransfer();
      for (const { name, bytes } of named) transfer.items.add(new File([Uint8Array.from(bytes)], name));
      return transfer;
    }, named);
    await this.page.dispatchEvent("#viewer", "drop", { dataTransfer });
  }

  /**
   * @param {() => Promise<unknown>} act starts a download
   * @returns {Promise<{ name: string, bytes: Buffer }>}
   */
  async download(act) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), act()]);
    return { name: download.suggestedFilename(), bytes: await readFile(await download.path()) };
  }

  /**
   * Waits until the viewer rests with no error, on a capture that passes some assertions.
   * @param {(capture: Capture) => void} assertions
   */
  async shows(assertions) {
    await eventually(async () => {
      const { busy, problem, json } = await this.handle.evaluate((viewer) => {
        const busy = viewer.busy();
        return { busy, problem: viewer.problem(), json: busy ? undefined : viewer.capture() };
      });
      assert.equal(problem, undefined);
      assert.ok(!busy && json, "the viewer is busy or empty");
      assertions(JSON.parse(json).capture);
    });
    await this.frames();
  }

  /** @param {RegExp} pattern */
  async complains(pattern) {
    await eventually(async () => assert.match((await this.handle.evaluate((viewer) => viewer.problem())) ?? "", pattern));
    await this.frames();
  }
}
