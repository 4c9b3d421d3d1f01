// How qslice stands between a program and WebGPU. The program keeps WebGPU's own objects.
//
// Methods are replaced on the prototypes, so that a call is seen however the program makes it.

export type Method = (this: object, ...args: unknown[]) => unknown;
type Methods = Record<string, Method | undefined>;

/** Data that is kept with an object of the program's, which can't see it. It is faster than a WeakMap for short-lived objects. */
export interface Slot<T> {
  get(owner: object): T | undefined;
  set(owner: object, value: T): T;
}

/** Its constructor gives back its argument, so a subclass adds its private fields to that. */
class Stamp {
  constructor(owner: object) {
    return owner;
  }
}

export function slot<T>(): Slot<T> {
  return class Field extends Stamp {
    #value?: T;

    static get(owner: object): T | undefined {
      return #value in owner ? owner.#value : undefined;
    }

    static set(owner: object, value: T): T {
      return ((#value in owner ? owner : new Field(owner)).#value = value);
    }
  };
}

export function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

export function prototypeOf<T extends object>(object: T): T {
  return Object.getPrototypeOf(object) as T;
}

/** The names of an object's methods, including those that a later WebGPU adds. */
export function methodNames(object: object): string[] {
  const names = new Set<string>();
  for (let own: object | null = object; own && own !== Object.prototype; own = Reflect.getPrototypeOf(own)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(own))) {
      if (typeof value === "function" && name !== "constructor") names.add(name);
    }
  }
  return [...names];
}

export function invoke(target: object, name: string, args: readonly unknown[]): unknown {
  return Reflect.apply(Reflect.get(target, name) as Method, target, args);
}

/** Replaces properties, and can put them back. */
export class Hooks {
  readonly #undo: (() => void)[] = [];

  define(target: object, name: string, descriptor: PropertyDescriptor): void {
    const before = Object.getOwnPropertyDescriptor(target, name);
    Object.defineProperty(target, name, { ...descriptor, configurable: true });
    this.#undo.push(() => {
      // Whoever has replaced it since goes on calling this one, which then passes the call on.
      if (Object.getOwnPropertyDescriptor(target, name)?.value !== descriptor.value) return;
      if (before) Object.defineProperty(target, name, before);
      else Reflect.deleteProperty(target, name);
    });
  }

  replace(target: object, name: string, value: (...args: never[]) => unknown): void {
    this.define(target, name, { value, writable: true });
  }

  remove(): void {
    for (const undo of this.#undo.splice(0).reverse()) undo();
  }
}

/** The hooks on prototypes, which all devices share, and the methods that they replaced. They stay until their last user is gone. */
export const sharedHooks = new Hooks();
const originals = new Map<object, Methods>();
let users = 0;

function release(): void {
  if (--users > 0) return;
  sharedHooks.remove();
  originals.clear();
}

/**
 * Gives a promise that follows the one that `start` hands over, now or later. That takes a microtask, so for all to settle
 * in their order every map and work-done promise takes this way, and the hooks stay while one is pending.
 */
export function relay<T>(start: (follow: (ask: () => Promise<T>) => void) => void): Promise<T> {
  const isHooked = users > 0;
  users += Number(isHooked);
  return new Promise((resolve, reject) => {
    const settle = <Value>(how: (value: Value) => void) => (value: Value): void => {
      if (isHooked) release();
      how(value);
    };
    const attempt = (call: () => unknown): void => {
      try {
        call();
      } catch (error) {
        settle(reject)(error);
      }
    };
    attempt(() => start((ask) => attempt(() => ask().then(settle(resolve), settle(reject)))));
  });
}

/** Replaces a prototype's method, unless that has been done. */
export function hookMethod(prototype: object, name: string, hook: (real: Method) => (...args: never[]) => unknown): void {
  const replaced = originals.get(prototype) ?? {};
  const real = Reflect.get(prototype, name) as Method | undefined;
  if (replaced[name] || !real || users === 0) return;
  replaced[name] = real;
  originals.set(prototype, replaced);
  sharedHooks.replace(prototype, name, hook(real));
}

/** Calls `hook` for a prototype that has no hooks yet. */
export function hookOnce<T extends object>(prototype: T, hook: (prototype: T) => void): void {
  if (!originals.has(prototype) && users > 0) hook(prototype);
}

/** The methods that stand in for an object's own. */
const replacements = slot<Methods>();
/** Set while qslice calls a method that the program has put on the object itself, which may call the prototype's. */
let isInOwnMethod = false;

/** Gives a replacement for an object that has none, or undefined. */
export type Fallback = (self: object, args: unknown[], real: Method) => Method | undefined;

function redirect(name: string, real: Method, fallback?: Fallback): Method {
  return function (...args) {
    const replacement = isInOwnMethod || !isObject(this) ? undefined : (replacements.get(this)?.[name] ?? fallback?.(this, args, real));
    return (replacement ?? real).apply(this, args);
  };
}

/** Replaces methods of one object. */
export class Interceptor<T extends object> {
  /** It has the methods that the object had without qslice. */
  readonly real: T;
  readonly ownHooks = new Hooks();
  readonly #names: string[] = [];
  readonly #replacements: Methods;

  constructor(private readonly object: T) {
    users++;
    this.#replacements = replacements.get(object) ?? replacements.set(object, {});
    const unhooked = (name: string): unknown => {
      const method = (Reflect.get(object, name) as Method).bind(object);
      if (!Object.hasOwn(object, name)) return originals.get(prototypeOf(object))?.[name]?.bind(object) ?? method;
      return (...args: unknown[]) => {
        isInOwnMethod = true;
        try {
          return method(...args);
        } finally {
          isInOwnMethod = false;
        }
      };
    };
    this.real = Object.fromEntries(methodNames(object).map((name) => [name, unhooked(name)])) as T;
  }

  replace(name: string, method: (...args: never[]) => unknown, fallback?: Fallback): void {
    const { object } = this;
    if (!(name in object)) return;
    this.#names.push(name);
    this.#replacements[name] = method as Method;
    hookMethod(prototypeOf(object), name, (real) => redirect(name, real, fallback));
    if (Object.hasOwn(object, name)) this.ownHooks.replace(object, name, redirect(name, Reflect.get(object, name) as Method));
  }

  /** Has `alias` use the same replacements. */
  static alias(alias: object, object: object): Methods {
    return replacements.set(alias, replacements.get(object) ?? {});
  }

  remove(): void {
    for (const name of this.#names) this.#replacements[name] = undefined;
    this.ownHooks.remove();
    release();
  }
}
