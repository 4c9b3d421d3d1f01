// How qslice stands between a program and WebGPU. The program keeps WebGPU's own objects.

export type Method = (this: object, ...args: unknown[]) => unknown;

/** Data that is kept with an object of the program's. It is faster than a WeakMap for short-lived objects. */
export class Slot<T> {
  readonly #key = Symbol("qslice");

  get(owner: object): T | undefined {
    return (owner as Record<symbol, T | undefined>)[this.#key];
  }

  set(owner: object, value: T): T {
    return ((owner as Record<symbol, T>)[this.#key] = value);
  }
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
    this.#undo.push(() => (before ? Object.defineProperty(target, name, before) : Reflect.deleteProperty(target, name)));
  }

  replace(target: object, name: string, value: (...args: never[]) => unknown): void {
    this.define(target, name, { value, writable: true });
  }

  /** Has `observer` see the result and a copy of the first argument of every call. */
  observe<Result, Argument>(target: object, name: string, observer: (result: Result, argument: Argument, self: object) => void): void {
    const real = Reflect.get(target, name) as Method | undefined;
    if (!real) return;
    this.replace(target, name, function (this: object, ...args: unknown[]): unknown {
      const [result, copy] = callAndCopy(real, this, args);
      observer(result as Result, copy[0] as Argument, this);
      return result;
    });
  }

  remove(): void {
    for (const undo of this.#undo.splice(0).reverse()) undo();
  }
}

/** An object with the methods that `object` has now, which later hooks don't touch. */
export function unhooked<T extends object>(object: T): T {
  const methods = methodNames(object).map((name) => [name, (Reflect.get(object, name) as Method).bind(object)]);
  return Object.fromEntries(methods) as T;
}

/** Whether this is one of WebGPU's objects, all of which inherit a label. */
export function isGpuObject(value: object): boolean {
  const prototype = Reflect.getPrototypeOf(value);
  return prototype !== null && "label" in prototype;
}

/** No descriptor is deeper, though one may have members of the program's own that are. */
const DEEPEST = 6;
let iteratorsUsedUp = 0;

/** A deep copy of an argument, since programs reuse their descriptors. WebGPU's objects are kept. */
export function snapshot<T>(value: T, depth = 0): T {
  if (typeof value !== "object" || value === null || isGpuObject(value)) return value;
  if (depth > DEEPEST) return undefined as T;
  if (Array.isArray(value)) return value.map((member: unknown) => snapshot(member, depth + 1)) as T;
  if (Symbol.iterator in value) {
    if ("next" in value) iteratorsUsedUp++;
    return Array.from(value as Iterable<unknown>, (member) => snapshot(member, depth + 1)) as T;
  }
  // It belongs to the browser, as a video does.
  if (Symbol.toStringTag in value) return value;
  const copy: Partial<T> = {};
  for (const key in value) copy[key] = snapshot(value[key], depth + 1);
  return copy as T;
}

/** Makes a call, and gives its result and a copy of its arguments. The call gets the copy if making that used up an iterator. */
export function callAndCopy(real: Method, self: object, args: unknown[]): [result: unknown, copy: unknown[]] {
  const before = iteratorsUsedUp;
  const copy = snapshot(args);
  return [real.apply(self, iteratorsUsedUp > before ? copy : args), copy];
}

/** The bytes of `data` from `offset`, which like `size` counts a typed array's elements. Undefined if they are out of range. */
export function bytesOf(data: AllowSharedBufferSource, offset = 0, size?: number): Uint8Array | undefined {
  const unit = (data as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
  const start = Math.trunc(offset) * unit;
  const length = size === undefined ? data.byteLength - start : Math.trunc(size) * unit;
  if (!(start >= 0 && length >= 0 && start + length <= data.byteLength)) return undefined;
  return ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset + start, length) : new Uint8Array(data, start, length);
}
