// Render passes in slices.

import { isTexture, viewDescriptors, viewedTextures } from "./accesses.js";
import { invoke } from "./hooks.js";
import { renderPipelines } from "./objects.js";
import { chunks, Plan } from "./plans.js";
import { type Call, recordings } from "./recording.js";

/** `GPUTextureUsage.TRANSIENT_ATTACHMENT`. */
const TRANSIENT = 0x20;
const DRAW = /^draw(Indexed)?(Indirect)?$/;
const STATE = /^set(Pipeline|BindGroup|Immediates|IndexBuffer|VertexBuffer|Viewport|ScissorRect|BlendConstant|StencilReference)$/;
const IGNORED = /Debug|^end$/;
/** The bit for a loop in the fragment shader, and a scissor that cuts nothing off. */
const FRAGMENT_LOOPS = 2;
const NO_SCISSOR = [0, 0, 2 ** 31, 2 ** 31];

type View = GPUTextureView | GPUTexture;

function attachedViews({ colorAttachments, depthStencilAttachment }: GPURenderPassDescriptor): View[] {
  return [...colorAttachments, depthStencilAttachment].flatMap((attachment) => attachment?.view ?? []);
}

export function textureOf(view: View): GPUTexture | undefined {
  return isTexture(view) ? view : viewedTextures.get(view);
}

/** The size of its attachments. `calls` begin with that of `beginRenderPass`. */
export function sizeOfPass(calls: readonly Call[]): [number, number] {
  const [view] = attachedViews(calls[0]?.args[0] as GPURenderPassDescriptor);
  const [{ width = 0, height = 0 } = {}, level = 0] = view ? [textureOf(view), viewDescriptors.get(view)?.baseMipLevel] : [];
  return [Math.max(width >> level, 1), Math.max(height >> level, 1)];
}

/** Gives a plan, unless the pass is sure to be short or `refuse` has been told why it can't be cut. */
export function planPass(calls: readonly Call[], refuse: (reason: string) => void): Plan | null {
  const draws: number[] = [];
  let [scissor, reason] = [NO_SCISSOR, ""];
  const add = (calls: readonly Call[], isInBundle: boolean): void => {
    let loops = FRAGMENT_LOOPS;
    for (const { name, args } of calls) {
      if (name === "setPipeline") {
        const stages = renderPipelines.get(args[0] as object)?.stages;
        loops = stages?.loops ?? FRAGMENT_LOOPS;
        reason ||= stages ? stages.refusal : "a pipeline of it was created before attach. Attach first, or use install";
      } else if (name === "setScissorRect") {
        scissor = args.map(Number);
      } else if (DRAW.test(name)) {
        const [vertices, instances = 1] = args;
        draws.push(Number(isInBundle), name.endsWith("Indirect") ? -1 : Number(vertices), Number(instances), loops, ...scissor);
      } else if (name === "executeBundles") {
        for (const bundle of args[0] as object[]) {
          draws.push(0, 0, 1, 0, ...scissor);
          add(recordings.get(bundle)?.calls ?? [], true);
        }
      } else if (!STATE.test(name) && !IGNORED.test(name)) {
        reason ||= name.includes("Query") ? "it has a query, which can't span a cut" : `qslice doesn't know its call ${name}`;
      }
    }
  };
  add(calls.slice(1), false);
  for (const texture of attachedViews(calls[0]?.args[0] as GPURenderPassDescriptor).map(textureOf)) {
    if (!texture) reason ||= "a view of it was created before attach. Attach first, or use install";
    else if (texture.usage & TRANSIENT) reason ||= "it has a transient attachment, which can't be stored between slices";
  }
  const plan = Plan.pass(...sizeOfPass(calls), draws);
  if (plan && reason) refuse(reason);
  return reason ? null : plan;
}

/** The timestamps of a part of a pass: the first part writes the first, and the last part the last. */
export function timestampsOf(given: GPURenderPassTimestampWrites | undefined, isFirst: boolean, isLast: boolean): typeof given {
  const beginningOfPassWriteIndex = isFirst ? given?.beginningOfPassWriteIndex : undefined;
  const endOfPassWriteIndex = isLast ? given?.endOfPassWriteIndex : undefined;
  if (!given || (beginningOfPassWriteIndex ?? endOfPassWriteIndex) === undefined) return undefined;
  return { querySet: given.querySet, beginningOfPassWriteIndex, endOfPassWriteIndex };
}

/** Later slices load what earlier ones stored, and only the last resolves. */
function describe(given: GPURenderPassDescriptor, isFirst: boolean, isLast: boolean): GPURenderPassDescriptor {
  const change = <T extends object>(attachment: T): T => Object.fromEntries(Object.entries(attachment).map(([key, value]: [string, unknown]) => {
    if (/loadOp$/i.test(key)) return [key, isFirst ? value : value && "load"];
    if (/storeOp$/i.test(key)) return [key, isLast ? value : value && "store"];
    return [key, key === "resolveTarget" && !isLast ? undefined : value];
  })) as T;
  return {
    ...given,
    colorAttachments: [...given.colorAttachments].map((attachment) => attachment && change(attachment)),
    depthStencilAttachment: given.depthStencilAttachment && change(given.depthStencilAttachment),
    timestampWrites: timestampsOf(given.timestampWrites, isFirst, isLast),
    // Each tile makes the draws again.
    maxDrawCount: undefined,
  };
}

export function encodePassSlice(encoder: GPUCommandEncoder, calls: readonly Call[], slice: readonly number[], isFirst: boolean, isLast: boolean): void {
  const pass = encoder.beginRenderPass(describe(calls[0]?.args[0] as GPURenderPassDescriptor, isFirst, isLast));
  const parts = chunks(slice, 7).reverse();
  /** The latest call for each piece of state that the pass lacks. */
  const state = new Map<string, Call>();
  let index = 0;
  const draw = (encode: (from: number, to: number) => unknown): void => {
    for (; parts.at(-1)?.[0] === index; parts.pop()) {
      const [, from = 0, to = 0, ...scissor] = parts.at(-1) ?? [];
      for (const { name, args } of state.values()) invoke(pass, name, args);
      state.clear();
      invoke(pass, "setScissorRect", scissor);
      encode(from, to);
    }
    index++;
  };
  for (const call of calls) {
    const { name, args } = call;
    if (parts.length === 0) break;
    if (STATE.test(name)) {
      const key = /Group|Vertex|Immediates/.test(name) ? `${name} ${Number(args[0])} ${name === "setImmediates" && (args[1] as Uint8Array).length}` : name;
      state.delete(key);
      state.set(key, call);
    } else if (name === "executeBundles") {
      for (const bundle of args[0] as GPURenderBundle[]) draw(() => pass.executeBundles([bundle]));
    } else if (name === "draw" || name === "drawIndexed") {
      const [count, , first, ...rest] = args;
      const [base, firstInstance] = name === "draw" ? [[], rest[0]] : [[rest[0]], rest[1]];
      draw((from, to) => invoke(pass, name, [count, to - from, first, ...base, Number(firstInstance ?? 0) + from]));
    } else if (DRAW.test(name)) {
      draw(() => invoke(pass, name, args));
    }
  }
  // On OpenGL wgpu, which Deno uses, resolves only within the last scissor, so that must be the program's own.
  if (isLast) invoke(pass, "setScissorRect", calls.findLast(({ name }) => name === "setScissorRect")?.args ?? [0, 0, ...sizeOfPass(calls)]);
  pass.end();
}
