// Turns steps into WebGPU commands. This is the hot path of a replay.

import type { BoundPhase } from "./bound-phase.js";
import { at } from "./error.js";
import type { Amount, Dispatch, Step, Transfer } from "./manifest.js";

/** Gives the timestamps that a pass should write at a command's start, or at its end, or at both. */
export type Timer = (command: number, start: boolean, end: boolean) => GPUComputePassTimestampWrites;

/** The value of each count, by parameter. */
export type Counts = readonly number[];

export function resolve(amount: Amount, counts: Counts): number {
  return typeof amount === "number" ? amount : Math.ceil(at(counts, amount[0]) / amount[1]);
}

export class Recorder {
  #pass: GPUComputePassEncoder | undefined;
  /** The pipeline that is set in the pass. */
  #pipeline = -1;

  /** With a timer, each command gets a pass of its own, since times are taken only at a pass's ends. */
  constructor(
    readonly encoder: GPUCommandEncoder,
    readonly phase: BoundPhase,
    readonly counts: Counts,
    readonly timer?: Timer,
  ) {}

  steps(steps: readonly Step[]): this {
    const { phase, timer } = this;
    for (const step of steps) {
      if (step.kind === "loop") {
        for (let left = resolve(step.times, this.counts); left > 0; left--) this.steps(step.body);
      } else if (step.kind === "swap") {
        phase.memory.exchange(at(phase.slots, step.sides[0]), at(phase.slots, step.sides[1]));
      } else if (step.kind !== "pass") {
        if (timer) this.#beginPass(timer(step.command, true, false));
        this.end();
        this.#transfer(step);
        if (timer) this.#beginPass(timer(step.command, false, true));
      } else if (timer) {
        for (const it of step.dispatches) this.#dispatch(this.#beginPass(timer(it.command, true, true)), [it]);
      } else {
        this.#dispatch(this.#pass && !step.wide ? this.#pass : this.#beginPass(), step.dispatches);
      }
    }
    return this;
  }

  /** Ends the open pass. */
  end(): void {
    this.#pass?.end();
    this.#pass = undefined;
  }

  #beginPass(timestampWrites?: GPUComputePassTimestampWrites): GPUComputePassEncoder {
    this.end();
    this.#pipeline = -1;
    return (this.#pass = this.encoder.beginComputePass(timestampWrites ? { timestampWrites } : {}));
  }

  #dispatch(pass: GPUComputePassEncoder, dispatches: readonly Dispatch[]): void {
    const { phase, counts } = this;
    for (const dispatch of dispatches) {
      if (dispatch.pipeline !== this.#pipeline) {
        this.#pipeline = dispatch.pipeline;
        pass.setPipeline(at(phase.pipelines, dispatch.pipeline).pipeline);
      }
      pass.setBindGroup(0, phase.bindGroup(dispatch.bindGroup));
      if (dispatch.grid) {
        const x = resolve(dispatch.grid[0], counts);
        const y = resolve(dispatch.grid[1], counts);
        const z = resolve(dispatch.grid[2], counts);
        if (x > 0 && y > 0 && z > 0) pass.dispatchWorkgroups(x, y, z);
      } else {
        pass.dispatchWorkgroupsIndirect(phase.buffer(dispatch.indirect[0]), dispatch.indirect[1]);
      }
    }
  }

  #transfer(step: Transfer): void {
    const { encoder, phase } = this;
    if (step.kind === "clear") {
      encoder.clearBuffer(phase.buffer(step.to[0]), step.to[1], step.to[2]);
    } else if (step.kind === "copy") {
      const { from, to } = step;
      encoder.copyBufferToBuffer(phase.buffer(from[0]), from[1], phase.buffer(to[0]), to[1], from[2]);
    } else if (step.kind === "copyTexture") {
      const [source, target] = [phase.texture(step.from), phase.texture(step.to)];
      for (const [from, to, size] of step.levels) {
        encoder.copyTextureToTexture({ texture: source, mipLevel: from }, { texture: target, mipLevel: to }, size);
      }
    } else {
      const { buffer, bytesPerRow, mipLevel, size } = step;
      const rows = { buffer: phase.buffer(buffer[0]), offset: buffer[1], bytesPerRow, rowsPerImage: size[1] };
      const texels = { texture: phase.texture(step.texture), mipLevel };
      if (step.toTexture) encoder.copyBufferToTexture(rows, texels, size);
      else encoder.copyTextureToBuffer(texels, rows, size);
    }
  }
}
