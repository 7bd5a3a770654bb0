// Builds a graph's structure by calls. Nothing is checked against the shaders until it is compiled.

import { Handle, Resource } from "./handles.js";
import { Op, type Amount, type Argument, type Region } from "./op.js";
import { fail } from "./runtime/error.js";
import { classOf, type Struct } from "./runtime/layout.js";
import type {
  BufferStructure,
  Expression,
  GraphStructure,
  KernelStructure,
  SamplerStructure,
  TextureStructure,
} from "./structure.js";

/** What a buffer with elements of this type is read as. */
export type ArrayOf<Type extends string> = Type extends "f32" | "f16"
  ? Float32Array<ArrayBuffer>
  : Type extends "u32"
    ? Uint32Array<ArrayBuffer>
    : Type extends "i32"
      ? Int32Array<ArrayBuffer>
      : Type extends "u8"
        ? Uint8Array<ArrayBuffer>
        : Type extends StructType<infer Element>
          ? Element[]
          : Struct[];

/** What a texture of this format is read as. A format whose channels share a word gives that word. */
export type TexelsOf<Format extends string> =
  Format extends `${string}${"32uint" | "10a2unorm" | "10a2uint" | "ufloat"}`
    ? Uint32Array<ArrayBuffer>
    : Format extends `${string}float`
      ? Float32Array<ArrayBuffer>
      : Format extends `${string}32sint`
        ? Int32Array<ArrayBuffer>
        : Format extends `${string}16s${string}`
          ? Int16Array<ArrayBuffer>
          : Format extends `${string}16${string}`
            ? Uint16Array<ArrayBuffer>
            : Format extends `${string}8s${string}`
              ? Int8Array<ArrayBuffer>
              : Uint8Array<ArrayBuffer>;

/** The type of a buffer's elements. `Kernel.struct` gives one of the last kind. */
export type ElementType = "f32" | "u32" | "i32" | "f16" | "u8" | `${string}::${string}`;

/** The name of a struct whose elements are read as `Element`. */
export type StructType<Element> = `${string}::${string}` & { readonly element: Element };

/** Options in which a handle can stand for a size. */
type WithHandles<T> = {
  readonly [Key in keyof T]:
    T[Key] | (string extends T[Key] ? Handle : readonly Expression[] extends T[Key] ? readonly Amount[] : never);
};

type TypedData = Float32Array | Uint32Array | Int32Array | Uint8Array | Uint8ClampedArray;

/** What a buffer that starts as this data is read as. */
type Alike<T> = ArrayOf<
  T extends Float32Array ? "f32" : T extends Uint32Array ? "u32" : T extends Int32Array ? "i32" : "u8"
>;

type Section = "kernels" | "buffers" | "textures" | "samplers" | "constants" | "parameters" | "counts" | "subgraphs";

/** What a kernel gives its shader. */
export type KernelOptions = Pick<KernelStructure, "overrides" | "defines" | "include">;

/** A shader's text, and the name that errors call it by. */
export class Module {
  /** @internal */
  constructor(
    /** @internal */ readonly graph: Graph,
    readonly name: string,
    readonly source: string,
  ) {}

  /** One of its entry points. */
  kernel(entry: string, options: KernelOptions = {}): Kernel {
    if (typeof entry !== "string") fail("usage", "`kernel` takes the name of an entry point");
    return new Kernel(this.graph, this.graph.declareFresh("kernels", entry, { ...options, entry, file: this }));
  }
}

/** An entry point, to be launched over one to three axes. */
export class Kernel extends Handle {
  /** A launch of at least this many threads. They round up to whole workgroups. */
  threads(...axes: [Amount, Amount?, Amount?]): Op {
    return new Op({ kernel: this, threads: axes });
  }

  /** A launch of this many workgroups. */
  workgroups(...axes: [Amount, Amount?, Amount?]): Op {
    return new Op({ kernel: this, workgroups: axes });
  }

  /** A launch of as many workgroups as three `u32`s on the device say. */
  indirect(counts: Region): Op {
    return new Op({ kernel: this, indirect: counts });
  }

  /** A struct of its shader, as a buffer's `type`. */
  struct<Element = Struct>(name: string): StructType<Element> {
    return `${this.name}::${name}` as StructType<Element>;
  }
}

/** Kernels, resources and the nodes that use them. A run gives what running the nodes in their order would. */
export class Graph {
  readonly #sections = new Map<Section, Map<string, unknown>>();
  readonly #lists = { ports: [] as string[], assertions: [] as unknown[], nodes: [] as unknown[] };
  /** The names of all but kernels and subgraphs, which have their own. */
  readonly #names = new Set<string>();
  readonly #subgraphs = new Map<Graph, readonly [version: number, name: string]>();
  #version = 0;

  /** Adds a shader. Errors call it by `name`, and what it includes is looked for beside that among the `files`. */
  module(source: string, name = "shader.wgsl"): Module {
    if (typeof source !== "string") fail("usage", "a module's source must be a string of WGSL");
    return new Module(this, name, source);
  }

