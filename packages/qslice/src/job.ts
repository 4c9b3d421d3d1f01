// Jobs: queues of their own, each with a priority and a signal.

import type { FrameJob, JobDescriptor } from "./api.js";
import type { Layer } from "./layer.js";
import { checkKeys, checkNumber, checkSignal, show } from "./options.js";
import { VirtualQueue } from "./queue.js";
import { type Owner, PRIORITIES, type Stream } from "./stream.js";

export class StreamJob implements FrameJob {
  readonly #layer: Layer;
  readonly #stream: Stream;
  readonly #queue: VirtualQueue;
  readonly #signal?: AbortSignal;
  readonly #owner: Owner = {};
  #finished?: Promise<void>;

  constructor(layer: Layer, descriptor: JobDescriptor, isPumped: boolean) {
    checkKeys(descriptor, ["priority", "signal"]);
    const { priority = "normal", signal } = descriptor;
    if (!PRIORITIES.includes(priority)) throw new TypeError(`qslice: priority must be "low", "normal" or "high", and is ${show(priority)}`);
    checkSignal(signal);
    signal?.throwIfAborted();
    this.#layer = layer;
    this.#signal = signal;
    this.#stream = layer.open(priority, isPumped);
    this.#queue = new VirtualQueue(layer, { stream: this.#stream, owner: this.#owner });
    signal?.addEventListener("abort", this.#abort);
  }

  readonly #abort = (): void => {
    // Its uploads and copies are kept, and no more pumps will come.
    this.#stream.isPumped = false;
    this.#layer.drop(this.#stream);
    this.finish().catch(() => undefined);
  };

  #checkOpen(): void {
    this.#signal?.throwIfAborted();
    if (this.#finished) throw new Error("qslice: this job has finished. Create another");
    if (this.#layer.isClosed && !this.#layer.isLost) throw new Error("qslice: this job's device has been detached");
  }

  get isEmpty(): boolean {
    return this.#stream.isEmpty;
  }

  async submit(commandBuffers: Iterable<GPUCommandBuffer>): Promise<void> {
    this.#checkOpen();
    const operation = this.#queue.submit(commandBuffers);
    if (operation?.isIssued === false) await new Promise<void>((resolve) => (operation.onIssued = resolve));
    this.#signal?.throwIfAborted();
  }

  writeBuffer(...args: Parameters<GPUQueue["writeBuffer"]>): void {
    this.#checkOpen();
    this.#queue.writeBuffer(...args);
  }

  writeTexture(...args: Parameters<GPUQueue["writeTexture"]>): void {
    this.#checkOpen();
    this.#queue.writeTexture(...args);
  }

  async onSubmittedWorkDone(): Promise<void> {
    await this.#queue.onSubmittedWorkDone();
    this.#signal?.throwIfAborted();
    if (this.#layer.isLost) throw new Error("qslice: the device was lost, so the job's work may not have run");
    if (this.#owner.error) throw this.#owner.error;
  }

  finish(): Promise<void> {
    return (this.#finished ??= this.onSubmittedWorkDone().finally(() => {
      this.#signal?.removeEventListener("abort", this.#abort);
      this.#layer.end(this.#stream);
    }));
  }

  pump(allowance: number): void {
    checkNumber("the allowance", allowance, 0, 3_600_000, "a number of milliseconds");
    this.#signal?.throwIfAborted();
    if (!this.#stream.isPumped || this.#stream.isEmpty) return;
    // The scheduler counts in nanoseconds.
    this.#stream.pump(allowance && Math.max(allowance, 1e-5));
    this.#layer.wake(this.#stream);
  }
}
