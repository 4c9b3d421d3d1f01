// A command buffer as steps, between which it can be cut.

import { type Access, access, addAll, addGroup, READ, READ_WRITE, textureAccess, UNUSED, WRITE } from "./accesses.js";
import { bufferRanges, type CopySide } from "./copies.js";
import { slot } from "./hooks.js";
import { hashText, pipelines, renderPipelines } from "./objects.js";
import { sizeOfPass } from "./passes.js";
import type { Plan } from "./plans.js";
import { type Call, recordings } from "./recording.js";
import { extentOf, rows } from "./regions.js";

export interface Cost {
  /** Steps of one kind cost in proportion to their work. */
  readonly kind: string;
  readonly work: number;
}

interface Cuttable extends Cost {
  readonly accesses: Access[];
  /** How it is cut, once that has been asked. Null if it isn't. */
  plan?: Plan | null;
}

/** A copy, a clear or a render pass. */
export interface Commands extends Cuttable {
  readonly calls: Call[];
  readonly pass?: undefined;
}

export interface ComputePass {
  readonly descriptor: GPUComputePassDescriptor;
  first?: Dispatch;
  last?: Dispatch;
}

/** A dispatch, with all the state that it needs in a pass of its own. */
export interface Dispatch extends Cuttable {
  readonly pass: ComputePass;
  readonly pipeline: GPUComputePipeline;
  readonly bindings: readonly (Binding | undefined)[];
  readonly immediates: readonly Call[];
  readonly call: Call;
  /** Undefined if it is indirect. */
  readonly grid?: readonly [number, number, number];
}

export type Binding = readonly [index: number, group: GPUBindGroup | null, offsets?: number[]];
export type Step = Commands | Dispatch;

export interface Contents {
  readonly steps: Step[];
  /** What it refers to outside its steps. */
  readonly mentions: Access[];
  /** False if it has a call that qslice doesn't know. */
  canBeCut: boolean;
  /** Whether it runs a render bundle whose encoder is older than the layer, and so may use anything. */
  hasUnknownBundle?: boolean;
}

const DEBUG_CALLS = new Set(["pushDebugGroup", "popDebugGroup", "insertDebugMarker"]);
/** A larger index makes its pass invalid. */
const MOST_GROUPS = 64;
const pipelineNames = slot<string>();
let unseenPipelines = 0;

/** The label or the entry point, with a hash that is the same in every run of the program. */
export function nameOf(pipeline: GPUComputePipeline): string {
  const known = pipelineNames.get(pipeline);
  if (known) return known;
  const info = pipelines.get(pipeline);
  const { entryPoint, constants } = info?.descriptor.compute ?? {};
  const hash = info ? hashText(JSON.stringify([entryPoint, constants]), info.shader.hash) : ++unseenPipelines;
  return pipelineNames.set(pipeline, `${pipeline.label.slice(0, 60) || (entryPoint ?? "dispatch")} #${hash.toString(16)}`);
}

export function dispatchAccesses(pipeline: GPUComputePipeline, bindings: Dispatch["bindings"]): Access[] {
  const accesses: Access[] = [];
  const usages = pipelines.get(pipeline)?.shader.declared.usages;
  for (const [index, group, offsets] of bindings.filter((binding) => binding !== undefined)) {
    if (group) addGroup(accesses, group, offsets, usages && ((binding) => usages[index]?.get(binding) ?? UNUSED));
  }
  return accesses;
}

function dispatchStep(pass: ComputePass, pipeline: GPUComputePipeline, bindings: Dispatch["bindings"], immediates: Call[], call: Call): Dispatch {
  const accesses = dispatchAccesses(pipeline, bindings);
  // A kernel's cost also follows the sizes of its buffers, as a product's does its inner dimension.
  let sizes = 0;
  for (const { resource, start, end, reads, writes } of accesses) {
    const size = Math.min(end - start, (resource as Partial<GPUBuffer>).size ?? 0);
    if (reads || writes) sizes = (sizes * 33 + Math.clz32(size)) % 0xffffff;
  }
  const isDirect = call.name === "dispatchWorkgroups";
  const [x = 1, y = 1, z = 1] = isDirect ? call.args.map((length) => (length === undefined ? 1 : Math.trunc(Number(length)))) : [];
  if (!isDirect) accesses.push(access(call.args[0] as GPUBuffer, READ, call.args[1] as number, 12));
  const kind = `${nameOf(pipeline)}.${sizes.toString(16)}${isDirect ? "" : " indirect"}`;
  return { kind, work: x * y * z, accesses, pass, pipeline, bindings, immediates, call, grid: isDirect ? [x, y, z] : undefined };
}

