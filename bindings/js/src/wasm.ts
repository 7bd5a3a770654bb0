// Calls the compiler. `compiler/src/lib.rs` is the other side.

import { fail, type ErrorDetails, type ErrorKind } from "./runtime/error.js";
import { fromBase64 } from "./runtime/layout.js";

interface Exports {
  readonly memory: WebAssembly.Memory;
  input(length: number): number;
  call(now: number): number;
  output_start(part: number): number;
  output_len(part: number): number;
}

/** JSON, and any number of byte arrays. */
export interface Message<T = unknown> {
  readonly json: T;
  readonly arrays: readonly Uint8Array[];
}

/** A message whose arrays are copies, and so the receiver's own. */
export interface Reply<T> extends Message<T> {
  readonly arrays: readonly Uint8Array<ArrayBuffer>[];
}

type Status<T, Q> = { done: T } | { question: Q } | { error: ErrorDetails & { kind: ErrorKind; message: string } };

/** Gives the answer to a question, or else a failure that the compiler can go on after. */
export type Answerer<Q> = (question: Q) => Promise<Message | Error>;

let module: Promise<WebAssembly.Module> | undefined;
let shared: Compiler | undefined;

async function load(): Promise<WebAssembly.Module> {
  const packed = new Blob([fromBase64((await import("./wasm-bytes.js")).default)]);
  const bytes = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  return WebAssembly.compile(bytes);
}

/** Stands in for what JSON lacks. The compiler reads such a string as a number. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === "bigint") return Number(item);
    if (typeof item === "number") return Object.is(item, -0) ? "-0" : Number.isFinite(item) ? item : String(item);
    const isList = typeof item === "object" && item && Symbol.iterator in item && !Array.isArray(item);
    return isList ? Array.from(item as Iterable<unknown>) : item;
  });
}

/** An instance of the compiler. WebAssembly's memory never shrinks, so it is dropped once nobody uses it. */
export class Compiler {
  readonly #exports: Exports;
  #users = 0;
  #numbers = 0;
  #fault: string | undefined;

  private constructor(instance: WebAssembly.Instance) {
    this.#exports = instance.exports as unknown as Exports;
  }

  /** Each call must be followed by one of `release`. */
  static async acquire(): Promise<Compiler> {
    if (!shared) {
      module ??= load().catch((error: unknown) => {
        module = undefined;
        return fail("internal", `the compiler could not be loaded: ${String(error)}`);
      });
      const instance = await WebAssembly.instantiate(await module);
      (shared as Compiler | undefined) ??= new Compiler(instance);
    }
    return (shared ?? fail("internal", "there is no compiler")).retain();
  }

  /** Does some work with a compiler. */
  static async use<T>(work: (compiler: Compiler) => T | Promise<T>): Promise<T> {
    const compiler = await Compiler.acquire();
    try {
      return await work(compiler);
    } finally {
      compiler.release();
    }
  }

  get isWorking(): boolean {
    return this.#fault === undefined;
  }

  retain(): this {
    this.#users++;
    return this;
  }

  release(): void {
    if (--this.#users === 0 && shared === this) shared = undefined;
  }

  /** A number that no other task or program has. */
  nextNumber(): number {
    return ++this.#numbers;
  }

  /** Makes a call that asks no questions. */
  call<T>(json: object, arrays: readonly Uint8Array[] = []): Reply<T> {
    const reply = this.#step<T, never>(json, arrays);
    return { json: (reply.json as { done: T }).done, arrays: reply.arrays };
  }

  /** Makes a call, and answers its questions until it is done. If `answer` throws, the call is abandoned. */
  async converse<T, Q>(json: object, arrays: readonly Uint8Array[], answer: Answerer<Q>): Promise<Reply<T>> {
    const task = this.nextNumber();
    let reply = this.#step<T, Q>({ ...json, task }, arrays);
    while ("question" in reply.json) {
      const { question } = reply.json;
      const given = await answer(question).catch((error: unknown) => {
        this.call({ call: "abandon", task });
        throw error;
      });
      if (given instanceof Error) reply = this.#step({ task, answer: null, failure: given.message }, []);
      // A pause is no question, and takes no answer.
      else reply = this.#step(question === null ? { task } : { task, answer: given.json }, given.arrays);
    }
    return { json: reply.json.done, arrays: reply.arrays };
  }

  #step<T, Q>(json: object, arrays: readonly Uint8Array[]): Reply<Exclude<Status<T, Q>, { error: object }>> {
    const [wasm, decoder] = [this.#exports, new TextDecoder()];
    const output = (part: number): Uint8Array<ArrayBuffer> =>
      new Uint8Array(wasm.memory.buffer, wasm.output_start(part) >>> 0, wasm.output_len(part) >>> 0).slice();
    if (this.#fault !== undefined) fail("internal", `the compiler stopped earlier: ${this.#fault}`);
    const message = new TextEncoder().encode(toJson(json));
    let parts;
    try {
      for (const part of [message, ...arrays]) {
        const start = wasm.input(part.length) >>> 0;
        new Uint8Array(wasm.memory.buffer, start, part.length).set(part);
      }
      parts = Array.from({ length: wasm.call(performance.now() / 1000) }, (_, part) => output(part));
    } catch (trap) {
      if (shared === this) shared = undefined;
      const panic = decoder.decode(output(0));
      this.#fault = panic.startsWith("panicked") ? panic : `${String(trap)}; it may have run out of memory`;
      fail("internal", `the compiler stopped: ${this.#fault}`);
    }
    const status = JSON.parse(decoder.decode(parts.shift())) as Status<T, Q>;
    if ("error" in status) fail(status.error.kind, status.error.message, status.error);
    return { json: status, arrays: parts };
  }
}
