// Encoders work as they always do, and also keep a list of their calls.
//
// So every error is WebGPU's own, and a command buffer that needs no cut is submitted as it was made.

import { hookMethod, hookOnce, invoke, isObject, type Method, methodNames, prototypeOf, slot } from "./hooks.js";
import { bytesOf, snapshot } from "./snapshot.js";

export interface Call {
  /** The encoder is 0, and its passes count from 1. */
  readonly target: number;
  readonly name: string;
  readonly args: readonly unknown[];
  /** The number of the pass that it begins. */
  readonly begins?: number;
}

export interface Recording {
  /** The layer that saw its encoder created. */
  readonly creator: object;
  readonly calls: Call[];
  readonly observer?: (call: Call) => void;
  passes: number;
  isFinished: boolean;
  isSubmitted: boolean;
}

/** That of a command buffer or a render bundle. */
export const recordings = slot<Recording>();
const recorders = slot<{ recording: Recording; target: number }>();

/** Two methods take a range of an array that may be all of a program's WebAssembly memory. */
function callAndRecord(name: string, real: Method, encoder: object, args: unknown[]): [unknown, unknown[]] {
  if (name === "setBindGroup" && args.length > 3) {
    const [index, group, offsets, start, length] = args as [number, GPUBindGroup, Uint32Array, number, number];
    return [real.apply(encoder, args), [index, group, Array.from(offsets.subarray(start, +start + +length))]];
  }
  if (name === "setImmediates") {
    const [offset, ...data] = args as [number, ...Parameters<typeof bytesOf>];
    return [real.apply(encoder, args), [offset, bytesOf(...data)?.slice()]];
  }
  const copy = name === "finish" || name.includes("Debug") ? args : snapshot(args, name);
  return [real.apply(encoder, copy), copy];
}

function recordingMethod(name: string, real: Method): Method {
  const beginsPass = /^begin\w+Pass$/.test(name);
  return function (...args) {
    const recorder = isObject(this) ? recorders.get(this) : undefined;
    if (!recorder || recorder.recording.isFinished) return real.apply(this, args);
    const [result, copy] = callAndRecord(name, real, this, args);
    const { recording, target } = recorder;
    if (name === "finish") {
      recording.isFinished = true;
      recordings.set(result as object, recording);
      return result;
    }
    const begins = beginsPass ? ++recording.passes : undefined;
    const call = { target, name, args: copy, begins };
    recording.calls.push(call);
    recording.observer?.(call);
    if (begins) recordInto(result as object, recording, begins);
    return result;
  };
}

function recordInto(encoder: object, recording: Recording, target: number): void {
  hookOnce(prototypeOf(encoder), (prototype) => {
    for (const name of methodNames(prototype)) hookMethod(prototype, name, (real) => recordingMethod(name, real));
  });
  recorders.set(encoder, { recording, target });
}

export function record(encoder: GPUCommandEncoder | GPURenderBundleEncoder, creator: object, observer: Recording["observer"]): void {
  recordInto(encoder, { creator, observer, calls: [], passes: 0, isFinished: false, isSubmitted: false }, 0);
}

export function replay(encoder: GPUCommandEncoder, calls: readonly Call[]): void {
  const targets = new Map<number, object>([[0, encoder]]);
  for (const { target, name, args, begins } of calls) {
    const result = invoke(targets.get(target) ?? encoder, name, args);
    if (begins) targets.set(begins, result as object);
  }
}
