// Aborts, which drop nothing, and discards.

import { DroppedWorkError, install } from "../../dist/index.js";
import { all, attached, canvasPainter, WORDS } from "./case-kit.js";
import { bind, check, commands, compile, dispatch, equal, failure, incrementer, newDevice, read, staging, storage } from "./kit.js";

/** Runs `work` with all of it held, discards it, and waits until it has returned. */
async function discarded(gpu, device, work) {
  await gpu.pause();
  const running = failure(() => gpu.run(async () => (work(), device.queue.onSubmittedWorkDone())));
  gpu.discard(device);
  gpu.resume();
  check((await running) instanceof DroppedWorkError, "the run went on");
  await gpu.run(() => undefined);
}

const isRefused = async (call) => (await Promise.allSettled([(async () => call())()]))[0].reason instanceof DroppedWorkError;

export const cases = {
  "an aborted run rejects at once, and its function sees right data": attached(async ({ device, queue, gpu, a, b, increment }) => {
    const controller = new AbortController();
    let result;
    await gpu.pause();
    const running = failure(() => gpu.run(() => (queue.submit([increment(a, b), increment(b, a)]), (result = read(device, a))), { signal: controller.signal }));
    controller.abort("stop");
    equal(await running, "stop", "it waited for the GPU");
    gpu.resume();
    equal(await result, all(2));
  }),

  "new work goes ahead of an aborted run's, unless it needs that": attached(async ({ device, queue, gpu, a, b, c, d, increment }) => {
    const [controller, ended, e] = [new AbortController(), [], storage(device, a.size)];
    await gpu.pause();
    await failure(() => gpu.run(() => {
      for (let round = 0; round < 20; round++) queue.submit([increment(a, b), increment(b, a)]);
      controller.abort();
    }, { signal: controller.signal }));
    queue.submit([increment(a, e)]);
    const dependent = read(device, e).finally(() => ended.push("dependent"));
    queue.submit([increment(c, d)]);
    const unrelated = read(device, d).finally(() => ended.push("unrelated"));
    const done = queue.onSubmittedWorkDone().then(() => ended.includes("unrelated"));
    gpu.resume();
    equal([await dependent, await unrelated, await done, ended], [all(41), all(1), true, ["unrelated", "dependent"]]);
  }),

  async "neither an abort nor a discard touches another device"() {
    const gpu = await install({ stopWithin: 8 });
    const devices = [await newDevice(), await newDevice()];
    const step = (device) => {
      const [a, b] = [storage(device, 4 * WORDS), storage(device, 4 * WORDS)];
      device.queue.submit([incrementer(device, 10)(a, b)]);
      return () => read(device, b);
    };
    let results;
    await discarded(gpu, devices[0], () => (results = devices.map(step)));
    equal([await isRefused(results[0]), await results[1]()], [true, all(1)]);
    const controller = new AbortController();
    const [aborted, other] = [failure(() => gpu.run(() => step(devices[0])(), { signal: controller.signal })), gpu.run(() => step(devices[0])())];
    results = devices.map(step);
    controller.abort("stop");
    equal([await aborted, await other, await results[0](), await results[1]()], ["stop", all(1), all(1), all(1)]);
    gpu.detach();
  },

  "a run that follows an abort at once is not dropped, even after a pause": attached(async ({ device, queue, gpu, a, b, increment }) => {
    const controller = new AbortController();
    const work = () => (queue.submit([increment(a, b)]), read(device, b));
    await gpu.pause();
    const first = failure(() => gpu.run(work, { signal: controller.signal }));
    controller.abort("stop");
    const second = gpu.run(work);
    equal(await first, "stop");
    gpu.resume();
    equal(await second, all(1));
  }),

  "a discard is refused where the device is shared": attached(async ({ device, queue, gpu, a, b, c, increment }) => {
    await gpu.pause();
    const runs = [[a, b], [b, c]].map(([from, to]) => gpu.run(() => (queue.submit([increment(from, to)]), read(device, to))));
    check(/2 calls of run are open/.test(await failure(() => gpu.discard(device))), "beside a second run");
    gpu.resume();
    equal(await Promise.all(runs), [all(1), all(2)]);
    canvasPainter(device, c);
    queue.submit([increment(c, a)]);
    check(/draws to a canvas/.test(await failure(() => gpu.discard(device))), "beside a canvas");
    equal(await read(device, a), all(3));
  }),

  "a discard spares jobs, and what came before the run": attached(async ({ device, queue, gpu, a, b, c, d, increment }) => {
    await gpu.pause();
    queue.submit([increment(a, b)]);
    await discarded(gpu, device, () => {
      void gpu.createJob().submit([increment(a, c)]);
      queue.submit([increment(a, d)]);
    });
    equal([await read(device, b), await read(device, c), await isRefused(() => read(device, d))], [all(1), all(1), true]);
    check(await isRefused(() => canvasPainter(device, d)), "dropped work was shown");
  }),

  "what was discarded fails its readers, until it is written again": attached(async ({ device, queue, gpu, a, b, c, d, increment }) => {
    await discarded(gpu, device, () => {
      queue.writeBuffer(a, 0, all(5));
      queue.submit([commands(device, (encoder) => {
        increment.encode(encoder, a, b);
        encoder.copyBufferToBuffer(a, 0, d, 0, d.size);
      })]);
      return read(device, b);
    });
    equal([await read(device, a), await read(device, d)], [all(5), all(5)], "uploads and copies are kept");
    check((await failure(() => increment(b, c))) instanceof DroppedWorkError, "a dispatch");
    queue.submit([commands(device, (encoder) => encoder.copyBufferToBuffer(b, 0, c, 0, c.size))]);
    check((await failure(() => read(device, c))) instanceof DroppedWorkError, "outside run");
    check(/create its model or session again/.test(await failure(() => gpu.run(() => read(device, c)))), "inside run");
    queue.submit([increment(a, b), increment(b, c)]);
    equal(await gpu.run(() => read(device, c)), all(7));
  }),

  "a kernel that adds to dropped work doesn't hide it": attached(async ({ device, queue, gpu, a, b, increment }) => {
    await discarded(gpu, device, () => queue.submit([increment(a, b)]));
    const adder = compile(device, `@group(0) @binding(0) var<storage, read_write> sum: array<u32>;
      @compute @workgroup_size(1) fn main() { sum[0] += 1u; }`);
    const add = (encoder) => dispatch(encoder, adder, [bind(device, adder.getBindGroupLayout(0), b)], [1]);
    await Promise.allSettled([gpu.run(() => queue.submit([commands(device, add)]))]);
    check((await failure(() => read(device, b))) instanceof DroppedWorkError, "it was read");
  }),

  "a write, a copy and a clear lift marks from exactly their bytes": attached(async ({ device, queue, gpu, a, b, c, increment }) => {
    const readAt = async (offset, size) => {
      const copy = staging(device, size);
      queue.submit([commands(device, (encoder) => encoder.copyBufferToBuffer(b, offset, copy, 0, size))]);
      await copy.mapAsync(GPUMapMode.READ);
    };
    await discarded(gpu, device, () => queue.submit([increment(a, b)]));
    queue.writeBuffer(b, 0, new Uint32Array(1));
    queue.submit([commands(device, (encoder) => (encoder.copyBufferToBuffer(a, 0, b, 16, 8), encoder.clearBuffer(b, 24, 8)))]);
    const ranges = [[0, 4], [16, 16], [0, 8], [12, 8], [28, 8], [0, b.size]];
    equal(await Promise.all(ranges.map((range) => isRefused(() => readAt(...range)))), [false, false, true, true, true, true]);
    check(await isRefused(() => (queue.submit([increment(b, c)]), read(device, c))), "a shader read the rest");
  }),

  "a shader may be given a pooled buffer of which only the start was written again": attached(async ({ device, queue, gpu, a, b, increment }) => {
    const half = storage(device, b.size / 2);
    await discarded(gpu, device, () => queue.submit([increment(a, b)]));
    queue.writeBuffer(b, 0, all(5), 0, WORDS / 2);
    queue.submit([increment(b, half)]);
    equal([await read(device, half), await isRefused(() => read(device, b))], [all(6).subarray(WORDS / 2), true]);
  }),

  "a write to a texture lifts marks from exactly its texels": attached(async ({ device, queue, gpu, a, b, increment }) => {
    const texture = device.createTexture({ size: [8, 8], format: "r32uint", usage: GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST });
    await discarded(gpu, device, () => {
      queue.submit([increment(a, b), commands(device, (encoder) => encoder.copyBufferToTexture({ buffer: b, bytesPerRow: 256 }, { texture }, [8, 8]))]);
    });
    queue.writeTexture({ texture, origin: [2, 2] }, all(1), { bytesPerRow: 16 }, [4, 4]);
    const readAt = (origin) => {
      const copy = staging(device, 1024);
      queue.submit([commands(device, (encoder) => encoder.copyTextureToBuffer({ texture, origin }, { buffer: copy, bytesPerRow: 256 }, [4, 4]))]);
      return copy.mapAsync(GPUMapMode.READ);
    };
    equal(await Promise.all([[2, 2], [1, 2], { x: 2, y: 3 }].map((origin) => isRefused(() => readAt(origin)))), [false, true, true]);
  }),

  "a job's dropped work is refused to its reader, and fails no run": attached(async ({ device, gpu, a, b, increment }) => {
    const controller = new AbortController();
    gpu.createJob({ signal: controller.signal }).submit([increment(a, b)]).catch(() => undefined);
    controller.abort();
    equal(await gpu.run(() => isRefused(() => read(device, b))), true);
  }),
};
