// One phase with its pipelines, memory, values and bind groups: all that recording a run needs.

import { at, fail } from "./error.js";
import { extent, fromBase64, plain, put, type Plain } from "./layout.js";
import type { Entry, Field, Form, Phase, Range } from "./manifest.js";
import type { Memory, Slot } from "./memory.js";
import type { Assignments } from "./parameters.js";
import { keyOf, type Built, type Pipelines } from "./pipelines.js";
import { COPY_SRC, downloadBytes, roundUp } from "./transfer.js";

/** How many arrangements of swapped and imported objects a bind group is kept for. */
const ARRANGEMENTS_KEPT = 8;

interface Arrangement {
  readonly objects: readonly unknown[];
  readonly group: GPUBindGroup;
}

interface BindGroup {
  readonly slots: readonly Slot[];
  /** The latest first. */
  readonly arrangements: Arrangement[];
  /** The version of the memory for which `current` is right. */
  version: number;
  current?: GPUBindGroup;
}

/** Whether `value` has the numbers of `part`, in the same places. */
function includes(value: Plain | undefined, part: Plain): boolean {
  if (typeof part === "number" || typeof value !== "object") return value === part;
  return Object.entries(part).every(([key, inner]) => includes((value as Record<string, Plain>)[key], inner));
}

export class BoundPhase {
  readonly slots: readonly Slot[];
  readonly pipelines: readonly Built[];
  readonly #groups: readonly BindGroup[];
  readonly #values: Uint8Array<ArrayBuffer>;
  readonly #patches: Field[][] = [];
  /** The values that hold a parameter come first, and end here. */
  readonly #patchedBytes: number = 0;
  #hasChanged = false;
  /** The values that were last recorded into an encoder of the page's. It may submit that at any time. */
  #recorded: GPUBuffer | undefined;
  readonly #sizes: Map<number, Plain>;
  /** The sizes that do not have their initial values. */
  readonly #resized = new Set<number>();

  constructor(
    readonly manifest: Phase,
    readonly memory: Memory,
    pipelines: Pipelines,
  ) {
    this.pipelines = manifest.pipelines.map((pipeline) => {
      const built = pipelines.get(keyOf(pipeline));
      if (built && "pipeline" in built) return built;
      return fail("shader", `the device refused kernel \`${pipeline.label}\`: ${built?.message ?? ""}`);
    });
    this.slots = manifest.allocations.map((allocation) => {
      if ("resource" in allocation) return memory.home(allocation.resource).slot;
      const slot = memory.allocate(allocation.descriptor);
      for (const [resource, offset] of allocation.packed) {
        memory.homes[resource] = { slot, offset, isPacked: true };
        memory.fill(resource);
      }
      return slot;
    });
    this.#groups = manifest.bindGroups.map(({ entries }) => {
      const allocations = entries.flatMap((it) => ("buffer" in it ? it.buffer[0] : "texture" in it ? it.texture : []));
      return { slots: allocations.map((index) => at(this.slots, index)), arrangements: [], version: -1 };
    });
    this.#sizes = new Map(manifest.sizes.map(([parameter, value]) => [parameter, plain(value, true)]));
    for (const [parameter, field] of manifest.patches) {
      (this.#patches[parameter] ??= []).push(field);
      this.#patchedBytes = Math.max(this.#patchedBytes, roundUp(field.offset + extent(field), 4));
    }
    this.#values = fromBase64(manifest.values);
    memory.gpu.device.queue.writeBuffer(this.buffer(manifest.valuesAllocation), 0, this.#values);
  }

  /** The steps that suit the parameters. */
  get form(): Form {
    return at(this.manifest.forms, this.#resized.size > 0 ? 1 : 0);
  }

  buffer(allocation: number): GPUBuffer {
    return at(this.slots, allocation).object as GPUBuffer;
  }

  texture(allocation: number): GPUTexture {
    return at(this.slots, allocation).object as GPUTexture;
  }

  async download([allocation, offset, size]: Range): Promise<Uint32Array> {
    return new Uint32Array(await downloadBytes(this.memory.gpu, this.buffer(allocation), offset, size));
  }

  assign(values: Assignments): void {
    const view = new DataView(this.#values.buffer);
    for (const [parameter, value] of values) {
      for (const { offset, axes, item } of this.#patches[parameter] ?? []) {
        put(view, offset, axes, item, value);
        this.#hasChanged = true;
      }
      const size = this.#sizes.get(parameter);
      if (size === undefined || includes(value, size)) this.#resized.delete(parameter);
      else this.#resized.add(parameter);
    }
  }

  /** Brings the values up to date, ahead of the next submission. */
  uploadValues(): void {
    if (this.#hasChanged || this.#recorded) {
      const { queue } = this.memory.gpu.device;
      queue.writeBuffer(this.buffer(this.manifest.valuesAllocation), 0, this.#values, 0, this.#patchedBytes);
      this.#hasChanged &&= this.#recorded !== undefined;
    }
  }

  /** The same as a command, since one encoder may hold several runs with different values. */
  recordValues(encoder: GPUCommandEncoder): void {
    const size = this.#patchedBytes;
    if (size === 0) return;
    if (this.#hasChanged || !this.#recorded) {
      // The last one is left to the garbage collector, as its encoder may not have been submitted yet.
      this.#recorded = this.memory.gpu.device.createBuffer({
        label: "values",
        size,
        usage: COPY_SRC,
        mappedAtCreation: true,
      });
      new Uint8Array(this.#recorded.getMappedRange()).set(this.#values.subarray(0, size));
      this.#recorded.unmap();
      this.#hasChanged = false;
    }
    encoder.copyBufferToBuffer(this.#recorded, 0, this.buffer(this.manifest.valuesAllocation), 0, size);
  }

  /** A bind group with the objects that its slots have now. */
  bindGroup(index: number): GPUBindGroup {
    const group = at(this.#groups, index);
    if (group.current && group.version === this.memory.version) return group.current;
    const { slots, arrangements } = group;
    let found = arrangements.find(({ objects }) => slots.every((slot, place) => slot.object === objects[place]));
    if (!found) {
      found = { objects: slots.map((slot) => slot.object), group: this.#createBindGroup(index) };
      arrangements.unshift(found);
      arrangements.splice(ARRANGEMENTS_KEPT);
    }
    group.version = this.memory.version;
    return (group.current = found.group);
  }

  #createBindGroup(index: number): GPUBindGroup {
    const [{ device }, { pipeline, entries }] = [this.memory.gpu, at(this.manifest.bindGroups, index)];
    const resource = (entry: Entry): GPUBindingResource => {
      if ("sampler" in entry) return device.createSampler(entry.sampler);
      if ("texture" in entry) return this.texture(entry.texture).createView(entry.view);
      const [allocation, offset, size] = entry.buffer;
      return { buffer: this.buffer(allocation), offset, size };
    };
    return device.createBindGroup({
      label: at(this.manifest.pipelines, pipeline).label,
      layout: at(this.pipelines, pipeline).layout,
      entries: entries.map((entry, binding) => ({ binding, resource: resource(entry) })),
    });
  }

  destroy(): void {
    this.#recorded?.destroy();
  }
}
