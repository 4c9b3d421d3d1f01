// Random WebGPU programs, run with the layer and without it.

import { attach } from "../../dist/index.js";
import { bind, commands, compile, digest, dispatch, equal, newDevice, read, seeded, sleep, staging, storage } from "./kit.js";

const WORDS = 4096;
const SIDE = 64;
/** The background queue comes after the three jobs. */
const BACKGROUND = 3;
const MIX = `
  @group(0) @binding(0) var<storage, read> input: array<u32>;
  @group(0) @binding(1) var<storage, read_write> output: array<u32>;
  @group(1) @binding(0) var<uniform> salt: vec4u;
  @group(1) @binding(1) var image: texture_2d<u32>;
  @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let at = id.x + 2u * grid.x * (id.y + grid.y * id.z);
    var word = input[(at * 7u) % ${WORDS}u] + salt.x + textureLoad(image, vec2u(at % ${SIDE}u, id.y), 0).x;
    for (var round = 0u; round < salt.y % 400u; round++) { word = word * 1664525u + round; }
    output[at] = output[at] * 3u + word;
  }`;
/** One buffer is bound at both of its bindings, of which a second entry point has its own idea. */
const HALVES = `
  @group(0) @binding(0) var<storage, read_write> low: array<u32>;
  @group(0) @binding(0) var<storage, read> unused: array<u32>;
  @group(0) @binding(1) var<storage, read_write> high: array<u32>;
  @compute @workgroup_size(1) fn other() { high[0] = unused[0]; }
  @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) { low[id.x] = low[id.x] * 5u + high[id.x]; }`;
const DRAW = `
  @group(0) @binding(0) var<storage, read> input: array<u32>;
  @vertex fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(f32(index & 1u) * 2.0 - 1.0, f32(index & 2u) * 2.0 - 1.0, 0.0, 1.0);
  }
  @fragment fn texel(@builtin(position) at: vec4f) -> @location(0) u32 { return input[u32(at.x) + ${SIDE}u * u32(at.y)] + 1u; }`;

function describe(error) {
  // Which of the two WebGPU says depends on whether the GPU has finished, with the layer or without.
  const cause = error?.message.split("\n")[0].replace("pending map", "mapped");
  return error && `${error.constructor.name} ${error.name ?? ""}: ${error instanceof DOMException ? "" : cause}`;
}

/** The same descriptor, as an instance of a class whose members are getters. */
function withGetters(value) {
  if (Array.isArray(value)) return value.map(withGetters);
  if (value?.constructor !== Object) return value;
  const getters = Object.entries(value).map(([name, member]) => [name, { get: () => withGetters(member) }]);
  return Object.create(Object.create(Object.prototype, Object.fromEntries(getters)));
}

/** Stands for one of WebGPU's objects, and makes some calls through its class's prototype or with getters. */
function varied(object, draw) {
  return new Proxy(object, {
    get(_, name) {
      if (typeof object[name] !== "function") return object[name];
      return (...args) => {
        const method = draw(4) ? object[name] : globalThis[object[Symbol.toStringTag]].prototype[name];
        const result = method.apply(object, draw(4) ? args : withGetters(args));
        return /Encoder$/.test(result?.[Symbol.toStringTag]) ? varied(result, draw) : result;
      };
    },
  });
}

/** What a program does with qslice itself. Without a `stopWithin` each has plain WebGPU's meaning. */
async function controls(device, stopWithin, totals) {
  let [gpu, jobs] = [undefined, []];
  const detach = () => {
    if (!gpu) return;
    const { slices, batches, warnings } = gpu.report();
    equal(warnings, []);
    totals.slices += slices;
    totals.batches += batches;
    gpu.detach();
    [gpu, jobs] = [undefined, []];
  };
  const reattach = async () => {
    gpu ??= stopWithin && (await attach(device, { stopWithin }));
    if (gpu && jobs.length === 0) jobs = [...["low", "normal", "high"].map((priority) => gpu.createJob({ priority })), gpu.backgroundQueue()];
  };
  await reattach();
  return {
    detach,
    reattach,
    job: (index) => jobs[index] ?? device.queue,
    jobsDone: () => Promise.all(jobs.map((job) => job.onSubmittedWorkDone())),
    pause: (isBackground) => void (isBackground ? jobs[BACKGROUND] : gpu)?.pause(),
    resume: () => (gpu?.resume(), jobs[BACKGROUND]?.resume()),
    async abortAround(work) {
      if (!gpu) return work();
      const controller = new AbortController();
      const [outcome] = await Promise.allSettled([gpu.run(() => (work(), controller.abort("stop"), work), { signal: controller.signal })]);
      if (outcome.reason !== "stop") throw outcome.reason;
    },
  };
}