function addComputePass(contents: Contents, calls: Call[]): void {
  const pass: ComputePass = { descriptor: calls[0]?.args[0] ?? {} };
  const bindings: (Binding | undefined)[] = [];
  let pipeline: GPUComputePipeline | undefined;
  let immediates: Call[] = [];
  for (const call of calls.slice(1)) {
    const { name, args } = call;
    if (name === "setPipeline") {
      pipeline = args[0] as GPUComputePipeline;
    } else if (name === "setBindGroup") {
      bindings[Math.min(args[0] as number, MOST_GROUPS)] = args as unknown as Binding;
      addAll(contents.mentions, args[1], UNUSED);
    } else if (name === "setImmediates") {
      const length = ({ args }: Call): number | undefined => (args[1] as Uint8Array | undefined)?.length;
      immediates = [...immediates.filter((earlier) => earlier.args[0] !== args[0] || length(earlier) !== length(call)), call];
    } else if (pipeline && (name === "dispatchWorkgroups" || name === "dispatchWorkgroupsIndirect")) {
      pass.last = dispatchStep(pass, pipeline, bindings.slice(), immediates, call);
      pass.first ??= pass.last;
      contents.steps.push(pass.last);
    } else if (name !== "end" && !DEBUG_CALLS.has(name)) {
      contents.canBeCut = false;
      for (const known of [args, bindings]) addAll(contents.mentions, known, READ_WRITE);
    }
  }
  addAll(contents.mentions, pass.descriptor, WRITE);
  if (!pass.last) contents.steps.push({ kind: "empty pass", work: 0, accesses: [], calls });
}

function renderStep(calls: Call[]): Commands {
  const accesses: Access[] = [];
  const descriptor = calls[0]?.args[0] as GPURenderPassDescriptor;
  for (const attachment of [...descriptor.colorAttachments, descriptor.depthStencilAttachment]) {
    const { loadOp, depthLoadOp } = (attachment ?? {}) as { loadOp?: GPULoadOp; depthLoadOp?: GPULoadOp };
    addAll(accesses, attachment, (loadOp ?? depthLoadOp) === "clear" ? WRITE : READ_WRITE);
  }
  addAll(accesses, [descriptor.occlusionQuerySet, descriptor.timestampWrites], WRITE);
  // Passes cost about the same if they have the same pipelines, and about as many pixels and vertices.
  let [hash, vertices] = [0, 0];
  for (const { name, args } of calls.slice(1)) {
    addAll(accesses, args, READ);
    if (name === "setPipeline") hash = Math.imul(hash, 33) + (renderPipelines.get(args[0] as object)?.hash ?? 0);
    else if (name === "draw" || name === "drawIndexed") vertices += Number(args[0]) * Number(args[1] ?? 1);
    else if (name === "executeBundles") vertices += (args[0] as object[]).reduce((sum, bundle) => sum + (recordings.get(bundle)?.calls.length ?? 0), 0);
  }
  const [width, height] = sizeOfPass(calls);
  hash = hashText(`${Math.clz32(vertices)} ${Math.round(2 * Math.log2(width * height))}`, hash);
  return { kind: `render ${String(descriptor.label ?? "pass").slice(0, 60)} #${hash.toString(16)}`, work: 0, accesses, calls };
}

/** Undefined for a call that qslice doesn't know. */
function copyStep(call: Call): Commands | undefined {
  const { name, args } = call;
  const accesses: Access[] = [];
  const [first, , third, fourth, fifth] = args as [GPUBuffer, never, never, never, never];
  let work = 0;
  if (name === "copyBufferToBuffer" || name === "clearBuffer") {
    const [source, from, target, to, bytes] = bufferRanges(call);
    if (source) accesses.push(access(source, READ, from, bytes));
    accesses.push(access(target, WRITE, to, (work = bytes)));
  } else if (name === "resolveQuerySet") {
    accesses.push(access(first, READ), access(fourth, WRITE, fifth, 8 * third));
  } else if (/^copy(Buffer|Texture)To(Buffer|Texture)$/.test(name)) {
    const [source, target, size] = args as [CopySide, CopySide, GPUExtent3D];
    work = extentOf(size).reduce((texels, length) => texels * length);
    const [from, to] = [name.startsWith("copyTexture"), name.endsWith("Texture")];
    for (const [side, isTexture, usage] of [[source, from, READ], [target, to, WRITE]] as const) {
      const inTexture = isTexture ? textureAccess(side, size, usage) : undefined;
      accesses.push(inTexture ?? { ...access(side.buffer, usage), boxes: () => rows(side, size, (from ? source : target).texture) });
    }
  } else {
    return undefined;
  }
  return { kind: name, work, accesses, calls: [call] };
}

/** Adds a recording's calls. Those of an invalid one may give any steps, since it is never cut. */
export function addCalls(contents: Contents, calls: readonly Call[]): void {
  const passes = new Map<number, Call[]>();
  for (const call of calls) {
    if (call.begins) passes.set(call.begins, [call]);
    passes.get(call.target)?.push(call);
    if (call.name === "executeBundles") contents.hasUnknownBundle ||= !(call.args[0] as object[]).every((bundle) => recordings.get(bundle));
  }
  for (const call of calls) {
    if (call.target > 0 || DEBUG_CALLS.has(call.name)) continue;
    const pass = passes.get(call.begins ?? 0) ?? [call];
    if (call.name === "beginComputePass") {
      addComputePass(contents, pass);
      continue;
    }
    const step = call.name === "beginRenderPass" ? renderStep(pass) : copyStep(call);
    if (step) {
      contents.steps.push(step);
    } else {
      contents.canBeCut = false;
      for (const { args } of pass) addAll(contents.mentions, args, READ_WRITE);
    }
  }
}
