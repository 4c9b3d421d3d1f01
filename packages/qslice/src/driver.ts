// Gives a scheduler's event loop its timers, tasks and promises. One scheduler serves a handle's devices that share a GPU.

import type { Report } from "./api.js";
import { Scheduler } from "./core.js";
import type { Policy } from "./options.js";
import type { Position } from "./stream.js";

/** The events, as the core numbers them. */
const [WOKEN, TIMER, ECHO, COMPLETION] = [0, 1, 2, 3];

/**
 * Deno's `onSubmittedWorkDone` blocks the thread until the GPU is idle, and resolves 10 ms after that. So there a call
 * that took this long has seen the completion.
 */
const MAY_BLOCK = "Deno" in globalThis;
const BLOCKED_MS = 1;

export interface Timing {
  readonly submitStart: number;
  readonly submitEnd: number;
  /** When its completion was known, and when that of the one before it was. */
  readonly knownAt: number;
  readonly previousKnownAt: number;
  readonly requestedIdle: number;
}

/** A device. */
export interface Client {
  /** It has the queue's own methods. */
  readonly realQueue: GPUQueue;
  /** Whether it holds no work. */
  readonly isIdle: boolean;
  has(stream: number): boolean;
  /** Submits a batch. It may give an observer of the completion. */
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
  /** Those with work. It keeps no other alive. The first is the one whose queue was used last. */
  #clients: Client[] = [];
  #isClosed = false;
  #hasLoadedCosts = false;
  #hasDrawnInTask = false;

  constructor(identity: string, public policy: Policy) {
    this.scheduler = new Scheduler(Driver.#host(new WeakRef(this)), identity, policy.stopWithin, policy.duty);
  }

  /** WebAssembly keeps this object alive, so it must not keep the driver alive in turn. */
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
    const client = this.#clients.find((it) => it.has(stream));
    if (client) this.#putFirst(client);
    const observer = client?.submit(stream, position);
    if (!client) this.#clients[0]?.realQueue.submit([]);
    const batch: InFlight = { start, end: performance.now(), observer };
    const done = this.#roundTrip();
    this.#inFlight.push(batch);
    if (MAY_BLOCK && performance.now() > batch.end + BLOCKED_MS) {
      for (const earlier of this.#inFlight) earlier.knownAt ??= performance.now();
      nextTask(() => this.#report());
    }
    void done.then(() => {
      batch.knownAt ??= performance.now();
      this.#report();
    });
  }

  #roundTrip(): Promise<unknown> {
    return this.#clients[0]?.realQueue.onSubmittedWorkDone().catch(() => undefined) ?? new Promise<void>(nextTask);
  }

  #putFirst(client: Client): void {
    if (this.#clients[0] !== client) this.#clients = [client, ...this.#clients.filter((it) => it !== client)];
  }

  remove(client: Client): void {
    this.#clients = this.#clients.filter((it) => it !== client);
    this.wake();
  }

  /** A device has submitted the drawing of a canvas. Those of one task are one frame. */
  drew(client: Client): void {
    this.scheduler.drew(!this.#hasDrawnInTask);
    if (!this.#hasDrawnInTask) nextTask(() => (this.#hasDrawnInTask = false));
    this.#hasDrawnInTask = true;
    if (this.#clients.length === 0) return;
    // The empty buffer that shows when the frame ends must be on its queue.
    this.#putFirst(client);
    this.wake();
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
  wake(client?: Client): void {
    if (client && !this.#clients.includes(client)) this.#clients.push(client);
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
      const woken = scheduler.takeWokenStreams();
      for (const client of this.#clients) client.turn(woken);
      this.#handle(WOKEN);
      if (!scheduler.takeWoken()) {
        if (this.#inFlight.length === 0) this.#clients = this.#clients.filter((it) => !it.isIdle);
        return;
      }
      // A task for each wake would cost as much as the batch. A job lets others run after a quarter of the bound.
    } while (performance.now() - start < this.policy.stopWithin / 4);
    this.#later("task", nextTask);
  }

  #handle(event: number, moment = 0): void {
    const [timer = NaN, echo, emptySubmit] = this.scheduler.handle(event, moment);
    if (emptySubmit) for (const { realQueue } of this.#clients) realQueue.submit([]);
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

  setPolicy(policy: Policy): void {
    this.scheduler.setPolicy(policy.stopWithin, policy.duty);
    this.policy = policy;
    this.wake();
  }

  close(): void {
    this.scheduler.free();
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }
}
