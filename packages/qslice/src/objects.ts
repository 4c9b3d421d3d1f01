// What qslice remembers of the objects that a program creates.

import { resources } from "./core.js";
import { type Hooks, type Method, Slot, snapshot } from "./hooks.js";
import { record, type Recording } from "./recording.js";

export interface Usage {
  readonly reads: boolean;
  readonly writes: boolean;
}

export class ShaderInfo {
  #declared?: { hash: number; usages?: Map<number, Usage>[] };

  constructor(readonly code: string) {}

  /** A hash of the source, and the usage of each binding of each group if that can be told. */
  get declared(): { hash: number; usages?: Map<number, Usage>[] } {
    if (this.#declared) return this.#declared;
    const words = resources(this.code);
    const usages: Map<number, Usage>[] = [];
    for (let at = 0; words && at < words.length; at += 4) {
      const [group = 0, binding = 0, reads, writes] = words.subarray(at, at + 4);
      (usages[group] ??= new Map()).set(binding, { reads: reads === 1, writes: writes === 1 });
    }
    return (this.#declared = { hash: hashText(this.code), usages: words && usages });
  }
}

export interface PipelineInfo {
  readonly shader: ShaderInfo;
  readonly descriptor: GPUComputePipelineDescriptor;
}

export interface GroupInfo {
  readonly layout: GPUBindGroupLayout;
  readonly entries: readonly GPUBindGroupEntry[];
}

export const pipelines = new Slot<PipelineInfo>();
export const groups = new Slot<GroupInfo>();
export const layoutEntries = new Slot<readonly GPUBindGroupLayoutEntry[]>();
/** The pipeline whose automatic layout this is. */
export const layoutOwners = new Slot<GPUComputePipeline>();
export const pipelineLayouts = new Slot<GPUPipelineLayoutDescriptor>();
export const samplers = new Slot<true>();
/** Who saw a buffer, a texture or a query set being created, and so all that refers to it too. */
export const creators = new Slot<object>();
/** A canvas's texture or an external one, which is gone once the task ends. */
export const expiring = new Slot<true>();
const shaders = new Slot<ShaderInfo>();

/** FNV-1a. */
export function hashText(text: string, hash = 0x811c9dc5): number {
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}

function rememberPipeline(pipeline: GPUComputePipeline, descriptor: GPUComputePipelineDescriptor): GPUComputePipeline {
  const shader = shaders.get(descriptor.compute.module);
  if (!shader) return pipeline;
  pipelines.set(pipeline, { shader, descriptor });
  if (descriptor.layout === "auto") {
    const real = pipeline.getBindGroupLayout.bind(pipeline);
    const value = (index: number): GPUBindGroupLayout => {
      const layout = real(index);
      layoutOwners.set(layout, pipeline);
      return layout;
    };
    Object.defineProperty(pipeline, "getBindGroupLayout", { value, writable: true, configurable: true });
  }
  return pipeline;
}

export function watchCreations(device: GPUDevice, hooks: Hooks, creator: object, callObserver: () => Recording["observer"]): void {
  const observe = <Argument>(name: keyof GPUDevice, observer: (result: never, argument: Argument) => void): void => {
    hooks.observe(device, name, observer);
  };
  for (const name of ["createBuffer", "createTexture", "createQuerySet"] as const) {
    observe(name, (resource) => creators.set(resource, creator));
  }
  for (const name of ["createCommandEncoder", "createRenderBundleEncoder"] as const) {
    observe(name, (encoder) => record(encoder, device, callObserver()));
  }
  observe("createSampler", (sampler) => samplers.set(sampler, true));
  observe("importExternalTexture", (texture) => expiring.set(texture, true));
  observe("createShaderModule", (module, { code }: GPUShaderModuleDescriptor) => shaders.set(module, new ShaderInfo(`${code}`)));
  observe("createBindGroupLayout", (layout, { entries }: GPUBindGroupLayoutDescriptor) => layoutEntries.set(layout, entries));
  observe("createPipelineLayout", (layout, descriptor: GPUPipelineLayoutDescriptor) => pipelineLayouts.set(layout, descriptor));
  observe("createBindGroup", (group, { layout, entries }: GPUBindGroupDescriptor) => groups.set(group, { layout, entries }));
  observe("createComputePipeline", (pipeline, descriptor: GPUComputePipelineDescriptor) => rememberPipeline(pipeline, descriptor));

  const createAsync = Reflect.get(device, "createComputePipelineAsync") as Method;
  hooks.replace(device, "createComputePipelineAsync", async (descriptor: GPUComputePipelineDescriptor) => {
    const copy = snapshot(descriptor);
    return rememberPipeline((await createAsync.call(device, descriptor)) as GPUComputePipeline, copy);
  });
}
