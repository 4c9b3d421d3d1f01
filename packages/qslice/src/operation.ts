// A call that the program has made, and that the real queue may not have yet.

import { type Access, type Resource, UNSEEN } from "./accesses.js";
import type { Job } from "./core.js";
import type { Marks } from "./marks.js";
import type { ErrorScopes, Held } from "./scopes.js";
import type { Stream } from "./stream.js";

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
