// Copies of arguments, since programs reuse their descriptors. WebGPU is given the copy too, so both see the same.

import { isObject } from "./hooks.js";

const COPY = "buffer offset bytesPerRow rowsPerImage texture mipLevel origin aspect width height depthOrArrayLayers";
const PIPELINE = "label layout compute";

/**
 * The members that WebGPU reads of a dictionary, by the name of its method or of the member that holds it.
 * They may be getters that no enumeration finds.
 */
const MEMBERS = new Map(Object.entries({
  createBindGroup: "label layout entries",
  createBindGroupLayout: "label entries",
  entries: "binding resource visibility buffer sampler texture storageTexture externalTexture",
  resource: "buffer offset size",
  buffer: "type hasDynamicOffset minBindingSize",
  sampler: "type",
  texture: "sampleType viewDimension multisampled",
  storageTexture: "access format viewDimension",
  createPipelineLayout: "label bindGroupLayouts immediateSize",
  createShaderModule: "label code compilationHints",
  compilationHints: "entryPoint layout",
  createComputePipeline: PIPELINE,
  createComputePipelineAsync: PIPELINE,
  compute: "module entryPoint constants",
  createView: "label format dimension usage aspect baseMipLevel mipLevelCount baseArrayLayer arrayLayerCount swizzle",
  beginComputePass: "label timestampWrites",
  beginRenderPass: "label colorAttachments depthStencilAttachment occlusionQuerySet timestampWrites maxDrawCount",
  timestampWrites: "querySet beginningOfPassWriteIndex endOfPassWriteIndex",
  colorAttachments: "view depthSlice resolveTarget clearValue loadOp storeOp",
  depthStencilAttachment: "view depthClearValue depthLoadOp depthStoreOp depthReadOnly stencilClearValue stencilLoadOp stencilStoreOp stencilReadOnly",
  clearValue: "r g b a",
  setBlendConstant: "r g b a",
  copyBufferToTexture: COPY,
  copyTextureToBuffer: COPY,
  copyTextureToTexture: COPY,
  writeTexture: COPY,
  origin: "x y z",
}).map(([name, members]) => [name, members.split(" ")]));

/** No descriptor is deeper, though one may have members of the program's own that are. */
const DEEPEST = 6;

/** The name of an object's class, if it belongs to the platform. */
export function tagOf(value: object): string | undefined {
  const { [Symbol.toStringTag]: tag, constructor } = value as { [Symbol.toStringTag]?: string; constructor?: { name: string } };
  // Deno's classes for WebGPU have no tag.
  return tag ?? (constructor?.name.startsWith("GPU") && constructor === Reflect.get(globalThis, constructor.name) ? constructor.name : undefined);
}

export function isGpuObject(value: object): boolean {
  return tagOf(value)?.startsWith("GPU") === true;
}

/** A deep copy of the arguments of the method `name`, or of the member `name`. WebGPU's objects are kept. */
export function snapshot<T>(value: T, name: string, depth = 0): T {
  if (!isObject(value) || isGpuObject(value) || name === "label" || name === "code") return value;
  if (depth > DEEPEST) return undefined as T;
  if (Array.isArray(value)) return value.map((member: unknown) => snapshot(member, name, depth + 1)) as T;
  const prototype: unknown = Object.getPrototypeOf(value);
  const isPlain = prototype === Object.prototype || prototype === null;
  // It stands for a number or a string.
  if (!isPlain && !isObject(value.valueOf?.() ?? value)) return value;
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, (member) => snapshot(member, name, depth + 1)) as T;
  const [source, members] = [value as Record<string, unknown>, MEMBERS.get(name)];
  // It belongs to the browser, as a video does.
  if (!members && tagOf(value)) return value;
  const copy: Record<string, unknown> = {};
  for (const key of members ?? []) {
    const member = source[key];
    if (member !== undefined) copy[key] = snapshot(member, key, depth + 1);
  }
  // These may be members that a later WebGPU has. Those of a class are more likely its own.
  for (const key in isPlain || !members ? source : {}) {
    if (!members?.includes(key)) copy[key] = snapshot(source[key], key, depth + 1);
  }
  return copy as T;
}

/** The bytes of `data` from `offset`, which like `size` counts a typed array's elements. Undefined if they are out of range. */
export function bytesOf(data: AllowSharedBufferSource, offset = 0, size?: number): Uint8Array | undefined {
  const unit = (data as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
  const start = Math.trunc(offset) * unit;
  const length = size === undefined ? data.byteLength - start : Math.trunc(size) * unit;
  if (!(start >= 0 && length >= 0 && start + length <= data.byteLength)) return undefined;
  return ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset + start, length) : new Uint8Array(data, start, length);
}
