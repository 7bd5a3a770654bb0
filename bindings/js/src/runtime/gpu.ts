// A device whose errors are caught in scopes, so that none reaches the page's handlers.

import { fail, ignore, KernelgraphError } from "./error.js";

const FILTERS = ["validation", "out-of-memory"] as const;
const known = new WeakMap<GPUDevice, Gpu>();

export class Gpu {
  readonly device: GPUDevice;
  #loss: KernelgraphError | undefined;
  readonly #waiting = new Set<(loss: Error) => void>();

  /** A handler of `lost` can never be removed, so each device gets only one. */
  static of(device: GPUDevice): Gpu {
    if (typeof (device as Partial<GPUDevice> | undefined)?.createBuffer !== "function") {
      fail("usage", "the first argument must be a GPUDevice");
    }
    const gpu = known.get(device) ?? new Gpu(device);
    known.set(device, gpu);
    return gpu;
  }

  private constructor(device: GPUDevice) {
    this.device = device;
    void device.lost.then(({ reason, message }) => {
      this.#loss = new KernelgraphError("device", `the device was lost: ${message || reason}`);
      for (const reject of this.#waiting) reject(this.#loss);
    });
  }

  checkAlive(): void {
    if (this.#loss) throw this.#loss;
  }

  /** Does some work at once. The promise rejects if the device refuses it. Work that allocates nothing needs one scope. */
  catch(work: () => void, scopes: 1 | 2 = 2): Promise<void> {
    this.checkAlive();
    const filters = FILTERS.slice(0, scopes);
    for (const filter of filters) this.device.pushErrorScope(filter);
    let errors;
    try {
      work();
    } finally {
      errors = Promise.all(filters.map(() => this.device.popErrorScope().catch(ignore)));
    }
    return errors.then((all) => {
      const error = all.find(Boolean);
      if (error) fail("device", error.message.trim());
    });
  }

  /** Settles as `promise` does, unless the device is lost first. */
  wait<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#loss) reject(this.#loss);
      this.#waiting.add(reject);
      void promise.then(resolve, reject).finally(() => this.#waiting.delete(reject));
    });
  }

  /** Records commands, and submits them. */
  submit(record: (encoder: GPUCommandEncoder) => void): void {
    const encoder = this.device.createCommandEncoder();
    record(encoder);
    this.device.queue.submit([encoder.finish()]);
  }

  /** The end of all that has been submitted. */
  idle(): Promise<void> {
    return this.wait(this.device.queue.onSubmittedWorkDone());
  }
}
