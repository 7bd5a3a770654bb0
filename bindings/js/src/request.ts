// Turns a graph and a device into what the compiler takes.

import { Graph, Module } from "./graph.js";
import { fail, within } from "./runtime/error.js";
import { classOf, encode, plain, sizeOf, type Contents, type Value } from "./runtime/layout.js";
import type { Scalar } from "./runtime/manifest.js";
import { checkKeys, nameOf, type Named } from "./runtime/names.js";
import type { GraphStructure } from "./structure.js";
import { toJson, type Message } from "./wasm.js";

/** What is asked of a graph. */
export interface GraphOptions {
  /** What to compute, in place of the graph's own `outputs`. What they do not need is pruned. */
  readonly outputs?: readonly Named[];
  /** Further outputs: each is a resource as it was just after a node, and is called `node:resource`. */
  readonly probes?: readonly (readonly [node: string, resource: Named])[];
  /** Other values for constants, parameters and counts. */
  readonly set?: Readonly<Record<string, Value>>;
  /** The files that the graph and its shaders name: WGSL, JSON subgraphs and `.bin` data. */
  readonly files?: Readonly<Record<string, string | ArrayBuffer | ArrayBufferView>>;
}

const TYPES: Readonly<Record<string, Scalar>> = {
  Float32Array: "f32",
  Uint32Array: "u32",
  Int32Array: "i32",
  Float16Array: "f16",
  Uint8Array: "u8",
};

/** The type of a format's channels, unless they share a word. */
function channelOf(format: string): Scalar {
  const [, bits, kind] = /(8|16|32)([usf])/.exec(format) ?? [];
  return bits ? (`${kind === "s" ? "i" : (kind ?? "")}${bits}` as Scalar) : "u32";
}

/** Anything else is left for the compiler to refuse. */
function isTable(value: unknown): value is Record<string, unknown> {
  return classOf(value) === "Object";
}

function bytesOf(name: string, contents: string | ArrayBuffer | ArrayBufferView): Uint8Array {
  if (typeof contents === "string") return new TextEncoder().encode(contents);
  if (ArrayBuffer.isView(contents)) return new Uint8Array(contents.buffer, contents.byteOffset, contents.byteLength);
  if (classOf(contents) === "ArrayBuffer") return new Uint8Array(contents);
  return fail("usage", `the file \`${name}\` must be a string, a typed array or an ArrayBuffer`);
}

/** Moves the modules and typed arrays of a structure to files. */
class Files {
  readonly all = new Map<string, Uint8Array>();
  readonly #modules = new Map<Module, string>();
  readonly #taken = new Set<string>();
  #number = 1;

  /** The name without its `.` and `..` parts, which is how the compiler tells files apart. */
  static #normal(path: string): string {
    const parts: string[] = [];
    for (const part of path.split("/")) {
      if (part === ".." && (parts.at(-1) ?? "..") !== "..") parts.pop();
      else if (part !== "." && part !== "") parts.push(part);
    }
    return parts.join("/");
  }

  /** Gives the name that it is known by, which has a number if another file has the one that is wanted. */
  add(wanted: string, contents: string | ArrayBuffer | ArrayBufferView): string {
    const path = wanted.replaceAll("\\", "/");
    let name = path;
    while (this.#taken.has(Files.#normal(name))) name = path.replace(/(\.\w+)?$/, ` (${++this.#number})$1`);
    this.#taken.add(Files.#normal(name));
    this.all.set(name, bytesOf(name, contents));
    return name;
  }

  extract(graph: Record<string, unknown>): Record<string, unknown> {
    const each = (key: string, change: (keys: Record<string, unknown>, name: string) => object): unknown => {
      if (!isTable(graph[key])) return graph[key];
      const entries = Object.entries(graph[key]);
      return Object.fromEntries(entries.map(([name, keys]) => [name, isTable(keys) ? change(keys, name) : keys]));
    };
    return {
      ...graph,
      kernels: each("kernels", (keys) =>
        keys.file instanceof Module ? { ...keys, file: this.#module(keys.file) } : keys,
      ),
      buffers: each("buffers", (keys, name) => {
        const type = keys.type ?? TYPES[classOf(keys.data)];
        if (type === undefined && ArrayBuffer.isView(keys.data)) {
          fail("value", `buffer \`${name}\` needs a \`type\` to convert its ${classOf(keys.data)} to`);
        }
        return this.#data({ ...keys, type }, name, type);
      }),
      textures: each("textures", (keys, name) => this.#data(keys, name, channelOf(String(keys.format)))),
      subgraphs: each("subgraphs", (keys) => this.extract(keys)),
    };
  }

  #module(module: Module): string {
    const name = this.#modules.get(module) ?? this.add(module.name, module.source);
    this.#modules.set(module, name);
    return name;
  }

  #data(keys: Record<string, unknown>, name: string, type: unknown): object {
    const { data, ...others } = keys;
    if ((!ArrayBuffer.isView(data) && classOf(data) !== "ArrayBuffer") || keys.file !== undefined) return keys;
    const item = typeof type === "string" && /^([ui](8|16|32)|f(16|32))$/.test(type) ? (type as Scalar) : [];
    const bytes = within(
      () => `the data of \`${name}\``,
      () => encode(item, typeof item === "string" ? sizeOf(item) : 0, data as Contents),
    );
    return { ...others, file: this.add(`data ${this.all.size}.bin`, bytes) };
  }
}

/** The part of a call that loads a graph. It is a copy, which later changes to the graph do not reach. */
export function describeGraph(
  call: string,
  graph: Graph | GraphStructure,
  options: GraphOptions,
  further: readonly string[] = [],
): Message<object> {
  checkKeys(`\`${call}\``, options, ["outputs", "probes", "set", "files", ...further]);
  if (!isTable(graph)) fail("usage", "a graph must be a `Graph`, or a plain object with a graph file's structure");
  const files = new Files();
  for (const [name, contents] of Object.entries(options.files ?? {})) files.add(name, contents);
  const structure = files.extract({ ...(graph instanceof Graph ? graph.structure() : graph) });
  if (options.outputs) structure.outputs = names(options.outputs);
  if (options.probes && ![options.probes].flat().every((it) => Array.isArray(it))) {
    fail("usage", "`probes` is a list of pairs, each with a node's name and a resource");
  }
  const probes = options.probes?.map(([node, resource]) => [node, nameOf(resource)]);
  const set = within(
    () => "the option `set`",
    () => plain(options.set ?? {}),
  );
  return {
    json: { call, files: [...files.all.keys()], probes, set },
    arrays: [
      new TextEncoder().encode(toJson(structure)),
      ...Array.from(files.all.values(), (it) => new Uint8Array(it)),
    ],
  };
}

export function names(list: readonly Named[]): string[] {
  return [list].flat().map(nameOf);
}

export function describeDevice(device: GPUDevice): object {
  const info = (device.adapterInfo as Partial<GPUAdapterInfo> | undefined) ?? {};
  const limits: Record<string, unknown> = {};
  // The limits are getters of a prototype, which only this kind of loop finds.
  for (const name in device.limits) limits[name] = device.limits[name as keyof GPUSupportedLimits];
  const words = [info.vendor, info.architecture, info.device].filter(Boolean).join(" ");
  const hasSubgroups = device.features.has("subgroups") && info.subgroupMinSize;
  return {
    name: words || "the browser's GPU",
    vendor: info.vendor,
    driver: info.description ?? "",
    software: info.isFallbackAdapter === true,
    features: [...device.features],
    subgroupSizes: hasSubgroups ? [info.subgroupMinSize, info.subgroupMaxSize] : null,
    limits,
  };
}
