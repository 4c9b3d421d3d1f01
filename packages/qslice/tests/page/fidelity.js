// Programs that must see what they see on plain WebGPU.

import { attach } from "../../dist/index.js";
import { all, attached, spy, WORDS } from "./case-kit.js";
import { bind, check, commands, compile, dispatch, equal, incrementer, newDevice, read, sleep, storage } from "./kit.js";

/** Makes a case whose `body` must give the same with qslice as without. It calls `bound` to attach. */
function likePlain(body, features) {
  return async () => {
    const outcomes = [];
    for (const isBounded of [false, true]) {
      const device = await newDevice(features);
      outcomes.push(await body(device, async () => (isBounded ? attach(device, { stopWithin: 1 }) : undefined)));
      device.destroy();
    }
    equal(outcomes[1], outcomes[0]);
  };
}

const pair = (device) => [storage(device, 4 * WORDS), storage(device, 4 * WORDS)];
const messageOf = async (device) => (await device.popErrorScope())?.message ?? null;

/** Gives the report after one long dispatch of this labelled shader, which has a storage buffer `words`. */
async function reportOf(device, code, options) {
  const gpu = await attach(device, { stopWithin: 1, ...options });
  const module = device.createShaderModule({ code });
  const pipeline = device.createComputePipeline({ label: "kernel", layout: "auto", compute: { module } });
  device.queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [bind(device, pipeline.getBindGroupLayout(0), storage(device, 4))], [WORDS]))]);
  await device.queue.onSubmittedWorkDone();
  await sleep(20);
  return gpu.report();
}

