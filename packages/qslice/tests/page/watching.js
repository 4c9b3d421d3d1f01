// Warnings, progress and the overlay.

import { attach } from "../../dist/index.js";
import { showOverlay } from "../../dist/overlay.js";
import { attached, spy, WORDS } from "./case-kit.js";
import { check, equal, failure, newDevice, sleep, storage } from "./kit.js";

export const cases = {
  async "each warning reaches the console once, or the program's callback"() {
    const [printed, given] = [spy(console, "warn"), []];
    for (const onWarning of [undefined, (message) => given.push(message)]) {
      const gpu = await attach(await newDevice(), { stopWithin: 8, costs: "no costs", onWarning });
      await sleep(0);
      equal([printed.length, gpu.report().warnings.length], [1, 1]);
      gpu.detach();
    }
    equal(printed, [[`qslice: ${given}`]]);
    check(/onWarning must be a function/.test(await failure(async () => attach(await newDevice(), { stopWithin: 8, onWarning: true }))), "it took no function");
  },

  "progress rises within a long submit, and ends at the last": attached(async ({ device, queue, gpu, increment }) => {
    const [seen, [a, b, c]] = [[], [0, 1, 2].map(() => storage(device, 16 * WORDS))];
    const stop = gpu.onProgress((progress) => seen.push(progress));
    queue.submit([increment(a, b)]);
    queue.submit([increment(b, c)]);
    await queue.onSubmittedWorkDone();
    await gpu.pause();
    await sleep(0);
    const done = seen.map(({ submitsDone }) => submitsDone);
    equal([done, seen.length, done.at(-1), seen.at(-1).submits], [done.toSorted((x, y) => x - y), gpu.report().batches, 2, 2]);
    check(done.some((it) => it > 0 && it < 1) && seen.every((it) => it.stopTime >= 0 && it.label === "dispatch"), JSON.stringify(seen));
    stop();
    gpu.resume();
    queue.submit([increment(a, b)]);
    await queue.onSubmittedWorkDone();
    await gpu.pause();
    equal(seen.length, done.length);
  }),

  "the overlay shows the batches, and can be taken away": attached(async ({ queue, gpu, a, b, increment }) => {
    const hide = showOverlay(gpu);
    queue.submit([increment(a, b)]);
    await queue.onSubmittedWorkDone();
    await gpu.pause();
    const overlay = document.querySelector("aside");
    while (!overlay.textContent.startsWith(`qslice: ${gpu.report().batches} batches`)) await sleep(50);
    const pixels = overlay.querySelector("canvas").getContext("2d").getImageData(0, 0, 180, 36).data;
    check(new Set(new Uint32Array(pixels.buffer)).size > 2, "it has no bars");
    hide();
    equal(document.querySelector("aside"), null);
  }),
};
