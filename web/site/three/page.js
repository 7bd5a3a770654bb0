// three.js, on its own device, draws a simulation straight from kernelgraph's buffers.

import { compile, Graph, Op } from "kernelgraph";
import * as THREE from "three/webgpu";

const STARS = 1 << 16;
const STEPS_IN_A_FRAME = 4;

const status = /** @type {HTMLElement} */ (document.querySelector("[role=status]"));

/** @param {GPUDevice} device */
async function simulate(device) {
  const graph = new Graph();
  const shader = graph.module(await (await fetch("galaxies.wgsl")).text(), "galaxies.wgsl");
  const placeCores = shader.kernel("place_cores");
  const cores = graph.buffer("cores", { type: placeCores.struct("Body"), len: 2, persistent: true });
  const [places, velocities, colours] = ["places", "velocities", "colours"].map((name) =>
    graph.buffer(name, { type: "f32", shape: [STARS, 4], persistent: true }),
  );
  const step = 0.006;
  graph.add(
    placeCores.threads(1).bind({ cores }).phase("start"),
    shader.kernel("place_stars").threads(STARS).bind({ cores, places, velocities, colours }).phase("start"),
    Op.repeat(STEPS_IN_A_FRAME, [
      shader.kernel("move_cores").threads(1).bind({ cores, step }),
      shader.kernel("move_stars").threads(STARS).bind({ cores, places, velocities, step }),
    ]),
  );
  return compile(device, graph, { exports: [places, colours] });
}

async function main() {
  if (!(await navigator.gpu?.requestAdapter())) throw new Error("This browser does not offer WebGPU.");
  const renderer = new THREE.WebGPURenderer({ canvas: /** @type {HTMLCanvasElement} */ (document.querySelector("canvas")) });
  await renderer.init();
  // three.js has no public way to take a buffer, but makes none for an attribute whose record in its backend has one.
  const backend = /** @type {{ device: GPUDevice, get(attribute: object): { buffer?: GPUBuffer } }} */ (
    /** @type {unknown} */ (renderer.backend)
  );
  const program = await simulate(backend.device);

  const geometry = new THREE.BufferGeometry();
  for (const [name, buffer] of Object.entries({ position: "places", color: "colours" })) {
    const attribute = new THREE.BufferAttribute(new Float32Array(4 * STARS), 4);
    backend.get(attribute).buffer = program.buffer(buffer);
    geometry.setAttribute(name, attribute);
  }
  const material = new THREE.PointsNodeMaterial({ vertexColors: true, blending: THREE.AdditiveBlending, depthTest: false });
  const stars = Object.assign(new THREE.Points(geometry, material), { frustumCulled: false });
  const scene = Object.assign(new THREE.Scene(), { background: new THREE.Color(0x04050a) }).add(stars);
  const camera = new THREE.PerspectiveCamera(40, 16 / 9);
  camera.position.set(0, -3, 5.5);
  camera.lookAt(0, 0, 0);

  let frame = 0;
  const start = () => {
    frame = 0;
    return program.run("start");
  };
  document.querySelector("button")?.addEventListener("click", start);
  await start();
  for (;;) {
    const ran = program.run();
    renderer.render(scene, camera);
    status.textContent = `${STARS.toLocaleString("en")} stars, frame ${++frame}`;
    await Promise.all([ran, new Promise(requestAnimationFrame)]);
  }
}

main().catch((/** @type {Error} */ error) => Object.assign(status, { textContent: error.message, className: "failed" }));
