// The calls of a queue, for the device's own and for a job's.

import { type Access, access, addAll, isBuffer, type Resource, WRITE } from "./accesses.js";
import { bytesOf, invoke, methodNames, snapshot } from "./hooks.js";
import type { Layer } from "./layer.js";
import { DroppedWorkError } from "./api.js";
import { expiring } from "./objects.js";
import { ALL, Operation, type Owner } from "./operation.js";
import { recordings } from "./recording.js";
import { isDestroyed } from "./resources.js";
import type { Stream } from "./stream.js";
import { Submission } from "./submission.js";

function isUnusable(resource: Resource): boolean {
  return isDestroyed(resource) || (isBuffer(resource) && resource.mapState !== "unmapped");
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

export class VirtualQueue {
  constructor(
    private readonly layer: Layer,
    private readonly stream: Stream,
    private readonly owners: () => readonly Owner[],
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
    const { layer } = this;
    if (!isObject(list) || !(Symbol.iterator in list)) return void this.passOn("submit", [list]);
    const buffers = [...list];
    if (buffers.length === 0) return void layer.realQueue.submit(buffers);
    const repeated = buffers.filter((buffer) => isObject(buffer) && recordings.get(buffer)?.isSubmitted);
    if (repeated.length > 0) this.#useUp(repeated);
    const fresh = buffers.flatMap((buffer) => {
      const recording = isObject(buffer) ? recordings.get(buffer) : undefined;
      if (recording?.device !== layer.device || recording.isSubmitted) return [];
      recording.isSubmitted = true;
      return [recording];
    });
    if (fresh.length < buffers.length) return void this.passOn("submit", [buffers]);

    const submission = new Submission(layer, buffers, fresh);
    const resources = [...submission.uses.keys()];
    submission.owners = this.owners();
    if (resources.some(isUnusable)) return void this.passOn("submit", [buffers]);
    if (resources.some((resource) => expiring.get(resource))) {
      layer.force(submission.uses);
      submission.issue(ALL);
      if (submission.hasReadMarked) throw new DroppedWorkError();
      return undefined;
    }
    if (submission.owners.some((owner) => owner.isAborted)) submission.drop();
    else submission.prepare();
    layer.append(this.stream, submission);
    return submission;
  }

  /** A write goes at once if no held work uses its target. Otherwise `heldArguments` copies its data. */
  #write(name: string, args: readonly unknown[], accesses: Access[], heldArguments: () => unknown[] | undefined): void {
    const { layer } = this;
    let given = args;
    const write = (): void => {
      invoke(layer.realQueue, name, given);
      layer.marks.follow(accesses);
    };
    if (accesses.length === 0 || accesses.some(({ resource }) => isUnusable(resource))) return void this.passOn(name, args);
    const operation = new Operation(layer, accesses, write);
    const copied = layer.holder(operation.uses) && !accesses.some(({ resource }) => expiring.get(resource)) && heldArguments();
    if (copied) {
      given = copied;
      layer.marks.expectWrites(accesses);
      return layer.append(this.stream, operation);
    }
    layer.force(operation.uses);
    write();
  }

  writeBuffer(...args: Parameters<GPUQueue["writeBuffer"]>): void {
    const [buffer, offset, data, dataOffset, size] = args;
    const bytes = isObject(data) ? bytesOf(data, dataOffset, size) : undefined;
    const isWellFormed = bytes && bytes.length % 4 === 0 && offset >= 0 && isObject(buffer) && isBuffer(buffer);
    this.#write("writeBuffer", args, isWellFormed ? [access(buffer, WRITE, offset, bytes.length)] : [], () => [buffer, offset, bytes?.slice()]);
  }

  writeTexture(...args: Parameters<GPUQueue["writeTexture"]>): void {
    const [target, data, layout, size] = args;
    const accesses: Access[] = [];
    addAll(accesses, snapshot(target), WRITE);
    this.#write("writeTexture", args, accesses, () => {
      if (![data, layout, size].every(isObject)) return undefined;
      // The data may be all of a program's WebAssembly memory, so only the rows in use are copied.
      const extent = snapshot(size) as number[] | GPUExtent3DDict;
      const [, height = 1, images = 1] = Array.isArray(extent) ? extent : [0, extent.height, extent.depthOrArrayLayers];
      const { offset = 0, bytesPerRow = Infinity, rowsPerImage = height } = layout;
      const bytes = bytesOf(data)?.slice(offset, offset + bytesPerRow * Math.max(rowsPerImage * images, height));
      return bytes && offset <= data.byteLength ? [snapshot(target), bytes, { ...snapshot(layout), offset: 0 }, extent] : undefined;
    });
  }

  /** Its source may change or close at any moment, so it is never held. */
  copyExternalImageToTexture(...args: Parameters<GPUQueue["copyExternalImageToTexture"]>): void {
    const accesses: Access[] = [];
    addAll(accesses, snapshot(args[1]), WRITE);
    this.#write("copyExternalImageToTexture", args, accesses, () => undefined);
  }

  onSubmittedWorkDone(): Promise<void> {
    const { layer, stream } = this;
    return new Promise((resolve, reject) => {
      const ask = (): void => void layer.realQueue.onSubmittedWorkDone().then(resolve, reject);
      if (stream.isEmpty) ask();
      else layer.append(stream, new Operation(layer, [], ask));
    });
  }
}

/** Sends the calls of the device's own queue through the layer. */
export function hookQueue(layer: Layer): void {
  const { device: { queue }, hooks } = layer;
  const virtual = new VirtualQueue(layer, layer.main, () => layer.runs);
  const known: Record<string, (...args: never[]) => unknown> = {
    submit: (buffers: Iterable<GPUCommandBuffer>) => void virtual.submit(buffers),
    writeBuffer: virtual.writeBuffer.bind(virtual),
    writeTexture: virtual.writeTexture.bind(virtual),
    copyExternalImageToTexture: virtual.copyExternalImageToTexture.bind(virtual),
    onSubmittedWorkDone: virtual.onSubmittedWorkDone.bind(virtual),
  };
  for (const name of methodNames(queue)) {
    hooks.replace(queue, name, known[name] ?? ((...args: unknown[]) => virtual.passOn(name, args)));
  }
}
