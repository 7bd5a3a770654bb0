// A program that still has its compiler, and so can be resized, tuned and captured.

import { Compilation, type Scheduled } from "./compilation.js";
import type { Graph } from "./graph.js";
import { inheritance, Migration } from "./migration.js";
import { describeDevice, describeGraph, names, type GraphOptions } from "./request.js";
import type { Engine } from "./runtime/engine.js";
import { at, ignore } from "./runtime/error.js";
import { Gpu } from "./runtime/gpu.js";
import { checkKeys, nameOf, type Named } from "./runtime/names.js";
import { Parameters } from "./runtime/parameters.js";
import type { Pipelines } from "./runtime/pipelines.js";
import { Runtime } from "./runtime/runtime.js";
import type { GraphStructure } from "./structure.js";
import { Timestamps } from "./timestamps.js";
import { Trials, type Question } from "./trials.js";
import { Compiler, type Message } from "./wasm.js";

/** How a graph is compiled. */
export interface CompileOptions extends GraphOptions {
  /** The resources whose objects `buffer` and `texture` hand out. They are outputs too. */
  readonly exports?: readonly Named[];
  /** `"exact"` keeps floats bit for bit, and `"off"` runs the nodes as written. */
  readonly optimize?: "on" | "exact" | "off";
  /** Makes each kernel look for stray indices and new NaNs, which fail the run with their `findings`. */
  readonly checked?: boolean;
  /** What `tune` gave earlier. It is ignored unless the graph, the device and the options are the same. */
  readonly tuning?: string;
}

/** What compiling a phase came to. */
export interface Stats {
  /** The kernels that went into a pipeline. */
  readonly kernels: readonly string[];
  /** Those of one run, with counts at their initial values and each `while` at its greatest. */
  readonly dispatches: number;
  /** The memory that it uses, imports included. */
  readonly deviceBytes: number;
  /** What was fused, batched and restructured, and why the rest was not. */
  readonly rewrites: string;
}

/** What to tune, and for how long. */
export interface TuneOptions {
  /** In place of the nodes that have none. */
  readonly phase?: string;
  /** No candidate is started after this long. It is 8 unless given. */
  readonly seconds?: number;
}

/** What to capture. */
export interface CaptureOptions {
  /** In place of the nodes that have none. */
  readonly phase?: string;
  /** What the viewer calls it. */
  readonly title?: string;
  /** Whether each command is timed, where the device has `timestamp-query`. It is true unless given. */
  readonly timed?: boolean;
}

