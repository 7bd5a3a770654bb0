// A compiled graph. Each call is checked here, and then goes to the engine in its turn.

import { Calls } from "./calls.js";
import { disposed, type Engine } from "./engine.js";
import { at, fail, ignore, within } from "./error.js";
import { decode, encode, plain, type Contents, type Numbers, type Struct, type Value } from "./layout.js";
import type { Manifest, Resource } from "./manifest.js";
import { missingImport } from "./memory.js";
import { locate, Names, type Named, type Part } from "./names.js";
import { Parameters, type Assignments } from "./parameters.js";
import type { Timer } from "./recorder.js";
import { download, upload } from "./transfer.js";

/** The handle of a buffer or texture that is read as a `T`. */
export interface Readable<T> {
  readonly name: string;
  /** Only its type matters. */
  readonly contents?: T;
}

/** A graph that runs on one device. Calls take effect in their order, and none waits for the device unless it is awaited. */
export class Runtime {
  /** @internal */ protected engine: Engine;
  /** @internal */ protected parameters: Parameters;
  /** @internal */ protected readonly calls = new Calls();
  /** @internal The objects that have been imported, by resource. */
  protected readonly imports = new Map<number, GPUBuffer | GPUTexture>();
  /** @internal The scratch outputs that hold a run's result. */
  protected readonly filled = new Set<number>();
  /** @internal */ protected readonly names: Readonly<Record<"resources" | "parameters" | "phases", Names>>;
  /** The number of each phase's next run. */
  readonly #runs: number[];
  /** The imported resources that each phase uses. */
  readonly #importsOf: number[][];
  #lastRun: Promise<unknown> | undefined;

