// Copies and clears in slices.

import { invoke, isObject } from "./hooks.js";
import { chunks, Plan } from "./plans.js";
import type { Call } from "./recording.js";
import { extentOf, originOf, texelBytes } from "./regions.js";

export type CopySide = GPUTexelCopyBufferInfo & GPUTexelCopyTextureInfo;

/** The source and its offset, which a clear lacks, the target and its offset, and the size. */
export function bufferRanges({ name, args }: Call): [GPUBuffer | undefined, number, GPUBuffer, number, number] {
  const [first, second, third, fourth, fifth] = args as [GPUBuffer, never, never, never, never];
  const whole = (value: unknown, otherwise: number): number => (value === undefined ? otherwise : Math.trunc(Number(value)));
  if (name === "clearBuffer") return [undefined, 0, first, whole(second, 0), whole(third, first.size - whole(second, 0))];
  const [from, target, to, size] = isObject(second) && "mapAsync" in second ? [0, second, 0, third] : [second, third, fourth, fifth];
  return [first, whole(from, 0), target, whole(to, 0), whole(size, first.size - whole(from, 0))];
}

/** A texture of a copy, and the height of its blocks. */
function blocksOf({ name, args }: Call): [GPUTexture, number] {
  const { texture } = args[name.startsWith("copyTexture") ? 0 : 1] as CopySide;
  const side = /^(bc|etc2|eac)/.test(texture.format) ? 4 : 1;
  const [, height = side] = /^astc-\d+x(\d+)/.exec(texture.format) ?? [];
  return [texture, Number(height)];
}

export function planCopy(call: Call): Plan | null {
  if (!call.name.includes("Texture")) return Plan.copy(1, bufferRanges(call)[4]);
  const [{ format, sampleCount }, blockHeight] = blocksOf(call);
  const [width, height, images] = extentOf(call.args[2] as GPUExtent3D).map(Math.trunc) as [number, number, number];
  return Plan.copy(width * texelBytes(format), height / blockHeight, images, /depth|stencil/.test(format) || sampleCount > 1);
}

export function encodeCopySlice(encoder: GPUCommandEncoder, call: Call, slice: readonly number[]): void {
  for (const [row = 0, rowEnd = 0, image = 0, imageEnd = 0] of chunks(slice, 4)) {
    if (!call.name.includes("Texture")) {
      const [source, from, target, to] = bufferRanges(call);
      if (source) encoder.copyBufferToBuffer(source, from + row, target, to + row, rowEnd - row);
      else encoder.clearBuffer(target, to + row, rowEnd - row);
      continue;
    }
    const [, blockHeight] = blocksOf(call);
    // Each side reads only its own members.
    const moved = (side: CopySide): CopySide => {
      const [x = 0, y = 0, z = 0] = originOf(side).map(Number);
      const skipped = (image * (side.rowsPerImage ?? 0) + row) * (side.bytesPerRow ?? 0);
      return { ...side, origin: [x, y + row * blockHeight, z + image], offset: Number(side.offset ?? 0) + skipped };
    };
    const [source, target, size] = call.args as [CopySide, CopySide, GPUExtent3D];
    invoke(encoder, call.name, [moved(source), moved(target), [extentOf(size)[0], (rowEnd - row) * blockHeight, imageEnd - image]]);
  }
}
