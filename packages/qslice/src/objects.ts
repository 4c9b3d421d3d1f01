// What qslice remembers of the objects that a program creates.

import { checkDraws, resources } from "./core.js";
import { hookMethod, type Interceptor, invoke, isObject, prototypeOf, slot } from "./hooks.js";
import { record, type Recording } from "./recording.js";
import { snapshot } from "./snapshot.js";

export interface Usage {
  readonly reads: boolean;
  readonly writes: boolean;
}

export class ShaderInfo {
  #hash?: number;
  #declared?: { usages?: Map<number, Usage>[] };

  constructor(readonly code: string) {}

  get hash(): number {
    return (this.#hash ??= hashText(this.code));
  }

  /** The usage of each binding of each group, if that can be told. */
  get declared(): { usages?: Map<number, Usage>[] } {
    if (this.#declared) return this.#declared;
    const words = resources(this.code);
    const usages: Map<number, Usage>[] = [];
    for (let at = 0; words && at < words.length; at += 4) {
      const [group = 0, binding = 0, reads, writes] = words.subarray(at, at + 4);
      (usages[group] ??= new Map()).set(binding, { reads: reads === 1, writes: writes === 1 });
    }
    return (this.#declared = { usages: words && usages });
  }
}

export interface PipelineInfo {
  readonly shader: ShaderInfo;
  readonly descriptor: GPUComputePipelineDescriptor;
}

type Stage = [shader: ShaderInfo | undefined, entryPoint: string | undefined];

export class RenderPipelineInfo {
  #stages?: { loops: number; refusal: string };
  /** It is the same in every run of the program. */
  readonly hash: number;

  /** The vertex stage, and the fragment stage if there is one. */
  constructor(private readonly given: readonly Stage[]) {
    this.hash = given.reduce((hash, [shader, entryPoint = ""]) => hashText(entryPoint, hash ^ (shader?.hash ?? 0)), 0);
  }

  /** A bit for each stage that may loop, and why a pass with this pipeline can't be cut, or the empty string. */
  get stages(): { loops: number; refusal: string } {
    if (this.#stages) return this.#stages;
    try {
      const loops = this.given.map(([shader, entryPoint], index) => Number(checkDraws(shader?.code ?? "", entryPoint, index > 0)) << index);
      return (this.#stages = { loops: loops.reduce((a, b) => a | b), refusal: "" });
    } catch (error) {
      return (this.#stages = { loops: 2, refusal: (error as Error).message });
    }
  }
}

export interface GroupInfo {
  readonly layout: GPUBindGroupLayout;
  readonly entries: readonly GPUBindGroupEntry[];
}

export const pipelines = slot<PipelineInfo>();
export const renderPipelines = slot<RenderPipelineInfo>();
export const groups = slot<GroupInfo>();
export const layoutEntries = slot<readonly GPUBindGroupLayoutEntry[]>();
/** The pipeline whose automatic layout this is. */
export const layoutOwners = slot<GPUComputePipeline>();
export const pipelineLayouts = slot<GPUPipelineLayoutDescriptor>();
/** Who saw a buffer, a texture or a query set being created, and so all that refers to it too. */
export const creators = slot<object>();
const shaders = slot<ShaderInfo>();

/** FNV-1a. */
export function hashText(text: string, hash = 0x811c9dc5): number {
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}

function rememberPipeline(pipeline: GPUComputePipeline, descriptor: GPUComputePipelineDescriptor): GPUComputePipeline {
  const shader = shaders.get(descriptor.compute.module);
  if (!shader) return pipeline;
  pipelines.set(pipeline, { shader, descriptor });
  hookMethod(prototypeOf(pipeline), "getBindGroupLayout", (real) => function (this: GPUComputePipeline, ...args: unknown[]): unknown {
    const layout = real.apply(this, args) as GPUBindGroupLayout;
    if (pipelines.get(this)?.descriptor.layout === "auto") layoutOwners.set(layout, this);
    return layout;
  });
  return pipeline;
}

export function watchCreations(device: Interceptor<GPUDevice>, creator: object, callObserver: () => Recording["observer"]): void {
  const observe = (name: keyof GPUDevice, observer: (result: never) => unknown): void => {
    device.replace(name, (...args: unknown[]) => {
      const result = invoke(device.real, name, args);
      observer(result as never);
      return result;
    });
  };
  /** `observer` also gets a copy of the descriptor, and gives the result. */
  const describe = <Descriptor>(name: keyof GPUDevice, observer: (result: never, descriptor: Descriptor) => unknown): void => {
    device.replace(name, (...args: unknown[]) => {
      const copy = snapshot(args, name);
      const result = invoke(device.real, name, copy);
      return observer(result as never, copy[0] as Descriptor) ?? result;
    });
  };
  for (const name of ["createBuffer", "createTexture", "createQuerySet"] as const) {
    observe(name, (resource) => creators.set(resource, creator));
  }
  for (const name of ["createCommandEncoder", "createRenderBundleEncoder"] as const) {
    observe(name, (encoder) => record(encoder, creator, callObserver()));
  }
  for (const name of ["createRenderPipeline", "createRenderPipelineAsync"] as const) {
    device.replace(name, (...args: [GPURenderPipelineDescriptor]) => {
      const result = invoke(device.real, name, args) as object;
      const stages = [args[0]?.vertex, args[0]?.fragment].flatMap((stage): Stage[] => (isObject(stage?.module) ? [[shaders.get(stage.module), stage.entryPoint]] : []));
      const remember = (pipeline: object): object => {
        if (stages.every(([shader]) => shader)) renderPipelines.set(pipeline, new RenderPipelineInfo(stages));
        return pipeline;
      };
      return name.endsWith("Async") ? (result as Promise<object>).then(remember) : remember(result);
    });
  }
  describe("createShaderModule", (module, { code }: GPUShaderModuleDescriptor) => void shaders.set(module, new ShaderInfo(`${code}`)));
  describe("createBindGroupLayout", (layout, { entries }: GPUBindGroupLayoutDescriptor) => void layoutEntries.set(layout, entries));
  describe("createPipelineLayout", (layout, descriptor: GPUPipelineLayoutDescriptor) => void pipelineLayouts.set(layout, descriptor));
  describe("createBindGroup", (group, { layout, entries }: GPUBindGroupDescriptor) => void groups.set(group, { layout, entries }));
  describe("createComputePipeline", rememberPipeline);
  describe("createComputePipelineAsync", (pending: Promise<GPUComputePipeline>, descriptor: GPUComputePipelineDescriptor) => {
    return pending.then((pipeline) => rememberPipeline(pipeline, descriptor));
  });
}
