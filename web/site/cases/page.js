// Runs the library's end-to-end cases, each on a device of its own.

import { element, messageOf, offerButton, say } from "../load.js";
import { closeDevices, watchDevices } from "./watch.js";

/** @typedef {typeof import("../pkg/checks.js")} Checks */

const PATIENCE_SECONDS = 180;

/** @type {WebAssembly.Module} */
let module;
/** @type {Checks} */
let checks;
let instances = 0;

/** A panic leaves an instance unusable. The bindings hold one instance each, so they are imported anew. */
async function instantiate() {
  checks = await import(`../pkg/checks.js?instance=${instances++}`);
  await checks.default({ module_or_path: module });
}

/** @returns {string[]} */
export function caseNames() {
  return checks.caseNames();
}

/**
 * @param {string} name
 * @returns {Promise<string[]>} what went wrong; nothing if it passed
 */
export async function runCase(name) {
  const listening = new AbortController();
  let timer;
  try {
    await new Promise((resolve, reject) => {
      addEventListener("error", ({ error }) => reject(error), { signal: listening.signal });
      timer = setTimeout(reject, 1000 * PATIENCE_SECONDS, `no answer in ${PATIENCE_SECONDS} s`);
      checks.runCase(name).then(resolve, reject);
    });
    return await closeDevices();
  } catch (error) {
    await Promise.all([closeDevices(), instantiate()]);
    return [messageOf(error)];
  } finally {
    listening.abort();
    clearTimeout(timer);
  }
}

async function runAll() {
  const [names, table] = [caseNames(), element("tbody")];
  let failed = 0;
  table.replaceChildren();
  for (const [at, name] of names.entries()) {
    say(`Running ${name} (${at + 1} of ${names.length})…`);
    const faults = await runCase(name);
    const row = table.insertRow(faults.length > 0 ? failed++ : -1);
    row.insertCell().textContent = name;
    Object.assign(row.insertCell(), {
      textContent: faults.join("\n") || "passed",
      className: faults.length > 0 ? "failed" : "passed",
    });
  }
  say(`${names.length - failed} passed, ${failed} failed.`, failed > 0 ? "failed" : "passed");
}

await offerButton(async (loaded) => {
  module = loaded;
  watchDevices();
  await instantiate();
  return runAll;
});
