// Operations that keep their order: those of the device's queue, or of one job.

import type { Resource } from "./accesses.js";
import type { Job, Scheduler } from "./core.js";
import type { Offer, Operation, Position } from "./operation.js";

let streams = 0;

export class Stream {
  readonly id = ++streams;
  /** The latest held operation that uses each resource, and the latest that changes it. */
  readonly #lastUse = new Map<Resource, Operation>();
  readonly #lastChange = new Map<Resource, Operation>();
  #first?: Operation;
  #last?: Operation;
  /** The first that the job has not taken all of. */
  #unoffered?: Operation;
  #submitted: Position = { operation: 0, step: 0, end: 0 };
  #job?: Job;

  /** A stream that `isPumped` runs only within the allowances of its frames. */
  constructor(
    private readonly scheduler: Scheduler,
    private readonly priority: number,
    public isPumped = false,
  ) {}

  get isEmpty(): boolean {
    return !this.#first;
  }

  *held(): Generator<Operation> {
    for (let operation = this.#first; operation; operation = operation.next) {
      if (!operation.isIssued) yield operation;
    }
  }

  /** The latest held operation that these uses must not overtake. */
  conflict(uses: Iterable<[Resource, boolean]>): Operation | undefined {
    let latest: Operation | undefined;
    if (!this.#first) return undefined;
    for (const [resource, changes] of uses) {
      const earlier = (changes ? this.#lastUse : this.#lastChange).get(resource);
      if (earlier && earlier.serial > (latest?.serial ?? 0)) latest = earlier;
    }
    return latest;
  }

  /** Whether it holds any operation up to this one. */
  holdsUpTo(serial: number): boolean {
    return (this.#first?.serial ?? Infinity) <= serial;
  }

  /** Lets go of the operations that were issued out of their turn. */
  prune(): void {
    const [held, unoffered] = [[...this.held()], this.#unoffered?.serial ?? Infinity];
    this.#first = this.#last = undefined;
    this.#lastUse.clear();
    this.#lastChange.clear();
    for (const operation of held) {
      operation.next = undefined;
      this.append(operation);
    }
    this.#unoffered = held.find((operation) => operation.serial >= unoffered);
  }

  append(operation: Operation): void {
    for (const [resource, changes] of operation.uses) {
      this.#lastUse.set(resource, operation);
      if (changes) this.#lastChange.set(resource, operation);
    }
    if (this.#last) this.#last.next = operation;
    this.#last = operation;
    this.#first ??= operation;
    this.#unoffered ??= operation;
  }

  /** Gives the real queue all that it may have, which the scheduler moves on to `position`. Says whether an operation left. */
  issue(position = this.#submitted): boolean {
    const first = this.#first;
    this.#submitted = position;
    for (let operation; (operation = this.#first); ) {
      if (!operation.isIssued && !operation.isBlocked) operation.issue(position);
      if (!operation.isIssued) return operation !== first;
      for (const resource of operation.uses.keys()) {
        if (this.#lastUse.get(resource) === operation) this.#lastUse.delete(resource);
        if (this.#lastChange.get(resource) === operation) this.#lastChange.delete(resource);
      }
      if (this.#unoffered === operation) this.#unoffered = operation.next;
      this.#first = operation.next;
      operation.next = undefined;
    }
    this.#last = undefined;
    return first !== undefined;
  }

  get #openJob(): Job {
    return (this.#job ??= this.scheduler.job(this.id, this.priority));
  }

  /** Offers the scheduler as much as it takes. With `flush` it also closes a batch that can't be filled now. */
  offer(flush: boolean): void {
    let outcome: Offer = "taken";
    for (let operation; outcome === "taken" && (operation = this.#unoffered); ) {
      if (operation.isBlocked) outcome = "blocked";
      else if (!operation.isIssued) outcome = operation.offer?.(this.#openJob, this.#submitted) ?? "taken";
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
    this.#job?.free();
    this.#job = undefined;
    for (const operation of this.held()) operation.rewind?.();
    this.#unoffered = this.#first;
  }

  /** Whether the scheduler may have accepted some of this operation. */
  hasOffered(operation: Operation): boolean {
    return operation.offer !== undefined && operation.serial <= (this.#unoffered?.serial ?? Infinity);
  }
}
