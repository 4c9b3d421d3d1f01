// Kinds of long work, timed from outside qslice.

import { attach } from "../../dist/index.js";
import { Frames } from "/example/frames.js";
import { BODIES, compute, render, spin } from "../../check/work.js";
import { commands, digest, newDevice, read, sleep, storage } from "./kit.js";

const [WIDTH, HEIGHT] = [1280, 720];
const SPOT = spin("select(1u, 50u * load, distance(vec2f(at), vec2f(900, 500)) < 70)");

function copies(device, { out }) {
  const [a, b] = [storage(device, 1 << 28), storage(device, 1 << 28)];
  return (encoder) => {
    for (let turn = 0; turn < 8; turn++) {
      encoder.clearBuffer(a, out.size);
      encoder.copyBufferToBuffer(a, 0, b, 0, a.size);
    }
  };
}

export const KINDS = {
  even: (...args) => compute(...args, BODIES.even),
  fractal: (...args) => compute(...args, BODIES.fractal),
  "hot spot": (...args) => compute(...args, SPOT),
  "turns long": (...args) => compute(...args, BODIES.even),
  indirect: (...args) => compute(...args, BODIES.fractal, true),
  fragment: (...args) => render(...args, BODIES.fractal, 1),
  "50 draws": (...args) => render(...args, spin("load / 100u"), 50),
  copies,
};

async function setUp(kind, stopWithin) {
  const stops = [];
  const { submit, onSubmittedWorkDone } = GPUQueue.prototype;
  const device = await newDevice();
  GPUQueue.prototype.submit = function (buffers) {
    const start = performance.now();
    submit.call(this, buffers);
    if (this === device.queue && buffers.length > 0) void onSubmittedWorkDone.call(this).then(() => stops.push(performance.now() - start));
  };
  const gpu = stopWithin && (await attach(device, { stopWithin }));
  const memory = { load: storage(device, 4, GPUBufferUsage.UNIFORM), out: storage(device, 4 * WIDTH * HEIGHT), width: WIDTH, height: HEIGHT };
  const encode = KINDS[kind](device, memory);
  const run = async (load) => {
    const start = performance.now();
    stops.length = 0;
    device.queue.writeBuffer(memory.load, 0, Uint32Array.of(load));
    device.queue.submit([commands(device, encode)]);
    await device.queue.onSubmittedWorkDone();
    return { wallMs: performance.now() - start, longest: Math.max(0, ...stops), stops: [...stops], slices: gpu && gpu.report({ reset: true }).slices };
  };
  return { run, bits: async () => digest(await read(device, memory.out)) };
}

/** Runs one kind several times on a new device. The kind that turns long is short ten times before each. */
export async function measure(kind, load, stopWithin, times) {
  const { run, bits } = await setUp(kind, stopWithin);
  const runs = [];
  while (runs.length < times) {
    for (let short = 0; kind === "turns long" && short < 10; short++) await run(1);
    runs.push({ ...(await run(load)), bits: await bits() });
  }
  return runs;
}

/** The frames a second of a canvas on a second device: idle, and beside an offscreen render pass. */
export async function framesBeside(load, stopWithin) {
  const { run } = await setUp("fragment", stopWithin);
  const frames = new Frames(document.querySelector("canvas"), document.querySelector("span"), await newDevice());
  const rate = async (work) => {
    let [count, isDone] = [0, false];
    const start = performance.now();
    for (void work.finally(() => (isDone = true)); !isDone; count++) await new Promise(requestAnimationFrame);
    return (1000 * count) / (performance.now() - start);
  };
  await run(load);
  const idle = await rate(sleep(2000));
  const work = run(load);
  const beside = await rate(work);
  frames.stop();
  return { idle, beside, wallMs: (await work).wallMs };
}
