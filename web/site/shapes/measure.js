// Checks that every side gives the same outputs, then times the sides in turns.

import { byHand, withKernelgraph } from "./sides.js";
import { THREADS, expected, workloadOf } from "./workload.js";

/** @typedef {import("./sides.js").Side} Side */
/** @typedef {import("./workload.js").Shape} Shape */
/** @typedef {import("./workload.js").Workload} Workload */

/**
 * @typedef {object} Timing median milliseconds a run
 * @property {number} dispatches
 * @property {number} latency from the call until the device has finished
 * @property {number} backToBack among many that are queued with no wait between
 */

/** @type {Record<string, (workload: Workload) => Promise<Side>>} */
export const SIDES = {
  "by hand": (workload) => byHand(workload, false),
  "encoded ahead": (workload) => byHand(workload, true),
  unoptimised: (workload) => withKernelgraph(workload, false),
  kernelgraph: (workload) => withKernelgraph(workload, true),
};

/** The second run shows that state is carried over. */
const CHECKED_RUNS = 2;
const CHECKED_THREADS = [0, 255, 256, 2049, THREADS - 1];
/** Sides take turns, so that a drift in the machine's speed falls on all of them. */
const TURNS = 5;
/** A shape whose runs take longer than this gets one turn, or a software GPU would take an hour. */
const SLOW_MILLISECONDS = 2000;

/**
 * Fails unless each side matches the CPU in some threads, and the first side in all.
 * @param {Shape} shape
 * @param {Workload} workload
 * @param {[string, Side][]} sides
 */
async function check(shape, workload, sides) {
  const wanted = CHECKED_THREADS.map((thread) => expected(shape, workload, thread, CHECKED_RUNS));
  /** @type {Uint32Array | undefined} */
  let first;
  for (const [name, side] of sides) {
    await side.run(CHECKED_RUNS);
    const words = await side.read();
    const reference = (first ??= words);
    const isRight =
      words.length === THREADS * shape.lanes &&
      words.every((word, at) => word === reference[at]) &&
      CHECKED_THREADS.every((thread, at) => wanted[at].every((word, lane) => word === words[lane * THREADS + thread]));
    if (!isRight) throw new Error(`"${name}" gave wrong outputs for ${shape.name}`);
  }
}

/**
 * Milliseconds a run. Browsers round the clock to as much as a millisecond, so this is a mean over several calls.
 * @param {Side} side
 * @param {number} runs in each call
 * @param {number} least the milliseconds to go on for
 * @returns {Promise<number>}
 */
async function sample(side, runs, least) {
  let [total, calls] = [0, 0];
  for (; total < least; calls++) {
    side.prepare();
    const start = performance.now();
    await side.run(runs);
    total += performance.now() - start;
  }
  return total / calls / runs;
}

/** @type {(samples: number[]) => number} */
const median = (samples) => [...samples].sort((a, b) => a - b)[samples.length >> 1];

/**
 * @param {Shape} shape
 * @param {number} turn about how many milliseconds a sample takes
 * @returns {Promise<Record<string, Timing>>} by the names in `SIDES`
 */
export async function measure(shape, turn) {
  const workload = workloadOf(shape);
  /** @type {[string, Side][]} */
  const sides = [];
  try {
    for (const [name, open] of Object.entries(SIDES)) sides.push([name, await open(workload)]);
    await check(shape, workload, sides);
    /** @type {{ latencies: number[], bursts: number[] }[]} */
    const samples = sides.map(() => ({ latencies: [], bursts: [] }));
    for (let turns = 0; turns < TURNS && !(samples[0].latencies[0] > SLOW_MILLISECONDS); turns++) {
      for (const [at, [, side]] of sides.entries()) {
        const latency = await sample(side, 1, turn);
        samples[at].latencies.push(latency);
        samples[at].bursts.push(await sample(side, Math.max(2, Math.min(100, Math.floor(turn / latency))), turn));
      }
    }
    const timings = sides.map(([name, { dispatches }], at) => [
      name,
      { dispatches, latency: median(samples[at].latencies), backToBack: median(samples[at].bursts) },
    ]);
    return Object.fromEntries(timings);
  } finally {
    for (const [, side] of sides) side.close();
  }
}
