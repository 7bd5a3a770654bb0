// What can be learnt of a graph without compiling it.

import type { Graph } from "./graph.js";
import { describeDevice, describeGraph, type GraphOptions } from "./request.js";
import { at, type Finding, type Location } from "./runtime/error.js";
import { Gpu } from "./runtime/gpu.js";
import { decode, type Numbers, type Struct } from "./runtime/layout.js";
import type { Item } from "./runtime/manifest.js";
import { Names } from "./runtime/names.js";
import type { Readable } from "./runtime/runtime.js";
import type { GraphStructure } from "./structure.js";
import { Compiler, type Message } from "./wasm.js";

/** What would run, and what is pruned. */
export interface Plan {
  /** The nodes of all phases, each with the reason why it runs or is pruned. */
  readonly nodes: readonly {
    readonly name: string;
    readonly phase: string | null;
    readonly isLive: boolean;
    readonly reason: string;
  }[];
  /** The inferred and explicit edges among the live nodes. */
  readonly edges: readonly (readonly [from: string, to: string])[];
  readonly warnings: readonly string[];
}

/** A binding that a kernel uses. */
export interface BindingInfo {
  readonly name: string;
  readonly group: number;
  readonly binding: number;
  readonly kind: "uniform" | "storage" | "texture" | "storage_texture" | "sampler" | "other";
  /** What the kernel does with it, whatever its declaration allows. */
  readonly access: "none" | "read" | "write" | "read_write";
  /** The fewest bytes that a buffer can have. */
  readonly leastSize: number | null;
  /** The bytes between the items of the run-time array that it ends in. */
  readonly stride: number | null;
}

/** What a kernel needs, and how it fits one device. What the device does not tell is `null`. */
export interface KernelInfo {
  readonly kernel: string;
  readonly device: string;
  readonly workgroupSize: readonly [number, number, number] | null;
  readonly maxWorkgroupInvocations: number;
  readonly preferredWorkgroupMultiple: number | null;
  readonly minSubgroupSize: number | null;
  readonly maxSubgroupSize: number | null;
  readonly maxSubgroups: number | null;
  readonly privateMemoryBytes: number | null;
  readonly workgroupMemoryBytes: number | null;
  readonly bindings: readonly BindingInfo[];
  readonly overrides: readonly {
    readonly name: string;
    readonly value: number | null;
    readonly hasDefault: boolean;
    readonly default?: number;
  }[];
  /** The optional features that its module needs. */
  readonly features: readonly string[];
  /** Every reason why it does not run on this device. */
  readonly obstacles: readonly string[];
}

/** How a graph is checked. */
export interface CheckOptions extends GraphOptions {
  /** In place of the nodes that have none. */
  readonly phase?: string;
  /** Phases to run and check once before. */
  readonly setup?: readonly string[];
  /** How many runs to make, in place of one. */
  readonly runs?: number;
  /** Records each value that the thread with this global invocation id computes. */
  readonly watch?: readonly [node: string, thread: readonly [number, number, number]];
  /** Stops once a workgroup has run this many statements, in place of 2²⁸. */
  readonly stepLimit?: number;
  /** The threads in a subgroup, in place of 32. */
  readonly subgroupSize?: number;
  /** Also reports threads that store the same value to one place. */
  readonly sameValueRaces?: boolean;
  /** Stops the check, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

/** What the watched thread computed in one launch. */
export interface Trace {
  readonly node: string;
  readonly run: number;
  readonly turns: readonly number[];
  readonly values: readonly (Location & { readonly name: string; readonly value: string })[];
}

/** What a check found. */
export interface CheckReport {
  /** The bugs, in the order that they first showed. */
  readonly findings: readonly Finding[];
  /** Whether every run reached its end. */
  readonly complete: boolean;
  readonly traces: readonly Trace[];
  /** What is no bug in a kernel, but may have made the outputs other than was meant. */
  readonly notes: readonly string[];
  /** The findings with their lines of source, for people. */
  readonly text: string;
  /** An output, as the check left it. */
  read<T = Numbers | Struct[]>(output: string | Readable<T>): T;
}

/** Says what would run and what is pruned. It needs no device. */
export async function plan(graph: Graph | GraphStructure, options: GraphOptions = {}): Promise<Plan> {
  const { json, arrays } = describeGraph("plan", graph, options);
  return Compiler.use((compiler) => compiler.call<Plan>(json, arrays).json);
}

function camelCased(value: unknown): unknown {
  if (typeof value !== "object" || !value) return value;
  if (Array.isArray(value)) return value.map(camelCased);
  const renamed = (key: string): string => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [renamed(key), camelCased(item)]));
}

/** Says what each of a graph's kernels needs, and how it fits a device. It compiles nothing. */
export async function kernelInfo(
  device: GPUDevice,
  graph: Graph | GraphStructure,
  options: GraphOptions = {},
): Promise<KernelInfo[]> {
  const { json, arrays } = describeGraph("kernelInfo", graph, options);
  const request = { ...json, device: describeDevice(Gpu.of(device).device) };
  return Compiler.use((compiler) => camelCased(compiler.call(request, arrays).json) as KernelInfo[]);
}

/** Runs a graph on the CPU to find races, stray indices, new NaNs and other bugs. A bug is a finding, and not an error. */
export async function check(graph: Graph | GraphStructure, options: CheckOptions = {}): Promise<CheckReport> {
  type Checked = Omit<CheckReport, "read"> & { outputs: [name: string, type: [Item, number]][] };
  const own = ["phase", "setup", "runs", "watch", "stepLimit", "subgroupSize", "sameValueRaces"] as const;
  const [loaded, { signal }] = [describeGraph("check", graph, options, [...own, "signal"]), options];
  const request = { ...loaded.json, options: Object.fromEntries(own.map((key) => [key, options[key]])) };
  const pause = async (): Promise<Message> => {
    await new Promise((resume) => setTimeout(resume));
    signal?.throwIfAborted();
    return { json: null, arrays: [] };
  };
  signal?.throwIfAborted();
  const { json, arrays } = await Compiler.use((compiler) =>
    compiler.converse<Checked, null>(request, loaded.arrays, pause),
  );
  const { outputs, ...report } = json;
  const names = new Names(
    "output",
    outputs.map(([name]) => name),
  );
  return {
    ...report,
    read<T>(output: string | Readable<T>): T {
      const index = names.find(output);
      return decode(...at(outputs, index)[1], at(arrays, index).slice().buffer) as T;
    },
  };
}
