// Unmodified runtimes, one to a page, with or without qslice.

import { install } from "../../dist/index.js";
import { Frames } from "/example/frames.js";
import { digest, newDevice, seeded, sleep } from "./kit.js";
import { convnet, randomFloats } from "./onnx.js";

async function onnx(build, model, makeFeeds) {
  const ort = await import(`/node_modules/onnxruntime-web/dist/${build}.min.mjs`);
  ort.env.logLevel = "error";
  const session = await ort.InferenceSession.create(model, { executionProviders: ["webgpu"], logSeverityLevel: 3 });
  return async (variant) => Object.values(await session.run(makeFeeds(ort.Tensor, variant)))[0].data;
}

function miniLm(build, tokens) {
  return onnx(build, "/model/onnx/model.onnx", (Tensor, variant) => {
    const draw = seeded(variant);
    const input = (value) => new Tensor("int64", Array.from({ length: tokens }, () => BigInt(value())), [1, tokens]);
    return { input_ids: input(() => 1000 + draw(20000)), attention_mask: input(() => 1), token_type_ids: input(() => 0) };
  });
}

function onnxConvnet(build, side) {
  return onnx(build, convnet(8, 32, side), (Tensor, variant) => ({ x0: new Tensor(randomFloats(32 * side * side, 99 + variant, 1), [1, 32, side, side]) }));
}

/** With a `device` it runs on that one, and requests none. */
async function tfjsConvnet(side, isSync, device) {
  await import("/node_modules/@tensorflow/tfjs-core/dist/tf-core.min.js");
  await import("/node_modules/@tensorflow/tfjs-backend-webgpu/dist/tf-backend-webgpu.min.js");
  const { tf } = globalThis;
  if (device) {
    tf.removeBackend("webgpu");
    tf.registerBackend("webgpu", () => new tf.WebGPUBackend(device, device.adapterInfo));
  }
  if (!(await tf.setBackend("webgpu"))) throw new Error("TensorFlow.js found no WebGPU");
  const tensor = (shape, seed, scale) => tf.tensor(randomFloats(shape.reduce((a, b) => a * b), seed, scale), shape);
  const filters = [3, 32, 32, 64, 64, 64].map((inputs, layer, all) => tensor([3, 3, inputs, all[layer + 1] ?? 64], layer, Math.sqrt(0.7 / inputs)));
  return async (variant) => {
    const output = tf.tidy(() => filters.reduce((x, filter, layer) => {
      const y = tf.relu(tf.conv2d(x, filter, 1, "same"));
      return layer % 2 ? tf.maxPool(y, 2, 2, "valid") : y;
    }, tensor([1, side, side, 3], 99 + variant, 1)));
    const data = isSync ? output.dataSync() : await output.data();
    output.dispose();
    return data;
  };
}

const RUNTIMES = {
  "ONNX Runtime, JSEP, MiniLM": (size) => miniLm("ort.all", size),
  "ONNX Runtime, native, MiniLM": (size) => miniLm("ort.webgpu", size),
  "TensorFlow.js, convnet": (size) => tfjsConvnet(size, false),
  "TensorFlow.js, dataSync": (size) => tfjsConvnet(size, true),
  "ONNX Runtime, JSEP, convnet": (size) => onnxConvnet("ort.all", size),
  "ONNX Runtime, native, convnet": (size) => onnxConvnet("ort.webgpu", size),
};

export const state = {};

/** Without `stopWithin` there is no qslice. */
export async function load(name, size, stopWithin) {
  state.otherDevice = await newDevice();
  state.gpu = stopWithin ? await install({ stopWithin }) : undefined;
  state.create = () => RUNTIMES[name](size);
  await reload();
}

export async function reload() {
  state.infer = await state.create();
}

export async function infer(variant = 0) {
  const start = performance.now();
  const output = await state.infer(variant);
  const wall = performance.now() - start;
  if (!output.some((value) => value) || output.some(Number.isNaN)) throw new Error("the output is all zeros, or holds a NaN");
  return { wall, digest: await digest(output.slice()) };
}

/** Gives the digest, or the error's name. */
export function inferInRun(variant) {
  return state.gpu.run(() => infer(variant)).then((it) => it.digest, (error) => error.name);
}

/** Discards a run after `delay` ms, or without one before any of its dispatches has been submitted. Says whether it was still open. */
export async function discard(delay, variant) {
  const { gpu } = state;
  if (!delay) await gpu.pause();
  let isOpen = true;
  const running = gpu.run(() => state.infer(variant)).catch((error) => error).finally(() => (isOpen = false));
  await sleep(delay);
  if (isOpen) gpu.discard(gpu.devices.at(-1));
  gpu.resume();
  const { name } = await running;
  await gpu.run(() => undefined);
  return name === "DroppedWorkError";
}

/** Puts TensorFlow.js on the device of the ONNX Runtime that is loaded, and a canvas on another. Gives the digests of both libraries. */
export async function share(side) {
  state.libraries = [state.infer, await tfjsConvnet(side, false, state.gpu?.devices.at(-1))];
  const digests = [];
  for (const library of state.libraries) digests.push(await digest((await library(0)).slice()));
  const device = await newDevice();
  state.frames = 0;
  const { submit } = device.queue;
  device.queue.submit = (buffers) => (submit.call(device.queue, buffers), state.frames++);
  if (state.gpu) new Frames(document.querySelector("canvas"), document.querySelector("span"), device);
  return digests;
}

/**
 * Runs both libraries, and aborts one after `delay` ms. Gives how long it then took to reject, or null if it had ended, the
 * digests of that very call, of the other library and of the next call, and the frames that were drawn meanwhile.
 */
export async function abortOne(index, delay) {
  const [controller, [own, other], frames] = [new AbortController(), index ? state.libraries.toReversed() : state.libraries, state.frames];
  const digestOf = async (library) => digest((await library(0)).slice());
  let [abortedAt, result] = [];
  const start = performance.now();
  void sleep(delay).then(() => {
    abortedAt = performance.now();
    controller.abort("stop");
  });
  const aborted = state.gpu.run(() => (result = digestOf(own)), { signal: controller.signal });
  const rejected = aborted.then(() => null, (error) => (error === "stop" ? performance.now() - abortedAt : Promise.reject(error)));
  const [ofOther, toReject] = await Promise.all([digestOf(other), rejected]);
  const [next, ofAborted] = await Promise.all([state.gpu.run(() => digestOf(own)), result]);
  while (state.frames === frames) await sleep(10);
  return { toReject, own: [ofAborted, next], other: ofOther, wall: performance.now() - start, frames: state.frames - frames };
}

export const report = (reset = false) => state.gpu.report({ reset });