function setUp(device) {
  const { COPY_SRC, COPY_DST, TEXTURE_BINDING, RENDER_ATTACHMENT } = GPUTextureUsage;
  const layout = (...entries) => device.createBindGroupLayout({
    entries: entries.map((entry, binding) => ({ binding, visibility: GPUShaderStage.COMPUTE, ...entry })),
  });
  const bindGroupLayouts = [
    layout({ buffer: { type: "read-only-storage" } }, { buffer: { type: "storage" } }),
    layout({ buffer: { hasDynamicOffset: true } }, { texture: { sampleType: "uint" } }),
  ];
  const module = device.createShaderModule({ code: DRAW });
  return {
    buffers: [0, 1, 2, 3].map(() => storage(device, 4 * WORDS)),
    salts: storage(device, 1024, GPUBufferUsage.UNIFORM),
    grid: storage(device, 12, GPUBufferUsage.INDIRECT),
    texture: device.createTexture({ size: [SIDE, SIDE], format: "r32uint", usage: COPY_SRC | COPY_DST | TEXTURE_BINDING | RENDER_ATTACHMENT }),
    kernels: [compile(device, MIX), compile(device, MIX, device.createPipelineLayout({ bindGroupLayouts }))],
    halves: device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code: HALVES }), entryPoint: "main" } }),
    painter: device.createRenderPipeline({ layout: "auto", vertex: { module }, fragment: { module, targets: [{ format: "r32uint" }] } }),
  };
}

function encoderCalls(device, { buffers, salts, grid, texture, kernels, halves, painter }, draw) {
  const pair = () => {
    const first = draw(4);
    return [buffers[first], buffers[(first + 1 + draw(3)) % 4]];
  };
  const offsets = new Uint32Array(3);
  const compute = (encoder) => {
    const pass = encoder.beginComputePass();
    pass.pushDebugGroup("group");
    for (let left = 1 + draw(3); left > 0; left--) {
      const isDynamic = draw(2);
      const kernel = kernels[isDynamic];
      const second = bind(device, kernel.getBindGroupLayout(1), { buffer: salts, size: 16 }, texture.createView());
      pass.setPipeline(kernel);
      pass.setBindGroup(0, bind(device, kernel.getBindGroupLayout(0), ...pair()));
      offsets[1] = 256 * draw(4);
      pass.setBindGroup(1, second, offsets, 1, isDynamic);
      for (let repeats = 1 + draw(2); repeats > 0; repeats--) {
        if (draw(5) === 0) pass.dispatchWorkgroupsIndirect(grid, 0);
        else pass.dispatchWorkgroups(...[draw(30), 1 + draw(16), 1 + draw(4)].slice(0, 1 + draw(4)));
      }
    }
    pass.popDebugGroup();
    pass.end();
  };
  const render = (encoder) => {
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view: texture.createView(), loadOp: draw(2) ? "load" : "clear", storeOp: "store" }] });
    const target = draw(2) ? pass : device.createRenderBundleEncoder({ colorFormats: ["r32uint"] });
    target.setPipeline(painter);
    target.setBindGroup(0, bind(device, painter.getBindGroupLayout(0), pair()[0]));
    target.draw(3);
    if (target !== pass) pass.executeBundles([target.finish()]);
    pass.end();
  };
  const bothHalves = (encoder) => {
    const [[buffer], size] = [pair(), 2 * WORDS];
    const offsets = draw(2) ? [0, size] : [size, 0];
    dispatch(encoder, halves, [bind(device, halves.getBindGroupLayout(0), ...offsets.map((offset) => ({ buffer, offset, size })))], [1 + draw(WORDS / 8)]);
  };
  const valid = [compute, compute, compute, render, bothHalves,
    (encoder) => {
      const [from, to] = pair();
      encoder.copyBufferToBuffer(from, 4 * draw(100), to, 4 * draw(100), 4 * draw(2000));
    },
    (encoder) => encoder.clearBuffer(pair()[0], 4 * draw(100), 4 * draw(100)),
    (encoder) => encoder.copyTextureToBuffer({ texture }, { buffer: pair()[0], bytesPerRow: 4 * SIDE }, [SIDE, 1 + draw(SIDE)]),
    (encoder) => encoder.beginComputePass().end()];
  const invalid = [
    (encoder) => encoder.copyBufferToBuffer(buffers[0], 2, buffers[1], 0, 4),
    (encoder) => encoder.popDebugGroup(),
    (encoder) => encoder.beginComputePass().dispatchWorkgroups(1)];
  return (encoder) => {
    for (let left = 1 + draw(4); left > 0; left--) (draw(40) ? valid[draw(valid.length)] : invalid[draw(invalid.length)])(encoder);
  };
}

