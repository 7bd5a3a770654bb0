/** The broad cause of an error. */
export type ErrorKind =
  | "shader"
  | "handle"
  | "name"
  | "binding"
  | "value"
  | "cycle"
  | "unsupported"
  | "usage"
  | "file"
  | "device"
  | "task"
  | "finding"
  | "internal";

/** A position in a shader. Lines and columns count from 1. */
export interface Location {
  /** The module's name, or `kernels.NAME` for a `source`. */
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** A bug in a kernel. It describes the first occurrence, and counts the rest. */
export interface Finding {
  readonly kind: "out_of_bounds" | "race" | "barrier" | "non_finite" | "uninitialized" | "overwrites" | "step_limit";
  readonly node: string;
  /** The run, from 0. */
  readonly run: number;
  /** The turn of each loop around the node, the outermost first. */
  readonly turns: readonly number[];
  /** The global invocation id, if one thread is to blame. */
  readonly thread: readonly [number, number, number] | null;
  readonly location: Location | null;
  readonly message: string;
  /** The lines of source, with carets. */
  readonly excerpt: string;
  readonly count: number;
}

/** What an error knows besides its kind and message. */
export interface ErrorDetails {
  readonly node?: string | null | undefined;
  readonly location?: Location | null | undefined;
  readonly findings?: readonly Finding[];
}

/** Every error that kernelgraph throws, or rejects with. */
export class KernelgraphError extends Error {
  override readonly name = "KernelgraphError";
  /** The broad cause. */
  readonly kind: ErrorKind;
  /** The name of the node at fault, if there is one. */
  readonly node: string | undefined;
  /** The place in a shader, if there is one. */
  readonly location: Location | undefined;
  /** What the checked mode found, if that is why a run failed. */
  readonly findings: readonly Finding[];

  constructor(kind: ErrorKind, message: string, details: ErrorDetails = {}) {
    super(message);
    this.kind = kind;
    this.node = details.node ?? undefined;
    this.location = details.location ?? undefined;
    this.findings = details.findings ?? [];
  }
}

export function fail(kind: ErrorKind, message: string, details?: ErrorDetails): never {
  throw new KernelgraphError(kind, message, details);
}

/** Says what was being done, in front of the message of any error from `work`. */
export function within<T>(context: () => string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof KernelgraphError) fail(error.kind, `${context()}: ${error.message}`, error);
    throw error;
  }
}

/** An item that a manifest's own index names. */
export function at<T>(list: ArrayLike<T | undefined>, index: number): T {
  return list[index] ?? fail("internal", `there is no item ${index}`);
}

export function ignore(): undefined {
  return undefined;
}
