// Lays values and arrays out as a shader's types demand, and reads them back.

import { fail, within } from "./error.js";
import type { Field, Item, Scalar } from "./manifest.js";

/** A number, a vector, matrix or array, or a struct. A matrix is a list of its columns, or of all their numbers. */
export type Value = number | boolean | object;

/** A value that has been copied, and is made of numbers, arrays and plain objects alone. */
export type Plain = number | Plain[] | { [member: string]: Plain };

/** An element of a buffer of structs. */
export type Struct = Record<string, Plain>;

/** What a buffer or texture of numbers is read as. `f16` is read as `Float32Array`. */
export type Numbers = Uint8Array | Int8Array | Uint16Array | Int16Array | Uint32Array | Int32Array | Float32Array;

/** Elements to write. An `ArrayBuffer` or a `DataView` is raw bytes, and so is a typed array for structs. */
export type Contents = ArrayBuffer | ArrayBufferView | readonly Value[];

const SCALARS = {
  u8: ["Uint8", Uint8Array],
  i8: ["Int8", Int8Array],
  u16: ["Uint16", Uint16Array],
  i16: ["Int16", Int16Array],
  u32: ["Uint32", Uint32Array],
  i32: ["Int32", Int32Array],
  f16: ["Uint16", Uint16Array],
  f32: ["Float32", Float32Array],
} as const;

const HALF_INFINITY = 0x7c00;

function toHalf(number: number): number {
  const [sign, size] = [number < 0 || Object.is(number, -0) ? 0x8000 : 0, Math.abs(number)];
  if (!(size < 65520)) return Number.isNaN(number) ? 0x7e00 : sign | HALF_INFINITY;
  const exponent = Math.max(-14, Math.floor(Math.log2(size)));
  const scaled = size / 2 ** (exponent - 10);
  const rounded = scaled % 1 === 0.5 ? 2 * Math.round(scaled / 2) : Math.round(scaled);
  return sign | ((exponent + 14) * 1024 + rounded);
}

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
}

export function describe(value: unknown): string {
  if (Array.isArray(value)) return `a list of ${value.length}`;
  if (typeof value === "string") return "a string";
  return typeof value === "object" && value ? "a struct" : String(value);
}

/** Copies a value. Only a manifest's values can hold strings. */
export function plain(value: unknown, hasStrings = false): Plain {
  if (typeof value === "number") return value;
  if (["boolean", "bigint", hasStrings && "string"].includes(typeof value)) return Number(value);
  if (typeof value !== "object" || !value) fail("value", `${describe(value)} is not a number, a list or a struct`);
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, (item) => plain(item, hasStrings));
  const member = ([name, item]: [string, unknown]): [string, Plain] => [
    name,
    within(
      () => `member \`${name}\``,
      () => plain(item, hasStrings),
    ),
  ];
  return Object.fromEntries(Object.entries(value).map(member));
}

export function sizeOf(scalar: Scalar): number {
  return SCALARS[scalar][1].BYTES_PER_ELEMENT;
}

/** The bytes from a field's start to the end of its last number. */
export function extent({ axes, item }: Field): number {
  const last = typeof item === "string" ? sizeOf(item) : Math.max(...item.map((it) => it.offset + extent(it)));
  return axes.reduce((end, [length, stride]) => end + (length - 1) * stride, last);
}

function getNumber(view: DataView, offset: number, scalar: Scalar): number {
  const stored = view[`get${SCALARS[scalar][0]}`](offset, true);
  return scalar === "f16" ? fromHalf(stored) : stored;
}

function putNumber(view: DataView, offset: number, scalar: Scalar, value: Plain): void {
  if (typeof value === "number") {
    view[`set${SCALARS[scalar][0]}`](offset, scalar === "f16" ? toHalf(value) : value, true);
    const stored = getNumber(view, offset, scalar);
    if (scalar.startsWith("f") ? Number.isFinite(stored) === Number.isFinite(value) : stored === value) return;
  }
  fail("value", `${describe(value)} does not fit the type ${scalar}`);
}

