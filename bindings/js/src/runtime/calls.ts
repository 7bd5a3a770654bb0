// Keeps a program's calls in order, and sees that no failure goes unreported.

import { ignore } from "./error.js";

/** The result of a call that need not be awaited. */
interface Outcome {
  readonly error: Error;
  readonly wasAwaited: () => boolean;
}

export class Calls {
  /** Whether the program has been disposed of, which fails all the calls that are waiting. */
  isDisposed = false;
  /** The end of the calls that wait behind a long run. */
  #tail: Promise<void> | undefined;
  /** The first failure since the last read that nobody has awaited. */
  #unobserved: Promise<Outcome | undefined> = Promise.resolve(undefined);
  #all: Promise<unknown> | undefined;
  #hasLogged = false;

  /** Whether a call would have to wait. */
  get isBusy(): boolean {
    return this.#tail !== undefined;
  }

  /** Resolves once the calls that are waiting now have started. */
  async idle(): Promise<void> {
    await this.#tail;
  }

  /** Starts a call at once, or else in its turn. If it `blocks`, later calls wait for its result. */
  add<T>(start: () => T | Promise<T>, blocks?: () => boolean): Promise<T> {
    return new Promise<T>((resolve) => {
      const begin = (): Promise<unknown> | undefined => {
        const isBlocking = blocks?.();
        const result = new Promise<T>((started) => {
          started(start());
        });
        resolve(result);
        return isBlocking ? result.catch(ignore) : undefined;
      };
      const tail = (this.#tail ? this.#tail.then(begin) : begin())?.then(() => {
        if (this.#tail === tail) this.#tail = undefined;
      });
      this.#tail = tail;
    });
  }

  /** Makes a result that can be dropped. If it is, the next read gives its error. `finish` runs only if it is awaited. */
  track(result: Promise<unknown>, finish: () => Promise<void>): Promise<void> {
    let finished: Promise<void> | undefined;
    const awaited = (): Promise<void> => (finished ??= result.then(finish));
    const own = result.then(ignore, (error: unknown) => ({
      error: error as Error,
      wasAwaited: () => finished !== undefined,
    }));
    this.#all = this.#unobserved = this.#unobserved.then(async (earlier) => {
      const latest = await own;
      if (!earlier || earlier.wasAwaited()) return latest;
      // A page that only draws may never read, and would otherwise show nothing and say nothing.
      if (latest && !this.#hasLogged && !this.isDisposed) console.error(earlier.error);
      this.#hasLogged ||= latest !== undefined;
      return earlier;
    });
    return {
      then: (resolved, rejected) => awaited().then(resolved, rejected),
      catch: (rejected) => awaited().catch(rejected),
      finally: (settled) => awaited().finally(settled),
      [Symbol.toStringTag]: "Promise",
    };
  }

  /** Resolves once the results of the calls so far are known. */
  async settled(): Promise<void> {
    await this.#all;
  }

  /** Rejects with the first failure so far that nobody has awaited. Nothing later gives it again. */
  async takeFailure(): Promise<void> {
    const unobserved = this.#unobserved;
    this.#unobserved = Promise.resolve(undefined);
    const outcome = await unobserved;
    if (outcome && !outcome.wasAwaited()) throw outcome.error;
  }
}
