// Moves bytes between the host and the device.

import { at, fail } from "./error.js";
import type { Gpu } from "./gpu.js";
import type { Resource } from "./manifest.js";

/** The names of these usages are not global under Node. */
export const COPY_SRC = 0x4;
const MAP_READ_AND_COPY_DST = 0x9;
const ROW_ALIGNMENT = 256;

/** Where a resource lives now. */
export interface Place {
  readonly object: GPUBuffer | GPUTexture;
  readonly offset: number;
}

export function roundUp(size: number, multiple: number): number {
  return Math.ceil(size / multiple) * multiple;
}

/** Writes bytes of a buffer from `start`, or the mip level `start`, ahead of the next submission. */
export function upload(
  gpu: Gpu,
  { levels }: Resource,
  { object, offset }: Place,
  start: number,
  contents: Uint8Array,
): void {
  // WebGPU takes shared memory too, though its types do not say so.
  const [{ queue }, bytes] = [gpu.device, contents as Uint8Array<ArrayBuffer>];
  if (levels) {
    const { size, bytesPerRow } = at(levels, start);
    queue.writeTexture(
      { texture: object as GPUTexture, mipLevel: start },
      bytes,
      { bytesPerRow, rowsPerImage: size[1] },
      size,
    );
    return;
  }
  const [whole, last] = [bytes.length - (bytes.length % 4), new Uint8Array(4)];
  if (whole > 0) queue.writeBuffer(object as GPUBuffer, offset + start, bytes, 0, whole);
  if (whole < bytes.length) {
    last.set(bytes.subarray(whole));
    queue.writeBuffer(object as GPUBuffer, offset + start + whole, last);
  }
}

/** Submits a copy to a new buffer at once, and later takes what is wanted from that. */
export async function stage(
  gpu: Gpu,
  size: number,
  copy: (encoder: GPUCommandEncoder, staging: GPUBuffer) => void,
  take: (mapped: ArrayBuffer) => ArrayBuffer,
): Promise<ArrayBuffer> {
  let staging!: GPUBuffer;
  let failure!: Promise<Error | undefined>;
  const accepted = gpu.catch(() => {
    staging = gpu.device.createBuffer({ label: "read", size: Math.max(size, 4), usage: MAP_READ_AND_COPY_DST });
    gpu.submit((encoder) => {
      copy(encoder, staging);
    });
    failure = staging.mapAsync(1).catch((error: unknown) => error as Error);
  });
  try {
    const [, error] = await gpu.wait(Promise.all([accepted, failure]));
    if (!error) return take(staging.getMappedRange());
    // The news of a lost device comes a moment after the errors that it causes.
    await gpu.idle();
    gpu.checkAlive();
    return fail("device", `the device could not be read, and may be lost: ${error.message}`);
  } finally {
    staging.destroy();
  }
}

export function downloadBytes(gpu: Gpu, buffer: GPUBuffer, start: number, size: number): Promise<ArrayBuffer> {
  const lead = start % 4;
  const padded = roundUp(lead + size, 4);
  return stage(
    gpu,
    padded,
    (encoder, staging) => {
      encoder.copyBufferToBuffer(buffer, start - lead, staging, 0, padded);
    },
    (mapped) => mapped.slice(lead, lead + size),
  );
}

/** Reads bytes of a buffer from `start` to `end`, or the mip level `start`. */
export function download(
  gpu: Gpu,
  { levels }: Resource,
  { object, offset }: Place,
  start: number,
  end: number,
): Promise<ArrayBuffer> {
  if (!levels) return downloadBytes(gpu, object as GPUBuffer, offset + start, end - start);
  const { size, bytesPerRow: length } = at(levels, start);
  const [bytesPerRow, rows] = [roundUp(length, ROW_ALIGNMENT), size[1] * size[2]];
  const source = { texture: object as GPUTexture, mipLevel: start };
  return stage(
    gpu,
    bytesPerRow * rows,
    (encoder, buffer) => {
      encoder.copyTextureToBuffer(source, { buffer, bytesPerRow, rowsPerImage: size[1] }, size);
    },
    (mapped) => {
      const bytes = new Uint8Array(length * rows);
      for (let row = 0; row < rows; row++) bytes.set(new Uint8Array(mapped, row * bytesPerRow, length), row * length);
      return bytes.buffer;
    },
  );
}

/** Records a copy of all that a resource has. A texture's may go to one of another size, and keeps its coordinates. */
export function copy(encoder: GPUCommandEncoder, resource: Resource, from: Place, to: Place, target = resource): void {
  if (!resource.levels) {
    const size = roundUp(resource.bytes, 4);
    encoder.copyBufferToBuffer(from.object as GPUBuffer, from.offset, to.object as GPUBuffer, to.offset, size);
  }
  for (const [mipLevel, { size }] of resource.levels?.entries() ?? []) {
    const common = target.levels?.[mipLevel]?.size.map((side, axis) => Math.min(side, at(size, axis)));
    const side = (place: Place): GPUTexelCopyTextureInfo => ({ texture: place.object as GPUTexture, mipLevel });
    if (common) encoder.copyTextureToTexture(side(from), side(to), common);
  }
}
