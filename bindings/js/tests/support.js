// What the cases share. It runs under Node and in a browser.

/** A device with the adapter's own limits and features, on which any uncaught error fails the case. */
export async function withDevice(gpu, use, { modest = false } = {}) {
  const adapter = await gpu.requestAdapter();
  if (!adapter) throw new Error("there is no WebGPU adapter");
  const requiredLimits = {};
  for (const name in adapter.limits) requiredLimits[name] = adapter.limits[name];
  const wanted = ["shader-f16", "subgroups", "float32-filterable", "timestamp-query"];
  const requiredFeatures = wanted.filter((name) => adapter.features.has(name));
  const device = await adapter.requestDevice(modest ? {} : { requiredLimits, requiredFeatures });
  const uncaught = [];
  device.onuncapturederror = (event) => uncaught.push(event.error.message);
  try {
    const result = await use(device);
    await device.queue.onSubmittedWorkDone().catch(() => {});
    same(uncaught, []);
    return result;
  } finally {
    device.destroy();
  }
}

function text(value) {
  const shown = (_, item) => (ArrayBuffer.isView(item) ? [...item] : typeof item === "number" ? `${item}` : item);
  return JSON.stringify(value, shown);
}

export function same(found, expected) {
  if (text(found) !== text(expected)) throw new Error(`found ${text(found)}, expected ${text(expected)}`);
}

/** Expects an error of this kind whose message has all the words, and returns it. */
export async function fails(call, kind, ...words) {
  let error;
  try {
    await call();
  } catch (thrown) {
    error = thrown;
  }
  if (error?.kind === kind && error instanceof Error && words.every((it) => error.message.includes(it))) return error;
  throw new Error(`expected a ${kind} error with ${text(words)}, found ${error?.kind}: ${error?.stack}`);
}

/** Makes the calls of each script that `tests/src/scripts.rs` describes, and gives what they read. */
export async function runScripts(compile, device, scripts) {
  const run = async ({ graph, options, calls, features = [] }) => {
    if (!features.every((name) => device.features.has(name))) return null;
    const program = await compile(device, graph, options);
    try {
      const results = calls.map(([method, ...words]) => [method, program[method](...words)]);
      const reads = await Promise.all(results.filter(([method]) => method === "read").map(([, read]) => read));
      if (program.warnings.some((it) => it.includes("as written"))) return program.warnings.join("\n");
      return reads.map((words) => [...words]);
    } finally {
      program.dispose();
    }
  };
  const results = {};
  for (const script of scripts) results[script.name] = await run(script).catch((error) => error.message);
  return results;
}
