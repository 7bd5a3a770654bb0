// Watches what the library asks of WebGPU, for faults that Rust cannot see.

/** @typedef {{ device: GPUDevice, errors: string[], alive: Set<GPUBuffer | GPUTexture> }} Watched */

/** @type {Watched[]} */
const watched = [];

/**
 * Notes a buffer or texture until it is destroyed.
 * @template {GPUBuffer | GPUTexture} Memory
 * @param {Memory} memory
 * @param {Watched["alive"]} alive
 * @returns {Memory}
 */
function follow(memory, alive) {
  const destroy = memory.destroy.bind(memory);
  alive.add(memory);
  memory.destroy = () => {
    alive.delete(memory);
    return destroy();
  };
  return memory;
}

/** Watches every device that is opened from now on. */
export function watchDevices() {
  const { requestDevice } = GPUAdapter.prototype;
  /** @param {GPUDeviceDescriptor} [descriptor] */
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    const device = await requestDevice.call(this, descriptor);
    /** @type {Watched} */
    const { errors, alive } = (watched[watched.length] = { device, errors: [], alive: new Set() });
    const [createBuffer, createTexture] = [device.createBuffer.bind(device), device.createTexture.bind(device)];
    device.createBuffer = (descriptor) => follow(createBuffer(descriptor), alive);
    device.createTexture = (descriptor) => follow(createTexture(descriptor), alive);
    device.addEventListener("uncapturederror", ({ error }) => errors.push(error.message));
    return device;
  };
}

/**
 * Closes the devices opened since the last call, which their user must have dropped.
 * @returns {Promise<string[]>} errors that no one caught, and memory that no one destroyed
 */
export async function closeDevices() {
  const faults = [];
  for (const { device, errors, alive } of watched.splice(0)) {
    // Work in flight holds its buffers until the turn after it ends.
    await device.queue.onSubmittedWorkDone();
    for (let turn = 0; turn < 50 && alive.size > 0; turn++) await new Promise((resume) => setTimeout(resume, 10));
    faults.push(...errors.map((message) => `uncaptured error: ${message}`));
    if (alive.size > 0) faults.push(`never destroyed: ${[...alive].map(({ label }) => `"${label}"`).join(", ")}`);
    device.destroy();
  }
  return faults;
}
