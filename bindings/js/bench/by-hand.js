// Runs a graph as careful hand-written WebGPU would: bind groups made ahead, one pass, and no clear that is not needed.
// It takes only launches and copies, with numbers for sizes and with values that are numbers, vectors or flat structs.

/** @import { GraphStructure, KernelInfo, NodeStructure } from "../dist/index.js" */

/** @typedef {{ pipeline: GPUComputePipeline, groups: GPUBindGroup[], grid: [number, number, number] }} Launch */
/** @typedef {{ from: GPUBuffer, to: GPUBuffer }} Copy */

/** @type {<T>(value: T | null | undefined) => T} */
function known(value) {
  if (value === undefined || value === null) throw new Error("the baseline cannot run this graph");
  return value;
}

/** @type {(source: string, name: string, value: unknown) => Uint32Array<ArrayBuffer>} */
function uniformWords(source, name, value) {
  const type = known(new RegExp(`var<uniform> ${name}: (\\w+)`).exec(source)?.[1]);
  const members = new RegExp(`struct ${type} \\{([^}]*)`).exec(source)?.[1];
  const numbers = members
    ? [...members.matchAll(/(\w+): (\w+)/g)].map(([, key, scalar]) => [Reflect.get(Object(value), known(key)), scalar])
    : [value].flat().map((number) => [number, type]);
  const bits = numbers.map(([number, scalar]) =>
    /f/.test(scalar) ? new Uint32Array(Float32Array.of(number).buffer)[0] : number,
  );
  return Uint32Array.from({ length: 4 * Math.ceil(bits.length / 4) }, (_, at) => bits[at] ?? 0);
}

export class ByHand {
  /** @type {Map<string, GPUBuffer | GPUTextureView>} */ #resources = new Map();
  /** @type {Map<string, GPUComputePipeline>} */ #pipelines = new Map();
  /** @type {Map<string | undefined, { clears: GPUBuffer[], commands: (Launch | Copy)[] }>} */ #phases = new Map();
  /** @type {(GPUBuffer | GPUTexture)[]} */ #objects = [];

  /**
   * @param {GPUDevice} device
   * @param {GraphStructure} graph
   * @param {KernelInfo[]} kernels
   */
  constructor(device, graph, kernels) {
    this.device = device;
    for (const [name, { len }] of Object.entries(graph.buffers ?? {})) {
      this.#resources.set(name, this.#own(device.createBuffer({ size: 4 * Number(len), usage: 0x8c })));
    }
    for (const [name, { size, format }] of Object.entries(graph.textures ?? {})) {
      const descriptor = {
        size: known(size).map(Number),
        format: /** @type {GPUTextureFormat} */ (format),
        usage: 0xc,
      };
      this.#resources.set(name, this.#own(device.createTexture(descriptor)).createView());
    }
    const seen = new Set();
    for (const node of graph.nodes ?? []) {
      const phase = this.#phases.get(node.phase) ?? { clears: [], commands: [] };
      this.#phases.set(node.phase, phase);
      if (node.copy) {
        seen.add(node.copy.to);
        phase.commands.push({ from: this.#buffer(node.copy.from), to: this.#buffer(node.copy.to) });
        continue;
      }
      const info = known(kernels.find((it) => it.kernel === node.kernel));
      for (const { name, access } of info.bindings) {
        const bound = String(known(node.bind)[name]);
        const buffer = graph.buffers?.[bound];
        const needsZeros =
          buffer && !buffer.persistent && !buffer.uninitialized && !seen.has(bound) && access !== "write";
        if (needsZeros) phase.clears.push(this.#buffer(bound));
        seen.add(bound);
      }
      phase.commands.push(this.#launch(node, known(graph.kernels?.[info.kernel]?.source), info));
    }
  }

  /** @type {<T extends GPUBuffer | GPUTexture>(object: T) => T} */
  #own = (object) => (this.#objects.push(object), object);

  /** @param {string} name */
  #buffer(name) {
    return /** @type {GPUBuffer} */ (known(this.#resources.get(name)));
  }

  /** @type {(node: NodeStructure, code: string, info: KernelInfo) => Launch} */
  #launch(node, code, info) {
    const { device } = this;
    const pipeline =
      this.#pipelines.get(code) ??
      device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }) } });
    this.#pipelines.set(code, pipeline);
    /** @type {GPUBindGroupEntry[][]} */
    const entries = [];
    for (const { name, group, binding } of info.bindings) {
      const value = known(node.bind)[name];
      let resource = this.#resources.get(String(value));
      if (!resource) {
        const words = uniformWords(code, name, value);
        resource = this.#own(device.createBuffer({ size: words.byteLength, usage: 0x48 }));
        device.queue.writeBuffer(resource, 0, words);
      }
      (entries[group] ??= []).push({ binding, resource: "mapState" in resource ? { buffer: resource } : resource });
    }
    const [x = 1, y = 1, z = 1] = [node.threads]
      .flat()
      .map((it, axis) => Math.ceil(Number(it) / known(info.workgroupSize?.[axis])));
    const groups = entries.map((own, group) =>
      device.createBindGroup({ layout: pipeline.getBindGroupLayout(group), entries: own }),
    );
    return { pipeline, groups, grid: [x, y, z] };
  }

  /** @param {string} [phase] */
  run(phase) {
    const [{ clears, commands }, encoder] = [known(this.#phases.get(phase)), this.device.createCommandEncoder()];
    for (const buffer of clears) encoder.clearBuffer(buffer);
    /** @type {GPUComputePassEncoder | undefined} */ let pass;
    /** @type {GPUComputePipeline | undefined} */ let pipeline;
    for (const command of commands) {
      if ("from" in command) {
        pass?.end();
        pass = pipeline = undefined;
        encoder.copyBufferToBuffer(command.from, 0, command.to, 0, command.from.size);
        continue;
      }
      pass ??= encoder.beginComputePass();
      if (pipeline !== command.pipeline) pass.setPipeline((pipeline = command.pipeline));
      for (let group = 0; group < command.groups.length; group++) pass.setBindGroup(group, command.groups[group]);
      pass.dispatchWorkgroups(command.grid[0], command.grid[1], command.grid[2]);
    }
    pass?.end();
    this.device.queue.submit([encoder.finish()]);
  }

  /** @type {(name: string) => Promise<ArrayBuffer>} */
  async readBytes(name) {
    const [source, encoder] = [this.#buffer(name), this.device.createCommandEncoder()];
    const staging = this.#own(this.device.createBuffer({ size: source.size, usage: 0x9 }));
    encoder.copyBufferToBuffer(source, 0, staging, 0, source.size);
    this.device.queue.submit([encoder.finish()]);
    await staging.mapAsync(1);
    return staging.getMappedRange().slice(0);
  }

  dispose() {
    for (const object of this.#objects) object.destroy();
  }
}
