// The page's side of the benchmark.

import { attach } from "../../dist/index.js";
import { Frames } from "/example/frames.js";
import { bind, commands, compile, digest, dispatch, equal, incrementer, newDevice, read, sleep, storage } from "./kit.js";
import { infer, state } from "./runtimes.js";

/** Runs an inference beside `other`, which is called again and again until that ends. */
async function beside(other) {
  let isDone = false;
  const running = infer().finally(() => (isDone = true));
  const samples = [];
  while (!isDone) samples.push(await other());
  return { ...(await running), samples };
}

export const alone = () => infer();

/** The samples are the waits of a small job on a second device. */
export function besideSmallJobs() {
  const device = state.otherDevice;
  state.small ??= [incrementer(device, 1), storage(device, 4), storage(device, 4)];
  const [increment, a, b] = state.small;
  return beside(async () => {
    await sleep(10);
    const start = performance.now();
    device.queue.submit([increment(a, b)]);
    await device.queue.onSubmittedWorkDone();
    return performance.now() - start;
  });
}

export function besideLongTasks() {
  return beside(async () => {
    await sleep(0);
    for (const end = performance.now() + 70; performance.now() < end; );
  });
}

export function halfBusy() {
  return beside(async () => {
    for (const end = performance.now() + 8; performance.now() < end; );
    await sleep(8);
  });
}

/** There is a sample for each frame of a canvas on a second device. */
export async function besideCanvas() {
  const frames = new Frames(document.querySelector("canvas"), document.querySelector("span"), state.otherDevice);
  await sleep(200);
  return beside(() => new Promise(requestAnimationFrame)).finally(() => frames.stop());
}

export async function loadTrivial(stopWithin) {
  const device = await newDevice();
  state.gpu = stopWithin ? await attach(device, { stopWithin }) : undefined;
  const [uniform, sum, data] = [storage(device, 16, GPUBufferUsage.UNIFORM), storage(device, 4), new Uint32Array(1)];
  const pipeline = compile(device, `@group(0) @binding(0) var<uniform> term: u32; @group(0) @binding(1) var<storage, read_write> sum: u32;
    @compute @workgroup_size(1) fn main() { sum = select(sum * 3u + term, 0u, term == 0u); }`);
  const group = bind(device, pipeline.getBindGroupLayout(0), uniform, sum);
  state.infer = () => {
    for (data[0] = 0; data[0] < 5000; data[0]++) {
      device.queue.writeBuffer(uniform, 0, data);
      device.queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [group], [1]))]);
    }
    return read(device, sum);
  };
}

/** One dispatch of 8,192 equal workgroups. */
export async function loadEven(stopWithin) {
  const device = await newDevice();
  state.gpu = stopWithin ? await attach(device, { stopWithin }) : undefined;
  const [increment, a, b] = [incrementer(device, 12000), storage(device, 4 * 8192), storage(device, 4 * 8192)];
  state.infer = () => (device.queue.submit([increment(a, b)]), read(device, b));
}

/** The milliseconds that each of 2,000 jobs takes, when `open` of them are open at once. */
export async function perJob(open, isShared, stopWithin) {
  const device = await newDevice();
  const gpu = await attach(device, { stopWithin });
  const pipeline = compile(device, "@group(0) @binding(0) var<storage, read_write> count: u32; @compute @workgroup_size(1) fn main() { count++; }");
  const buffers = Array.from({ length: isShared ? 1 : open }, () => storage(device, 4));
  const groups = buffers.map((buffer) => bind(device, pipeline.getBindGroupLayout(0), buffer));
  const start = performance.now();
  for (let done = 0; done < 2000; done += open) {
    await Promise.all(Array.from({ length: open }, (_, index) => {
      const job = gpu.createJob({ priority: ["low", "normal", "high"][index % 3] });
      void job.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [groups[index % groups.length]], [1]))]);
      return job.finish();
    }));
  }
  const wall = performance.now() - start;
  equal(await read(device, buffers[0]), [2000 / buffers.length]);
  device.destroy();
  return wall / 2000;
}

export async function repeat(count) {
  let output;
  for (let run = 0; run < count; run++) output = await state.infer(0);
  return digest(output.slice());
}
