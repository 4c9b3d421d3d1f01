// Finds out whether a submit is valid. WebGPU runs none of an invalid one, so no part may go before that is known.

import { type Recording, replay } from "./recording.js";

interface Target {
  readonly real: GPUDevice;
  readonly realQueue: GPUQueue;
}

/** The message of the validation error that `call` raises, or the empty string. */
async function errorOf(device: GPUDevice, call: () => void): Promise<string> {
  let thrown = "";
  device.pushErrorScope("validation");
  try {
    call();
  } catch (error) {
    thrown = String(error);
  }
  return (await device.popErrorScope().catch(() => ({ message: "lost" })))?.message ?? thrown;
}

/** Submits these ahead of an invalid command buffer, so nothing runs. The error is that one's, unless they have one of their own. */
function dryRun({ real, realQueue }: Target, buffers: readonly GPUCommandBuffer[]): Promise<string> {
  const encoder = real.createCommandEncoder();
  let invalid = buffers;
  void errorOf(real, () => {
    encoder.popDebugGroup();
    invalid = [encoder.finish()];
  });
  return errorOf(real, () => realQueue.submit([...buffers, ...invalid]));
}

/**
 * The error of the program's own `finish` is the program's, so this encodes a copy. Only a submit shows whether a
 * resource has been destroyed, which qslice can't know of one that is older than the layer.
 */
export async function isValid(target: Target, recordings: readonly Recording[], usesOldResources: boolean): Promise<boolean> {
  const { real } = target;
  const copies: GPUCommandBuffer[] = [];
  const errors = [errorOf(real, () => {
    for (const { calls } of recordings) {
      const encoder = real.createCommandEncoder();
      replay(encoder, calls);
      copies.push(encoder.finish());
    }
  })];
  if (usesOldResources) errors.push(dryRun(target, copies), dryRun(target, copies.map(() => real.createCommandEncoder().finish())));
  const [ofEncoding, ofSubmit, ofEmptySubmit] = await Promise.all(errors);
  return !ofEncoding && ofSubmit === ofEmptySubmit;
}
