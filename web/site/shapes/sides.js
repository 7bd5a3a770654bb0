// The ways to run a workload.

import { Builder } from "../pkg/checks.js";
import { THREADS, WORKGROUP } from "./workload.js";

/** @typedef {import("./workload.js").Workload} Workload */

/**
 * @typedef {object} Side
 * @property {number} dispatches in each run
 * @property {() => void} prepare work that may be done before the clock starts
 * @property {(runs: number) => Promise<void>} run queues runs, and waits until the device has finished them
 * @property {() => Promise<Uint32Array>} read the outputs, end to end
 * @property {() => void} close
 */

/**
 * @param {Workload} workload
 * @param {boolean} optimize
 * @returns {Promise<Side>}
 */
export async function withKernelgraph({ source, buffers, launches, outputs }, optimize) {
  const builder = new Builder(source);
  for (const contents of buffers) builder.buffer(contents);
  for (const launch of launches) builder.launch(THREADS, ...launch);
  const lanes = await builder.compile(Uint32Array.from(outputs), optimize);
  return {
    dispatches: lanes.dispatches(),
    prepare() {},
    run: (runs) => lanes.run(runs),
    read: () => lanes.read(),
    close: () => lanes.free(),
  };
}

/**
 * Careful WebGPU: bind groups made ahead, one pass, and no call repeated without need.
 * @param {Workload} workload
 * @param {boolean} encodeAhead whether the first run is encoded before the clock starts
 * @returns {Promise<Side>}
 */
export async function byHand(workload, encodeAhead) {
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("there is no WebGPU adapter");
  const device = await adapter.requestDevice();
  const module = device.createShaderModule({ code: workload.source });
  const pipeline = await device.createComputePipelineAsync({ layout: "auto", compute: { module } });
  const buffers = workload.buffers.map((contents) => upload(device, contents));
  const bindGroups = bindAll(device, pipeline, buffers, workload.launches);

  function encode() {
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    for (const bindGroup of bindGroups) {
      pass.setBindGroup(0, bindGroup);
      pass.dispatchWorkgroups(THREADS / WORKGROUP);
    }
    pass.end();
    return encoder.finish();
  }

  /** @type {GPUCommandBuffer[]} */
  const encoded = [];
  return {
    dispatches: bindGroups.length,
    prepare() {
      if (encodeAhead) encoded.push(encode());
    },
    async run(runs) {
      for (let run = 0; run < runs; run++) device.queue.submit([encoded.pop() ?? encode()]);
      await device.queue.onSubmittedWorkDone();
    },
    read: () => download(device, workload.outputs.map((index) => buffers[index])),
    close: () => device.destroy(),
  };
}

/**
 * @param {GPUDevice} device
 * @param {GPUComputePipeline} pipeline
 * @param {GPUBuffer[]} buffers
 * @param {Workload["launches"]} launches
 * @returns {GPUBindGroup[]} one for each launch; launches over the same buffers share one
 */
function bindAll(device, pipeline, buffers, launches) {
  const layout = pipeline.getBindGroupLayout(0);
  /** @type {Record<string, GPUBindGroup>} */
  const made = {};
  return launches.map((launch) => {
    const entries = launch.map((index, binding) => ({ binding, resource: { buffer: buffers[index] } }));
    return (made[launch.join()] ??= device.createBindGroup({ layout, entries }));
  });
}

/**
 * @param {GPUDevice} device
 * @param {Uint32Array<ArrayBuffer>} contents
 * @returns {GPUBuffer}
 */
function upload(device, contents) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size: contents.byteLength, usage });
  device.queue.writeBuffer(buffer, 0, contents);
  return buffer;
}

/**
 * @param {GPUDevice} device
 * @param {GPUBuffer[]} buffers all of one size
 * @returns {Promise<Uint32Array>}
 */
async function download(device, buffers) {
  const { size } = buffers[0];
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const staging = device.createBuffer({ size: size * buffers.length, usage });
  const encoder = device.createCommandEncoder();
  buffers.forEach((buffer, at) => encoder.copyBufferToBuffer(buffer, 0, staging, at * size, size));
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  const words = new Uint32Array(staging.getMappedRange().slice(0));
  staging.destroy();
  return words;
}
