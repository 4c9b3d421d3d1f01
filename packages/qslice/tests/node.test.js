// What only Node shows: that devices are collected, and queues that are a new object at each read.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { attach, install } from "../dist/index.js";
import { incrementer, read, sleep, storage } from "./page/kit.js";
import { useSwiftShader } from "../tools/swiftshader.js";

useSwiftShader();
const { create, globals } = await import("webgpu");
Object.assign(globalThis, globals, { instance: create([]) });
// The instance keeps the process alive.
after(() => setTimeout(() => process.exit(), 100));
const newDevice = async () => (await globalThis.instance.requestAdapter()).requestDevice();
setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

async function survivors(bound) {
  const use = async () => {
    const device = await newDevice();
    await bound(device);
    const [a, b] = [storage(device, 400), storage(device, 400)];
    device.queue.submit([incrementer(device, 10)(a, b)]);
    await read(device, b);
    return new WeakRef(device);
  };
  const devices = [];
  while (devices.length < 8) devices.push(await use());
  const count = () => devices.filter((device) => device.deref()).length;
  for (let round = 0; round < 100 && count() > 1; round++) {
    await sleep(50);
    collect();
  }
  return count();
}

test("a dropped device is collected, after attach and under install", async () => {
  assert(await survivors((device) => attach(device, { stopWithin: 16 })) <= 1);
  const gpu = await install({ stopWithin: 16 });
  assert(await survivors(() => undefined) <= 1);
  gpu.detach();
});

test("a queue that was read before attach keeps the order", async () => {
  const device = await newDevice();
  const [early, other] = [device.queue, device.queue];
  const gpu = await attach(device, { stopWithin: 16 });
  const [a, b, c, increment] = [storage(device, 8), storage(device, 8), storage(device, 8), incrementer(device, 10)];
  await gpu.pause();
  device.queue.submit([increment(a, b)]);
  early.submit([increment(b, c)]);
  other.writeBuffer(a, 0, Uint32Array.of(7, 7));
  gpu.resume();
  assert.deepEqual([...(await read(device, c)), ...(await read(device, a))], [2, 2, 7, 7]);
  device.destroy();
});
