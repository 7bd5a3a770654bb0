// Descriptions of nodes.

import type { Handle } from "./handles.js";
import { fail } from "./runtime/error.js";
import type { Expression } from "./structure.js";

/** A resource, a range of one, or its name. */
export type Region = Handle | string;

/** A number of threads, workgroups, iterations or items. */
export type Amount = Handle | Expression;

/** What a kernel's variable can be bound to: a handle, or a number, list or struct in which handles and expressions may stand. */
export type Argument = Handle | Expression | boolean | object;

let loops = 0;

/** The nodes of a loop. A function is given the number of the iteration, to bind as a value. */
export type Body = readonly Op[] | ((index: string) => readonly Op[]);

/** A key that is left out means something else, so an argument that is missing must not become one. */
function given<T>(what: string, value: T): T {
  return value ?? fail("usage", `${what} is ${String(value)}`);
}

function nodesOf(body: readonly Op[]): readonly Op[] {
  const isValid = Array.isArray(body) && body.every((op) => op instanceof Op);
  return isValid ? body : fail("usage", "a block's body must be a list of what `threads`, `workgroups` or `Op` give");
}

function loop(times: Amount, body: Body): object {
  const repeat = given("the number of iterations", times);
  if (typeof body !== "function") return { repeat, nodes: nodesOf(body) };
  const index = `@index${loops++}`;
  return { repeat, index, nodes: nodesOf(body(index)) };
}

/** A node that is yet to be added to a graph. Each method gives a new description. */
export class Op {
  /** @internal */
  constructor(/** @internal */ readonly keys: Readonly<Record<string, unknown>>) {}

  /** Zeroes a resource or a range. */
  static clear(target: Region): Op {
    return new Op({ clear: target });
  }

  /** Copies between buffers and textures. */
  static copy(from: Region, to: Region): Op {
    return new Op({ copy: { from, to } });
  }

  /** Exchanges the contents of two whole resources of one size and type. */
  static swap(a: Region, b: Region): Op {
    return new Op({ swap: [a, b] });
  }

  /** Runs a block several times. */
  static repeat(times: Amount, body: Body): Op {
    return new Op({ ...loop(times, body) });
  }

  /** Runs a block until the first `u32` of `flag` is 0, and at most `most` times. The device decides. */
  static repeatWhile(flag: Region, most: Amount, body: Body): Op {
    return new Op({ while: given("the flag", flag), ...loop(most, body) });
  }

  /** Runs a block unless the first `u32` of `flag` is 0. */
  static when(flag: Region, body: readonly Op[]): Op {
    return new Op({ if: given("the flag", flag), nodes: nodesOf(body) });
  }

  /** Groups nodes, so that they share a name, a phase or an `after`. */
  static group(body: readonly Op[]): Op {
    return new Op({ nodes: nodesOf(body) });
  }

  /** Adds up `input`, into the one element of `output`. */
  static sum(input: Region, output: Region): Op {
    return new Op({ primitive: "sum", bind: { input, output } });
  }

  /** Finds the least of `input`. */
  static min(input: Region, output: Region): Op {
    return new Op({ primitive: "min", bind: { input, output } });
  }

  /** Finds the greatest of `input`. */
  static max(input: Region, output: Region): Op {
    return new Op({ primitive: "max", bind: { input, output } });
  }

  /** Gives each item the sum of those before it. */
  static scan(input: Region, output: Region): Op {
    return new Op({ primitive: "scan", bind: { input, output } });
  }

  /** Moves the items whose flag is not 0 to `output`, in order, and their number to `kept`. */
  static compact(input: Region, flags: Region, output: Region, kept: Region): Op {
    return new Op({ primitive: "compact", bind: { input, flags, output, kept } });
  }

  /** Sorts in place, ascending and stably. */
  static sort(keys: Region, values?: Region): Op {
    return new Op({ primitive: "sort", bind: { keys, values } });
  }

  /** Counts how often each integer below the number of bins occurs. */
  static histogram(input: Region, bins: Region): Op {
    return new Op({ primitive: "histogram", bind: { input, bins } });
  }

  /** Binds a kernel's variables, or a subgraph's ports, by name. */
  bind(bindings: Readonly<Record<string, Argument>>): Op {
    return this.#with({ bind: { ...(this.keys.bind as object | undefined), ...bindings } });
  }

  /** Names the node, for errors and for `after`. A `/` makes groups. */
  name(name: string): Op {
    return this.#with({ name });
  }

  /** Runs it only when that phase does. */
  phase(phase: string): Op {
    return this.#with({ phase: given("the phase", phase) });
  }

  /** Never prunes it. */
  keep(): Op {
    return this.#with({ keep: true });
  }

  /** Runs it after the nodes or groups with these names. */
  after(...names: string[]): Op {
    return this.#with({ after: [this.keys.after ?? [], names].flat() });
  }

  /** Promises that a launch writes all of these variables, so that earlier writers can be pruned. */
  overwrites(...variables: string[]): Op {
    return this.#with({ overwrites: [this.keys.overwrites ?? [], variables].flat() });
  }

  /** Gives a launch values for `override` constants, on top of its kernel's. */
  overrides(values: Readonly<Record<string, Amount | boolean>>): Op {
    return this.#with({ overrides: { ...(this.keys.overrides as object | undefined), ...values } });
  }

  /** Tells a primitive how many items are in use: a number, a count, or a buffer whose first `u32` says. */
  count(items: Amount): Op {
    return this.#with({ count: given("the count", items) });
  }

  /** Sorts by the bits of each key from `start` up to `end` alone. */
  bits(start: number, end: number): Op {
    return this.#with({ bits: [start, end] });
  }

  #with(keys: object): Op {
    return new Op({ ...this.keys, ...keys });
  }
}
