/** Task graphs of WGSL kernels, on a page's own `GPUDevice`. Build a `Graph`, `compile` it, and run the `Program`. */

export { Graph } from "./graph.js";
export type { ArrayOf, ElementType, Kernel, KernelOptions, Module, StructType, TexelsOf } from "./graph.js";
export { RUN_NUMBER, type Handle, type Resource } from "./handles.js";
export { check, kernelInfo, plan } from "./inspect.js";
export type { BindingInfo, CheckOptions, CheckReport, KernelInfo, Plan, Trace } from "./inspect.js";
export { Op, type Amount, type Argument, type Body, type Region } from "./op.js";
export { compile } from "./program.js";
export type { CaptureOptions, CompileOptions, Program, Stats, TuneOptions } from "./program.js";
export type { GraphOptions } from "./request.js";
export { KernelgraphError, type ErrorKind, type Finding, type Location } from "./runtime/error.js";
export type { Contents, Numbers, Struct, Value } from "./runtime/layout.js";
export type { Named, Part } from "./runtime/names.js";
export type * from "./structure.js";