/** A graph that is compiled for one device, to be run any number of times. */
export class Program extends Runtime {
  #compilation: Compilation;
  /** The end of the resizes and tunings so far, which take turns. */
  #changes: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(compilation: Compilation, engine: Engine) {
    super(engine);
    this.#compilation = compilation;
  }

  /** What works but deserves a look, such as an index that is certainly out of bounds. */
  get warnings(): readonly string[] {
    return this.#compilation.warnings;
  }

  /** What compiling came to, for a phase or for the nodes that have none. */
  stats(phase?: string): Stats {
    return this.#compilation.call<Stats>({ call: "describe", phase: this.phase(phase) }).json;
  }

  /**
   * Changes the size of a buffer or texture, and of all that follows it. Persistent elements keep their coordinates.
   *
   * `size` is a buffer's length or shape, or a texture's width, height and perhaps depth. The program keeps working at
   * its old size until the promise resolves, and stays so if that rejects. Afterwards, import or ask for each
   * resized object again, and run before reading scratch that has a new size.
   */
  async resize(resource: Named, size: number | readonly number[]): Promise<void> {
    const request = { call: "resize", name: nameOf(resource), size: [size].flat() };
    await this.#change(async (next) => {
      const { json, arrays } = this.#compilation.call<Scheduled>({
        ...request,
        set: this.#values(),
        result: next.number,
      });
      await this.#become(
        next,
        json,
        this.engine.parts.pipelines,
        arrays.map((it) => new Float64Array(it.buffer)),
      );
    });
  }

  /**
   * Measures other ways to run a phase, and goes on with the quickest that gives the same outputs. Candidates run on
   * copies, so no data changes.
   *
   * It gives the choices as text, for the option `tuning` of a later `compile`.
   */
  async tune(options: TuneOptions = {}): Promise<string> {
    checkKeys("`tune`", options, ["phase", "seconds"]);
    const { phase, seconds = 8 } = options;
    return this.#change(async (next) => {
      const [{ compiler, number }, { gpu }] = [this.#compilation, this.engine];
      const request = { call: "tune", program: number, phase: this.phase(phase), seconds, result: next.number };
      const trials = new Trials(this.engine, this.names.resources);
      const answer = async (question: Question): Promise<Message | Error> => {
        // The copies must be made after the calls so far.
        const answered = question.kind === "copy" ? this.queue(() => trials.answer(question)) : trials.answer(question);
        const given = await answered.catch((error: unknown) => error as Error);
        gpu.checkAlive();
        this.checkUsable();
        return given;
      };
      const reply = await compiler.converse<Scheduled, Question>(request, [], answer).finally(() => {
        trials.destroy();
      });
      await this.#become(next, reply.json, trials.pipelines, []);
      return new TextDecoder().decode(reply.arrays[0]);
    });
  }

  /** Makes a run, and gives a file for the viewer with the graph, its schedule, that run's timings and its outputs. */
  async capture(options: CaptureOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    checkKeys("`capture`", options, ["phase", "title", "timed"]);
    const { phase, title, timed = true } = options;
    const [index, { gpu }, compilation] = [this.phase(phase), this.engine, this.#compilation];
    const timestamps = timed && gpu.device.features.has("timestamp-query") ? new Timestamps(gpu) : undefined;
    const [ran, set] = [this.submit(index, timestamps?.timer), this.#values()];
    const outputs = at(this.manifest.phases, index).outputs.map((it) =>
      this.readBytes(at(this.manifest.resources, it)),
    );
    const captured = Promise.all([ran, this.queue(() => timestamps?.read()), ...outputs])
      .then(([, spans, ...arrays]) => {
        const parts = arrays.map((it) => new Uint8Array(it));
        return at(compilation.call({ call: "capture", phase: index, title, spans, set }, parts).arrays, 0);
      })
      .finally(() => timestamps?.destroy());
    compilation.keepUntil(captured);
    return captured;
  }

  override dispose(): void {
    super.dispose();
    this.#retire(this.#compilation);
  }

  #values(): object {
    const named = Array.from(
      this.parameters.free(),
      ([index, value]) => [at(this.manifest.parameters, index).name, value] as const,
    );
    return Object.fromEntries(named);
  }

  /** The checked mode's findings of earlier runs are read by the compiler. */
  #retire(compilation: Compilation): void {
    compilation.keepUntil(this.calls.settled());
    compilation.free();
  }

  #change<T>(change: (next: Compilation) => Promise<T>): Promise<T> {
    const changed = this.#changes.then(async () => {
      this.checkUsable();
      const next = new Compilation(this.#compilation.compiler);
      try {
        return await change(next);
      } finally {
        if (this.#compilation !== next) next.free();
      }
    });
    this.#changes = changed.catch(ignore);
    return changed;
  }

  /** Goes on with another compilation. Calls go to the old engine until the new one is ready. */
  async #become(next: Compilation, scheduled: Scheduled, pipelines: Pipelines, kept: Float64Array[]): Promise<void> {
    const old = this.engine;
    const engine = await next.start(old.gpu, scheduled, pipelines, (manifest) =>
      inheritance(old.parts.manifest, manifest),
    );
    const [parameters, isInherited] = [
      new Parameters(engine.parts.manifest),
      engine.parts.isInherited ?? (() => false),
    ];
    try {
      // The calls that wait behind a long run were checked against the old sizes.
      while (this.calls.isBusy) await this.calls.idle();
      this.checkUsable();
      engine.assign(parameters.assign(this.parameters.free()));
    } catch (error) {
      engine.destroy();
      throw error;
    }
    for (const index of this.imports.keys()) if (!isInherited(index)) this.imports.delete(index);
    const [migration, compilation] = [new Migration(old.memory, engine.memory, isInherited, kept), this.#compilation];
    for (const index of this.filled) if (!migration.keepsScratch(index)) this.filled.delete(index);
    engine.follow(old);
    [this.engine, this.parameters, this.#compilation] = [engine, parameters, next];
    try {
      await this.queue(
        () => migration.move(),
        () => migration.needsHost,
      );
    } finally {
      old.destroy();
      compilation.keepUntil(engine.inherited);
      this.#retire(compilation);
    }
  }
}

/**
 * Compiles what the outputs need of a graph for a device, and nothing else. The first call loads the compiler.
 *
 * The graph is a `Graph`, or a plain object with a graph file's structure. Later changes to it do not reach the program.
 */
export async function compile(
  device: GPUDevice,
  graph: Graph | GraphStructure,
  options: CompileOptions = {},
): Promise<Program> {
  const gpu = Gpu.of(device);
  const { json, arrays } = describeGraph("compile", graph, options, ["exports", "optimize", "checked", "tuning"]);
  const { exports = [], optimize, checked, tuning } = options;
  const request = {
    ...json,
    device: describeDevice(device),
    exports: names(exports),
    optimize,
    checked,
    tuning,
  };
  return Compiler.use(async (compiler) => {
    const compilation = new Compilation(compiler);
    try {
      const scheduled = compiler.call<Scheduled>({ ...request, result: compilation.number }, arrays).json;
      return new Program(compilation, await compilation.start(gpu, scheduled));
    } catch (error) {
      compilation.free();
      throw error;
    }
  });
}
