// The scheduler's turns, timers and completions, on the event loop.
//
// Completions keep the schedule going. A timer only brings a submit forward, so a background tab, whose
// timers are throttled, still gets its work done.

import { Scheduler } from "./core.js";
import type { Position } from "./operation.js";
import type { Policy } from "./options.js";

/** A completion that comes this soon after qslice last ran had to wait for it, so its moment says little. */
const HELD_UP_MS = 0.25;
/** Round trips to the GPU process stand in for a timer while a batch is held back, and during an idle that is this short. */
const SHORT_IDLE_MS = 125;
/** `setTimeout` fires at once past 32 bits. */
const LONGEST_TIMER_MS = 86_400_000;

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
  /** A probe is an empty submit, which measures the delay of completions. */
  readonly isProbe: boolean;
  readonly observer?: (timing: Timing) => void;
  completion?: { moment: number; isExact: boolean };
}

/** Runs a callback in a task of its own. Unlike a timer, a message is never clamped or throttled. */
function nextTask(callback: () => void): void {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    callback();
  };
  port2.postMessage(undefined);
}

export class Driver {
  readonly scheduler: Scheduler;
  readonly #inFlight: InFlight[] = [];
  readonly #idleWaiters: (() => void)[] = [];
  #activeAt = 0;
  #knownAt = 0;
  #timer?: { moment: number; id: ReturnType<typeof setTimeout> };
  readonly #pending = { microtask: false, task: false, echo: false };
  #isClosed = false;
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
    const done = this.#roundTrip(stream === 0);
    const entry: InFlight = { start, end: performance.now(), isProbe: stream === 0, observer };
    this.#inFlight.push(entry);
    void done.then(async () => {
      const moment = performance.now();
      const completion = { moment, isExact: moment >= this.#activeAt + HELD_UP_MS };
      // A slow probe may have waited for the program's uploads, compiles or own code. A real delay repeats.
      if (entry.isProbe && moment - start > this.policy.stopWithin / 2) {
        completion.isExact = this.#inFlight.every((other) => other.isProbe);
        if (completion.isExact) completion.moment = await this.#roundTrip(true).then(() => Math.min(moment, start + performance.now() - moment));
      }
      entry.completion = completion;
      this.#report();
    });
  }

  #roundTrip(isProbe: boolean): Promise<unknown> {
    if (isProbe) this.queue.submit([]);
    return this.queue.onSubmittedWorkDone().catch(() => undefined);
  }

  /** Tells the scheduler of the completions, in their order. */
  #report(): void {
    for (let batch; (batch = this.#inFlight[0])?.completion; ) {
      this.#inFlight.shift();
      if (this.#isClosed) continue;
      const { moment: knownAt, isExact } = batch.completion;
      const requestedIdle = this.scheduler.completed(knownAt, isExact);
      batch.observer?.({ submitStart: batch.start, submitEnd: batch.end, knownAt, previousKnownAt: this.#knownAt, requestedIdle });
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

  #later(way: "microtask" | "task" | "echo", schedule: (callback: () => void) => void): void {
    if (this.#pending[way]) return;
    this.#pending[way] = true;
    schedule(() => {
      this.#pending[way] = false;
      this.#turn();
    });
  }

  #turn(): void {
    if (this.#isClosed) return;
    const { scheduler } = this;
    scheduler.turn();
    scheduler.takeWoken();
    this.client.turn(scheduler.takeWokenStreams());
    let next = scheduler.turn();
    // A job that has let others run, or was woken just now, goes on in a later task.
    if (scheduler.takeWoken()) this.#later("task", nextTask);

    const now = performance.now();
    if (this.#inFlight.length > 0) {
      if (now >= scheduler.emptySubmitDueAt()) {
        this.queue.submit([]);
        scheduler.madeEmptySubmit();
      }
      next = Math.min(next, scheduler.emptySubmitDueAt());
    } else if (scheduler.isHoldingBack() || next - now <= SHORT_IDLE_MS) {
      this.#later("echo", (callback) => void this.queue.onSubmittedWorkDone().then(callback, callback));
    }
    this.#setTimer(next - now < LONGEST_TIMER_MS ? next : Infinity, now);
    this.#activeAt = now;
  }

  #setTimer(moment: number, now: number): void {
    if (moment < Infinity && moment >= (this.#timer?.moment ?? Infinity)) return;
    clearTimeout(this.#timer?.id);
    const fire = (): void => {
      this.#timer = undefined;
      if (!this.#inFlight[0]?.isProbe) this.scheduler.stillRunning();
      this.#turn();
    };
    this.#timer = moment < Infinity ? { moment, id: setTimeout(fire, Math.ceil(moment - now)) } : undefined;
  }

  saveCosts(): string {
    return this.#finalCosts ?? this.scheduler.saveCosts();
  }

  close(): void {
    this.#finalCosts = this.saveCosts();
    this.scheduler.free();
    this.#isClosed = true;
    this.#setTimer(Infinity, 0);
  }
}