export function put(view: DataView, offset: number, axes: Field["axes"], item: Item, value: Plain): void {
  const [outer, inner] = axes;
  if (outer) {
    const [length, stride] = outer;
    const isFlat = axes.length === 2 && Array.isArray(value) && value.length === length * (inner?.[0] ?? 0);
    const rows = isFlat && typeof value[0] === "number" ? value.length / length : 0;
    if (!Array.isArray(value) || (!rows && value.length !== length)) {
      fail("value", `needs a list of ${length}, not ${describe(value)}`);
    }
    const rest = axes.slice(1);
    for (let index = 0; index < length; index++) {
      const part = rows ? value.slice(index * rows, (index + 1) * rows) : (value[index] ?? NaN);
      within(
        () => `item ${index}`,
        () => {
          put(view, offset + index * stride, rest, item, part);
        },
      );
    }
  } else if (typeof item === "string") {
    putNumber(view, offset, item, value);
  } else {
    const names = (): string => item.map((field) => `\`${field.name}\``).join(", ");
    if (typeof value !== "object" || Array.isArray(value)) {
      fail("value", `needs a struct with ${names()}, not ${describe(value)}`);
    }
    for (const name of Object.keys(value)) {
      if (item.every((it) => it.name !== name)) fail("name", `there is no member \`${name}\`; there are ${names()}`);
    }
    for (const field of item) {
      const member = value[field.name] ?? fail("value", `member \`${field.name}\` has no value`);
      within(
        () => `member \`${field.name}\``,
        () => {
          put(view, offset + field.offset, field.axes, field.item, member);
        },
      );
    }
  }
}

function get(view: DataView, offset: number, [outer, ...rest]: Field["axes"], item: Item): Plain {
  if (outer) return Array.from({ length: outer[0] }, (_, index) => get(view, offset + index * outer[1], rest, item));
  if (typeof item === "string") return getNumber(view, offset, item);
  return Object.fromEntries(item.map((it) => [it.name, get(view, offset + it.offset, it.axes, it.item)]));
}

/** The name of a built-in class. Unlike `instanceof`, it also knows those of another frame. */
export function classOf(value: unknown): string {
  return Object.prototype.toString
    .call(value)
    .slice(8, -1)
    .replace(/Clamped|Shared/, "");
}

/** The bytes of some elements. They are not copied if they have the right type. */
export function encode(item: Item, itemSize: number, contents: Contents): Uint8Array {
  const given = classOf(contents);
  if (given === "ArrayBuffer") return new Uint8Array(contents as ArrayBuffer);
  if (ArrayBuffer.isView(contents)) {
    const own = typeof item !== "string" ? given : item === "f16" ? "Float16Array" : `${SCALARS[item][0]}Array`;
    if (given === own || given === "DataView")
      return new Uint8Array(contents.buffer, contents.byteOffset, contents.byteLength);
    if (item === "f16" && given === "Uint16Array") {
      fail(
        "value",
        "a Uint16Array could hold numbers or the bits of f16s; give a Float32Array, or a DataView of the bits",
      );
    }
  } else if (!Array.isArray(contents)) {
    fail("value", `needs an array, not ${describe(contents)}`);
  }
  const items = Array.isArray(contents) ? (contents as unknown[]).flat(64) : (contents as Float64Array);
  const view = new DataView(new ArrayBuffer(items.length * itemSize));
  let index = 0;
  within(
    () => `element ${index}`,
    () => {
      for (; index < items.length; index++) put(view, index * itemSize, NO_AXES, item, plain(items[index]));
    },
  );
  return new Uint8Array(view.buffer);
}

const NO_AXES: Field["axes"] = [];

export function decode(item: Item, itemSize: number, bytes: ArrayBuffer): Numbers | Struct[] {
  if (item === "f16") return Float32Array.from(new Uint16Array(bytes), fromHalf);
  if (typeof item === "string") return new SCALARS[item][1](bytes);
  return get(new DataView(bytes), 0, [[bytes.byteLength / itemSize, itemSize]], item) as Struct[];
}

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const binary = atob(text);
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
}
