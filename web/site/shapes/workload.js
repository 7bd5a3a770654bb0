// The five shapes as plain data. A lane has two buffers that swap roles at every step.

/** @typedef {{ name: string, lanes: number, steps: number, rounds: number, coupled: boolean }} Shape */

/**
 * @typedef {object} Workload
 * @property {string} source the kernel `main`, whose bindings are `a`, `b` and `o`
 * @property {Uint32Array<ArrayBuffer>[]} buffers their first contents
 * @property {[number, number, number][]} launches the buffers that each binds, in program order
 * @property {number[]} outputs
 */

export const THREADS = 4096;
export const WORKGROUP = 256;
const MULTIPLIER = 1664525;
const INCREMENT = 1013904223;

/** @type {Shape[]} */
export const SHAPES = [
  { name: "chain", lanes: 1, steps: 1024, rounds: 1, coupled: false },
  { name: "chains", lanes: 32, steps: 32, rounds: 1, coupled: false },
  { name: "stencil", lanes: 32, steps: 32, rounds: 1, coupled: true },
  { name: "heavy", lanes: 32, steps: 32, rounds: 2000, coupled: false },
  { name: "small", lanes: 4, steps: 4, rounds: 1, coupled: false },
];

/**
 * The same structure with little work, for checking the benchmark itself.
 * @param {Shape} shape
 * @returns {Shape}
 */
export function shrunk(shape) {
  const { lanes, steps, rounds } = shape;
  return { ...shape, lanes: Math.min(lanes, 4), steps: Math.min(steps, 6), rounds: Math.min(rounds, 9) };
}

/**
 * @param {Shape} shape
 * @returns {Workload}
 */
export function workloadOf({ lanes, steps, rounds, coupled }) {
  const mix = `v = (v ^ (v >> 7u)) * ${MULTIPLIER}u + ${INCREMENT}u;`;
  const source = `
    @group(0) @binding(0) var<storage, read> a: array<u32>;
    @group(0) @binding(1) var<storage, read> b: array<u32>;
    @group(0) @binding(2) var<storage, read_write> o: array<u32>;

    @compute @workgroup_size(${WORKGROUP})
    fn main(@builtin(global_invocation_id) id: vec3u) {
      let i = id.x;
      var v = a[i] + b[i];
      ${rounds === 1 ? mix : `for (var k = 0u; k < ${rounds}u; k++) { ${mix} }`}
      o[i] = v;
    }`;
  /** @type {(lane: number, step: number) => number} */
  const buffer = (lane, step) => 2 * (lane % lanes) + (step % 2);
  /** @type {(length: number) => number[]} */
  const upTo = (length) => Array.from({ length }, (_, at) => at);
  /** @type {(lane: number, step: number) => [number, number, number]} */
  const launch = (lane, step) => [buffer(lane, step), buffer(lane + Number(coupled), step), buffer(lane, step + 1)];
  return {
    source,
    buffers: upTo(2 * lanes).map((index) => Uint32Array.from(upTo(THREADS), (i) => i + (index >> 1))),
    launches: upTo(steps).flatMap((step) => upTo(lanes).map((lane) => launch(lane, step))),
    outputs: upTo(lanes).map((lane) => buffer(lane, steps)),
  };
}

/**
 * What one thread leaves in each output after some runs, by the CPU. No thread reads another's element.
 * @param {Shape} shape
 * @param {Workload} workload
 * @param {number} thread
 * @param {number} runs
 * @returns {number[]}
 */
export function expected({ rounds }, { buffers, launches, outputs }, thread, runs) {
  const words = Uint32Array.from(buffers, (contents) => contents[thread]);
  for (let run = 0; run < runs; run++) {
    for (const [a, b, o] of launches) {
      let v = (words[a] + words[b]) | 0;
      for (let round = 0; round < rounds; round++) v = (Math.imul(v ^ (v >>> 7), MULTIPLIER) + INCREMENT) | 0;
      words[o] = v;
    }
  }
  return outputs.map((index) => words[index]);
}