export const cases = {
  async "a shader that may wait for another workgroup runs whole, unless it is allowed"() {
    const code = `@group(0) @binding(0) var<storage, read_write> word: atomic<u32>;
      @compute @workgroup_size(1) fn main() { for (var turn = 0; turn < 2000 && atomicLoad(&word) == 0; turn++) {} }`;
    const [whole, allowed] = [await reportOf(await newDevice(), code), await reportOf(await newDevice(), code, { allowSlices: ["kernel"] })];
    check(whole.slices === 0 && whole.warnings[0].includes('allowSlices: ["kernel"]'), JSON.stringify(whole));
    check(allowed.slices > 0 && allowed.warnings.length === 0, JSON.stringify(allowed));
  },

  async "a shader with subgroups is sliced only where their size is fixed"() {
    const code = `enable subgroups; @group(0) @binding(0) var<storage, read_write> word: atomic<u32>;
      @compute @workgroup_size(4) fn main() { atomicAdd(&word, subgroupAdd(1u)); }`;
    for (const subgroupMaxSize of [4, 32]) {
      const device = Object.defineProperty(await newDevice(["subgroups"]), "adapterInfo", { value: { subgroupMinSize: 4, subgroupMaxSize } });
      const { slices, warnings } = await reportOf(device, code);
      equal([slices > 0, /another subgroup size/.test(warnings)], subgroupMaxSize === 4 ? [true, false] : [false, true]);
    }
  },

  "a texture that qslice didn't see created is used at once": likePlain(async (device, bound) => {
    const texture = device.createTexture({ size: [1, 1], format: "r32uint", usage: GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST });
    const { destroy } = GPUTexture.prototype;
    const [gpu, [a, b]] = [await bound(), pair(device)];
    await gpu?.pause();
    device.queue.submit([incrementer(device, 10)(a, b), commands(device, (encoder) => {
      encoder.copyBufferToTexture({ buffer: b }, { texture }, [1, 1]);
      encoder.copyTextureToBuffer({ texture }, { buffer: a }, [1, 1]);
    })]);
    destroy.call(texture); // As its owner does at the end of a frame, unseen.
    gpu?.resume();
    return read(device, a, 4);
  }),

  "the properties of a device and of its objects are the plain ones": likePlain(async (device, bound) => {
    await bound();
    const describe = (object) => {
      const found = [Reflect.ownKeys(object).map(String), Object.getPrototypeOf(object) === globalThis[object[Symbol.toStringTag]].prototype];
      for (const name in object) found.push([name, typeof object[name] === "object" ? String(object[name]) : typeof object[name] === "function" || object[name]]);
      return found;
    };
    return [[...device.features], ...[device, device.queue, device.adapterInfo, device.limits, pair(device)[0], device.createCommandEncoder()].map(describe)];
  }, ["subgroups"]),

  "a method that the program has wrapped itself is still held": async () => {
    const [device, calls] = [await newDevice(), []];
    const [{ queue }, { submit }] = [device, GPUQueue.prototype];
    queue.submit = (buffers) => (calls.push("submit"), submit.call(queue, buffers));
    queue.writeBuffer = (...args) => (calls.push("write"), GPUQueue.prototype.writeBuffer.apply(queue, args));
    const [gpu, [a, b]] = [await attach(device, { stopWithin: 8 }), pair(device)];
    await gpu.pause();
    queue.submit([incrementer(device, 10)(a, b)]);
    queue.writeBuffer(a, 0, all(7));
    equal(calls, []);
    gpu.resume();
    equal([await read(device, a), await read(device, b), calls.includes("write")], [all(7), all(1), true]);
  },

  "a submit that uses a buffer destroyed before attach runs not at all": likePlain(async (device, bound) => {
    const [kept, gone] = pair(device);
    gone.destroy();
    await bound();
    const [increment, [a, b]] = [incrementer(device, 2000), pair(device)];
    device.pushErrorScope("validation");
    device.queue.submit([increment(a, b), increment(kept, gone)]);
    return [await messageOf(device), await read(device, b)];
  }),

  async "a submit that uses sound buffers from before attach is sliced"() {
    const device = await newDevice();
    const [a, b] = pair(device);
    const gpu = await attach(device, { stopWithin: 8 });
    device.queue.submit([incrementer(device, 2000)(a, b)]);
    equal([await read(device, b), gpu.report().slices > 0], [all(1), true]);
  },

  "a scope keeps its error across attach and detach": likePlain(async (device, bound) => {
    device.pushErrorScope("validation");
    const gpu = await bound();
    await gpu?.pause();
    device.queue.submit([commands(device, (encoder) => encoder.beginComputePass().end())]);
    const invalid = (device.pushErrorScope("validation"), commands(device, (encoder) => encoder.popDebugGroup()));
    const messages = [await messageOf(device)];
    device.queue.submit([invalid]);
    messages.push(await messageOf(device));
    device.pushErrorScope("validation");
    device.createBuffer({ size: 4, usage: 0 });
    device.queue.submit([incrementer(device, 10)(...pair(device))]);
    gpu?.detach();
    return [...messages, await messageOf(device)];
  }),

  "a scope doesn't wait for an earlier one's held work": attached(async ({ device, queue, gpu, a, b, increment }) => {
    await gpu.pause();
    device.pushErrorScope("validation");
    queue.submit([increment(a, b)]);
    const held = device.popErrorScope();
    device.pushErrorScope("validation");
    equal(await device.popErrorScope(), null);
    gpu.resume();
    equal(await held, null);
  }),

  "a small copy on an empty queue raises its error in its place": likePlain(async (device, bound) => {
    const errors = [];
    await bound();
    device.addEventListener("uncapturederror", (event) => (errors.push(event.error.message), event.preventDefault()));
    device.queue.submit([commands(device, (encoder) => encoder.clearBuffer(pair(device)[0], 2, 4))]);
    device.createBuffer({ size: 4, usage: 0 });
    while (errors.length < 3) await device.queue.onSubmittedWorkDone();
    return errors;
  }),

  "a held writeTexture fails as a plain one does": likePlain(async (device, bound) => {
    const gpu = await bound();
    const texture = device.createTexture({ size: [16, 16], format: "rgba8unorm", usage: GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST });
    const outcomes = [];
    for (const [layout, size] of [[{ offset: 900, bytesPerRow: 32 }, [8, 8]], [{ offset: 2000 }, [1]], [{ offset: 8, bytesPerRow: 4 }, [8, 8]], [{}, [1, 1, 1, 1]], [{ offset: -4 }, [1]]]) {
      await gpu?.pause();
      device.queue.submit([commands(device, (encoder) => encoder.copyTextureToBuffer({ texture }, { buffer: pair(device)[0] }, [1, 1]))]);
      device.pushErrorScope("validation");
      try {
        device.queue.writeTexture({ texture }, new Uint8Array(1024), layout, size);
      } catch (error) {
        outcomes.push(error.message);
      }
      gpu?.resume();
      outcomes.push(await messageOf(device));
    }
    return outcomes;
  }),

  "any allowance above zero ends a frame job": attached(async ({ device, gpu, increment }) => {
    const [job, a, b] = [gpu.createFrameJob(), storage(device, 16), storage(device, 16)];
    void job.submit([increment(a, b), increment(b, a)]);
    while (!job.isEmpty) {
      job.pump(1e-9);
      await sleep(8);
    }
    equal(await read(device, a), [2, 2, 2, 2]);
  }),

  async "held memory stays within its limit, and the order is kept"() {
    const writes = spy(GPUQueue.prototype, "writeBuffer");
    await attached(async ({ device, queue, gpu }) => {
      const [data, sum] = [new Uint32Array(1 << 20), storage(device, 4)];
      const large = storage(device, data.byteLength);
      const adder = compile(device, `@group(0) @binding(0) var<storage> term: u32; @group(0) @binding(1) var<storage, read_write> sum: u32;
        @compute @workgroup_size(1) fn main() { sum += term; }`);
      await gpu.pause();
      for (data[0] = 1; data[0] <= 64; data[0]++) {
        queue.writeBuffer(large, 0, data);
        queue.submit([commands(device, (encoder) => dispatch(encoder, adder, [bind(device, adder.getBindGroupLayout(0), large, sum)], [1]))]);
        check((data[0] - writes.length) * 4 <= 128, `${writes.length} of ${data[0]} writes have gone`);
      }
      check(writes.length < 40 && /128 MiB/.test(gpu.report().warnings), "all went, or without a warning");
      gpu.resume();
      equal(await read(device, sum), [32 * 65]);
    })();
  },

  "a label is no formula in the timeline": attached(async ({ device, queue, gpu, a }) => {
    const module = device.createShaderModule({ code: "@compute @workgroup_size(1) fn main() {}" });
    const pipeline = device.createComputePipeline({ label: '=1+"1"', layout: "auto", compute: { module } });
    queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [], [1]))]);
    while (gpu.report().batches === 0) await read(device, a);
    check(gpu.timeline().includes('\n"\'=1+""1"" #'), gpu.timeline());
  }),
};
