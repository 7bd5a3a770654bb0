// The buffers and textures of one manifest.

import { at, fail } from "./error.js";
import type { Gpu } from "./gpu.js";
import type { Descriptor, Resource } from "./manifest.js";
import { copy, upload, type Place } from "./transfer.js";

/** Holds an allocation's object. Swaps and imports put another there. */
export interface Slot {
  object?: GPUBuffer | GPUTexture | undefined;
}

/** Where a resource lives. */
export interface Home {
  readonly slot: Slot;
  readonly offset: number;
  /** Whether it lies beside others in the object, and so cannot leave it. */
  readonly isPacked?: boolean;
}

/** What a resource starts as, unless that is zeros. */
export type InitialData = (resource: Resource) => Uint8Array | undefined;

export class Memory {
  /** By resource. One that is not here has not been needed yet. */
  readonly homes: (Home | undefined)[] = [];
  /** Changes whenever a slot gets another object. */
  version = 0;
  readonly #owned: Slot[] = [];

  constructor(
    readonly gpu: Gpu,
    readonly resources: readonly Resource[],
    readonly initialData: InitialData,
  ) {}

  #create(descriptor: Descriptor): GPUBuffer | GPUTexture {
    const { device } = this.gpu;
    return "format" in descriptor ? device.createTexture(descriptor) : device.createBuffer(descriptor);
  }

  allocate(descriptor: Descriptor): Slot {
    const slot = { object: this.#create(descriptor) };
    this.#owned.push(slot);
    return slot;
  }

  /** A resource's home, which may have no object yet. */
  home(index: number): Home {
    let home = this.homes[index];
    if (!home) {
      this.homes[index] = home = { slot: {}, offset: 0 };
      if (at(this.resources, index).lifetime !== "imported") this.#owned.push(home.slot);
    }
    return home;
  }

  /** Where a resource is. One that has no object yet gets its own. */
  place(index: number): Place {
    const [{ slot, offset }, resource] = [this.home(index), at(this.resources, index)];
    if (!slot.object) {
      if (resource.lifetime === "imported") missingImport(resource);
      slot.object = this.#create(resource.descriptor);
      this.fill(index);
    }
    return { object: slot.object, offset };
  }

  /** Gives a resource the data that it starts as. */
  fill(index: number): void {
    const resource = at(this.resources, index);
    const bytes = this.initialData(resource);
    if (bytes) upload(this.gpu, resource, this.place(index), 0, bytes);
  }

  exchange(a: Slot, b: Slot): void {
    [a.object, b.object] = [b.object, a.object];
    this.version++;
  }

  import(index: number, object: GPUBuffer | GPUTexture): void {
    this.home(index).slot.object = object;
    this.version++;
  }

  /** Exchanges two resources' objects. It moves their contents instead if something else knows where they are. */
  swap(a: number, b: number): void {
    const [first, second, resource] = [this.place(a), this.place(b), at(this.resources, a)];
    if (![a, b].some((index) => at(this.resources, index).isExported || this.home(index).isPacked)) {
      this.exchange(this.home(a).slot, this.home(b).slot);
      return;
    }
    const spare = () => ({ object: this.#create(resource.descriptor), offset: 0 });
    const spares = [spare(), spare()] as const;
    this.gpu.submit((encoder) => {
      copy(encoder, resource, first, spares[0]);
      copy(encoder, resource, second, spares[1]);
      copy(encoder, resource, spares[0], second);
      copy(encoder, resource, spares[1], first);
    });
    for (const { object } of spares) object.destroy();
  }

  /** Frees all but the imported objects. */
  destroy(): void {
    for (const slot of this.#owned.splice(0)) slot.object?.destroy();
  }
}

export function missingImport({ name }: Resource): never {
  fail("usage", `\`${name}\` is imported, and nothing has been imported for it yet`);
}
