// Finds what a call names, and checks the part of it that is asked for.

import { fail } from "./error.js";
import { classOf } from "./layout.js";
import type { Resource } from "./manifest.js";

/** A name, or a handle that has one. */
export type Named = string | { readonly name: string };

/** Part of a resource. */
export interface Part {
  /** A buffer's first element. */
  readonly start?: number;
  /** The element after its last. A write goes on as far as its data does. */
  readonly end?: number;
  /** A texture's mip level, in place of the first. */
  readonly level?: number;
}

const SHOWN = 12;

export function nameOf(named: Named): string {
  return (named as { name?: string } | undefined)?.name ?? (named as string);
}

/** Refuses anything but an object with these keys, as a misspelt option would otherwise be ignored. */
export function checkKeys(what: string, options: object, known: readonly string[]): void {
  const list = (): string => known.map((key) => `\`${key}\``).join(", ");
  if (classOf(options) !== "Object") fail("usage", `${what} takes an object with any of ${list()}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) fail("name", `${what} has no option \`${unknown}\`; there are ${list()}`);
}

/** The places of some named things in their list. */
export class Names {
  readonly #places = new Map<string, number>();

  constructor(
    readonly what: string,
    names: readonly (string | null)[],
  ) {
    for (const [place, name] of names.entries()) if (name !== null) this.#places.set(name, place);
  }

  find(named: Named): number {
    const place = this.#places.get(nameOf(named));
    if (place !== undefined) return place;
    const known = Array.from(this.#places.keys(), (name) => `\`${name}\``);
    const rest = known.length > SHOWN ? ` and ${known.length - SHOWN} more` : "";
    const others = known.length > 0 ? `; there are ${known.slice(0, SHOWN).join(", ")}${rest}` : ", nor any other";
    return fail("name", `there is no ${this.what} \`${nameOf(named)}\`${others}`);
  }
}

/** Where a part starts, as a byte or a mip level, and its bytes. */
export function locate({ name, levels, bytes, itemSize }: Resource, part: Part): [start: number, bytes: number] {
  checkKeys("a part", part, ["start", "end", "level"]);
  const { start = 0, end = bytes / itemSize, level = 0 } = part;
  if (levels ? (part.start ?? part.end) !== undefined : part.level !== undefined) {
    fail("usage", `a part of \`${name}\` is given by ${levels ? "`level`" : "`start` and `end`"}`);
  }
  if (levels) {
    const { size, bytesPerRow } = levels[level] ?? fail("binding", `\`${name}\` has no mip level ${level}`);
    return [level, bytesPerRow * size[1] * size[2]];
  }
  if (!(Number.isInteger(start) && Number.isInteger(end) && start >= 0 && start <= end && end * itemSize <= bytes)) {
    fail("binding", `elements ${start}..${end} are not within \`${name}\`, which has ${bytes / itemSize}`);
  }
  return [start * itemSize, (end - start) * itemSize];
}
