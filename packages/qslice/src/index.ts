// qslice bounds how long WebGPU work keeps the GPU from anything else, with the same results.

import type { Handle, Options } from "./api.js";
import { loadCore } from "./core.js";
import { LayerSet } from "./handle.js";
import { Hooks } from "./hooks.js";
import { show } from "./options.js";

export * from "./api.js";

let isInstalled = false;

/**
 * Bounds all later work on a device. Call it before the program creates its pipelines, since only
 * those can be sliced.
 */
export async function attach(device: GPUDevice, options: Options): Promise<Handle> {
  if (typeof (device as Partial<GPUDevice> | null | undefined)?.createCommandEncoder !== "function") {
    throw new TypeError(`qslice: attach takes a GPUDevice from adapter.requestDevice(), and was given ${show(device)}`);
  }
  const handle = new LayerSet(options);
  await loadCore();
  handle.add(device);
  return handle;
}

/** Bounds every device that is requested from now on, on this page or in this worker. */
export async function install(options: Options): Promise<Handle> {
  const handle = new LayerSet(options);
  if (typeof GPUAdapter !== "function") {
    if (options.optional) return handle;
    throw new Error("qslice: there is no WebGPU here. A page needs a browser that has it, and HTTPS or localhost. In Node, " +
      'first do `Object.assign(globalThis, globals)` with the globals of the "webgpu" package. To go on without, pass `optional: true`');
  }
  if (isInstalled) throw new Error("qslice: it is installed already. Use that handle, or detach it first");
  isInstalled = true;
  const [hooks, loaded] = [new Hooks(), loadCore()];
  const real = Reflect.get(GPUAdapter.prototype, "requestDevice");
  hooks.replace(GPUAdapter.prototype, "requestDevice", async function (this: GPUAdapter, ...args: [GPUDeviceDescriptor?]): Promise<GPUDevice> {
    const [device] = await Promise.all([real.apply(this, args), loaded]);
    handle.add(device);
    return device;
  });
  handle.onDetach = () => {
    hooks.remove();
    isInstalled = false;
  };
  await loaded.catch((error: unknown) => {
    handle.detach();
    throw error;
  });
  return handle;
}