  /** @internal */
  constructor(engine: Engine) {
    const { resources, parameters, phases } = engine.parts.manifest;
    this.engine = engine;
    this.parameters = new Parameters(engine.parts.manifest);
    this.names = {
      resources: new Names(
        "buffer or texture",
        resources.map((it) => it.name || null),
      ),
      parameters: new Names(
        "parameter or count",
        parameters.map((it) => (it.isFree ? it.name : null)),
      ),
      phases: new Names(
        "phase",
        phases.map((it) => it.name),
      ),
    };
    this.#runs = phases.map(() => 0);
    this.#importsOf = phases.map(({ allocations }) =>
      allocations.flatMap((it) =>
        "resource" in it && at(resources, it.resource).lifetime === "imported" ? it.resource : [],
      ),
    );
  }

  /**
   * Submits a run of a phase, or of the nodes that have none. The result says when it has finished, and can be dropped:
   * the next read then gives its error.
   */
  run(phase?: string): Promise<void> {
    return this.submit(this.phase(phase));
  }

  /**
   * Records a run into an encoder that has no open pass. Submit it before any call but `set` and `encode`, and submit
   * encoders in the order that they were given.
   */
  encode(encoder: GPUCommandEncoder, phase?: string): void {
    const index = this.phase(phase);
    if (typeof (encoder as Partial<GPUCommandEncoder> | undefined)?.beginComputePass !== "function") {
      fail("usage", "the first argument must be a GPUCommandEncoder");
    }
    if (this.calls.isBusy) fail("usage", "an earlier call is still being submitted; await it before `encode`");
    this.engine.checkLength(index);
    void this.#track((this.#lastRun = this.engine.encode(index, this.#startRun(index), encoder)));
  }

  /** Reads an output as it is after the calls so far: a typed array, or an object for each struct. */
  async read<T = Numbers | Struct[]>(output: string | Readable<T>, part?: Part): Promise<T> {
    const [, { item, itemSize }] = this.#resource(output);
    return decode(item, itemSize, await this.readBytes(output, part)) as T;
  }

  /** The same, as the device holds it. A texture's rows have no padding. */
  async readBytes(output: Named, part: Part = {}): Promise<ArrayBuffer> {
    const [index, resource] = this.#resource(output);
    const [{ name, lifetime }, [start, bytes], { engine }] = [resource, locate(resource, part), this];
    if (!resource.isOutput) fail("usage", `\`${name}\` is not among the outputs; add it to them and compile again`);
    if (lifetime === "scratch" && !this.filled.has(index)) {
      const phase = this.manifest.phases.find((it) => it.outputs.includes(index))?.name;
      fail("usage", `\`${name}\` is scratch and holds nothing yet; run ${phase ? `the phase \`${phase}\` ` : ""}first`);
    }
    return this.#afterCalls(async () => {
      let read!: Promise<ArrayBuffer>;
      const placed = engine.gpu.catch(() => {
        read = download(engine.gpu, resource, engine.memory.place(index), start, start + bytes);
      });
      return (await Promise.all([placed, read]))[1];
    });
  }

  /** Replaces the contents of a persistent or imported resource, or of part of one. It converts numbers of another type. */
  write(target: Named, contents: Contents, part: Part = {}): void {
    const [index, resource] = this.#resource(target);
    const [{ name, item, itemSize }, [start, room], { engine }] = [resource, locate(resource, part), this];
    if (resource.lifetime === "scratch") {
      fail("usage", `\`${name}\` is scratch, which the host cannot write; give it data or make it persistent`);
    }
    let bytes = within(
      () => `the write to \`${name}\``,
      () => encode(item, itemSize, contents),
    );
    if (part.start !== undefined && part.end === undefined ? bytes.length > room : bytes.length !== room) {
      fail(
        "binding",
        `the write to \`${name}\` has room for ${room / itemSize} elements, and was given ${bytes.length / itemSize}`,
      );
    }
    const end = start + bytes.length;
    if (!resource.levels && (start % 4 !== 0 || (end % 4 !== 0 && end !== resource.bytes))) {
      fail("binding", `bytes ${start}..${end} of \`${name}\` are misaligned: WebGPU writes whole multiples of 4`);
    }
    if (resource.lifetime === "imported" && !this.imports.has(index)) missingImport(resource);
    // The caller may change its array before the turn comes.
    if (this.calls.isBusy) bytes = bytes.slice();
    this.#change(() => {
      upload(engine.gpu, resource, engine.memory.place(index), start, bytes);
    });
  }

  /** Gives a parameter or count a new value for the runs that follow. If anything does not fit, nothing changes. */
  set(parameter: Named, value: Value): void {
    this.checkUsable();
    const index = this.names.parameters.find(parameter);
    const copied = within(
      () => `parameter \`${at(this.manifest.parameters, index).name}\``,
      () => plain(value),
    );
    this.#assign(new Map([[index, copied]]));
  }

  /** Exchanges the contents of two persistent resources of one size. */
  swap(a: Named, b: Named): void {
    const [[first, one], [second, other], { engine }] = [this.#resource(a), this.#resource(b), this];
    for (const { name, lifetime, prunedWriter } of [one, other]) {
      if (lifetime !== "persistent") fail("usage", `\`${name}\` is not persistent, so it cannot be swapped`);
      if (prunedWriter !== null) {
        fail(
          "usage",
          `\`${name}\` cannot be swapped, as its writer \`${prunedWriter}\` was pruned; add it to the outputs`,
        );
      }
    }
    const kind = (it: Resource): string => JSON.stringify([it.bytes, { ...it.descriptor, label: "", usage: 0 }]);
    if (kind(one) !== kind(other)) {
      fail("binding", `\`${one.name}\` and \`${other.name}\` differ in size or shape, so they cannot be swapped`);
    }
    this.#change(() => {
      engine.memory.swap(first, second);
    });
  }

  /** Makes one of the page's own objects stand for an imported resource, with no copy. It can be done every frame. */
  import(target: Named, object: GPUBuffer | GPUTexture): void {
    const [[index, resource], { engine }] = [this.#resource(target), this];
    if (resource.lifetime !== "imported") fail("usage", `\`${resource.name}\` is not declared as \`imported\``);
    checkImport(resource, object);
    this.imports.set(index, object);
    this.#inTurn(() => {
      engine.memory.import(index, object);
    });
  }

  /** The object of an exported buffer. It shows each run's result, and can be a vertex, index or indirect buffer too. */
  buffer(exported: Named): GPUBuffer {
    return this.#exported(exported, false) as GPUBuffer;
  }

  /** The object of an exported texture. */
  texture(exported: Named): GPUTexture {
    return this.#exported(exported, true) as GPUTexture;
  }

  /** A resource's size, with the last axis varying fastest. A texture's is `[height, width, channels]`. */
  shape(resource: Named): readonly number[] {
    return this.#resource(resource)[1].shape;
  }

  /** Resolves once the calls so far have finished, and rejects if they failed. */
  async finish(): Promise<void> {
    const { gpu } = this.engine;
    await this.#afterCalls(() => gpu.idle());
  }

  /** The names of the `while` loops that stopped at their greatest count in the last run. */
  async exhaustedLoops(): Promise<string[]> {
    const { engine } = this;
    return this.#afterCalls(() => engine.exhaustedLoops());
  }

  /** Frees all its buffers and textures, exported ones too. Reads that the device has been given still finish. */
  dispose(): void {
    this.calls.isDisposed = true;
    this.engine.destroy();
  }

  /** @internal */
  protected get manifest(): Manifest {
    return this.engine.parts.manifest;
  }

  /** @internal */
  protected checkUsable(): void {
    if (this.calls.isDisposed) disposed();
  }

  /** @internal */
  protected phase(name: string | undefined): number {
    this.checkUsable();
    return name === undefined ? 0 : this.names.phases.find(name);
  }

  /** @internal */
  protected submit(phase: number, timer?: Timer): Promise<void> {
    const [number, { engine }] = [this.#startRun(phase), this];
    this.#lastRun = this.queue(
      () => engine.run(phase, number, timer),
      () => engine.needsChunks(phase),
    );
    return this.#track(this.#lastRun);
  }

  /** @internal */
  protected queue<T>(start: () => T | Promise<T>, blocks?: () => boolean): Promise<T> {
    return this.calls.add(() => {
      this.checkUsable();
      return start();
    }, blocks);
  }

  #track(result: Promise<unknown>): Promise<void> {
    const { gpu } = this.engine;
    return this.calls.track(result, () => gpu.idle());
  }

  #inTurn(work: () => void): void {
    if (this.calls.isBusy) this.queue(work).catch(ignore);
    else work();
  }

  #change(work: () => void): void {
    const { gpu } = this.engine;
    void this.#track(this.queue(() => gpu.catch(work)));
  }

  /** Starts a read in its turn. It rejects if an earlier call that nobody awaited has failed, or the last run has. */
  async #afterCalls<T>(start: () => Promise<T>): Promise<T> {
    const { engine } = this;
    const earlier = [this.calls.takeFailure(), this.#lastRun, this.queue(() => engine.checkEncoded())];
    const result = this.queue(start);
    for (const outcome of await engine.gpu.wait(Promise.allSettled([...earlier, result]))) {
      if (outcome.status === "rejected") throw outcome.reason;
    }
    return result;
  }

  #startRun(phase: number): number {
    const [{ runNumber, resources, phases }, number] = [this.manifest, at(this.#runs, phase)];
    const seen = new Map<object, Resource>();
    for (const index of at(this.#importsOf, phase)) {
      const resource = at(resources, index);
      const object = this.imports.get(index) ?? missingImport(resource);
      const other = seen.get(object);
      if (other) fail("binding", `one object is imported as both \`${other.name}\` and \`${resource.name}\``);
      seen.set(object, resource);
    }
    if (runNumber !== null) this.#assign(new Map([[runNumber, number]]));
    this.#runs[phase] = number + 1;
    for (const index of at(phases, phase).outputs) this.filled.add(index);
    return number;
  }

  #assign(values: Assignments): void {
    const [all, { engine }] = [this.parameters.assign(values), this];
    this.#inTurn(() => {
      engine.assign(all);
    });
  }

  #resource(named: Named): [number, Resource] {
    this.checkUsable();
    const index = this.names.resources.find(named);
    return [index, at(this.manifest.resources, index)];
  }

  #exported(named: Named, isTexture: boolean): GPUBuffer | GPUTexture {
    const [index, { name, isExported, levels }] = this.#resource(named);
    if (!isExported) fail("usage", `\`${name}\` is not among the exports; add it to them and compile again`);
    if ((levels !== null) !== isTexture) fail("usage", `\`${name}\` is a ${levels ? "texture" : "buffer"}`);
    return this.engine.memory.place(index).object;
  }
}

function checkImport({ name, descriptor, levels, bytes }: Resource, object: GPUBuffer | GPUTexture): void {
  const given = Object(object) as Partial<Omit<GPUBuffer, "__brand"> & Omit<GPUTexture, "__brand">>;
  if (levels && "format" in descriptor) {
    const needed = `${descriptor.dimension ?? ""} ${at(levels, 0).size.join(" × ")} ${descriptor.format}`;
    const found = [
      given.dimension,
      [given.width, given.height, given.depthOrArrayLayers].join(" × "),
      given.format,
    ].join(" ");
    if (found !== needed || (given.mipLevelCount ?? 0) < levels.length) {
      const other = given.format ? `${found} with ${given.mipLevelCount ?? 0}` : "another kind of object";
      fail("binding", `\`${name}\` needs a texture of ${needed} with ${levels.length} mip levels, not ${other}`);
    }
  } else if (!given.mapState || (given.size ?? 0) < bytes) {
    fail(
      "binding",
      `\`${name}\` needs a buffer of at least ${bytes} bytes, not ${given.size ?? "another kind of object"}`,
    );
  }
}
