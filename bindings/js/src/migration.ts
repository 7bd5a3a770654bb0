// Moves what outlives a run to the memory of another manifest, perhaps with new sizes.

import { at } from "./runtime/error.js";
import type { Manifest } from "./runtime/manifest.js";
import type { Memory } from "./runtime/memory.js";
import { copy, download, upload } from "./runtime/transfer.js";

/** The most copy commands for one buffer. More rows than this go through the host. */
const MOST_COPIES = 1 << 16;

/** For each resource, the source, target and length of each run of bytes that it keeps. */
export type KeptRuns = readonly Float64Array[];

function packed({ phases }: Manifest): Set<number> {
  const allocations = phases.flatMap((phase) => phase.allocations);
  return new Set(allocations.flatMap((it) => ("packed" in it ? it.packed.map(([resource]) => resource) : [])));
}

/** Tells which resources keep their objects: those that have one to themselves, and stay as large. */
export function inheritance(old: Manifest, next: Manifest): (resource: number) => boolean {
  const moving = new Set([...packed(old), ...packed(next)]);
  return (index) => {
    const [before, after] = [at(old.resources, index), at(next.resources, index)];
    return (
      (after.lifetime !== "scratch" || after.isExported) &&
      !moving.has(index) &&
      String(before.shape) === String(after.shape)
    );
  };
}

function eachRun(runs: Float64Array, visit: (from: number, to: number, length: number) => void): void {
  for (let first = 0; first < runs.length; first += 3) visit(at(runs, first), at(runs, first + 1), at(runs, first + 2));
}

/** Whether a copy command can take each run. */
function suitsDevice(runs: Float64Array): boolean {
  return runs.length <= 3 * MOST_COPIES && runs.every((number) => number % 4 === 0);
}

export class Migration {
  /** The resources whose contents are copied, with their runs if they are buffers that change size. */
  readonly #copied = new Map<number, Float64Array | undefined>();

  constructor(
    readonly old: Memory,
    readonly next: Memory,
    readonly isInherited: (resource: number) => boolean,
    kept: KeptRuns,
  ) {
    for (const [index, { lifetime, levels, shape, isOutput }] of next.resources.entries()) {
      const isReshaped = String(shape) !== String(at(old.resources, index).shape);
      const isKept = lifetime === "persistent" || (lifetime === "scratch" && isOutput && !isReshaped);
      if (isKept && !isInherited(index)) this.#copied.set(index, isReshaped && !levels ? kept[index] : undefined);
    }
  }

  /** Whether a scratch output still holds the last run's result afterwards. */
  keepsScratch(index: number): boolean {
    return this.isInherited(index) || this.#copied.has(index);
  }

  /** Whether it goes on submitting after `move` has returned. */
  get needsHost(): boolean {
    return [...this.#copied.values()].some((runs) => runs && !suitsDevice(runs));
  }

  /** Afterwards the old memory holds nothing that is needed. */
  move(): Promise<unknown> {
    const [{ old, next }, throughHost] = [this, [] as Promise<void>[]];
    const accepted = next.gpu.catch(() => {
      for (const index of next.resources.keys()) {
        if (this.isInherited(index)) next.exchange(old.home(index).slot, next.home(index).slot);
      }
      next.gpu.submit((encoder) => {
        for (const [index, runs] of this.#copied) {
          // One that has never been needed still starts as its data.
          if (!old.homes[index]?.slot.object) continue;
          const [from, to] = [old.place(index), next.place(index)];
          if (!runs) copy(encoder, at(old.resources, index), from, to, at(next.resources, index));
          else if (!suitsDevice(runs)) throughHost.push(this.#throughHost(index, runs));
          else {
            eachRun(runs, (source, target, length) => {
              encoder.copyBufferToBuffer(
                from.object as GPUBuffer,
                from.offset + source,
                to.object as GPUBuffer,
                to.offset + target,
                length,
              );
            });
          }
        }
      });
    });
    return Promise.all([accepted, ...throughHost]);
  }

  async #throughHost(index: number, runs: Float64Array): Promise<void> {
    const { old, next } = this;
    const [before, after] = [at(old.resources, index), at(next.resources, index)];
    const source = new Uint8Array(await download(old.gpu, before, old.place(index), 0, before.bytes));
    const target = new Uint8Array(after.bytes);
    eachRun(runs, (from, to, length) => {
      target.set(source.subarray(from, from + length), to);
    });
    await next.gpu.catch(() => {
      upload(next.gpu, after, next.place(index), 0, target);
    });
  }
}
