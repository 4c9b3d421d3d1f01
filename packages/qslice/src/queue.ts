// The calls of a queue, for the device's own, its background queue and a job's.

import { type Access, access, isBuffer, isExpiring, isTexture, type Resource, textureAccess, WRITE } from "./accesses.js";
import { type Fallback, Interceptor, invoke, isObject, relay, slot } from "./hooks.js";
import type { Layer } from "./layer.js";
import { creators } from "./objects.js";
import { recordings } from "./recording.js";
import { isDestroyed } from "./resources.js";
import { bytesOf, snapshot, tagOf } from "./snapshot.js";
import { ALL, Operation, type Owner, type Stream } from "./stream.js";
import { Submission } from "./submission.js";
import { keepRows } from "./texture-writes.js";

function isUnusable(resource: Resource): boolean {
  return isDestroyed(resource) || (isBuffer(resource) && resource.mapState !== "unmapped");
}

export class VirtualQueue {
  /** `job` is given unless it is the device's own queue. */
  constructor(
    private readonly layer: Layer,
    private readonly job?: { stream: Stream; owner: Owner },
  ) {}

  /** A call that is invalid or unknown is made at once, after all that is held, so it does what it always did. */
  passOn(name: string, args: readonly unknown[]): unknown {
    this.layer.force();
    return invoke(this.layer.realQueue, name, args);
  }

  /** A command buffer that ran in parts was never submitted itself. A submit that lists it twice fails, and uses it up. */
  #useUp(buffers: GPUCommandBuffer[]): void {
    const { real, realQueue } = this.layer;
    this.layer.force();
    real.pushErrorScope("validation");
    realQueue.submit([...buffers, ...buffers]);
    real.popErrorScope().catch(() => undefined);
  }

  /** Gives the operation, if it is held. */
  submit(list: Iterable<GPUCommandBuffer>): Operation | undefined {
    const { layer, job } = this;
    if (!isObject(list) || !(Symbol.iterator in list)) return void this.passOn("submit", [list]);
    const buffers = [...list];
    if (buffers.length === 0) return void layer.realQueue.submit(buffers);
    const repeated = buffers.filter((buffer) => isObject(buffer) && recordings.get(buffer)?.isSubmitted);
    if (repeated.length > 0) this.#useUp(repeated);
    // A call that throws uses nothing up.
    if (!buffers.every((buffer) => isObject(buffer) && tagOf(buffer) === "GPUCommandBuffer")) return void this.passOn("submit", [buffers]);
    const fresh = buffers.flatMap((buffer) => {
      const recording = recordings.get(buffer);
      if (recording?.creator !== layer || recording.isSubmitted) return [];
      recording.isSubmitted = true;
      return [recording];
    });
    if (fresh.length < buffers.length) return void this.passOn("submit", [buffers]);

    const submission = new Submission(layer, buffers, fresh, job?.owner);
    const resources = [...submission.uses.keys()];
    if (resources.some(isUnusable) || submission.hasUnknownBundle) return void this.passOn("submit", [buffers]);
    const expiring = resources.filter((resource) => isExpiring(resource, layer));
    if (expiring.length > 0) {
      const draws = expiring.some((resource) => submission.uses.get(resource) && isTexture(resource));
      layer.drawsToCanvas ||= draws;
      layer.force(submission.uses);
      layer.canvasSubmits.issue(submission, layer.driver.policy.stopWithin);
      if (draws) layer.driver.drew(layer);
      if (submission.hasReadMarked && !layer.runs.isDiscarding(layer)) throw layer.runs.readDropped(layer);
      return undefined;
    }
    // It takes no longer than a small write, which doesn't wait either.
    if (submission.isSmallCopy && !job && !layer.isPaused && layer.order.held.size === 0) return void submission.issue(ALL);
    if (!job && layer.runs.isDiscarding(layer)) submission.drop();
    else submission.prepare();
    layer.append(submission, job?.stream);
    return submission;
  }

  /** A write goes at once if no held work uses its target. Otherwise `keep` copies its data, and gives its size and the arguments. */
  #write(name: string, args: readonly unknown[], target: Access | undefined, keep?: () => [number, () => unknown[]] | undefined): void {
    const { layer } = this;
    if (!target || isUnusable(target.resource)) return void this.passOn(name, args);
    const write = (given: readonly unknown[]): void => {
      invoke(layer.realQueue, name, given);
      layer.marks.follow([target]);
    };
    const uses = Operation.usesOf(layer, [target]);
    const kept = layer.order.conflicts(uses).length > 0 && !isExpiring(target.resource, layer) && keep?.();
    if (!kept) {
      layer.force(uses);
      return write(args);
    }
    const [bytes, keptArguments] = kept;
    layer.marks.expectWrites([target]);
    layer.append(new Operation(layer, [target], () => write(keptArguments()), bytes), this.job?.stream);
  }

  writeBuffer(...args: Parameters<GPUQueue["writeBuffer"]>): void {
    const [buffer, offset, data, dataOffset, size] = args;
    const bytes = isObject(data) ? bytesOf(data, dataOffset, size) : undefined;
    const start = Math.trunc(offset);
    if (!(bytes && bytes.length % 4 === 0 && start >= 0 && isObject(buffer) && isBuffer(buffer) && start + bytes.length <= buffer.size)) {
      return void this.passOn("writeBuffer", args);
    }
    this.#write("writeBuffer", args, access(buffer, WRITE, start, bytes.length), () => {
      const copy = bytes.slice();
      return [copy.length, () => [buffer, start, copy]];
    });
  }

  writeTexture(...args: Parameters<GPUQueue["writeTexture"]>): void {
    const data = args[1];
    const [target, layout, size] = snapshot([args[0], args[2], args[3] as GPUExtent3D] as const, "writeTexture");
    if (![target, data, layout, size].every(isObject)) return void this.passOn("writeTexture", args);
    this.#write("writeTexture", [target, data, layout, size], textureAccess(target, size, WRITE), () => {
      const rows = keepRows(target, data, layout, size);
      return rows && [rows[0], () => [target, rows[1](), layout, size]];
    });
  }

  /** Its source may change or close at any moment, so it is never held. */
  copyExternalImageToTexture(...args: Parameters<GPUQueue["copyExternalImageToTexture"]>): void {
    const [target, size] = snapshot([args[1], args[2] as GPUExtent3D] as const, "writeTexture");
    const given = isObject(args[2]) && Symbol.iterator in args[2] ? [args[0], args[1], size] : args;
    this.#write("copyExternalImageToTexture", given, isObject(target) && isObject(size) ? textureAccess(target, size, WRITE) : undefined);
  }

  onSubmittedWorkDone(): Promise<void> {
    const { layer, job } = this;
    // The background queue stands in for the device's own, to which a library may also have submitted.
    const own = !job || job.stream === layer.background?.stream ? [layer.main, ...layer.demoted] : [];
    const streams = [...own, ...(job ? [job.stream] : [])].filter((stream) => !stream.isEmpty);
    return relay((follow) => {
      let awaited = streams.length + 1;
      const ask = (): void => void (--awaited === 0 && follow(() => layer.realQueue.onSubmittedWorkDone()));
      for (const stream of streams) layer.append(new Operation(layer, [], ask), stream);
      ask();
    });
  }
}

