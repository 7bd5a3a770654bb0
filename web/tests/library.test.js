// The pages that use the library with no viewer.

import assert from "node:assert/strict";
import { test } from "node:test";

import { measureShapes } from "../tools/browser.js";
import { open, screenshot, withoutAdapter, withoutWebGpu } from "./support.js";

test("the example adds up squares", async (t) => {
  const page = await open(t, "example/");
  await page.getByText("The sum is 14.").waitFor();
  await page.getByLabel("Numbers").fill(Array.from({ length: 100 }, (_, at) => at + 1).join(" "));
  await page.getByRole("button").click();
  await page.getByText(`The sum is ${(100 * 101 * 201) / 6}.`).waitFor();
  await screenshot(page, "example");
});

for (const without of [withoutWebGpu, withoutAdapter]) {
  test(`the example gets an error that names WebGPU, ${without.name}`, async (t) => {
    const page = await open(t, "example/", without);
    await page.getByRole("status").getByText("WebGPU").waitFor();
  });
}

test("every side of the five shapes gives the CPU's outputs", async (t) => {
  const page = await open(t, "shapes/?quick");
  const { passed, words, rows } = await measureShapes(page);
  assert.ok(passed, words);
  assert.equal(rows.length, 1 + 2 * 5);
  await screenshot(page, "shapes");
});

test("a page of checks says when there is no WebGPU", async (t) => {
  const page = await open(t, "shapes/", withoutWebGpu);
  await page.getByText("This browser does not offer WebGPU").waitFor();
  assert.ok(await page.getByRole("button").isDisabled());
});

test("three.js draws a simulation from the npm package's buffers", async (t) => {
  const page = await open(t, "three/");
  const stars = () => page.locator("canvas").screenshot();
  await page.getByText(/frame \d{2}/).waitFor();
  const early = await stars();
  await page.getByText(/frame \d{3}/).waitFor();
  assert.ok((await screenshot(page, "three")) > 1000, "the stars are drawn");
  assert.ok(!early.equals(await stars()), "the stars move");
});
