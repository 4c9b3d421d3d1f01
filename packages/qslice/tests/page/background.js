// The background queue, and one bound over several devices.

import { install } from "../../dist/index.js";
import { all, attached, canvasPainter, spy, WORDS } from "./case-kit.js";
import { check, commands, equal, failure, incrementer, newDevice, read, sleep, storage } from "./kit.js";

export const cases = {
  "the device's queue passes paused background work that only reads the same buffer": attached(async ({ device, queue, gpu, a, b, c, increment }) => {
    const background = gpu.backgroundQueue();
    check(background instanceof GPUQueue && background === gpu.backgroundQueue(device), "it is no queue, or not the only one");
    await background.pause();
    background.submit([increment(a, b)]);
    let isDone = false;
    const done = background.onSubmittedWorkDone().then(() => (isDone = true));
    queue.submit([increment(a, c)]);
    equal(await read(device, c), all(1));
    await queue.onSubmittedWorkDone();
    equal([isDone, background.report().batches, canvasPainter(device, c), gpu.report().forcedSubmits], [false, 0, 1, 0]);
    background.resume();
    await done;
    equal(await read(device, b), all(1));
    check(background.report().batches > 0 && background.report().batches < gpu.report().batches, "it has no report of its own");
  }),

  "only the background work that other work waits for runs in its pause": attached(async ({ device, queue, gpu, a, b, c, d, increment }) => {
    const background = gpu.backgroundQueue();
    background.configure({ duty: 0.01 });
    await background.pause();
    background.submit([increment(a, b)]);
    queue.writeBuffer(a, 0, all(7));
    background.submit([increment(a, c)]);
    await sleep(20);
    equal(background.report().batches, 0, "a write was taken for a reason to run");
    queue.submit([increment(b, d)]);
    equal(await read(device, d), all(2));
    let isDone = false;
    void background.onSubmittedWorkDone().then(() => (isDone = true));
    await sleep(50);
    check(!isDone, "later work ran too");
    equal(await read(device, c), all(8));
  }),

  "a device that has been moved to the background keeps its order": attached(async ({ device, queue, gpu, a, b, c, increment }) => {
    queue.submit([increment(a, b)]);
    const background = gpu.moveToBackground(device);
    await background.pause();
    queue.submit([increment(b, c)]);
    await sleep(50);
    equal(background.report().batches, 0);
    background.resume();
    equal(await read(device, c), all(2));
    check(background.report().batches > 0, "it ran on the device's own queue");
  }),

  "a wrong duty is refused": attached(async ({ gpu }) => {
    for (const options of [{ duty: 0 }, { duty: "half" }, { stopWithin: 1 }]) {
      check(/duty/.test(await failure(() => gpu.backgroundQueue().configure(options))), JSON.stringify(options));
    }
  }),

  "a copy whose source offset is null starts at zero": attached(async ({ device, queue, a, b }) => {
    queue.writeBuffer(a, 0, all(3));
    queue.submit([commands(device, (encoder) => encoder.copyBufferToBuffer(a, null, b, 0, 4 * WORDS))]);
    equal(await read(device, b), all(3));
  }),

  async "install has one scheduler for its devices, and one can be left out"() {
    const submits = spy(GPUQueue.prototype, "submit");
    const gpu = await install({ stopWithin: 8 });
    const devices = [await newDevice(), await newDevice(), await newDevice()];
    gpu.leaveOut(devices[2]);
    equal(gpu.devices.length, 2);
    await gpu.pause();
    const results = devices.map((device) => {
      const [input, output] = [storage(device, 4 * WORDS), storage(device, 4 * WORDS)];
      device.queue.submit([incrementer(device, 2000)(input, output)]);
      return read(device, output);
    });
    equal(await results[2], all(1));
    equal(submits.filter(([buffers]) => buffers.length > 0).length, 2);
    gpu.resume();
    equal(await Promise.all(results), [all(1), all(1), all(1)]);
    // A new device has run nothing, and its scheduler knows the others' work.
    const [learned, newcomer] = [gpu.saveCosts(devices[0]), await newDevice()];
    equal(gpu.saveCosts(newcomer), learned);
    // The loss of one device spares the other's work.
    const [input, output] = [storage(devices[1], 4 * WORDS), storage(devices[1], 4 * WORDS)];
    devices[0].queue.submit([incrementer(devices[0], 2000)(storage(devices[0], 4 * WORDS), storage(devices[0], 4 * WORDS))]);
    devices[1].queue.submit([incrementer(devices[1], 2000)(input, output)]);
    await sleep(5);
    devices[0].destroy();
    equal(await read(devices[1], output), all(1));
    gpu.detach();
  },
};
