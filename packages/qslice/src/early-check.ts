// After work was dropped, a dispatch that is sure to read dropped work throws as it is encoded.
//
// The map of its result would fail anyway, but ONNX Runtime hangs on a failed map, and reports an
// exception in a kernel properly.

import { type Access, addAll, WRITE } from "./accesses.js";
import type { Layer } from "./layer.js";
import type { Call } from "./recording.js";
import { type Binding, dispatchAccesses } from "./steps.js";

/** Gives an observer of one encoder's calls. */
export function earlyCheck(layer: Layer): (call: Call) => void {
  const { marks, runs } = layer;
  let pipeline: GPUComputePipeline | undefined;
  let bindings: Binding[] = [];
  return ({ target, name, args }) => {
    let accesses: Access[] = [];
    if (target === 0) {
      bindings = [];
      addAll(accesses, args, WRITE);
    } else if (name === "setPipeline") {
      pipeline = args[0] as GPUComputePipeline;
    } else if (name === "setBindGroup") {
      bindings = [...bindings.filter(([index]) => index !== args[0]), args as unknown as Binding];
    } else if (pipeline && name === "dispatchWorkgroups") {
      accesses = dispatchAccesses(pipeline, bindings);
      if (!runs.isDiscarding(layer) && marks.willReadMarked(accesses)) throw runs.readDropped(layer);
    }
    marks.expectWrites(accesses);
  };
}
