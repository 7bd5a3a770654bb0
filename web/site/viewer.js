// Starts the viewer. `?example=NAME` chooses what it opens.

import { NO_WEBGPU, element, hasWebGpu, loadModule, messageOf, say } from "./load.js";
import init, { WebViewer } from "./pkg/viewer.js";

const cover = element("div", "#cover");

/** @param {string} words */
function stop(words) {
  cover.hidden = false;
  element("progress").hidden = true;
  say(words, "failed");
}

/** @returns {Promise<WebViewer>} */
async function start() {
  await init({ module_or_path: await loadModule("viewer") });
  if (!(await hasWebGpu()) && !document.createElement("canvas").getContext("webgl2")) {
    throw new Error(`there is no WebGL to draw with.\n${NO_WEBGPU}`);
  }
  say("Starting…");
  const canvas = element("canvas");
  const viewer = await WebViewer.start(canvas, new URLSearchParams(location.search).get("example") ?? "photo");
  cover.hidden = true;
  canvas.focus();
  return viewer;
}

// The viewer has its own Open, Save and Search.
addEventListener(
  "keydown",
  (event) => {
    if ((event.ctrlKey || event.metaKey) && ["o", "s", "f"].includes(event.key)) event.preventDefault();
  },
  { capture: true },
);

// A panic would otherwise leave the last frame on show, and nothing would answer.
addEventListener("error", ({ error }) => {
  if (error instanceof WebAssembly.RuntimeError) {
    stop("The viewer has crashed, and the browser's console says where. Reload the page to start again.");
  }
});

/** The running viewer, for scripts that import this module. */
export const viewer = await start().catch((error) => stop(`The viewer could not start: ${messageOf(error)}`));

addEventListener("beforeunload", (event) => {
  if (viewer?.hasUnsavedEdits()) event.preventDefault();
});
