// Operations that keep their order: those of the device's queue, of its background queue, or of one job.

import type { Job, Scheduler } from "./core.js";
import type { Offer, Operation, Position } from "./operation.js";

export const PRIORITIES = ["low", "normal", "high"] as const;
export type Priority = (typeof PRIORITIES)[number];

let streams = 0;

export class Stream {
  readonly id = ++streams;
  #first?: Operation;
  #last?: Operation;
  /** The first that the job has not taken all of. */
  #unoffered?: Operation;
  #submitted: Position = { operation: 0, step: 0, end: 0 };
  #job?: Job;
  /** Above zero it runs between frames, for at most this share of the time. */
  #duty = 0;
  /** The serial of the last operation that may be offered. */
  #limit = Infinity;

  /** A stream that `isPumped` runs only within the allowances of its frames. A new `priority` counts from the next `rewind`. */
  constructor(
    private readonly scheduler: Scheduler,
    public priority: Priority,
    public isPumped = false,
  ) {}

  get isEmpty(): boolean {
    return !this.#first;
  }

  *held(): Generator<Operation> {
    for (let operation = this.#first; operation; operation = operation.next) yield operation;
  }

  append(operation: Operation): void {
    operation.stream = this;
    operation.previous = this.#last;
    if (this.#last) this.#last.next = operation;
    this.#last = operation;
    this.#first ??= operation;
    this.#unoffered ??= operation;
  }

  /** Lets go of an operation that has been issued, in its turn or out of it. */
  delete(operation: Operation): void {
    const { previous, next } = operation;
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    if (this.#unoffered === operation) this.#unoffered = next;
    operation.previous = operation.next = undefined;
  }

  /** Gives the real queue all that it may have, which the scheduler moves on to `position`. */
  issue(position = this.#submitted): void {
    this.#submitted = position;
    for (let operation = this.#first; operation?.blockers === 0; operation = this.#first) {
      operation.issue(position);
      if (!operation.isIssued) return;
    }
  }

  get #openJob(): Job {
    return (this.#job ??= this.scheduler.job(this.id, PRIORITIES.indexOf(this.priority), this.#duty));
  }

  /** Says whether that is a change. */
  setPace(duty: number, limit: number): boolean {
    if (duty === this.#duty && limit === this.#limit) return false;
    if (limit < this.#limit) this.rewind();
    if (this.#job && duty !== this.#duty) this.scheduler.setBackground(this.#job, duty);
    [this.#duty, this.#limit] = [duty, limit];
    return true;
  }

  /** Offers the scheduler as much as it takes. With `flush` it also closes a batch that can't be filled now. */
  offer(flush: boolean): void {
    let outcome: Offer = "taken";
    for (let operation; outcome === "taken" && (operation = this.#unoffered); ) {
      outcome = operation.blockers > 0 || operation.serial > this.#limit ? "blocked" : (operation.offer?.(this.#openJob, this.#submitted) ?? "taken");
      if (outcome === "taken" && this.#unoffered === operation) this.#unoffered = operation.next;
    }
    if (flush && outcome !== "full") this.#job?.drain();
  }

  pump(allowance: number): void {
    const job = this.#openJob;
    job.beginFrame(allowance);
    this.offer(false);
    job.endFrame();
  }

  /** Takes back what the scheduler has accepted and not submitted, since some of that won't run as it thinks. */
  rewind(): void {
    const job = this.#job;
    this.#job = undefined;
    job?.free();
    for (const operation of this.held()) {
      operation.rewind?.();
      if (operation === this.#unoffered) break;
    }
    this.#unoffered = this.#first;
  }

  /** Whether the scheduler may have accepted some of this operation. */
  hasOffered(operation: Operation): boolean {
    return operation.offer !== undefined && operation.serial <= (this.#unoffered?.serial ?? Infinity);
  }
}
