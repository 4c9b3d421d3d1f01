// A call that the program has made, and that the real queue may not have yet.

import { type Access, type Resource, UNSEEN } from "./accesses.js";
import type { Job } from "./core.js";
import type { Marks } from "./marks.js";
import type { ErrorScopes, Held } from "./scopes.js";

/** A call of `run`, or a job. */
export interface Owner {
  isAborted: boolean;
  /** Set once its work has read what an abort dropped. */
  error?: Error;
}

/** What operations need of their device. */
export interface Context {
  readonly scopes: ErrorScopes;
  readonly marks: Marks;
  wasSeen(resource: Resource): boolean;
}

/** How far a stream's operations may go to the real queue. */
export interface Position {
  readonly operation: number;
  readonly step: number;
  /** The workgroups of that step. Infinity means all. */
  readonly end: number;
}

export const ALL: Position = { operation: Infinity, step: Infinity, end: Infinity };

/** Whether the scheduler took it all, has no room for now, or can't be asked until something else happens. */
export type Offer = "taken" | "full" | "blocked";

let serials = 0;

/** As it stands here it takes no time on the GPU, and goes as soon as those before it have. */
export class Operation {
  readonly serial = ++serials;
  /** Each resource that it refers to, and whether it changes it. */
  readonly uses = new Map<Resource, boolean>();
  /** Each says whether another stream still holds work that must go first. */
  blockers: (() => boolean)[] = [];
  owners: readonly Owner[] = [];
  next?: Operation;
  isIssued = false;
  onIssued?: () => void;
  #isHeld = false;
  #scopes?: Held;

  constructor(
    protected readonly context: Context,
    accesses: readonly Access[],
    private readonly call: () => void,
  ) {
    this.use(accesses);
  }

  /** It will be issued after its caller has returned. */
  hold(): void {
    this.#isHeld = true;
    this.#scopes = this.context.scopes.hold();
  }

  protected use(accesses: readonly Access[]): void {
    for (const { resource, writes } of accesses) {
      if (!this.uses.get(resource)) this.uses.set(resource, writes);
      // An old resource conflicts with what may hide it, and not with other old ones.
      if (!this.context.wasSeen(resource) && !this.uses.has(UNSEEN)) this.uses.set(UNSEEN, false);
    }
  }

  get isBlocked(): boolean {
    return this.blockers.some((holds) => holds());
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
    if (this.#isHeld) this.context.scopes.within(this.#scopes, call);
    else call();
  }

  protected markIssued(): void {
    this.isIssued = true;
    this.blockers = [];
    this.context.scopes.release(this.#scopes);
    this.onIssued?.();
  }
}