  /** A buffer that starts as a copy of a typed array, and keeps its contents between runs. */
  buffer<T extends TypedData>(
    name: string,
    data: T | (WithHandles<BufferStructure> & { type?: never; data: T }),
  ): Resource<Alike<T>>;
  /** A buffer. With no `data`, `persistent` or `imported`, it is zeros at the start of each run. */
  buffer<Type extends ElementType>(
    name: string,
    options: WithHandles<BufferStructure> & { type: Type },
  ): Resource<ArrayOf<Type>>;
  buffer(name: string, options: WithHandles<BufferStructure> | TypedData): Resource {
    const isData = ArrayBuffer.isView(options) || Array.isArray(options);
    return new Resource(this, this.#declare("buffers", name, isData ? { data: options } : options));
  }

  /** A texture. With no `data`, `persistent` or `imported`, it is zeros at the start of each run. */
  texture<Format extends GPUTextureFormat>(
    name: string,
    options: WithHandles<TextureStructure> & { format: Format },
  ): Resource<TexelsOf<Format>> {
    return new Resource(this, this.#declare("textures", name, options));
  }

  /** A sampler. */
  sampler(name: string, options: SamplerStructure = {}): Handle {
    return new Handle(this, this.#declare("samplers", name, options));
  }

  /** A value that can be bound to many nodes, whole or within a struct, and set between runs. */
  parameter(name: string, initial: Argument): Handle {
    return new Handle(this, this.#declare("parameters", name, initial));
  }

  /** A number of threads, workgroups, iterations or items that can be set between runs, from 0 up to `max`. */
  count(name: string, initial: Expression, max: Expression = initial): Handle {
    return new Handle(this, this.#declare("counts", name, { value: initial, max }));
  }

  /** A name for a value or an expression. An expression is worked out again when something that it names changes. */
  constant(name: string, value: Argument): Handle {
    return new Handle(this, this.#declare("constants", name, value));
  }

  /** Fails with `message` unless an expression holds. So does any later `set` or `resize` that breaks it. */
  require(condition: string, message: string): void {
    this.#version++;
    this.#lists.assertions.push({ that: condition, message });
  }

  /** Something that each instance of this graph binds by `name`. */
  port(name: string): Resource {
    this.#claim(name);
    this.#lists.ports.push(name);
    return new Resource(this, name);
  }

  /** A node for another graph that inlines this one, as it is when the node is added. */
  instance(): Op {
    return new Op({ subgraph: this });
  }

  /** Adds nodes, after those so far. */
  add(...ops: Op[]): void {
    if (!ops.every((op) => op instanceof Op)) fail("usage", "`add` takes what `threads`, `workgroups` or `Op` give");
    this.#version++;
    for (const node of ops.map((op) => this.#resolve(op))) this.#lists.nodes.push(node);
  }

  /** @internal The structure so far. Each kernel's `file` is still its module. */
  structure(): GraphStructure {
    const sections = Array.from(this.#sections, ([key, entries]) => [key, Object.fromEntries(entries)] as const);
    const lists = Object.entries(this.#lists).map(([key, items]) => [key, [...items]] as const);
    return Object.fromEntries<unknown>([...sections, ...lists]);
  }

  /** @internal Declares a kernel or a subgraph, under a name that is free. */
  declareFresh(section: "kernels" | "subgraphs", wanted: string, value: unknown): string {
    const [entries, resolved] = [this.#section(section), section === "kernels" ? this.#resolve(value) : value];
    let name = wanted;
    for (let number = entries.size + 1; entries.has(name); number++) name = `${wanted} ${number}`;
    entries.set(name, resolved);
    return name;
  }

  #section(section: Section): Map<string, unknown> {
    const entries = this.#sections.get(section) ?? new Map<string, unknown>();
    this.#sections.set(section, entries);
    this.#version++;
    return entries;
  }

  #claim(name: string): void {
    if (typeof name !== "string") fail("usage", "the first argument must be a name");
    if (this.#names.has(name)) fail("name", `\`${name}\` is declared twice`);
    this.#names.add(name);
    this.#version++;
  }

  #declare(section: Section, name: string, value: unknown): string {
    const resolved = this.#resolve(value);
    this.#claim(name);
    this.#section(section).set(name, resolved);
    return name;
  }

  /** A copy with names in place of handles, which later changes to the caller's arrays and objects do not reach. */
  #resolve(value: unknown): unknown {
    if (typeof value !== "object" || !value || value instanceof Module) return value;
    if (value instanceof Op) return this.#resolve(value.keys);
    if (value instanceof Graph) return this.#subgraph(value);
    if (value instanceof Handle) {
      return value.graph === this ? value.name : fail("handle", `\`${value.name}\` belongs to another graph`);
    }
    if (value instanceof DataView) return value.buffer.slice(value.byteOffset, value.byteOffset + value.byteLength);
    if (classOf(value) === "ArrayBuffer") return (value as ArrayBuffer).slice(0);
    // Node's `Buffer` shares its memory with its slices.
    if (ArrayBuffer.isView(value)) return Uint8Array.prototype.slice.call(value);
    if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, (item) => this.#resolve(item));
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#resolve(item)]));
  }

  #subgraph(graph: Graph): string {
    const [version, known] = this.#subgraphs.get(graph) ?? [];
    if (known !== undefined && version === graph.#version) return known;
    const name = this.declareFresh("subgraphs", "subgraph", graph.structure());
    this.#subgraphs.set(graph, [graph.#version, name]);
    return name;
  }
}
