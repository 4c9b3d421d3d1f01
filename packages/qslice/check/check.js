// Runs each kind of work plain and bounded, and compares the bits and the times.

import { attach } from "../dist/index.js";
import { BODIES, compute, copies, render } from "./work.js";

/** A fast GPU gets more pixels before it gets longer ones, so that one workgroup stays short. A phone has room for this many. */
const MOST_SIDE = 2048;
/** Past this many commands a test would take long for the page's sake. */
const MOST_COMMANDS = 20_000;

function picture(scale) {
  // The rows of a texture's copy are multiples of 64 pixels.
  const side = Math.min(64 * Math.floor(Math.sqrt(scale)), MOST_SIDE);
  return { side, load: Math.floor(128 * scale * (64 / side) ** 2) };
}
const commands = (side, each) => (scale) => ({ side, load: 1, count: Math.min(Math.floor(each * scale), MOST_COMMANDS) });

/** For each, its size at a scale of 1 or more, and its work. */
export const CASES = {
  "many tiny dispatches": [commands(8, 50), (device, memory, count) => compute(device, memory, BODIES.even, false, count)],
  "one long dispatch": [picture, (device, memory) => compute(device, memory, BODIES.even)],
  "an uneven dispatch": [picture, (device, memory) => compute(device, memory, BODIES.fractal)],
  "an indirect dispatch": [picture, (device, memory) => compute(device, memory, BODIES.fractal, true)],
  "a render pass": [picture, (device, memory) => render(device, memory, BODIES.fractal, 1)],
  "large copies": [commands(MOST_SIDE, 1), copies],
};

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const newDevice = async () => (await navigator.gpu.requestAdapter({ powerPreference: "high-performance" })).requestDevice();

/** Gives a function that runs the work once, with its wall time and its words. */
function prepare(device, create, { side, load, count }) {
  const { COPY_DST, COPY_SRC, MAP_READ, STORAGE, UNIFORM } = GPUBufferUsage;
  const buffer = (size, usage) => device.createBuffer({ size, usage: usage | COPY_DST });
  device.pushErrorScope("validation");
  const memory = { load: buffer(4, UNIFORM), out: buffer(4 * side * side, STORAGE | COPY_SRC), width: side, height: side };
  const [copy, encode, failure] = [buffer(memory.out.size, MAP_READ), create(device, memory, count), device.popErrorScope()];
  device.queue.writeBuffer(memory.load, 0, Uint32Array.of(load));
  const submit = (record) => {
    const encoder = device.createCommandEncoder();
    record(encoder);
    device.queue.submit([encoder.finish()]);
  };
  return async () => {
    if (await failure) throw new Error((await failure).message);
    const start = performance.now();
    submit(encode);
    await device.queue.onSubmittedWorkDone();
    const wall = performance.now() - start;
    submit((encoder) => {
      encoder.copyBufferToBuffer(memory.out, 0, copy, 0, copy.size);
      encoder.clearBuffer(memory.out);
    });
    await copy.mapAsync(GPUMapMode.READ);
    const words = new Uint32Array(copy.getMappedRange().slice(0));
    copy.unmap();
    return { wall, words };
  };
}

/** Grows the work, by at most four times in a step, until a plain run takes about `length` ms. */
async function sizeFor(name, length) {
  const [[sizeAt, create], device] = [CASES[name], await newDevice()];
  for (let scale = 1, least = 0; ; ) {
    const [size, run] = [JSON.stringify(sizeAt(scale)), prepare(device, create, sizeAt(scale))];
    // The first may compile shaders. The smallest work shows the browser's own delay, which in Firefox can be 100 ms.
    const wall = Math.min((await run()).wall, (await run()).wall);
    least ||= wall;
    scale *= Math.min(Math.max(length / wall, 1), 4);
    if (wall > Math.min(least + length / 4, length) || JSON.stringify(sizeAt(scale)) === size) {
      device.destroy();
      return sizeAt(scale);
    }
  }
}

/**
 * With `whole` nothing is cut, and with `plantWrongBit` one bit of each bounded result is flipped.
 * @param {string} name
 * @param {{ bound: number, length: number, rounds: number, whole?: boolean, plantWrongBit?: boolean }} options
 */
export async function check(name, { bound, length, rounds, whole, plantWrongBit }) {
  const [size, devices] = [await sizeFor(name, length), [await newDevice(), await newDevice()]];
  const gpu = await attach(devices[1], { stopWithin: whole ? 60_000 : bound });
  const [runs, walls] = [devices.map((device) => prepare(device, CASES[name][1], size)), [[], []]];
  const { words: expected } = await runs[0]();
  if (!expected.some(Boolean)) throw new Error("The plain run wrote nothing.");
  let identical = true;
  for (let round = 0; round <= rounds; round++) {
    for (const arm of round % 2 ? [1, 0] : [0, 1]) {
      const { wall, words } = await runs[arm]();
      if (arm && plantWrongBit) words[words.length / 2] ^= 1;
      identical &&= words.every((word, index) => word === expected[index]);
      // The first round compiles shaders.
      if (round > 0) walls[arm].push(wall);
    }
    if (round === 0) gpu.report({ reset: true });
  }
  const { stopTime } = gpu.report();
  gpu.detach();
  for (const device of devices) device.destroy();
  const wallOverPlain = median(walls[1].map((wall, round) => wall / walls[0][round]));
  return { name, identical, plainMs: median(walls[0]), wallOverPlain, p99StopMs: stopTime.p99, maxStopMs: stopTime.max, boundKept: stopTime.p99 <= bound };
}
