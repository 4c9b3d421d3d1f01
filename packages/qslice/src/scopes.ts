// Error scopes for calls that are held. An error goes to the scope that was open when its call was made,
// and a scope gives the error of its earliest call.

import { Interceptor, slot } from "./hooks.js";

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

function settle(scope: Scope): void {
  if (--scope.awaited === 0) scope.onSettled?.();
}

const ofDevices = slot<ErrorScopes | undefined>();

export class ErrorScopes {
  readonly #hooks: Interceptor<GPUDevice>;
  #innermost?: Scope;
  #order = 0;
  /** Issues all held calls. Undefined while the device has no layer. */
  #issueAll?: () => void;

  private constructor(private readonly device: GPUDevice) {
    this.#hooks = new Interceptor(device);
    this.#hooks.replace("pushErrorScope", (...args: [GPUErrorFilter]) => {
      this.#hooks.real.pushErrorScope(...args);
      this.#innermost = { filter: args[0], outer: this.#innermost, awaited: 0 };
    });
    this.#hooks.replace("popErrorScope", () => this.#pop());
  }

  static of(device: GPUDevice, issueAll: () => void): ErrorScopes {
    const scopes = ofDevices.get(device) ?? new ErrorScopes(device);
    scopes.#issueAll = issueAll;
    ofDevices.set(device, scopes);
    return scopes;
  }

  /** The hooks stay until the open scopes are popped, since their errors are kept here. A lost device reports none. */
  close(isLost = false): void {
    this.#issueAll = undefined;
    if (this.#innermost && !isLost) return;
    this.#hooks.remove();
    ofDevices.set(this.device, undefined);
  }

  #pop(): Promise<GPUError | null> {
    const scope = this.#innermost;
    // This scope is older than the layer, so any held call may belong to it.
    if (!scope) this.#issueAll?.();
    const own = this.#hooks.real.popErrorScope();
    if (!scope) return own;
    this.#innermost = scope.outer;
    if (!this.#issueAll) this.close();
    const settled = scope.awaited > 0 ? new Promise<void>((resolve) => (scope.onSettled = resolve)) : undefined;
    return Promise.all([own, settled]).then(([error]) => scope.first?.error ?? error);
  }

  /** Pops the real scopes that stand for these, and keeps their errors. */
  #leave(scopes: readonly Scope[], order: number): void {
    for (const scope of scopes) {
      scope.awaited++;
      void this.#hooks.real.popErrorScope().catch(() => null).then((error) => {
        if (error && order < (scope.first?.order ?? Infinity)) scope.first = { order, error };
        settle(scope);
      });
    }
  }

  #enter(scopes: readonly Scope[]): void {
    for (const { filter } of scopes.toReversed()) this.#hooks.real.pushErrorScope(filter);
  }

  /** Keeps the open scopes from answering until `release`. They start afresh, to tell earlier errors from later. */
  hold(): Held | undefined {
    const open = chain(this.#innermost);
    this.#leave(open, ++this.#order);
    this.#enter(open);
    for (const scope of open) scope.awaited++;
    return this.#innermost && { innermost: this.#innermost, order: ++this.#order };
  }

  release(held: Held | undefined): void {
    chain(held?.innermost).forEach(settle);
  }

  /** Makes a held call with its own scopes open, in place of those that are open now. */
  within(held: Held | undefined, call: () => void): void {
    const [open, own] = [chain(this.#innermost), chain(held?.innermost)];
    this.#leave(open, ++this.#order);
    this.#enter(own);
    try {
      call();
    } catch (error) {
      // Its caller has returned, and the work behind it must still run.
      void Promise.reject(error instanceof Error ? error : new Error(String(error)));
    }
    this.#leave(own, held?.order ?? 0);
    this.#enter(open);
  }
}