/** Gives all that the program can observe. */
async function runProgram(seed, stopWithin, totals) {
  const [draw, real] = [seeded(seed), await newDevice()];
  const qslice = await controls(real, stopWithin, totals);
  const [device, queue] = [varied(real, draw), varied(real.queue, draw)];
  const world = setUp(device);
  const { buffers, salts, grid, texture } = world;
  const encode = encoderCalls(device, world, draw);
  const [observed, uncaptured, unsettled] = [[], [], new Set()];
  real.addEventListener("uncapturederror", (event) => {
    uncaptured.push(describe(event.error));
    event.preventDefault();
  });
  // WebGPU settles maps and work-done promises before later work-done promises.
  const watch = (what, promise, then = (value) => value) => {
    const earlier = what === "done" ? [...unsettled] : [];
    const index = observed.length;
    if (what !== "scope") unsettled.add(index);
    const settle = (result) => [what, unsettled.delete(index), earlier.filter((it) => unsettled.has(it)), result];
    observed.push(promise.then(async (value) => [...settle(), await then(value)], (error) => settle(describe(error))));
  };
  const scratch = new Uint32Array(WORDS);
  const fill = () => scratch.forEach((_, index) => (scratch[index] = index * 31 + (index < 8 ? draw(1000) : seed)));
  const readBack = () => {
    const copy = staging(device, 4 * WORDS);
    queue.submit([commands(device, (encoder) => encoder.copyBufferToBuffer(buffers[draw(4)], 0, copy, 0, copy.size))]);
    return copy;
  };
  const map = (copy) => watch("map", copy.mapAsync(GPUMapMode.READ), () => digest(copy.getMappedRange().slice(0)));
  let [scopes, last] = [0, commands(device, encode)];
  const pop = () => scopes-- && watch("scope", device.popErrorScope(), describe);
  const submit = () => queue.submit([...(draw(4) ? [] : [commands(device, encode)]), (last = commands(device, encode))]);
  const common = [submit, submit, submit, submit,
    () => (fill(), queue.writeBuffer(buffers[draw(4)], 4 * draw(100), scratch, draw(8), draw(3000))),
    () => (fill(), queue.writeBuffer(salts, 256 * draw(4), scratch.buffer, 0, 16)),
    () => queue.writeBuffer(grid, 0, new Uint32Array([draw(30), 1 + draw(8), 1])),
    () => (fill(), queue.writeTexture({ texture }, scratch, { offset: 4 * draw(8), bytesPerRow: 40 }, { width: 10, height: 1 + draw(SIDE) })),
    () => map(readBack()),
    () => watch("done", queue.onSubmittedWorkDone()),
    () => (scopes++, device.pushErrorScope(draw(4) ? "validation" : "out-of-memory")),
    () => scopes > 0 && pop(),
    () => {
      const index = draw(4);
      buffers[index].destroy();
      buffers[index] = device.createBuffer({ size: 4 * WORDS, usage: buffers[index].usage, mappedAtCreation: true });
      new Uint32Array(buffers[index].getMappedRange()).set((fill(), scratch));
      if (draw(10) === 0) submit();
      buffers[index].unmap();
    },
    () => void qslice.job(draw(3)).submit([commands(device, encode)]),
    () => qslice.job(BACKGROUND).submit([commands(device, encode)]),
    () => qslice.job(BACKGROUND).submit([commands(device, encode), commands(device, encode)]),
    () => (fill(), qslice.job(BACKGROUND).writeTexture({ texture }, scratch, { bytesPerRow: 40 }, [10, 1 + draw(SIDE)])),
    () => (fill(), qslice.job(draw(4)).writeBuffer(buffers[draw(4)], 4 * draw(100), scratch, 0, draw(3000))),
    () => (draw(2) ? qslice.pause(draw(2)) : qslice.resume()),
    () => qslice.abortAround(submit),
    () => (draw(3) ? sleep(draw(3)) : (qslice.resume(), observed.at(-1)))];
  const rare = [
    () => (draw(2) ? qslice.detach() : qslice.reattach()),
    () => queue.submit([last]),
    () => queue.writeBuffer(buffers[draw(4)], 4 * WORDS - 4, scratch, 0, 2),
    () => queue.writeBuffer(buffers[draw(4)], 0, scratch, WORDS, 2),
    () => queue.submit([undefined]),
    () => {
      const [late, index] = [commands(device, encode), draw(4)];
      buffers[index].destroy();
      queue.submit([late]);
      buffers[index] = storage(device, 4 * WORDS);
    },
    // It is awaited, since its error would race with a later destroy.
    () => (qslice.resume(), watch("map", buffers[draw(4)].mapAsync(GPUMapMode.READ)), observed.at(-1)),
    () => {
      const copy = readBack();
      map(copy);
      observed.push(copy.mapState);
      [() => copy.unmap(), () => copy.destroy(), () => map(copy), () => queue.writeBuffer(copy, 0, scratch, 0, 1)][draw(4)]();
      observed.push(copy.mapState);
    }];
  for (let step = 0; step < 60; step++) {
    try {
      await (draw(12) ? common[draw(common.length)] : rare[draw(rare.length)])();
    } catch (error) {
      observed.push(`${step} threw ${error.name}`);
    }
  }
  qslice.resume();
  while (scopes > 0) pop();
  for (const buffer of buffers) observed.push(await digest(await read(device, buffer)));
  await Promise.all([...observed, qslice.jobsDone(), queue.onSubmittedWorkDone()]);
  const errors = uncaptured.toSorted();

  submit();
  const copy = readBack();
  const lost = [copy.mapAsync(GPUMapMode.READ), queue.onSubmittedWorkDone()];
  device.destroy();
  submit();
  lost.push(queue.onSubmittedWorkDone(), device.lost.then(({ reason }) => reason));
  const ending = (await Promise.allSettled(lost)).map(({ value, reason }) => value ?? describe(reason));
  qslice.detach();
  return [...(await Promise.all(observed)), ...errors, ...ending];
}

export async function compare(seeds) {
  const totals = { slices: 0, batches: 0, errors: 0 };
  for (const seed of seeds) {
    const [plain, bounded] = [await runProgram(seed), await runProgram(seed, [1, 4, 16][seed % 3], totals)];
    plain.forEach((observed, index) => equal(bounded[index], observed, `seed ${seed}, observation ${index}`));
    equal(bounded.length, plain.length, `seed ${seed}`);
    totals.errors += JSON.stringify(plain).split("GPUValidationError").length - 1;
  }
  return totals;
}
