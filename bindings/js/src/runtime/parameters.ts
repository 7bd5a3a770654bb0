// The values that a program's parameters have after the calls so far.

import { at, fail, within } from "./error.js";
import { evaluate } from "./formula.js";
import { describe, extent, plain, put, type Plain } from "./layout.js";
import type { Field, Manifest } from "./manifest.js";

/** New values, by parameter. */
export type Assignments = Map<number, Plain>;

export class Parameters {
  /** Those that have been given another value than their initial one. */
  readonly #assigned: Assignments = new Map();
  readonly #manifest: Manifest;
  /** The distinct types that each parameter must fit. */
  readonly #types: Map<string, Field>[] = [];
  readonly #scratch: DataView;

  constructor(manifest: Manifest) {
    let bytes = 0;
    for (const [parameter, field] of manifest.phases.flatMap((phase) => phase.patches)) {
      (this.#types[parameter] ??= new Map()).set(JSON.stringify([field.axes, field.item]), field);
      bytes = Math.max(bytes, extent(field));
    }
    this.#manifest = manifest;
    this.#scratch = new DataView(new ArrayBuffer(bytes));
  }

  /** Takes new values, and adds those that follow from them. If any does not fit, nothing changes. */
  assign(values: Assignments): Assignments {
    const { parameters, derivations } = this.#manifest;
    const current = (index: number): Plain =>
      values.get(index) ?? this.#assigned.get(index) ?? plain(at(parameters, index).initial, true);
    for (const [index, value] of values) this.#check(index, value);
    for (const derivation of derivations) {
      if (!derivation.terms.some((term) => "parameter" in term && values.has(term.parameter))) continue;
      const context = (): string =>
        "message" in derivation ? derivation.message : `\`${at(parameters, derivation.parameter).name}\``;
      const result = within(context, () => evaluate(derivation.terms, current));
      if ("parameter" in derivation) {
        this.#check(derivation.parameter, result);
        values.set(derivation.parameter, result);
      } else if (result === 0) {
        fail("value", derivation.message);
      }
    }
    for (const [index, value] of values) this.#assigned.set(index, value);
    return values;
  }

  /** The values that the host has set. */
  free(): Assignments {
    return new Map([...this.#assigned].filter(([index]) => at(this.#manifest.parameters, index).isFree));
  }

  #check(index: number, value: Plain): void {
    const { name, max } = at(this.#manifest.parameters, index);
    if (max !== null && !(typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= max)) {
      fail("value", `count \`${name}\` must be a whole number from 0 to ${max}, not ${describe(value)}`);
    }
    within(
      () => `parameter \`${name}\``,
      () => {
        for (const { axes, item } of this.#types[index]?.values() ?? []) put(this.#scratch, 0, axes, item, value);
      },
    );
  }
}
