// One device's virtual queue: the streams, and the order between them.

import type { Resource } from "./accesses.js";
import { CanvasSubmits } from "./canvas.js";
import type { Client, Driver, Timing } from "./driver.js";
import { History } from "./history.js";
import { Interceptor } from "./hooks.js";
import type { Listeners } from "./listeners.js";
import { Log } from "./log.js";
import { Marks } from "./marks.js";
import { creators } from "./objects.js";
import { Order, type Uses } from "./order.js";
import type { Runs } from "./runs.js";
import { ErrorScopes } from "./scopes.js";
import { ALL, type Operation, type Owner, type Position, type Priority, Stream } from "./stream.js";
import type { Issued, SubmissionContext } from "./submission.js";
import { SlicedPipelines } from "./sliced-pipelines.js";

/** No call of WebGPU's can be made to wait, so past this the oldest held work goes to the GPU. */
const MOST_HELD_MIB = 128;

/** What a layer needs of its background queue. */
export interface BackgroundStream {
  readonly stream: Stream;
  readonly owner: Owner;
  readonly log: Log;
  /** Whether it also takes the calls of the device's own queue. */
  readonly takesAll: boolean;
  need(serial: number): void;
  update(): void;
}

export class Layer implements Client, SubmissionContext {
  readonly deviceHooks: Interceptor<GPUDevice>;
  readonly queueHooks: Interceptor<GPUQueue>;
  readonly real: GPUDevice;
  readonly realQueue: GPUQueue;
  readonly scopes: ErrorScopes;
  readonly marks = new Marks((resource) => this.wasSeen(resource));
  readonly history = new History((kind, work) => this.driver.savedShare(kind, work));
  readonly log = new Log();
  readonly order = new Order();
  readonly canvasSubmits = new CanvasSubmits(this);
  readonly slicedPipelines: SlicedPipelines;
  /** That of the device's own queue. */
  main: Stream;
  /** Those that were the device's own when a run was aborted, and still hold work. */
  readonly demoted = new Set<Stream>();
  background?: BackgroundStream;
  drawsToCanvas = false;
  isPaused = false;
  isLost = false;
  isClosed = false;
  readonly #streams = new Map<number, Stream>();
  /** Those that may be able to go on. No turn looks at the others. */
  readonly #ready = new Set<Stream>();
  /** The quanta of the batch that is being submitted. */
  #batch?: Issued[];
  /** The submits since it last held none, and those of them that the real queue has. */
  #submits = { all: 0, issued: 0 };

  constructor(readonly device: GPUDevice, readonly driver: Driver, allowSlices: readonly string[], readonly runs: Runs, readonly listeners: Listeners) {
    const { queue } = device;
    this.deviceHooks = new Interceptor(device);
    this.queueHooks = new Interceptor(queue);
    // In Node each read of the property gives a new object.
    if (device.queue !== queue) this.deviceHooks.ownHooks.define(device, "queue", { value: queue });
    this.real = this.deviceHooks.real;
    this.realQueue = this.queueHooks.real;
    this.slicedPipelines = new SlicedPipelines(this, device, allowSlices, (message) => this.warn(message));
    this.scopes = ErrorScopes.of(device, () => this.force());
    this.main = this.open("normal");
  }

  wasSeen(resource: Resource): boolean {
    return creators.get(resource) === this;
  }

  warn(message: string): void {
    this.log.warn(message);
    this.listeners.warn(message);
  }

  wake(stream?: Stream): void {
    if (stream) this.#ready.add(stream);
    if (!this.isClosed) this.driver.wake(this);
  }

  get isIdle(): boolean {
    return this.order.held.size === 0;
  }

  has(stream: number): boolean {
    return this.#streams.has(stream);
  }

  issued(quantum: Issued): void {
    this.#batch?.push(quantum);
  }

  open(priority: Priority, isPumped = false): Stream {
    const stream = new Stream(this.driver.scheduler, priority, isPumped);
    this.#streams.set(stream.id, stream);
    return stream;
  }

  /** Ends a stream that holds nothing. */
  end(stream: Stream): void {
    if (!this.isClosed) stream.rewind();
    this.#streams.delete(stream.id);
    this.wake();
  }

