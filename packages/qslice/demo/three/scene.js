// A turning knot, drawn by three.js's WebGPU renderer. Nothing here knows of qslice.

import * as THREE from "three/webgpu";

const PERIOD_MS = 1000 / 60;

/** @param {HTMLCanvasElement} canvas @param {GPUDevice} device */
export async function startScene(canvas, device) {
  const renderer = await new THREE.WebGPURenderer({ canvas, device, outputBufferType: THREE.UnsignedByteType }).init();
  const [scene, camera] = [new THREE.Scene(), new THREE.PerspectiveCamera(40, canvas.width / canvas.height)];
  const knot = new THREE.Mesh(new THREE.TorusKnotGeometry(1, 0.3, 40, 6), new THREE.MeshNormalMaterial());
  scene.add(knot);
  camera.position.z = 6;
  const draw = (now) => {
    knot.rotation.set(now / 1500, now / 900, 0);
    renderer.render(scene, camera);
  };
  /** The display's ticks at which frames began. */
  let ticks = [];
  renderer.setAnimationLoop((now) => {
    ticks.push(now);
    draw(now);
  });

  return {
    /** Does `work`, and gives the share of the ticks of 60 Hz that had a frame meanwhile. @param {() => Promise<unknown>} work */
    async during(work) {
      ticks = [await new Promise(requestAnimationFrame)];
      await work();
      ticks.push(await new Promise(requestAnimationFrame));
      const gaps = ticks.slice(1).map((tick, index) => tick - ticks[index]).filter((gap) => gap > 0);
      const onTime = gaps.filter((gap) => gap < 1.5 * PERIOD_MS).reduce((sum, gap) => sum + gap, 0);
      return { onTime: onTime / (ticks.at(-1) - ticks[0]), longestFrameMs: Math.max(...gaps) };
    },

    /** The pixels of one fixed pose. */
    pixels() {
      draw(1000);
      const flat = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      flat.drawImage(canvas, 0, 0);
      return flat.getImageData(0, 0, canvas.width, canvas.height).data;
    },

    stop: () => renderer.setAnimationLoop(null),
  };
}
