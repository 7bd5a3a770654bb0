// Runs that are submitted in chunks: long loops, and a `while` that may stop early.

import type { BoundPhase } from "./bound-phase.js";
import { ignore } from "./error.js";
import type { Loop, Step } from "./manifest.js";
import { resolve, type Counts } from "./recorder.js";

/** About the most commands in one chunk. */
const CHUNK_COMMANDS = 4096;
/** Loops of more commands than this would keep the page waiting, and are recorded a chunk at a time. */
export const MOST_COMMANDS = 1 << 16;
/** A `while` with no more iterations than this is cheaper to gate in full than to ask about. */
const UNWATCHED_ITERATIONS = 16;

/** The commands in some steps, with each loop at its count. Those outside loops count only if `all` is set. */
export function commands(steps: readonly Step[], counts: Counts, all = true): number {
  let sum = 0;
  for (const step of steps) {
    if (step.kind === "loop") sum += resolve(step.times, counts) * Math.max(1, commands(step.body, counts));
    else if (all) sum += step.kind === "pass" ? step.dispatches.length : 1;
  }
  return sum;
}

function isWatched(step: Step, counts: Counts): boolean {
  if (step.kind !== "loop") return false;
  const asks = step.running !== null && resolve(step.times, counts) > UNWATCHED_ITERATIONS;
  return asks || step.body.some((inner) => isWatched(inner, counts));
}

export function needsChunks(steps: readonly Step[], counts: Counts): boolean {
  return steps.some((step) => isWatched(step, counts)) || commands(steps, counts, false) > MOST_COMMANDS;
}

/** Gathers steps, and submits them when there are enough or the host must look at the result. */
export class Chunks {
  #gathered: Step[] = [];
  #commands = 0;
  #previous: Promise<unknown> | undefined;
  #accepted: Promise<unknown> | undefined;

  constructor(
    readonly phase: BoundPhase,
    readonly counts: Counts,
    readonly submit: (steps: readonly Step[]) => Promise<void>,
  ) {}

  async run(steps: readonly Step[]): Promise<void> {
    await this.#steps(steps);
    this.#flush();
    await this.#accepted;
  }

  async #steps(steps: readonly Step[]): Promise<void> {
    for (const step of steps) {
      if (step.kind === "loop" && needsChunks([step], this.counts)) {
        await this.#iterate(step);
        continue;
      }
      this.#gathered.push(step);
      this.#commands += commands([step], this.counts);
      if (this.#commands >= CHUNK_COMMANDS) {
        this.#flush();
        const previous = this.#previous;
        (this.#previous = Promise.all([this.#accepted, this.phase.memory.gpu.idle()])).catch(ignore);
        await previous;
      }
    }
  }

  /**
   * The host looks at the previous chunk's flag while the device works on the latest, so neither idles. Chunks grow with
   * the iterations done, which bounds both the looks and the share that is wasted.
   */
  async #iterate({ times, running, body }: Loop): Promise<void> {
    const most = body.length > 0 ? resolve(times, this.counts) : 0;
    let [nextLook, previous]: [number, Promise<Uint32Array> | undefined] = [4, undefined];
    for (let done = 1; done <= most; done++) {
      await this.#steps(body);
      if (running && most > UNWATCHED_ITERATIONS && done === nextLook && done < most) {
        nextLook += Math.min(Math.max(done >> 4, 4), 64);
        this.#flush();
        const latest = this.phase.download([running[0], running[1], 4]);
        latest.catch(ignore);
        if ((await previous)?.[0] === 0) return;
        previous = latest;
      }
    }
  }

  #flush(): void {
    (this.#accepted = Promise.all([this.#accepted, this.submit(this.#gathered)]).then(ignore)).catch(ignore);
    [this.#gathered, this.#commands] = [[], 0];
  }
}
