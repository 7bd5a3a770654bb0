// The library's end-to-end cases. `CASES=word` runs those whose names hold the word.

import assert from "node:assert/strict";
import { test } from "node:test";

import { browser } from "./support.js";

/** @typedef {typeof import("../site/cases/page.js")} Cases */

test("end-to-end cases", async (all) => {
  const page = await browser.open("cases/");
  await page.getByText("Ready.").waitFor();
  /** @type {import("playwright-core").JSHandle<Cases>} */
  const cases = await page.evaluateHandle("import(new URL('page.js', location.href))");
  const names = await cases.evaluate((cases) => cases.caseNames());
  assert.ok(names.some((name) => name.startsWith("faults::")), "the shared cases are in the module");
  for (const name of names.filter((name) => name.includes(process.env.CASES ?? ""))) {
    await all.test(name, async () => {
      const faults = await cases.evaluate((cases, name) => cases.runCase(name), name);
      assert.ok(faults.length === 0, faults.join("\n"));
    });
  }
});
