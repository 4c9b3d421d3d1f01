// What the files of cases share.

import { attach } from "../../dist/index.js";
import { commands, equal, incrementer, newDevice, storage } from "./kit.js";

export const WORDS = 512;
export const all = (value) => new Uint32Array(WORDS).fill(value);

/** Makes a case that runs on an attached device, and fails on any error that it doesn't catch. */
export function attached(body, features) {
  return async () => {
    const device = await newDevice(features);
    const gpu = await attach(device, { stopWithin: 8 });
    const [a, b, c, d] = [0, 1, 2, 3].map(() => storage(device, 4 * WORDS));
    device.pushErrorScope("validation");
    await body({ device, queue: device.queue, gpu, a, b, c, d, increment: incrementer(device, 2000) });
    equal((await device.popErrorScope())?.message, undefined);
    gpu.detach();
    device.destroy();
  };
}

/** Counts the calls that reach a method on WebGPU's prototype. Call it before `attach`. */
export function spy(prototype, name) {
  const real = prototype[name];
  const calls = [];
  prototype[name] = function (...args) {
    calls.push(args);
    return real.apply(this, args);
  };
  return calls;
}

export function canvasPainter(device, source) {
  const canvas = new OffscreenCanvas(1, 1);
  const context = canvas.getContext("webgpu");
  context.configure({ device, format: "rgba8unorm", usage: GPUTextureUsage.COPY_DST | GPUTextureUsage.RENDER_ATTACHMENT });
  const copy = (encoder) => encoder.copyBufferToTexture({ buffer: source }, { texture: context.getCurrentTexture() }, [1, 1]);
  device.queue.submit([commands(device, copy)]);
  const flat = new OffscreenCanvas(1, 1).getContext("2d");
  flat.drawImage(canvas, 0, 0);
  return flat.getImageData(0, 0, 1, 1).data[0];
}
