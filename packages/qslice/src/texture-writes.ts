// Keeps the data of a `writeTexture` that is held.

import { extentOf, originOf } from "./regions.js";
import { bytesOf } from "./snapshot.js";

/** The bytes of the largest texel, or block of texels. */
const LARGEST_BLOCK = 16;

/** It is as long as the program's own data, since errors name that length. Only the pages in use take memory. */
let scratch: WeakRef<ArrayBuffer> | undefined;

/**
 * Copies the rows in use, since the data may be all of a program's WebAssembly memory. It gives their size, and a way to
 * make the data again. Undefined if the arguments are such that the call may throw.
 */
export function keepRows(
  target: GPUTexelCopyTextureInfo, data: AllowSharedBufferSource, layout: GPUTexelCopyBufferLayout, size: GPUExtent3D,
): [bytes: number, restore: () => Uint8Array] | undefined {
  const [width, height, images] = extentOf(size);
  const { offset = 0, bytesPerRow = width * LARGEST_BLOCK, rowsPerImage = height } = layout;
  const numbers = [width, height, images, offset, bytesPerRow, rowsPerImage, target.mipLevel ?? 0, ...originOf(target)];
  const isShaped = width > 0 && [size, target.origin].every((it) => it !== null && !(Array.isArray(it) && it.length > 3));
  const all = bytesOf(data);
  if (!all || !isShaped || !/^(all|(depth|stencil)-only)$/.test(target.aspect ?? "all") || numbers.some((it) => it !== it >>> 0)) return undefined;
  const [length, kept] = [all.length, all.slice(offset, offset + bytesPerRow * Math.max(rowsPerImage * images, height))];
  return [kept.length, () => {
    if (kept.length === length) return kept;
    let buffer = scratch?.deref();
    if (!buffer || buffer.byteLength < length) scratch = new WeakRef((buffer = new ArrayBuffer(length)));
    const restored = new Uint8Array(buffer, 0, length);
    restored.set(kept, Math.min(offset, length));
    return restored;
  }];
}