/** The queue of each layer whose device gives a new object for each read of `queue`, as Node's does. */
const transientQueues = slot<GPUQueue>();

/** An object that the program read from such a device before `attach` is known by what it is given. */
function adoptQueue(name: string): Fallback {
  return (queue, [first]) => {
    const given: unknown = Array.isArray(first) ? first[0] : isObject(first) && "texture" in first ? first.texture : first;
    const creator = isObject(given) ? (recordings.get(given)?.creator ?? creators.get(given)) : undefined;
    const known = creator && transientQueues.get(creator);
    return known && Interceptor.alias(queue, known)[name];
  };
}

const relayWorkDone: Fallback = (queue, args, real) => () => relay((follow) => follow(() => real.apply(queue, args) as Promise<unknown>));

/** Sends the calls of the device's own queue through the layer. */
export function hookQueue(layer: Layer): void {
  const own = new VirtualQueue(layer);
  const virtual = (): VirtualQueue => (layer.background?.takesAll ? new VirtualQueue(layer, layer.background) : own);
  const known: Record<string, (...args: never[]) => unknown> = {
    submit: (buffers: Iterable<GPUCommandBuffer>) => void virtual().submit(buffers),
    writeBuffer: (...args: Parameters<GPUQueue["writeBuffer"]>) => virtual().writeBuffer(...args),
    writeTexture: (...args: Parameters<GPUQueue["writeTexture"]>) => virtual().writeTexture(...args),
    copyExternalImageToTexture: (...args: Parameters<GPUQueue["copyExternalImageToTexture"]>) => virtual().copyExternalImageToTexture(...args),
    onSubmittedWorkDone: () => virtual().onSubmittedWorkDone(),
  };
  if (Object.hasOwn(layer.device, "queue")) transientQueues.set(layer, layer.device.queue);
  for (const name of Object.keys(layer.realQueue)) {
    const method = known[name] ?? ((...args: unknown[]) => own.passOn(name, args));
    layer.queueHooks.replace(name, method, name === "onSubmittedWorkDone" ? relayWorkDone : adoptQueue(name));
  }
}
