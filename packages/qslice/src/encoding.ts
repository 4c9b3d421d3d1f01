// Encodes a part of a command buffer again, and submits it.

import { encodeCopySlice } from "./copies.js";
import { invoke } from "./hooks.js";
import { encodePassSlice, timestampsOf } from "./passes.js";
import { replay } from "./recording.js";
import type { Commands, ComputePass, Dispatch, Step } from "./steps.js";
import type { SlicedPipelines } from "./sliced-pipelines.js";

interface Target {
  readonly real: GPUDevice;
  readonly realQueue: GPUQueue;
  readonly slicedPipelines: SlicedPipelines;
}

export interface Piece {
  readonly step: Step;
  readonly start: number;
  readonly end: number;
}

export function isSlice({ start, end }: Piece): boolean {
  return start > 0 || end < Infinity;
}

function describe(pass: ComputePass, pieces: readonly Piece[]): GPUComputePassDescriptor {
  const begins = pieces.some(({ step, start }) => step === pass.first && start === 0);
  const ends = pieces.some(({ step, end }) => step === pass.last && end === Infinity);
  return { ...pass.descriptor, timestampWrites: timestampsOf(pass.descriptor.timestampWrites, begins, ends) };
}

/** Undefined if the piece is all of its step. */
function sliceOf(piece: Piece): number[] | undefined {
  return isSlice(piece) ? piece.step.plan?.slice(piece.start, piece.end) : undefined;
}

function dispatch(slicedPipelines: SlicedPipelines, pass: GPUComputePassEncoder, step: Dispatch, piece: Piece): void {
  const slice = sliceOf(piece);
  if (slice) return slicedPipelines.encodeSlice(pass, step, slice);
  pass.setPipeline(step.pipeline);
  for (const binding of step.bindings) if (binding) invoke(pass, "setBindGroup", binding);
  for (const { name, args } of [...step.immediates, step.call]) invoke(pass, name, args);
}

function encodeCommands(encoder: GPUCommandEncoder, { calls }: Commands, piece: Piece): void {
  const [slice, [first]] = [sliceOf(piece), calls];
  if (!slice || !first) replay(encoder, calls);
  else if (first.begins) encodePassSlice(encoder, calls, slice, piece.start === 0, piece.end === Infinity);
  else encodeCopySlice(encoder, first, slice);
}

function submit({ real, realQueue, slicedPipelines }: Target, pieces: readonly Piece[]): void {
  if (pieces.length === 0) return;
  const encoder = real.createCommandEncoder({ label: pieces[0]?.step.kind });
  let open: GPUComputePassEncoder | undefined;
  pieces.forEach((piece, index) => {
    const { step } = piece;
    if (!step.pass) return encodeCommands(encoder, step, piece);
    open ??= encoder.beginComputePass(describe(step.pass, pieces));
    dispatch(slicedPipelines, open, step, piece);
    if (pieces[index + 1]?.step.pass === step.pass) return;
    open.end();
    open = undefined;
  });
  realQueue.submit([encoder.finish()]);
}

/** Only the first piece and the last may be slices. */
export function encodePart(target: Target, pieces: Piece[]): void {
  // Two slices of dispatches can't share a submit, since they share a uniform.
  if (pieces.filter((piece) => piece.step.pass && isSlice(piece)).length > 1) submit(target, pieces.splice(0, 1));
  submit(target, pieces);
}
