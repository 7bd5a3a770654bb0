// What every page does first: fetch its WebAssembly module, and say how that goes.

export const NO_WEBGPU =
  "This browser does not offer WebGPU, so nothing can run here. " +
  "WebGPU needs a recent browser, and a page on HTTPS or localhost.";

/**
 * An element that the page is known to have.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [narrowing] more of a CSS selector
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, narrowing = "") {
  return /** @type {HTMLElementTagNameMap[Tag]} */ (document.querySelector(tag + narrowing));
}

/**
 * Puts words in the page's status line.
 * @param {string} words
 * @param {"" | "passed" | "failed"} [tone]
 */
export function say(words, tone = "") {
  Object.assign(element("p", "[role=status]"), { textContent: words, className: tone });
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @returns {Promise<boolean>} */
export async function hasWebGpu() {
  return Boolean(await navigator.gpu?.requestAdapter());
}

/**
 * @param {string} path from the root of the site
 * @returns {Promise<Response>}
 */
async function fetchFile(path) {
  const response = await fetch(new URL(path, import.meta.url));
  if (!response.ok) throw new Error(`the server answered ${response.status} for ${path}`);
  return response;
}

/**
 * Compiles a module while it arrives, and moves the page's progress bar.
 * @param {"viewer" | "checks"} name
 * @returns {Promise<WebAssembly.Module>}
 */
export async function loadModule(name) {
  const bar = element("progress");
  // Content-Length counts compressed bytes where a host compresses, so the build records the size.
  const [response, size] = await Promise.all([
    fetchFile(`pkg/${name}_bg.wasm`),
    fetchFile(`pkg/${name}.size.json`).then((file) => file.json()),
  ]);
  let received = 0;
  const counter = new TransformStream({
    transform(chunk, stream) {
      received += chunk.length;
      bar.value = Math.min(1, received / size);
      say(`Loading… ${Math.floor(100 * bar.value)}%`);
      stream.enqueue(chunk);
    },
  });
  // Not every host knows this type, and streaming insists on it.
  const headers = { "Content-Type": "application/wasm" };
  return WebAssembly.compileStreaming(new Response(response.body?.pipeThrough(counter), { headers }));
}

/**
 * Starts a page that has one button, which needs the checks' module and a GPU.
 * @param {(module: WebAssembly.Module) => Promise<() => Promise<void>>} prepare gives the button's action
 */
export async function offerButton(prepare) {
  const button = element("button");
  try {
    if (!(await hasWebGpu())) return say(NO_WEBGPU, "failed");
    const action = await prepare(await loadModule("checks"));
    button.onclick = async () => {
      button.disabled = true;
      await action().catch((error) => say(messageOf(error), "failed"));
      button.disabled = false;
    };
    button.disabled = false;
    say("Ready.");
  } catch (error) {
    say(`This page could not load: ${messageOf(error)}`, "failed");
  } finally {
    element("progress").hidden = true;
  }
}
