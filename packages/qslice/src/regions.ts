// Parts of buffers and textures.

/** A start and an end along each axis: a buffer's bytes, or a texture's x, y, z and mip level. */
export type Box = readonly (readonly [start: number, end: number])[];

export function overlap(a: Box, b: Box): boolean {
  return a.every(([start, end], axis) => Math.max(start, b[axis]?.[0] ?? start) < Math.min(end, b[axis]?.[1] ?? end));
}

/** The parts of `box` that lie outside `hole`. */
export function subtract(box: Box, hole: Box): Box[] {
  if (!overlap(box, hole)) return [box];
  let inside = box;
  return box.flatMap(([start, end], axis) => {
    const [from, to] = hole[axis] ?? [start, end];
    const outside = [start < from && inside.with(axis, [start, from]), to < end && inside.with(axis, [to, end])];
    inside = inside.with(axis, [Math.max(start, from), Math.min(end, to)]);
    return outside.filter((part) => part !== false);
  });
}

/** All of a texture. */
export function mipLevels({ width, height, depthOrArrayLayers: depth, dimension, mipLevelCount }: GPUTexture): Box[] {
  return Array.from({ length: mipLevelCount }, (_, level) => {
    const sizes = [width >> level, height >> level, dimension === "3d" ? depth >> level : depth];
    return [...sizes.map((size) => [0, Math.max(size, 1)] as const), [level, level + 1] as const];
  });
}

/** The width, the height and the depth, from a snapshot. */
export function extentOf(size: GPUExtent3D): [number, number, number] {
  const { width, height, depthOrArrayLayers } = size as GPUExtent3DDict;
  const [x = 0, y = 1, z = 1] = Array.isArray(size) ? size : [width, height, depthOrArrayLayers];
  return [x, y, z];
}

export function originOf({ origin = [] }: GPUTexelCopyTextureInfo): number[] {
  const { x, y, z } = origin as GPUOrigin3DDict;
  return Array.from(Array.isArray(origin) ? origin : [x, y, z], (start) => start ?? 0);
}

/** The texels that a copy covers. */
export function texels(target: GPUTexelCopyTextureInfo, size: GPUExtent3D): Box {
  const starts = [0, 1, 2].map((axis) => originOf(target)[axis] ?? 0).concat(target.mipLevel ?? 0);
  return starts.map((start, axis) => [start, start + (extentOf(size)[axis] ?? 1)]);
}

/** Those of a compressed format are counted generously. */
export function texelBytes(format: GPUTextureFormat): number {
  const [, channels = "", bits] = /^([rgba]+)(8|16|32)/.exec(format) ?? [];
  return bits ? (channels.length * Number(bits)) / 8 : 4;
}

/** The bytes that a copy to or from a texture covers. */
export function rows(layout: GPUTexelCopyBufferLayout, size: GPUExtent3D, { format }: GPUTexture): Box[] {
  const [width, height, images] = extentOf(size);
  const length = width * texelBytes(format);
  const { offset = 0, bytesPerRow = length, rowsPerImage = height } = layout;
  const run = (start: number, bytes: number): Box => [[offset + start, offset + start + bytes]];
  if (length >= bytesPerRow) return Array.from({ length: images }, (_, image) => run(image * rowsPerImage * bytesPerRow, height * bytesPerRow));
  return Array.from({ length: images * height }, (_, row) => run((Math.floor(row / height) * rowsPerImage + (row % height)) * bytesPerRow, length));
}
