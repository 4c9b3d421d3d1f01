// Unmodified runtimes, one to a page, with or without qslice.

import { install } from "../../dist/index.js";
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

async function tfjsConvnet(side, isSync) {
  await import("/node_modules/@tensorflow/tfjs-core/dist/tf-core.min.js");
  await import("/node_modules/@tensorflow/tfjs-backend-webgpu/dist/tf-backend-webgpu.min.js");
  const { tf } = globalThis;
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

/** Aborts a run after `delay` ms. Gives how long it then took to settle, or null if it had ended. */
export async function abort(delay, variant) {
  const controller = new AbortController();
  let abortedAt;
  void sleep(delay).then(() => {
    abortedAt = performance.now();
    controller.abort("stop");
  });
  const error = await state.gpu.run(() => state.infer(variant), { signal: controller.signal }).then(() => null, (error) => error);
  if (error !== null && error !== "stop") throw error;
  return error && performance.now() - abortedAt;
}

/** Aborts a run before any of its dispatches has been submitted. */
export async function abortAtOnce(variant) {
  await state.gpu.pause();
  const aborted = abort(0, variant);
  await sleep(1);
  state.gpu.resume();
  return aborted;
}

export const report = (reset = false) => state.gpu.report({ reset });
