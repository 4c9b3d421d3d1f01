// Operations, which are calls that the real queue may not have yet, and the streams that keep them in order.

import { type Access, type Resource, UNSEEN } from "./accesses.js";
import type { Job, Scheduler } from "./core.js";
import type { Marks } from "./marks.js";
import type { ErrorScopes, Held } from "./scopes.js";

/** A job. */
export interface Owner {
  /** Set once its work has read dropped work. */
  error?: Error;
}

/** What operations need of their device. */
export interface Context {
  readonly scopes: ErrorScopes;
  readonly marks: Marks;
  wasSeen(resource: Resource): boolean;
  /** Hears that a held operation has been issued. */
  released(operation: Operation): void;
}

/** How far a stream's operations may go to the real queue. */
export interface Position {
  readonly operation: number;
  readonly step: number;
  /** The items of that step. Infinity means all. */
  readonly end: number;
}

export const ALL: Position = { operation: Infinity, step: Infinity, end: Infinity };

/** Whether the scheduler took it all, has no room for now, or can't be asked until something else happens. */
export type Offer = "taken" | "full" | "blocked";

/** About what an operation takes of the heap, without its data. */
const OVERHEAD_BYTES = 1024;
let serials = 0;

export function nextSerial(): number {
  return serials + 1;
}

/** As it stands here it takes no time on the GPU, and goes as soon as those before it have. */
export class Operation {
  readonly serial = ++serials;
  /** Each resource that it refers to, and whether it changes it. */
  readonly uses: ReadonlyMap<Resource, boolean>;
  /** The memory that it keeps alive while it is held. */
  readonly bytes: number;
  /** The operations on the same memory that were held when it came, and how many of them other streams still hold. */
  needs: readonly Operation[] = [];
  blockers = 0;
  /** The operations of other streams that need it. */
  followers: Operation[] = [];
  /** Its place, once it is held. */
  stream?: Stream;
  previous?: Operation;
  next?: Operation;
  isIssued = false;
  onIssued?: () => void;
  #scopes?: Held;

  constructor(
    protected readonly context: Context,
    accesses: readonly Access[],
    private readonly call: () => void,
    bytes = 0,
  ) {
    this.uses = Operation.usesOf(context, accesses);
    this.bytes = OVERHEAD_BYTES + bytes;
  }

  static usesOf(context: Context, accesses: readonly Access[]): Map<Resource, boolean> {
    const uses = new Map<Resource, boolean>();
    for (const { resource, writes } of accesses) {
      if (!uses.get(resource)) uses.set(resource, writes);
      // An old resource conflicts with what may hide it, and not with other old ones.
      if (!context.wasSeen(resource) && !uses.has(UNSEEN)) uses.set(UNSEEN, false);
    }
    return uses;
  }

  /** It is in a stream, and will be issued after its caller has returned. */
  hold(needs: readonly Operation[]): void {
    this.#scopes = this.context.scopes.hold();
    this.needs = needs;
    for (const need of needs.filter(({ stream }) => stream !== this.stream)) {
      need.followers.push(this);
      this.blockers++;
    }
  }

  /** Offers what lies past `submitted` to the scheduler. After "full" it goes on from where it was. */
  offer?(job: Job, submitted: Position): Offer;

  /** Its job has ended with all that was not submitted, so that must be offered again. */
  rewind?(): void;

  /** Leaves out its dispatches that are not submitted yet. */
  drop?(): void;

  /** Gives the real queue what `position` allows. */
  issue(position: Position): void;
  issue(): void {
    this.inScope(this.call);
    this.markIssued();
  }

  protected inScope(call: () => void): void {
    if (this.stream) this.context.scopes.within(this.#scopes, call);
    else call();
  }

  protected markIssued(): void {
    this.isIssued = true;
    if (this.stream) this.context.released(this);
    this.needs = [];
    this.followers = [];
    this.context.scopes.release(this.#scopes);
    this.onIssued?.();
  }
}

export const PRIORITIES = ["low", "normal", "high"] as const;
export type Priority = (typeof PRIORITIES)[number];

let streams = 0;

/** The operations of the device's queue, of its background queue, or of one job. */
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
