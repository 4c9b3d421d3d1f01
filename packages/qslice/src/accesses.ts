// Which memory a command reads and writes.

import { slot } from "./hooks.js";
import { creators, groups, layoutEntries, type Usage } from "./objects.js";
import { recordings } from "./recording.js";
import { type Box, texels } from "./regions.js";
import { isGpuObject, tagOf } from "./snapshot.js";

/** A buffer, a texture, a query set, or `UNSEEN`. */
export type Resource = object;

/** It stands for all that was made before `attach`, where a bind group or a view of that time hides it. */
export const UNSEEN: Resource = {};

export interface Access extends Usage {
  readonly resource: Resource;
  /** The bytes of a buffer. Anything else is accessed as a whole, unless `boxes` gives the parts. */
  readonly start: number;
  readonly end: number;
  boxes?: () => Box[];
  /** Whether a shader is given it, which may use only a part. */
  isBinding?: boolean;
}

export const READ: Usage = { reads: true, writes: false };
export const WRITE: Usage = { reads: false, writes: true };
export const READ_WRITE: Usage = { reads: true, writes: true };
/** It is bound, so it must stay valid, and the shader doesn't declare it. */
export const UNUSED: Usage = { reads: false, writes: false };

/** `GPUBufferUsage.STORAGE` and `GPUTextureUsage.STORAGE_BINDING`. Node has no such globals. */
const STORAGE = { buffer: 0x80, texture: 0x08 };

export const viewedTextures = slot<GPUTexture>();
/** The descriptor of each view that has one. */
export const viewDescriptors = slot<GPUTextureViewDescriptor>();

export function access(resource: Resource, { reads, writes }: Usage, start = 0, size = Infinity): Access {
  return { resource, reads, writes, start: +start, end: +start + +size, boxes: undefined, isBinding: false };
}

/** One side of a copy. Undefined if it names no texture. */
export function textureAccess(target: GPUTexelCopyTextureInfo, size: GPUExtent3D, usage: Usage): Access | undefined {
  const texture = target.texture as GPUTexture | undefined;
  return texture && isTexture(texture) ? { ...access(texture, usage), boxes: () => [texels(target, size)] } : undefined;
}

export function isBuffer(resource: object): resource is GPUBuffer {
  return tagOf(resource) === "GPUBuffer";
}

export function isTexture(resource: object): resource is GPUTexture {
  return tagOf(resource) === "GPUTexture";
}

/** Whether it may be gone once the task ends: a canvas's texture, WebXR's, or any other that this layer didn't see created. */
export function isExpiring(resource: Resource, layer: object): boolean {
  return tagOf(resource) === "GPUExternalTexture" || (isTexture(resource) && creators.get(resource) !== layer);
}

/** Undefined for an object that holds no memory. */
function resourceOf(object: object): Resource | undefined {
  if ("destroy" in object || tagOf(object) === "GPUExternalTexture") return object;
  if ("getBindGroupLayout" in object || tagOf(object) === "GPUSampler") return undefined;
  return viewedTextures.get(object) ?? UNSEEN;
}

/** All that a shader could do, where it is not known. */
function mostUsage(resource: Resource): Usage {
  const { usage = resource === UNSEEN ? -1 : 0 } = resource as { usage?: number };
  return usage & (isBuffer(resource) ? STORAGE.buffer : STORAGE.texture) ? READ_WRITE : READ;
}

function isReadOnly(layout: GPUBindGroupLayout, binding: number): boolean {
  const entry = layoutEntries.get(layout)?.find((entry) => entry.binding === binding);
  return entry !== undefined && entry.buffer?.type !== "storage" && !entry.storageTexture;
}

/** Adds what a bind group lets a shader do. `usageOf` is given if the shader is known. */
export function addGroup(accesses: Access[], group: object, offsets: readonly number[] = [], usageOf?: (binding: number) => Usage): void {
  const info = groups.get(group);
  if (!info) {
    accesses.push(access(UNSEEN, READ_WRITE));
    return;
  }
  const laidOut = offsets.length > 0 ? layoutEntries.get(info.layout) : [];
  const dynamic = laidOut?.filter((entry) => entry.buffer?.hasDynamicOffset).map((entry) => entry.binding).sort((a, b) => a - b);
  for (const { binding, resource: bound } of info.entries) {
    const range = isGpuObject(bound) ? undefined : (bound as GPUBufferBinding);
    const resource = range?.buffer ?? resourceOf(bound);
    if (!resource) continue;
    const usage = usageOf?.(Number(binding)) ?? (isReadOnly(info.layout, binding) ? READ : mostUsage(resource));
    const start = Number(range?.offset ?? 0) + Number(offsets[dynamic?.indexOf(binding) ?? -1] ?? 0);
    const added = dynamic ? access(resource, usage, start, range?.size) : access(resource, usage);
    added.isBinding = true;
    accesses.push(added);
  }
}

/** Adds every resource that an argument refers to, at any depth. */
export function addAll(accesses: Access[], value: unknown, usage: Usage): void {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return;
  if (!isGpuObject(value)) {
    for (const member of Object.values(value)) addAll(accesses, member, usage);
    return;
  }
  const bundle = recordings.get(value);
  if (bundle) {
    for (const call of bundle.calls) addAll(accesses, call.args, usage);
  } else if (groups.get(value)) {
    addGroup(accesses, value, [], usage === UNUSED ? () => UNUSED : undefined);
  } else {
    const resource = resourceOf(value);
    if (resource) accesses.push(access(resource, resource === UNSEEN ? READ_WRITE : usage));
  }
}
