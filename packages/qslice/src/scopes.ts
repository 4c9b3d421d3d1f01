// Error scopes for calls that are held. An error goes to the scope that was open when its call was made,
// and a scope gives the error of its earliest call.

import type { Hooks } from "./hooks.js";

const FILTERS: readonly GPUErrorFilter[] = ["validation", "out-of-memory", "internal"];

interface Scope {
  readonly filter: GPUErrorFilter;
  readonly outer?: Scope;
  /** The held calls that were made inside it, and the answers that are on their way. */
  awaited: number;
  onSettled?: () => void;
  first?: { order: number; error: GPUError };
}

/** The scopes of a held call, and its place among all calls. */
export interface Held {
  readonly innermost: Scope;
  readonly order: number;
}

/** Innermost first. */
function chain(scope: Scope | undefined): Scope[] {
  return scope ? [scope, ...chain(scope.outer)] : [];
}

function catcher(scope: Scope | undefined, filter: GPUErrorFilter): Scope | undefined {
  return chain(scope).find((it) => it.filter === filter);
}

function settle(scope: Scope): void {
  if (--scope.awaited === 0) scope.onSettled?.();
}

export class ErrorScopes {
  #innermost?: Scope;
  #order = 0;
  #lastPop: Promise<unknown> = Promise.resolve();

  /** `real` has the device's own methods. */
  constructor(private readonly real: GPUDevice, device: GPUDevice, hooks: Hooks) {
    hooks.replace(device, "pushErrorScope", (filter: GPUErrorFilter) => {
      real.pushErrorScope(filter);
      this.#innermost = { filter, outer: this.#innermost, awaited: 0 };
    });
    hooks.replace(device, "popErrorScope", () => this.#pop());
  }

  #pop(): Promise<GPUError | null> {
    const [own, scope] = [this.real.popErrorScope(), this.#innermost];
    if (!scope) return own;
    this.#innermost = scope.outer;
    const settled = scope.awaited > 0 ? new Promise<void>((resolve) => (scope.onSettled = resolve)) : undefined;
    const popped = Promise.all([own, settled, this.#lastPop]).then(([error]) => scope.first?.error ?? error);
    this.#lastPop = popped.then(() => undefined, () => undefined);
    return popped;
  }

  /** Pops a real scope, and gives its error to `scope`, or without one to the device's listeners. */
  #collect(scope: Scope | undefined, order: number): void {
    if (scope) scope.awaited++;
    void this.real.popErrorScope().catch(() => null).then((error) => {
      if (!scope) return error && this.#raiseUncaptured(error);
      if (error && order < (scope.first?.order ?? Infinity)) scope.first = { order, error };
      settle(scope);
    });
  }

  /** Keeps the open scopes from answering until `release`. They start afresh, to tell earlier errors from later. */
  hold(): Held | undefined {
    const open = chain(this.#innermost);
    for (const scope of open) this.#collect(scope, ++this.#order);
    for (const scope of open.toReversed()) {
      this.real.pushErrorScope(scope.filter);
      scope.awaited++;
    }
    return this.#innermost && { innermost: this.#innermost, order: ++this.#order };
  }

  release(held: Held | undefined): void {
    chain(held?.innermost).forEach(settle);
  }

  /** Makes a held call as if its scopes were open. */
  within(held: Held | undefined, call: () => void): void {
    const filters = held || this.#innermost ? FILTERS.filter((it) => catcher(held?.innermost, it) ?? catcher(this.#innermost, it)) : [];
    for (const filter of filters) this.real.pushErrorScope(filter);
    try {
      call();
    } catch (error) {
      // Its caller has returned, and the work behind it must still run.
      void Promise.reject(error instanceof Error ? error : new Error(String(error)));
    }
    for (const filter of filters.reverse()) this.#collect(catcher(held?.innermost, filter), held?.order ?? 0);
  }

  #raiseUncaptured(error: GPUError): void {
    const event = Object.assign(new Event("uncapturederror", { cancelable: true }), { error });
    if (!("dispatchEvent" in this.real) || this.real.dispatchEvent(event)) console.warn(error.message);
  }
}
