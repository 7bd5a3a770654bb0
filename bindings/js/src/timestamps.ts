// Times each command of a run.

import { at, fail } from "./runtime/error.js";
import type { Gpu } from "./runtime/gpu.js";
import type { Timer } from "./runtime/recorder.js";
import { COPY_SRC, stage } from "./runtime/transfer.js";

/** The most that WebGPU allows in a query set. */
const QUERIES = 4096;
/** Metal gives a process few query sets. */
const MOST_SETS = 16;
const QUERY_RESOLVE = 0x200;

/** A command, when it began, and how long it took, in seconds. */
export type Span = readonly [command: number, start: number, seconds: number];

export class Timestamps {
  readonly #sets: GPUQuerySet[] = [];
  readonly #commands: number[] = [];

  constructor(readonly gpu: Gpu) {}

  readonly timer: Timer = (command, start, end) => {
    if (start) this.#commands.push(command);
    const query = 2 * (this.#commands.length - 1);
    const set = Math.floor(query / QUERIES);
    if (set >= MOST_SETS)
      fail("unsupported", `at most ${(MOST_SETS * QUERIES) / 2} commands can be timed; set \`timed\` to false`);
    return {
      querySet: (this.#sets[set] ??= this.gpu.device.createQuerySet({ type: "timestamp", count: QUERIES })),
      ...(start && { beginningOfPassWriteIndex: query % QUERIES }),
      ...(end && { endOfPassWriteIndex: (query % QUERIES) + 1 }),
    };
  };

  /** Call it once the run has been submitted. */
  async read(): Promise<Span[]> {
    if (this.#sets.length === 0) return [];
    const size = 8 * QUERIES * this.#sets.length;
    let resolved: GPUBuffer | undefined;
    const record = (encoder: GPUCommandEncoder, staging: GPUBuffer): void => {
      resolved = this.gpu.device.createBuffer({ size, usage: QUERY_RESOLVE | COPY_SRC });
      for (const [index, set] of this.#sets.entries())
        encoder.resolveQuerySet(set, 0, QUERIES, resolved, 8 * QUERIES * index);
      encoder.copyBufferToBuffer(resolved, 0, staging, 0, size);
    };
    const bytes = await stage(this.gpu, size, record, (mapped) => mapped.slice(0)).finally(() => resolved?.destroy());
    const times = new BigUint64Array(bytes);
    // A device's clock may be reset between two passes.
    const between = (from: number, to: number): number =>
      Math.min(Math.max(Number(at(times, to) - at(times, from)) / 1e9, 0), 1e5);
    return this.#commands.map((command, index) => [command, between(0, 2 * index), between(2 * index, 2 * index + 1)]);
  }

  destroy(): void {
    for (const set of this.#sets) set.destroy();
  }
}
