// The entry of the runtime that `kernelgraph build --js` puts in each module.

import { Engine } from "./engine.js";
import { fail } from "./error.js";
import { Gpu } from "./gpu.js";
import { fromBase64 } from "./layout.js";
import type { Manifest, Resource } from "./manifest.js";
import { buildPipelines } from "./pipelines.js";
import { Runtime } from "./runtime.js";

export { KernelgraphError } from "./error.js";

/** A graph that was compiled ahead. */
interface Built {
  readonly manifest: Manifest;
  readonly features: readonly GPUFeatureName[];
  /** The first contents of each resource that has any, in base 64. */
  readonly data: readonly (readonly [name: string, bytes: string])[];
}

export async function instantiate(device: GPUDevice, { manifest, features, data }: Built): Promise<Runtime> {
  const [gpu, contents] = [Gpu.of(device), new Map(data)];
  for (const feature of features) {
    if (!device.features.has(feature)) fail("unsupported", `the graph needs a device with the feature \`${feature}\``);
  }
  const initialData = ({ name }: Resource): Uint8Array | undefined => {
    const text = contents.get(name);
    return text === undefined ? undefined : fromBase64(text);
  };
  return new Runtime(
    await Engine.create(gpu, { manifest, pipelines: await buildPipelines(gpu, manifest), initialData }),
  );
}
