// One behaviour each. They assert no times.

import { attach, DroppedWorkError, install } from "../../dist/index.js";
import { all, attached, canvasPainter, spy, WORDS } from "./case-kit.js";
import { bind, check, commands, compile, dispatch, equal, failure, incrementer, newDevice, read, sleep, staging, storage } from "./kit.js";

export const cases = {
  "a long dispatch is sliced, and gives the same words": attached(async ({ device, queue, gpu, a, b, increment }) => {
    queue.submit([increment(a, b), increment(b, a)]);
    equal(await read(device, a), all(2));
    check(gpu.report().slices > 2, "it ran whole");
  }),

  "uniform writes between dispatches share batches": attached(async ({ device, queue, gpu, a }) => {
    const uniform = storage(device, 16, GPUBufferUsage.UNIFORM);
    const pipeline = compile(device, `@group(0) @binding(0) var<uniform> at: u32; @group(0) @binding(1) var<storage, read_write> words: array<u32>;
      @compute @workgroup_size(1) fn main() { words[at] = at; }`);
    const [group, data] = [bind(device, pipeline.getBindGroupLayout(0), uniform, a), new Uint32Array(1)];
    gpu.configure({ stopWithin: 2000 });
    for (; data[0] < WORDS; data[0]++) {
      queue.writeBuffer(uniform, 0, data);
      queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [group], [1]))]);
    }
    equal(await read(device, a), all(0).map((_, index) => index));
    check(gpu.report().batches < WORDS / 4, `${gpu.report().batches} batches`);
  }),

  "it needs no timer, as on a busy or hidden page": attached(async ({ device, queue, a, b, increment }) => {
    const real = globalThis.setTimeout;
    globalThis.setTimeout = () => 0;
    for (let round = 0; round < 10; round++) queue.submit([increment(a, b), increment(b, a)]);
    equal(await read(device, a).finally(() => (globalThis.setTimeout = real)), all(20));
  }),

  "it needs no timer either where completions come late and unevenly": async () => {
    const { onSubmittedWorkDone } = GPUQueue.prototype;
    const real = globalThis.setTimeout;
    let calls = 0;
    GPUQueue.prototype.onSubmittedWorkDone = function () {
      const latency = [140, 200, 170][calls++ % 3];
      return onSubmittedWorkDone.call(this).then(() => new Promise((resolve) => real(resolve, latency)));
    };
    globalThis.setTimeout = () => 0;
    await attached(async ({ device, queue, increment }) => {
      const [a, b] = [0, 1].map(() => storage(device, 4));
      for (let round = 0; round < 10; round++) queue.submit([increment(a, b), increment(b, a)]);
      equal(await read(device, a).finally(() => (globalThis.setTimeout = real)), Uint32Array.of(20));
    })();
  },

  "an invalid buffer runs not at all, and its errors reach their own scopes": attached(async ({ device, queue, gpu, a, b, increment }) => {
    await gpu.pause();
    device.pushErrorScope("validation");
    const invalid = commands(device, (encoder) => {
      increment.encode(encoder, a, b);
      encoder.clearBuffer(a, 1);
    });
    check(await device.popErrorScope(), "finish raised nothing");
    device.pushErrorScope("validation");
    queue.submit([invalid]);
    const ofSubmit = device.popErrorScope();
    device.pushErrorScope("validation");
    gpu.resume();
    equal(await read(device, b), all(0));
    equal([(await ofSubmit)?.constructor.name, await device.popErrorScope()], ["GPUValidationError", null]);
  }),

  "a canvas passes other work, and takes with it what it depends on": attached(async ({ device, queue, gpu, a, b, c, d, increment }) => {
    await gpu.pause();
    queue.submit([increment(a, b)]);
    queue.writeBuffer(c, 0, all(0xff000040));
    queue.submit([increment(c, d)]);
    equal(canvasPainter(device, d), 0x41);
    equal([gpu.report().forcedSubmits, gpu.report().batches], [1, 0]);
    gpu.resume();
    equal(await read(device, b), all(1));
  }),

  "a held map is pending, and its buffer can be used again": attached(async ({ device, queue, gpu, a, b, increment }) => {
    const copy = staging(device, a.size);
    for (let round = 1; round < 4; round++) {
      await gpu.pause();
      queue.submit([increment(a, b), increment(b, a), commands(device, (encoder) => encoder.copyBufferToBuffer(a, 0, copy, 0, a.size))]);
      const mapped = copy.mapAsync(GPUMapMode.READ);
      await sleep(20);
      equal(copy.mapState, "pending");
      gpu.resume();
      await mapped;
      equal([copy.mapState, new Uint32Array(copy.getMappedRange())], ["mapped", all(2 * round)]);
      copy.unmap();
    }
  }),

  "timestamps span all the parts of their pass": attached(async ({ device, queue, gpu, a, b, c, increment }) => {
    const querySet = device.createQuerySet({ type: "timestamp", count: 2 });
    const stamps = storage(device, 16, GPUBufferUsage.QUERY_RESOLVE);
    queue.submit([commands(device, (encoder) => {
      increment.encode(encoder, a, b, { timestampWrites: { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 } });
      increment.encode(encoder, b, c);
      encoder.resolveQuerySet(querySet, 0, 2, stamps, 0);
    })]);
    const [begin, end] = new BigUint64Array((await read(device, stamps)).buffer);
    check(gpu.report().slices > 0 && begin > 0n && end > begin, `from ${begin} to ${end}`);
  }, ["timestamp-query"]),

  "an automatic layout with four groups and built-in values in a struct is sliced": attached(async ({ device, queue, gpu, a, b, c, d }) => {
    const groups = [0, 1, 2, 3].map((group) => `@group(${group}) @binding(0) var<storage, read_write> words${group}: array<u32>;`);
    const module = device.createShaderModule({ code: `${groups.join("")} override width = 1u;
      struct Input { @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) grid: vec3u, @builtin(global_invocation_id) id: vec3u }
      @compute @workgroup_size(1) fn other() {}
      @compute @workgroup_size(width) fn main(input: Input) {
        let at = input.id.x + width * input.grid.x * input.id.y;
        words0[at] += at; words1[at] = input.group.x; words2[at] = input.group.y; words3[at] = input.grid.y;
      }` });
    const pipeline = await device.createComputePipelineAsync({ layout: "auto", compute: { module, entryPoint: "main", constants: { width: 2 } } });
    const bound = [a, b, c, d].map((buffer, index) => bind(device, pipeline.getBindGroupLayout(index), buffer));
    queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, bound, [16, 16]))]);
    const expected = [(at) => at, (at) => (at % 32) >> 1, (at) => at >> 5, () => 16].map((value) => all(0).map((_, at) => value(at)));
    equal(await Promise.all([a, b, c, d].map((buffer) => read(device, buffer))), expected);
    check(gpu.report().slices > 0, gpu.report().warnings.join());
  }),

  async "a sliced copy compiles asynchronously, and only for a dispatch that may need it"() {
    const [blocking, waited] = ["createComputePipeline", "createComputePipelineAsync"].map((name) => spy(GPUDevice.prototype, name));
    await attached(async ({ device, queue, gpu, a, b, increment }) => {
      const [few, others] = [storage(device, 16), storage(device, 16)];
      gpu.configure({ stopWithin: 5000 });
      queue.submit([increment(few, others), increment(others, few)]);
      equal([await read(device, few), waited.length], [[2, 2, 2, 2], 0]);
      queue.submit([increment(a, b), increment(b, a)]);
      equal([await read(device, a), blocking.length, waited.length], [all(2), 1, 1]);
    })();
  },

  async "the report names a delay that is longer than the bound"() {
    const { onSubmittedWorkDone } = GPUQueue.prototype;
    GPUQueue.prototype.onSubmittedWorkDone = function () { return onSubmittedWorkDone.call(this).then(() => sleep(30)); };
    await attached(async ({ device, queue, gpu, a, b, increment }) => {
      equal(gpu.report().longDelay, undefined);
      queue.submit([increment(a, b), increment(b, a)]);
      equal(await read(device, a), all(2));
      const { p99, stopTime } = gpu.report().longDelay;
      check(p99 > 8 && stopTime > p99, `a delay of ${p99}, and a stop time of ${stopTime}`);
      gpu.configure({ stopWithin: 600_000 });
      equal(gpu.report().longDelay, undefined);
    })();
  },

  async "saved costs spare a sliced copy for what was short, unless the bound is now too tight for it"() {
    const compiled = spy(GPUDevice.prototype, "createComputePipelineAsync");
    async function visit(stopWithin, costs) {
      const [device, before] = [await newDevice(), compiled.length];
      const gpu = await attach(device, { stopWithin, costs });
      const [a, b, increment] = [storage(device, 4 * WORDS), storage(device, 4 * WORDS), incrementer(device, 2000)];
      for (let round = 0; round < 4; round++) {
        device.queue.submit([increment(a, b), increment(b, a)]);
        equal(await read(device, a), all(2 * round + 2));
      }
      return { copies: compiled.length - before, costs: gpu.saveCosts() };
    }
    const first = await visit(60_000);
    equal([first.copies, (await visit(60_000, first.costs)).copies, (await visit(0.1, first.costs)).copies], [1, 0, 1]);
  },

  async "a method that the layer doesn't know is passed on in order"() {
    const { clearBuffer } = GPUCommandEncoder.prototype;
    const { writeBuffer } = GPUQueue.prototype;
    GPUCommandEncoder.prototype.clearFirstWord = function (buffer) { clearBuffer.call(this, buffer, 0, 4); };
    GPUQueue.prototype.fillBuffer = function (buffer, value) { writeBuffer.call(this, buffer, 0, all(value)); };
    await attached(async ({ device, queue, gpu, a, b, c, increment }) => {
      await gpu.pause();
      queue.submit([increment(a, b)]);
      queue.fillBuffer(a, 9);
      queue.submit([commands(device, (encoder) => {
        increment.encode(encoder, b, c);
        encoder.clearFirstWord(c);
      })]);
      gpu.resume();
      equal([await read(device, c), await read(device, a)], [all(2).fill(0, 0, 1), all(9)]);
    })();
  },

  async "install bounds every later device, and detach undoes it"() {
    const methods = () => [GPUAdapter.prototype.requestDevice, GPUBuffer.prototype.mapAsync, GPUTexture.prototype.destroy, GPUQueue.prototype.submit,
      GPUDevice.prototype.popErrorScope, GPUCommandEncoder.prototype.finish];
    const [before, earlier] = [methods(), await newDevice()];
    const gpu = await install({ stopWithin: 8 });
    check(/installed already/.test(await failure(() => install({ stopWithin: 8 }))), "installed twice");
    const devices = [await newDevice(), await newDevice()];
    check(gpu.devices.length === 2 && !gpu.devices.includes(earlier), "wrong devices");
    await gpu.pause();
    const reads = devices.map((device) => {
      const [a, b] = [storage(device, 4 * WORDS), storage(device, 4 * WORDS)];
      device.queue.submit([incrementer(device, 10)(a, b)]);
      return read(device, b);
    });
    equal(await Promise.race([...reads, sleep(100)]), undefined, "it ran in a pause");
    gpu.detach();
    equal(await Promise.all(reads), [all(1), all(1)]);
    check(methods().every((method, index) => method === before[index]) && !Object.hasOwn(devices[0].queue, "submit"), "hooks remain");
  },

  async "objects from before attach keep their order, and run whole"() {
    const device = await newDevice();
    const [a, b] = [storage(device, 4 * WORDS), storage(device, 4 * WORDS)];
    const pipeline = compile(device, `@group(0) @binding(0) var<storage> a: array<u32>; @group(0) @binding(1) var<storage, read_write> b: array<u32>;
      @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { b[id.x] = a[id.x] + 1u; }`);
    const group = bind(device, pipeline.getBindGroupLayout(0), a, b);
    const gpu = await attach(device, { stopWithin: 8 });
    device.queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [group], [WORDS]))]);
    device.queue.writeBuffer(a, 0, all(7));
    a.destroy();
    equal(await read(device, b), all(1));
    check(/created before attach/.test(gpu.report().warnings[0]), "no warning");
  },

  "a high job goes ahead of a low one, but not of work that it depends on": attached(async ({ device, gpu, a, b, c, d, increment }) => {
    const [low, high, dependent] = ["low", "high", "high"].map((priority) => gpu.createJob({ priority }));
    const [ended, e] = [[], storage(device, a.size)];
    await gpu.pause();
    for (let round = 0; round < 20; round++) void low.submit([increment(a, b), increment(b, a)]);
    void dependent.submit([increment(a, e)]);
    high.writeBuffer(c, 0, all(3));
    void high.submit([increment(c, d)]);
    gpu.resume();
    await Promise.all(Object.entries({ low, high, dependent }).map(([name, job]) => job.finish().then(() => ended.push(name))));
    equal([ended, await read(device, d), await read(device, e)], [["high", "low", "dependent"], all(4), all(41)]);
    check(/has finished/.test(await failure(() => low.submit([]))), "it went on");
  }),

  "an aborted job rejects with the reason, and spares the others": attached(async ({ device, gpu, a, b, c, d, increment }) => {
    const controller = new AbortController();
    const [doomed, spared] = [gpu.createJob({ signal: controller.signal }), gpu.createJob()];
    const pending = [doomed.submit([increment(a, b)]), doomed.onSubmittedWorkDone()].map((promise) => failure(() => promise));
    void spared.submit([increment(c, d)]);
    controller.abort("stop");
    await spared.finish();
    equal([...(await Promise.all(pending)), await failure(() => doomed.finish()), await read(device, d)], ["stop", "stop", "stop", all(1)]);
    check((await failure(() => read(device, b))) instanceof DroppedWorkError, "it was read");
  }),

  "work that a canvas took ahead doesn't let a write pass earlier work": attached(async ({ device, queue, gpu, a, b, c, increment }) => {
    const job = gpu.createJob({ priority: "low" });
    await gpu.pause();
    void job.submit([increment(a, b)]);
    void job.submit([increment(a, c)]);
    queue.writeBuffer(a, 0, all(5));
    canvasPainter(device, c);
    await sleep(10);
    gpu.resume();
    equal([await read(device, b), await read(device, a)], [all(1), all(5)]);
  }),

  "a bind group's entries may come from an iterator": attached(async ({ device, queue, a }) => {
    const pipeline = compile(device, "@group(0) @binding(0) var<storage, read_write> word: u32; @compute @workgroup_size(1) fn main() { word = 1u; }");
    const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: [{ binding: 0, resource: { buffer: a } }].values() });
    queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [group], [100]))]);
    queue.writeBuffer(a, 0, all(2));
    equal(await read(device, a), all(2));
  }),

  "an external texture is used at once, and its source is not looked into": attached(async ({ device, queue, gpu, a }) => {
    const canvas = new OffscreenCanvas(1, 1);
    Object.assign(canvas.getContext("2d"), { fillStyle: "#f00" }).fillRect(0, 0, 1, 1);
    const source = new VideoFrame(canvas, { timestamp: 0 });
    Object.defineProperty(source, "trap", { enumerable: true, get: () => check(false, "the source was copied") });
    const pipeline = compile(device, `@group(0) @binding(0) var frame: texture_external; @group(0) @binding(1) var<storage, read_write> red: u32;
      @compute @workgroup_size(1) fn main() { red = u32(round(textureLoad(frame, vec2u()).r)); }`);
    await gpu.pause();
    const group = bind(device, pipeline.getBindGroupLayout(0), device.importExternalTexture({ source }), a);
    queue.submit([commands(device, (encoder) => dispatch(encoder, pipeline, [group], [1]))]);
    source.close();
    gpu.resume();
    equal(await read(device, a, 4), [1]);
  }),

  "a frame job runs only when it is pumped": attached(async ({ device, gpu, a, b, increment }) => {
    const job = gpu.createFrameJob();
    void job.submit([increment(a, b), increment(b, a)]);
    await sleep(100);
    equal(gpu.report().batches, 0);
    while (!job.isEmpty) {
      job.pump(4);
      await sleep(8);
    }
    await job.finish();
    equal(await read(device, a), all(2));
  }),

  "a duty idles, and costs are saved and loaded": attached(async ({ device, queue, gpu, a, b, increment }) => {
    gpu.configure({ duty: 0.5 });
    queue.submit([increment(a, b), increment(b, a)]);
    equal(await read(device, a), all(2));
    check(gpu.timeline().split("\n").slice(2, -1).some((row) => row.split(",").at(-1) > 0), "no idle in the timeline");
    const costs = gpu.saveCosts();
    const [loaded, refused] = [await attach(await newDevice(), { stopWithin: 8, costs }), await attach(await newDevice(), { stopWithin: 8, costs: costs.slice(0, -4) })];
    equal([loaded.saveCosts(), loaded.report().warnings, costs.includes("end 0")], [costs, [], false]);
    check(/cut short/.test(refused.report().warnings[0]), "no warning");
    for (const handle of [loaded, refused]) handle.detach();
  }),

  async "each misuse gets its cause"() {
    const device = await newDevice();
    const gpu = await attach(device, { stopWithin: 16 });
    const refusals = [
      [() => attach(undefined, { stopWithin: 16 }), "takes a GPUDevice"],
      [() => attach(device), "must be an object"],
      [() => attach(device, { stopWithin: "16" }), 'stopWithin must be a number of milliseconds from 0.1 to 3600000, and is "16"'],
      [() => attach(device, { stopWithin: NaN }), "and is NaN"],
      [() => attach(device, { stopwithin: 16 }), 'no option "stopwithin"'],
      [() => attach(device, { stopWithin: 16 }), "attached already"],
      [() => gpu.configure({ duty: 70 }), "duty must be a share"],
      [() => gpu.run(Promise.resolve()), "takes a function"],
      [() => gpu.run(() => 1, { signal: new AbortController() }), "must be an AbortSignal"],
      [() => attach(device, { stopWithin: 16, allowSlices: "main" }), "allowSlices must be an array"],
      [() => gpu.discard(), "discard takes the device"],
      [() => gpu.createJob({ priority: "urgent" }), '"low", "normal" or "high"'],
      [() => (gpu.detach(), gpu.report()), "has been detached"],
      ...["pause", "resume", "detach", "run", "discard", "createJob", "timeline"].map((name) => [() => gpu[name](), "has been detached"]),
    ];
    for (const [call, cause] of refusals) {
      const { message } = await failure(call);
      check(message.includes(cause), message);
    }
    (await attach(device, { stopWithin: 16 })).detach();
  },
};
