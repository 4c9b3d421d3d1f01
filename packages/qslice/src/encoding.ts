// Encodes a part of a command buffer again, and submits it.

import { invoke } from "./hooks.js";
import { replay } from "./recording.js";
import type { ComputePass, Dispatch, Step } from "./steps.js";
import type { Twins } from "./twins.js";

interface Target {
  readonly real: GPUDevice;
  readonly realQueue: GPUQueue;
  readonly twins: Twins;
}

interface Piece {
  readonly step: Step;
  readonly start: number;
  readonly end: number;
}

function isSlice({ start, end }: Piece): boolean {
  return start > 0 || end < Infinity;
}

/** The first part of a pass writes its first timestamp, and the last part its last. */
function describe(pass: ComputePass, pieces: readonly Piece[]): GPUComputePassDescriptor {
  const { timestampWrites: given, ...rest } = pass.descriptor;
  if (!given) return rest;
  const begins = pieces.some(({ step, start }) => step === pass.first && start === 0);
  const ends = pieces.some(({ step, end }) => step === pass.last && end === Infinity);
  const timestampWrites = {
    querySet: given.querySet,
    beginningOfPassWriteIndex: begins ? given.beginningOfPassWriteIndex : undefined,
    endOfPassWriteIndex: ends ? given.endOfPassWriteIndex : undefined,
  };
  return (timestampWrites.beginningOfPassWriteIndex ?? timestampWrites.endOfPassWriteIndex) === undefined ? rest : { ...rest, timestampWrites };
}

function dispatch(twins: Twins, pass: GPUComputePassEncoder, step: Dispatch, piece: Piece): void {
  let launches = [step.call.args];
  if (isSlice(piece)) {
    launches = twins.bind(pass, step, piece.start, Math.min(piece.end, step.work));
  } else {
    pass.setPipeline(step.pipeline);
    for (const binding of step.bindings) if (binding) invoke(pass, "setBindGroup", binding);
  }
  for (const call of step.immediates) invoke(pass, call.name, call.args);
  for (const args of launches) invoke(pass, step.call.name, args);
}

function submit({ real, realQueue, twins }: Target, pieces: readonly Piece[]): void {
  if (pieces.length === 0) return;
  const encoder = real.createCommandEncoder({ label: pieces[0]?.step.kind });
  let open: GPUComputePassEncoder | undefined;
  pieces.forEach((piece, index) => {
    const { step } = piece;
    if (!step.pass) return replay(encoder, step.calls);
    open ??= encoder.beginComputePass(describe(step.pass, pieces));
    dispatch(twins, open, step, piece);
    if (pieces[index + 1]?.step.pass === step.pass) return;
    open.end();
    open = undefined;
  });
  realQueue.submit([encoder.finish()]);
}

/** Submits steps from the workgroup `start` of the first, until the workgroup `end` of the last. */
export function encodePart(target: Target, steps: readonly Step[], start: number, end: number): void {
  const pieces = steps.map((step, index) => ({ step, start: index === 0 ? start : 0, end: index === steps.length - 1 ? end : Infinity }));
  // Two slices can't share a submit, since they share a uniform.
  if (pieces.filter(isSlice).length > 1) submit(target, pieces.splice(0, 1));
  submit(target, pieces);
}
