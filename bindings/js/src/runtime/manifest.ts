// What the scheduler gives the runtime. `scheduler/src/manifest/` writes it. Resources, parameters, allocations,
// pipelines and bind groups are named by their places in their lists.

export type Scalar = "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "f16" | "f32";

/** A number, or the members of a struct. */
export type Item = Scalar | readonly Field[];

export interface Field {
  readonly name: string;
  readonly offset: number;
  /** Each array, matrix or vector around its items, outermost first. */
  readonly axes: readonly (readonly [length: number, stride: number])[];
  readonly item: Item;
}

export type Extent = readonly [width: number, height: number, depth: number];
export type Descriptor = GPUBufferDescriptor | GPUTextureDescriptor;

export interface Resource {
  readonly name: string;
  readonly descriptor: Descriptor;
  readonly shape: readonly number[];
  readonly bytes: number;
  readonly item: Item;
  readonly itemSize: number;
  /** A texture's mip levels, with no padding. */
  readonly levels: readonly { readonly size: Extent; readonly bytesPerRow: number }[] | null;
  readonly lifetime: "scratch" | "persistent" | "imported";
  readonly isOutput: boolean;
  readonly isExported: boolean;
  /** A node that would write it, had it not been pruned. */
  readonly prunedWriter: string | null;
}

export interface Parameter {
  readonly name: string;
  /** Here and in a term, a string is a NaN or an infinity. */
  readonly initial: unknown;
  /** A count's greatest value. */
  readonly max: number | null;
  /** Whether it is set, and not worked out. */
  readonly isFree: boolean;
}

/** Part of a formula, in postfix order. */
export type Term =
  | { readonly number: number | string }
  | { readonly parameter: number; readonly path: readonly (string | number)[] }
  | { readonly operator: string; readonly arity: number };

/** A parameter that follows a formula, or an assertion. */
export type Derivation = { readonly terms: readonly Term[] } & (
  { readonly parameter: number } | { readonly message: string }
);

export type Range = readonly [allocation: number, offset: number, size: number];

/** A number, or a count that is divided and rounded up. */
export type Amount = number | readonly [count: number, divisor: number];

export type Dispatch = { readonly pipeline: number; readonly bindGroup: number; readonly command: number } & (
  { readonly grid: readonly [Amount, Amount, Amount] } | { readonly grid: null; readonly indirect: Range }
);

export type Transfer = { readonly command: number } & (
  | { readonly kind: "clear"; readonly to: Range }
  | { readonly kind: "copy"; readonly from: Range; readonly to: Range }
  | {
      readonly kind: "copyTexture";
      readonly from: number;
      readonly to: number;
      readonly levels: readonly (readonly [from: number, to: number, size: Extent])[];
    }
  | {
      readonly kind: "copyTexels";
      readonly toTexture: boolean;
      readonly buffer: Range;
      readonly bytesPerRow: number;
      readonly texture: number;
      readonly mipLevel: number;
      readonly size: Extent;
    }
);

export interface Loop {
  readonly kind: "loop";
  readonly times: Amount;
  /** A word that is 0 once further iterations would do nothing. */
  readonly running: Range | null;
  readonly body: readonly Step[];
}

export type Step =
  | Transfer
  | Loop
  /** A wide one needs a pass of its own. */
  | { readonly kind: "pass"; readonly wide: boolean; readonly dispatches: readonly Dispatch[] }
  /** Two allocations exchange their objects, for later runs too. */
  | { readonly kind: "swap"; readonly sides: readonly [number, number] };

/** Words that a run sets to report a fault. The word's value goes between the parts of a message. */
export interface Faults {
  readonly words: Range;
  readonly stride: number;
  readonly errors: readonly { readonly node: string | null; readonly message: readonly string[] }[];
}

export interface Form {
  readonly steps: readonly Step[];
  readonly faults: readonly Faults[];
  /** A word for each `while`, which is set if it stopped at its greatest count. */
  readonly exhausted: { readonly words: Range; readonly names: readonly string[] } | null;
  /** The checked mode's records. */
  readonly findings: Range | null;
}

export type Entry =
  | { readonly buffer: Range }
  | { readonly texture: number; readonly view: GPUTextureViewDescriptor }
  | { readonly sampler: GPUSamplerDescriptor };

export interface Pipeline {
  readonly label: string;
  readonly code: string;
  readonly layout: readonly Omit<GPUBindGroupLayoutEntry, "binding" | "visibility">[];
}

/** A resource's own object, which all phases share, or one of the phase's that persistent resources may be packed in. */
export type Allocation =
  | { readonly resource: number }
  | { readonly descriptor: Descriptor; readonly packed: readonly (readonly [resource: number, offset: number])[] };

export interface Phase {
  readonly name: string | null;
  readonly allocations: readonly Allocation[];
  /** The resources that it is planned for. */
  readonly outputs: readonly number[];
  readonly scratchOutputs: readonly (readonly [resource: number, allocation: number, offset: number])[];
  readonly valuesAllocation: number;
  /** The first contents of that allocation, in base 64. */
  readonly values: string;
  /** Where parameters stand in it. */
  readonly patches: readonly (readonly [parameter: number, place: Field])[];
  /** The first form runs while these parameters include these values, and otherwise the second. */
  readonly sizes: readonly (readonly [parameter: number, value: unknown])[];
  readonly pipelines: readonly Pipeline[];
  readonly bindGroups: readonly { readonly pipeline: number; readonly entries: readonly Entry[] }[];
  readonly forms: readonly Form[];
}

export interface Manifest {
  readonly resources: readonly Resource[];
  readonly parameters: readonly Parameter[];
  readonly derivations: readonly Derivation[];
  readonly runNumber: number | null;
  readonly phases: readonly Phase[];
}
