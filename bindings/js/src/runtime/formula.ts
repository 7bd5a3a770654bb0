// Works out the formulas that follow parameters, as `scheduler/src/graph/formula/` does.

import { at, fail } from "./error.js";
import { describe, type Plain } from "./layout.js";
import type { Term } from "./manifest.js";

/** An operand is worked out only if it is needed, as the branch that a `select` does not take may fail. */
type Operand = () => number;

function defined(name: string, result: number): number {
  return Number.isNaN(result) ? fail("value", `\`${name}\` is not defined for its operands`) : result;
}

function divide(a: number, b: number): number {
  return b === 0 ? fail("value", "division by zero") : a / b;
}

function powerOfTwo(exponent: number): number {
  const isWhole = Number.isInteger(exponent) && exponent >= 0;
  return isWhole ? 2 ** exponent : fail("value", `expected a whole number, found ${exponent}`);
}

/** Like Rust's, these ignore a NaN beside a number. */
const either = (pick: typeof Math.min) => (a: number, b: number) =>
  Number.isNaN(a) ? b : Number.isNaN(b) ? a : pick(a, b);

const OPERATORS: Record<string, (a: number, b: number) => number | boolean> = {
  Negate: (a) => -a,
  Not: (a) => a === 0,
  Abs: Math.abs,
  Ceil: Math.ceil,
  Floor: Math.floor,
  Round: (a) => Math.sign(a) * Math.round(Math.abs(a)),
  Sqrt: (a) => defined("sqrt", Math.sqrt(a)),
  Log2: (a) => defined("log2", Math.log2(a)),
  Pow: (a, b) => defined("pow", a ** b),
  Min: either(Math.min),
  Max: either(Math.max),
  Add: (a, b) => a + b,
  Subtract: (a, b) => a - b,
  Multiply: (a, b) => a * b,
  Divide: divide,
  FloorDivide: (a, b) => Math.floor(divide(a, b)),
  Remainder: (a, b) => a - b * Math.floor(divide(a, b)),
  ShiftLeft: (a, b) => a * powerOfTwo(b),
  ShiftRight: (a, b) => Math.floor(a / powerOfTwo(b)),
  Less: (a, b) => a < b,
  AtMost: (a, b) => a <= b,
  Equal: (a, b) => a === b,
  Unequal: (a, b) => a !== b,
  AtLeast: (a, b) => a >= b,
  Greater: (a, b) => a > b,
};

function apply(operator: string, operands: Operand[]): number | boolean {
  const operand = (index: number): number => at(operands, index)();
  if (operator === "Select") return operand(operand(2) === 0 ? 0 : 1);
  if (operator === "And") return operand(0) !== 0 && operand(1) !== 0;
  if (operator === "Or") return operand(0) !== 0 || operand(1) !== 0;
  const compute = OPERATORS[operator] ?? fail("internal", `there is no operator ${operator}`);
  return compute(operand(0), operands[1]?.() ?? 0);
}

function select(value: Plain, path: readonly (string | number)[]): number {
  const part = path.reduce(
    (outer, key) => (outer as Record<string, Plain>)[key] ?? fail("value", `${describe(outer)} has no \`${key}\``),
    value,
  );
  return typeof part === "number" ? part : fail("value", `${describe(part)} is not a number`);
}

export function evaluate(terms: readonly Term[], parameter: (index: number) => Plain): number {
  const stack: Operand[] = [];
  for (const term of terms) {
    if ("operator" in term) {
      const operands = stack.splice(-term.arity);
      stack.push(() => Number(apply(term.operator, operands)));
    } else {
      stack.push(() => ("number" in term ? Number(term.number) : select(parameter(term.parameter), term.path)));
    }
  }
  return at(stack, 0)();
}
