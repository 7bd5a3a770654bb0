// A graph that the compiler holds, and the engine that runs it.

import { Engine, type Parts } from "./runtime/engine.js";
import { ignore } from "./runtime/error.js";
import type { Gpu } from "./runtime/gpu.js";
import type { Manifest } from "./runtime/manifest.js";
import { buildPipelines, keyOf, type Pipelines } from "./runtime/pipelines.js";
import type { Compiler, Reply } from "./wasm.js";

/** The compiler's reply to any call that makes a program. */
export interface Scheduled {
  readonly manifest: Manifest;
  readonly warnings: readonly string[];
}

/** Frees the compiler's memory for a program that was dropped without being disposed of. */
const dropped = new FinalizationRegistry<() => void>((free) => {
  free();
});

function freer(compiler: Compiler, program: number): () => void {
  return () => {
    compiler.release();
    // A compiler that has stopped has nothing to free.
    if (compiler.isWorking) compiler.call({ call: "free", program });
  };
}

export class Compilation {
  readonly number: number;
  warnings: readonly string[] = [];
  readonly #free: () => void;
  #needed: Promise<void> = Promise.resolve();

  constructor(readonly compiler: Compiler) {
    this.number = compiler.retain().nextNumber();
    this.#free = freer(compiler, this.number);
    dropped.register(this, this.#free, this);
  }

  call<T>(json: object, arrays?: readonly Uint8Array[]): Reply<T> {
    return this.compiler.call({ ...json, program: this.number }, arrays);
  }

  /** Builds the pipelines and the memory. The nodes of a rewritten kernel that the device refuses run as written instead. */
  async start(
    gpu: Gpu,
    scheduled: Scheduled,
    earlier?: Pipelines,
    isInherited?: (manifest: Manifest) => Parts["isInherited"],
  ): Promise<Engine> {
    const { manifest } = scheduled;
    const pipelines = await buildPipelines(gpu, manifest, earlier);
    const refusals = manifest.phases.flatMap((phase, place) =>
      phase.pipelines.flatMap((pipeline, index) => {
        const built = pipelines.get(keyOf(pipeline));
        return built && "message" in built ? [[place, index, built.message, built.line]] : [];
      }),
    );
    if (refusals.length > 0) {
      const again = this.call<Scheduled>({ call: "refuse", refusals, result: this.number });
      return this.start(gpu, again.json, pipelines, isInherited);
    }
    this.warnings = scheduled.warnings;
    return Engine.create(gpu, {
      manifest,
      pipelines,
      isInherited: isInherited?.(manifest),
      initialData: ({ name }) => this.call({ call: "data", name }).arrays[0],
      readFindings: (phase, run, records) => {
        this.call({ call: "findings", phase, run }, [new Uint8Array(records.buffer)]);
      },
    });
  }

  /** Puts off `free` until some work that needs the compiler has settled. */
  keepUntil(work: Promise<unknown>): void {
    this.#needed = Promise.allSettled([this.#needed, work]).then(ignore);
  }

  free(): void {
    if (dropped.unregister(this)) void this.#needed.then(this.#free);
  }
}
