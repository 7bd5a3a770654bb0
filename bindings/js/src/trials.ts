// Builds, runs and reads a tuner's candidates, on copies of a program's resources.

import { Engine } from "./runtime/engine.js";
import { at, fail, ignore } from "./runtime/error.js";
import type { Manifest, Resource } from "./runtime/manifest.js";
import { Memory } from "./runtime/memory.js";
import type { Names } from "./runtime/names.js";
import { buildPipelines, type Pipelines } from "./runtime/pipelines.js";
import { copy, COPY_SRC, download } from "./runtime/transfer.js";
import type { Message } from "./wasm.js";

/** What the compiler asks while it tunes. */
export type Question =
  | { readonly kind: "copy"; readonly names: readonly string[] }
  | { readonly kind: "build"; readonly trial: number; readonly manifest: Manifest; readonly dropped: readonly number[] }
  | { readonly kind: "run"; readonly trial: number; readonly runs: number; readonly resets: readonly string[] }
  | { readonly kind: "read"; readonly trial: number; readonly names: readonly string[] };

/** A candidate has its own object in place of each import. */
function owned(resources: readonly Resource[]): Resource[] {
  return resources.map((it) => (it.lifetime === "imported" ? { ...it, lifetime: "persistent" } : it));
}

export class Trials {
  /** All that any candidate has needed. */
  readonly pipelines: Pipelines;
  readonly #snapshot: Memory;
  readonly #engines = new Map<number, Engine>();
  #copied: number[] = [];

  constructor(
    readonly program: Engine,
    readonly names: Names,
  ) {
    this.pipelines = new Map(program.parts.pipelines);
    this.#snapshot = new Memory(program.gpu, owned(program.memory.resources), ignore);
  }

  async answer(question: Question): Promise<Message> {
    if (question.kind === "copy") return { json: await this.#takeSnapshot(question.names), arrays: [] };
    if (question.kind === "read")
      return { json: null, arrays: await this.#read(this.#engine(question.trial), question.names) };
    if (question.kind === "run") await this.#run(this.#engine(question.trial), question.runs, question.resets);
    else await this.#build(question.trial, question.manifest, question.dropped);
    return { json: null, arrays: [] };
  }

  destroy(): void {
    this.#snapshot.destroy();
    for (const engine of this.#engines.values()) engine.destroy();
  }

  #engine(trial: number): Engine {
    return this.#engines.get(trial) ?? fail("internal", `there is no candidate ${trial}`);
  }

  #copy(from: Memory, to: Memory, resources: readonly number[]): Promise<void> {
    return to.gpu.catch(() => {
      to.gpu.submit((encoder) => {
        for (const index of resources) copy(encoder, at(to.resources, index), from.place(index), to.place(index));
      });
    });
  }

  /** Says whether zeros stand in for an import that is missing, or that cannot be copied. */
  async #takeSnapshot(names: readonly string[]): Promise<boolean> {
    const { memory } = this.program;
    this.#copied = names
      .map((name) => this.names.find(name))
      .filter((index) => {
        const usage = memory.homes[index]?.slot.object?.usage ?? 0;
        const { lifetime, levels } = at(memory.resources, index);
        // A texture's flag for a copy's source is not a buffer's.
        return lifetime !== "imported" || usage & (levels ? 0x1 : COPY_SRC);
      });
    await this.#copy(memory, this.#snapshot, this.#copied);
    return this.#copied.length < names.length;
  }

  async #build(trial: number, given: Manifest, dropped: readonly number[]): Promise<void> {
    for (const number of dropped) {
      this.#engines.get(number)?.destroy();
      this.#engines.delete(number);
    }
    const [{ gpu }, manifest] = [this.program, { ...given, resources: owned(given.resources) }];
    const pipelines = await buildPipelines(gpu, manifest, this.pipelines);
    for (const [key, built] of pipelines) this.pipelines.set(key, built);
    const engine = await Engine.create(gpu, { manifest, pipelines, initialData: ignore });
    this.#engines.set(trial, engine);
    await this.#copy(this.#snapshot, engine.memory, this.#copied);
  }

  async #run(engine: Engine, runs: number, resets: readonly string[]): Promise<void> {
    const [resources, results] = [resets.map((name) => this.names.find(name)), [] as Promise<unknown>[]];
    for (let run = 0; run < runs; run++) {
      if (resources.length > 0) results.push(this.#copy(this.#snapshot, engine.memory, resources));
      results.push(engine.run(0, run));
      if (engine.needsChunks(0)) await Promise.all(results.splice(0));
    }
    await Promise.all([...results, engine.gpu.idle()]);
  }

  /** All of each resource, with a texture's mip levels one after another. */
  #read({ gpu, memory }: Engine, names: readonly string[]): Promise<Uint8Array[]> {
    const reads = names.map(async (name) => {
      const index = this.names.find(name);
      const resource = at(memory.resources, index);
      const parts = (resource.levels ?? [null]).map((_, start) =>
        download(gpu, resource, memory.place(index), start, resource.bytes),
      );
      return new Uint8Array(await new Blob(await Promise.all(parts)).arrayBuffer());
    });
    return Promise.all(reads);
  }
}
