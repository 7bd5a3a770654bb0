// Builds a manifest's pipelines, all at once.

import { ignore } from "./error.js";
import type { Gpu } from "./gpu.js";
import type { Manifest, Pipeline } from "./manifest.js";

const COMPUTE_STAGE = 0x4;

export interface Built {
  readonly pipeline: GPUComputePipeline;
  readonly layout: GPUBindGroupLayout;
}

/** What the device said of a pipeline, and the line of its code. */
export interface Refusal {
  readonly message: string;
  readonly line: number | null;
}

/** By each pipeline's code and layout. */
export type Pipelines = Map<string, Built | Refusal>;

export function keyOf({ code, layout }: Pipeline): string {
  return JSON.stringify(layout) + code;
}

async function build(gpu: Gpu, { label, code, layout: entries }: Pipeline): Promise<Built | Refusal> {
  const { device } = gpu;
  let module!: GPUShaderModule;
  let built!: Promise<Built>;
  // An error in the scope also rejects the pipeline.
  gpu
    .catch(() => {
      const layout = device.createBindGroupLayout({
        entries: entries.map((entry, binding) => ({ ...entry, binding, visibility: COMPUTE_STAGE })),
      });
      module = device.createShaderModule({ label, code });
      const descriptor = {
        label,
        layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
        compute: { module },
      };
      built = device.createComputePipelineAsync(descriptor).then((pipeline) => ({ pipeline, layout }));
    })
    .catch(ignore);
  try {
    return await built;
  } catch (error) {
    const first = (await module.getCompilationInfo()).messages.find((it) => it.type === "error");
    return { message: first?.message ?? (error as Error).message, line: first?.lineNum ?? null };
  }
}

/** Those that are among `earlier` are not built again. */
export async function buildPipelines(gpu: Gpu, manifest: Manifest, earlier?: Pipelines): Promise<Pipelines> {
  const distinct = new Map(manifest.phases.flatMap((phase) => phase.pipelines).map((it) => [keyOf(it), it]));
  const all = Array.from(distinct, async ([key, it]) => [key, earlier?.get(key) ?? (await build(gpu, it))] as const);
  return new Map(await gpu.wait(Promise.all(all)));
}
