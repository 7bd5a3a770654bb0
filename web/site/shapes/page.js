// Measures the five shapes and fills the table. `?quick` shrinks them, `?shape=NAME` picks some,
// and `?steps=N` cuts them short.

import { element, offerButton, say } from "../load.js";
import init from "../pkg/checks.js";
import { SIDES, measure } from "./measure.js";
import { SHAPES, shrunk } from "./workload.js";

const options = new URLSearchParams(location.search);

/**
 * @param {"thead" | "tbody"} section
 * @param {string[]} texts
 */
function addRow(section, texts) {
  const tag = section === "thead" ? "th" : "td";
  const cells = texts.map((textContent) => Object.assign(document.createElement(tag), { textContent }));
  element(section).insertRow().append(...cells);
}

/** @type {(milliseconds: number) => string} */
const figure = (milliseconds) => String(Number(milliseconds.toPrecision(3)));

async function measureAll() {
  const [names, isQuick] = [options.getAll("shape"), options.has("quick")];
  const unknown = names.find((name) => !SHAPES.some((shape) => shape.name === name));
  if (unknown !== undefined) throw new Error(`No shape is named ${unknown}.`);
  const mostSteps = Number(options.get("steps") ?? Number.MAX_SAFE_INTEGER);
  if (!Number.isInteger(mostSteps) || mostSteps < 1) throw new Error("`steps` must be a whole number, 1 or more.");
  element("tbody").replaceChildren();
  for (const whole of SHAPES.filter(({ name }) => names.length === 0 || names.includes(name))) {
    const shape = isQuick ? shrunk(whole) : { ...whole, steps: Math.min(whole.steps, mostSteps) };
    say(`Measuring ${shape.name}…`);
    const timings = await measure(shape, isQuick ? 5 : 100);
    for (const [key, label] of /** @type {const} */ ([["latency", "one run"], ["backToBack", "back to back"]])) {
      const speedUp = Math.min(timings["by hand"][key], timings["encoded ahead"][key]) / timings.kernelgraph[key];
      addRow("tbody", [
        `${shape.name} ${shape.lanes}×${shape.steps}, ${label}`,
        ...Object.values(timings).map((timing) => figure(timing[key])),
        String(timings.kernelgraph.dispatches),
        `${speedUp.toFixed(2)}×`,
      ]);
    }
  }
  const info = (await navigator.gpu.requestAdapter({ powerPreference: "high-performance" }))?.info;
  say(`Every side gave the same outputs, on ${info?.vendor} ${info?.architecture}.`, "passed");
}

await offerButton(async (module) => {
  await init({ module_or_path: module });
  addRow("thead", ["shape", ...Object.keys(SIDES), "dispatches", "speed-up"]);
  return measureAll;
});
