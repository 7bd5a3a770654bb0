// What a graph's builder hands out.

import type { Graph } from "./graph.js";
import type { Expression } from "./structure.js";

/** Something that a graph has declared. In a template string it is its name, so `${x}.len` is an expression. */
export class Handle {
  /** @internal */
  constructor(
    /** @internal */ readonly graph: Graph,
    readonly name: string,
  ) {}

  toString(): string {
    return /^[A-Za-z_]\w*$/.test(this.name) ? this.name : `\`${this.name}\``;
  }
}

/** A buffer or texture that is read as a `T`. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- `Program.read` takes its type from it.
export class Resource<T = unknown> extends Handle {
  /** Only its type matters. */
  declare readonly contents?: T;

  /** A buffer's length, as an expression that follows a resize. */
  get len(): string {
    return `${this.toString()}.len`;
  }

  /** The width of a texture or a picture, as an expression. */
  get width(): string {
    return `${this.toString()}.width`;
  }

  /** The same for its height. */
  get height(): string {
    return `${this.toString()}.height`;
  }

  /** Some of a buffer's elements, or of a texture's mip levels. */
  range(start: Handle | Expression, end: Handle | Expression = ""): Handle {
    return new Handle(this.graph, `${this.name}[${String(start)}..${String(end)}]`);
  }
}

/** The number of each run, from 0. It binds as a value. */
export const RUN_NUMBER = "@run";
