// Gives the scheduler's event loop its timers, tasks and promises.

import type { Report } from "./api.js";
import { Scheduler } from "./core.js";
import type { Position } from "./operation.js";
import type { Policy } from "./options.js";

/** The events, as the core numbers them. */
const [WOKEN, TIMER, ECHO, COMPLETION] = [0, 1, 2, 3];

export interface Timing {
  readonly submitStart: number;
  readonly submitEnd: number;
  /** When its completion was known, and when that of the one before it was. */
  readonly knownAt: number;
  readonly previousKnownAt: number;
  readonly requestedIdle: number;
}

export interface Client {
  /** Submits a batch, or for stream 0 nothing. It may give an observer of the completion. */
  submit(stream: number, position: Position): ((timing: Timing) => void) | undefined;
  /** Lets the jobs go on: those of these streams, and any that it knows to be ready. */
  turn(woken: Iterable<number>): void;
}

interface InFlight {
  readonly start: number;
  readonly end: number;
  readonly observer?: (timing: Timing) => void;
  knownAt?: number;
}

const tasks: (() => void)[] = [];
let channel: MessageChannel | undefined;

/** Runs a callback in a task of its own. Unlike a timer, a message is never clamped or throttled. */
function nextTask(callback: () => void): void {
  // An open channel would keep Node alive.
  const { setImmediate } = globalThis as { setImmediate?: (callback: () => void) => void };
  if (setImmediate) return void setImmediate(callback);
  channel ??= new MessageChannel();
  channel.port1.onmessage ??= () => tasks.shift()?.();
  tasks.push(callback);
  channel.port2.postMessage(undefined);
}

export class Driver {
  readonly scheduler: Scheduler;
  readonly #inFlight: InFlight[] = [];
  readonly #idleWaiters: (() => void)[] = [];
  #knownAt = 0;
  #timer?: ReturnType<typeof setTimeout>;
  readonly #pending = { microtask: false, task: false };
  #isClosed = false;
  #hasLoadedCosts = false;
  #finalCosts?: string;

  /** `queue` has the queue's own methods. */
  constructor(private readonly queue: GPUQueue, private readonly client: Client, identity: string, public policy: Policy) {
    this.scheduler = new Scheduler(Driver.#host(new WeakRef(this)), identity, policy.stopWithin, policy.duty);
  }

  /** WebAssembly keeps this object alive, so it must not keep the device alive in turn. */
  static #host(weak: WeakRef<Driver>): ConstructorParameters<typeof Scheduler>[0] {
    return {
      submit(stream, operation, step, end) {
        const driver = weak.deref();
        if (driver) driver.#submit(stream, { operation, step, end });
      },
    };
  }

  #submit(stream: number, position: Position): void {
    const start = performance.now();
    const observer = this.client.submit(stream, position);
    if (stream === 0) this.queue.submit([]);
    const done = this.#roundTrip();
    const batch: InFlight = { start, end: performance.now(), observer };
    this.#inFlight.push(batch);
    void done.then(() => {
      batch.knownAt = performance.now();
      this.#report();
    });
  }

  #roundTrip(): Promise<unknown> {
    return this.queue.onSubmittedWorkDone().catch(() => undefined);
  }

  /** Tells the scheduler of the completions, in their order. */
  #report(): void {
    for (let batch = this.#inFlight[0]; batch?.knownAt !== undefined; batch = this.#inFlight[0]) {
      const { start: submitStart, end: submitEnd, knownAt, observer } = batch;
      this.#inFlight.shift();
      if (this.#isClosed) continue;
      this.#handle(COMPLETION, knownAt);
      observer?.({ submitStart, submitEnd, knownAt, previousKnownAt: this.#knownAt, requestedIdle: this.scheduler.requestedIdle() });
      this.#knownAt = knownAt;
    }
    this.#turn();
    if (this.#inFlight.length === 0) for (const resolve of this.#idleWaiters.splice(0)) resolve();
  }

  /** Resolves when the real queue next holds no batch. */
  async idle(): Promise<void> {
    if (this.#inFlight.length > 0) await new Promise<void>((resolve) => this.#idleWaiters.push(resolve));
  }

  /** Asks for a turn as soon as the program's own code pauses. */
  wake(): void {
    this.#later("microtask", queueMicrotask);
  }

  #later(way: "microtask" | "task", schedule: (callback: () => void) => void): void {
    if (this.#pending[way]) return;
    this.#pending[way] = true;
    schedule(() => {
      this.#pending[way] = false;
      this.#turn();
    });
  }

  #turn(event = WOKEN): void {
    if (this.#isClosed) return;
    const [{ scheduler }, start] = [this, performance.now()];
    this.#handle(event);
    scheduler.takeWoken();
    do {
      this.client.turn(scheduler.takeWokenStreams());
      this.#handle(WOKEN);
      if (!scheduler.takeWoken()) return;
      // A task for each wake would cost as much as the batch. A job lets others run after a quarter of the bound.
    } while (performance.now() - start < this.policy.stopWithin / 4);
    this.#later("task", nextTask);
  }

  #handle(event: number, moment = 0): void {
    const [timer = NaN, echo, emptySubmit] = this.scheduler.handle(event, moment);
    if (emptySubmit) this.queue.submit([]);
    if (echo) void this.#roundTrip().then(() => this.#turn(ECHO));
    if (timer >= 0) clearTimeout(this.#timer);
    if (timer < Infinity) this.#timer = setTimeout(() => this.#turn(TIMER), Math.ceil(timer));
  }

  get longDelay(): Report["longDelay"] {
    const [p99 = 0, stopTime] = this.#isClosed ? [] : this.scheduler.longDelay();
    return stopTime === undefined ? undefined : { p99, stopTime };
  }

  /** The share of the bound that a quantum takes by the loaded costs, or NaN. */
  savedShare(kind: string, work: number): number {
    return this.#isClosed || !this.#hasLoadedCosts ? NaN : this.scheduler.loadedCost(kind, work) / this.policy.stopWithin;
  }

  loadCosts(text: string): void {
    this.scheduler.loadCosts(text);
    this.#hasLoadedCosts = true;
  }

  saveCosts(): string {
    return this.#finalCosts ?? this.scheduler.saveCosts();
  }

  close(): void {
    this.#finalCosts = this.saveCosts();
    this.scheduler.free();
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }
}
