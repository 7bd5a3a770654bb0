// One manifest on one device. It submits what it is told at once, and neither checks nor orders calls.

import { BoundPhase } from "./bound-phase.js";
import { at, fail } from "./error.js";
import type { Gpu } from "./gpu.js";
import { Chunks, commands, MOST_COMMANDS, needsChunks } from "./loops.js";
import type { Form, Manifest, Step } from "./manifest.js";
import { Memory, type InitialData } from "./memory.js";
import type { Assignments } from "./parameters.js";
import type { Pipelines } from "./pipelines.js";
import { Recorder, type Timer } from "./recorder.js";

/** What an engine is made from. */
export interface Parts {
  readonly manifest: Manifest;
  readonly pipelines: Pipelines;
  readonly initialData: InitialData;
  /** Throws what the checked mode's records show. */
  readonly readFindings?: (phase: number, run: number, records: Uint32Array) => void;
  /** Whether a resource will get its object from an earlier engine. */
  readonly isInherited?: ((resource: number) => boolean) | undefined;
}

export class Engine {
  readonly memory: Memory;
  /** Settles once the last run of the engine before it has been looked into. */
  inherited: Promise<unknown> = Promise.resolve();
  readonly #phases: BoundPhase[] = [];
  readonly #counts: number[];
  /** Reads the names of the last run's loops that stopped at their greatest count. */
  #exhausted = (): Promise<string[]> => Promise.resolve([]);
  /** Looks for the faults of the last run that went into the page's encoder. */
  #unchecked: (() => Promise<unknown>) | undefined;
  #isDestroyed = false;

  private constructor(
    readonly gpu: Gpu,
    readonly parts: Parts,
  ) {
    this.memory = new Memory(gpu, parts.manifest.resources, parts.initialData);
    this.#counts = parts.manifest.parameters.map(({ max, initial }) => (max === null ? 0 : Number(initial)));
  }

  /** Allocates the memory. If the device refuses any, it frees the rest. */
  static async create(gpu: Gpu, parts: Parts): Promise<Engine> {
    const engine = new Engine(gpu, parts);
    try {
      await gpu.wait(
        gpu.catch(() => {
          engine.#allocate();
        }),
      );
      return engine;
    } catch (error) {
      engine.destroy();
      throw error;
    }
  }

  #allocate(): void {
    const { manifest, pipelines, isInherited } = this.parts;
    for (const phase of manifest.phases) this.#phases.push(new BoundPhase(phase, this.memory, pipelines));
    for (const { manifest, slots } of this.#phases) {
      for (const [resource, allocation, offset] of manifest.scratchOutputs) {
        this.memory.homes[resource] ??= { slot: at(slots, allocation), offset };
      }
    }
    for (const [index, { lifetime, isExported }] of manifest.resources.entries()) {
      const isNeeded = isExported || this.memory.homes[index];
      if (isNeeded && lifetime !== "imported" && !isInherited?.(index)) this.memory.place(index);
    }
  }

  assign(values: Assignments): void {
    for (const phase of this.#phases) phase.assign(values);
    for (const [parameter, value] of values) this.#counts[parameter] = typeof value === "number" ? value : 0;
  }

  /** Whether a run would still be submitting after it has returned. */
  needsChunks(phase: number): boolean {
    return needsChunks(at(this.#phases, phase).form.steps, this.#counts);
  }

  /** Submits a run. The promise tells of its faults, and may settle before the device has finished. */
  run(index: number, number: number, timer?: Timer): Promise<unknown> {
    const [phase, form] = this.#start(index);
    const submit = (steps: readonly Step[]): Promise<void> =>
      this.gpu.catch(() => {
        if (this.#isDestroyed) disposed();
        phase.uploadValues();
        this.gpu.submit((encoder) => {
          new Recorder(encoder, phase, this.#counts, timer).steps(steps).end();
        });
      }, 1);
    const check = (): Promise<unknown> => this.#check(index, form, number);
    if (this.needsChunks(index)) return new Chunks(phase, this.#counts, submit).run(form.steps).then(check);
    const accepted = submit(form.steps);
    return form.findings || form.faults.length > 0 ? Promise.all([accepted, check()]) : accepted;
  }

  /** Records a run, with each `while` at its greatest count. */
  encode(index: number, number: number, encoder: GPUCommandEncoder): Promise<void> {
    const [phase, form] = this.#start(index);
    this.#unchecked = () => this.#check(index, form, number);
    return this.gpu.catch(() => {
      phase.recordValues(encoder);
      new Recorder(encoder, phase, this.#counts).steps(form.steps).end();
    }, 1);
  }

  /** Fails if a run's loops are too long to be recorded in one go. */
  checkLength(phase: number): void {
    const count = commands(at(this.#phases, phase).form.steps, this.#counts, false);
    if (count > MOST_COMMANDS) {
      fail("unsupported", `its loops come to ${count} commands, and at most ${MOST_COMMANDS} can be recorded at once`);
    }
  }

  /** The faults of the last run that was encoded, unless they have been looked for. The page has submitted it by now. */
  checkEncoded(): Promise<unknown> | undefined {
    const check = this.#unchecked;
    this.#unchecked = undefined;
    return check?.();
  }

  exhaustedLoops(): Promise<string[]> {
    return this.#exhausted();
  }

  /** Takes over what is yet to be told of another engine's last run, as that engine is about to be destroyed. */
  follow(old: Engine): void {
    const [faults, exhausted] = [old.checkEncoded(), old.exhaustedLoops()];
    this.#unchecked = async () => faults;
    this.#exhausted = () => exhausted;
    this.inherited = Promise.allSettled([faults, exhausted]);
  }

  #start(index: number): readonly [BoundPhase, Form] {
    const phase = at(this.#phases, index);
    const { form } = phase;
    for (const [resource, allocation, offset] of phase.manifest.scratchOutputs) {
      this.memory.homes[resource] = { slot: at(phase.slots, allocation), offset };
    }
    this.#exhausted = async () => {
      if (!form.exhausted) return [];
      const words = await phase.download(form.exhausted.words);
      return form.exhausted.names.filter((_, loop) => words[loop]);
    };
    return [phase, form];
  }

  #check(index: number, { faults, findings }: Form, run: number): Promise<unknown> {
    const phase = at(this.#phases, index);
    const checks = faults.map(async ({ words, stride, errors }) => {
      const found = await phase.download(words);
      for (const [place, { node, message }] of errors.entries()) {
        const word = at(found, place * stride);
        if (word !== 0) fail("unsupported", message.join(String(word)), { node });
      }
    });
    if (findings) checks.push(phase.download(findings).then((words) => this.parts.readFindings?.(index, run, words)));
    return Promise.all(checks);
  }

  destroy(): void {
    this.#isDestroyed = true;
    this.memory.destroy();
    for (const phase of this.#phases) phase.destroy();
  }
}

export function disposed(): never {
  fail("usage", "the program has been disposed of");
}
