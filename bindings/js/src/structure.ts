// A graph as plain data, with the keys of a graph file.

import type { Contents } from "./runtime/layout.js";

/** A number, or an expression that gives one: `"ceil(x.len / 256)"`. */
export type Expression = number | string;

/** What a launch binds: a name, a range such as `"x[64..]"`, or a value whose strings are names or expressions. */
export type Binding = Expression | boolean | Iterable<Binding> | { readonly [member: string]: Binding };

type Table<T> = Readonly<Record<string, T>>;

/** A shader's entry point. */
export interface KernelStructure {
  /** The WGSL. */
  readonly source?: string;
  /** Its name among the `files`, or several that are joined. */
  readonly file?: string | readonly string[];
  /** Optional if there is only one, or one named like the kernel. */
  readonly entry?: string;
  readonly overrides?: Table<Expression | boolean>;
  readonly defines?: Table<Expression | boolean>;
  readonly include?: readonly string[];
}

/** What a buffer or texture starts as, and how long it keeps its contents. By default it is zeros at the start of each run. */
export interface Storage {
  /** The first contents. It keeps them between runs. */
  readonly data?: Contents;
  /** The name of a `.bin` file among the `files`, in place of `data`. */
  readonly file?: string;
  /** It keeps its contents between runs. */
  readonly persistent?: boolean;
  /** It is not zeroed: the graph promises to write before it reads. */
  readonly uninitialized?: boolean;
  /** It is one of the page's own objects, which `Program.import` gives. */
  readonly imported?: boolean;
}

/** A buffer. Its size is `len`, or `shape`, or `width` and `height`, or else that of its data. */
export interface BufferStructure extends Storage {
  /** `u32`, `i32`, `f32`, `f16`, `u8` or `kernel::Struct`. A typed array brings its own. */
  readonly type?: string;
  readonly len?: Expression;
  readonly shape?: readonly Expression[];
  readonly width?: Expression;
  readonly height?: Expression;
  readonly channels?: Expression;
  readonly bits?: number;
}

/** A 2D texture, a 2D array or a 3D texture. */
export interface TextureStructure extends Storage {
  readonly format: string;
  /** The width, the height and perhaps the depth. */
  readonly size?: readonly Expression[];
  readonly layers?: Expression;
  /** The number of mip levels, or `true` for all. */
  readonly mips?: Expression | boolean;
}

/** A sampler. By default it takes the nearest texel, and clamps. */
export interface SamplerStructure {
  readonly filter?: "nearest" | "linear";
  readonly address?: "clamp" | "repeat" | "mirror";
}

/** A node. It has one of `kernel`, `primitive`, `clear`, `copy`, `swap`, `subgraph` and `nodes`. */
export interface NodeStructure {
  readonly kernel?: string;
  readonly primitive?: string;
  readonly subgraph?: string;
  readonly bind?: Table<Binding>;
  readonly threads?: Expression | readonly Expression[];
  readonly workgroups?: Expression | readonly Expression[];
  readonly indirect?: string;
  readonly overwrites?: readonly string[];
  readonly overrides?: Table<Expression | boolean>;
  readonly count?: Expression;
  readonly bits?: Expression | readonly Expression[];
  readonly clear?: string;
  readonly copy?: { readonly from: string; readonly to: string };
  readonly swap?: readonly string[];
  readonly nodes?: readonly NodeStructure[];
  readonly repeat?: Expression;
  readonly index?: string;
  readonly while?: string;
  readonly if?: string;
  readonly for?: string;
  readonly name?: string;
  readonly after?: readonly string[];
  readonly keep?: boolean;
  readonly phase?: string;
}

/** What a graph and a subgraph both have. */
export interface SubgraphStructure {
  readonly ports?: readonly string[];
  readonly kernels?: Table<KernelStructure>;
  readonly buffers?: Table<BufferStructure>;
  readonly textures?: Table<TextureStructure>;
  readonly samplers?: Table<SamplerStructure>;
  readonly constants?: Table<Binding>;
  readonly parameters?: Table<Binding>;
  readonly counts?: Table<{ readonly value?: Expression; readonly max: Expression }>;
  readonly assertions?: readonly { readonly that: Expression; readonly message: string }[];
  readonly subgraphs?: Table<SubgraphStructure | { readonly file: string }>;
  readonly nodes?: readonly NodeStructure[];
}

/** A graph with the structure of a graph file. */
export interface GraphStructure extends SubgraphStructure {
  readonly version?: number;
  /** What to compute. What they do not need is pruned. */
  readonly outputs?: readonly string[];
}