  submit(stream: number, position: Position): ((timing: Timing) => void) | undefined {
    const batch: Issued[] = (this.#batch = []);
    this.#streams.get(stream)?.issue(position);
    this.#batch = undefined;
    const [[first], submits] = [batch, this.#submits];
    const submitsDone = submits.issued + (batch.at(-1)?.share ?? 0) % 1;
    return first && ((timing) => {
      const bound = this.driver.policy.stopWithin;
      const ran = timing.knownAt - Math.max(timing.submitStart, timing.previousKnownAt);
      if (ran > bound / 2) {
        for (const { signature, kind, isOneStep } of batch) this.history.wasLong(signature, isOneStep && batch.length === 1 ? kind : undefined);
      }
      this.log.add(batch, timing, bound);
      if (stream === this.background?.stream.id) this.background.log.add(batch, timing, bound);
      const label = first.kind.replace(/ #[^#]*$/, "");
      this.listeners.batchDone({ label, stopTime: timing.knownAt - timing.submitStart, stopWithin: bound, submits: submits.all, submitsDone });
    });
  }

  turn(woken: Iterable<number>): void {
    for (const id of woken) {
      const stream = this.#streams.get(id);
      if (stream) this.#ready.add(stream);
    }
    this.background?.update();
    // What one stream issues may add another, which was waiting for that.
    for (const stream of this.#ready) {
      this.#ready.delete(stream);
      stream.issue();
      if (!stream.isPumped) stream.offer(true);
      if (stream.isEmpty && this.demoted.delete(stream)) this.end(stream);
    }
  }

  /**
   * Puts an operation behind the held work on the same memory, and at the end of a stream. Without one it is for the
   * device's queue, and stays with the demoted work if it needs that. So does a write with the background work.
   */
  append(operation: Operation, given?: Stream): void {
    if (this.isLost || this.isClosed) return operation.issue(ALL);
    const needs = this.order.conflicts(operation.uses);
    const { background } = this;
    const attracts = ({ stream }: Operation): unknown => stream && (this.demoted.has(stream) || (stream === background?.stream && !operation.offer));
    const stream = given ?? needs.find(attracts)?.stream ?? this.main;
    for (const need of needs) if (need.stream !== stream && need.stream === background?.stream) background?.need(need.serial);
    this.wake(stream);
    if (operation.offer && this.#submits.issued === this.#submits.all) this.#submits = { all: 0, issued: 0 };
    if (operation.offer) this.#submits.all++;
    stream.append(operation);
    operation.hold(needs);
    this.order.add(operation);
    stream.issue();
    // The program may go on encoding for long, and the GPU shouldn't wait for that.
    if (operation.offer && !stream.isPumped) stream.offer(false);
    while (this.order.bytes > MOST_HELD_MIB << 20) {
      const [oldest = operation] = this.order.held;
      this.warn(`Over ${MOST_HELD_MIB} MiB of work was held, so the oldest went to the GPU unbounded. Await a result now and then`);
      this.#issueNow([oldest]);
    }
  }

  released(operation: Operation): void {
    if (operation.offer) this.#submits.issued++;
    this.order.delete(operation);
    operation.stream?.delete(operation);
    for (const follower of operation.followers) if (--follower.blockers === 0) this.wake(follower.stream);
  }

  /** Issues at once, whatever the bound, the held work that these uses depend on, or without any all. */
  force(uses?: Uses): void {
    this.#issueNow(uses ? this.order.conflicts(uses) : this.order.held);
  }

  #issueNow(operations: Iterable<Operation>): void {
    const [streams, disturbed] = [new Set<Stream>(), new Set<Stream>()];
    for (const operation of this.order.withNeeds(operations)) {
      const { stream = this.main } = operation;
      streams.add(stream);
      if (stream.hasOffered(operation)) disturbed.add(stream);
      this.log.forced += Number(operation.offer !== undefined);
      operation.issue(ALL);
    }
    for (const stream of disturbed) stream.rewind();
    for (const stream of streams) this.wake(stream);
  }

  /** Drops a stream's held dispatches, from the operation `since` on. */
  drop(stream: Stream, since = 0): void {
    if (this.isClosed) return;
    for (const operation of stream.held()) if (operation.serial >= since) operation.drop?.();
    stream.rewind();
    stream.issue();
    this.wake(stream);
  }

  /** Lets later work on the device's queue go ahead of what that holds now. */
  demote(): void {
    const { main } = this;
    if (main.isEmpty) return;
    this.main = this.open("normal");
    this.demoted.add(main);
    main.priority = "low";
    main.rewind();
    this.wake(main);
  }

  /** Submits all that is held, and gives the device its own methods back. */
  close(): void {
    if (this.isClosed) return;
    this.force();
    for (const stream of this.#streams.values()) stream.rewind();
    this.isClosed = true;
    this.scopes.close(this.isLost);
    this.queueHooks.remove();
    this.deviceHooks.remove();
    this.driver.remove(this);
  }
}
