// Memory whose last writer was dropped by an abort, or read such memory itself.

import { type Access, type Resource, UNSEEN } from "./accesses.js";

type Range = readonly [start: number, end: number];

export class Marks {
  readonly #ranges = new WeakMap<Resource, Range[]>();
  /** Those for which a write has been encoded or held since they were marked. */
  readonly #toBeWritten = new WeakSet<Resource>();
  #any = false;
  /** Whether anything that was made before `attach` has been marked. */
  #anyUnseen = false;

  constructor(private readonly wasSeen: (resource: Resource) => boolean) {}

  #isMarked({ resource, start, end }: Access): boolean {
    if (resource === UNSEEN) return this.#anyUnseen;
    const ranges = this.#ranges.get(resource) ?? (this.wasSeen(resource) ? [] : this.#ranges.get(UNSEEN));
    return ranges?.some((range) => range[0] < end && start < range[1]) ?? false;
  }

  /** Whether any work has been dropped. */
  get any(): boolean {
    return this.#any;
  }

  expectWrites(accesses: readonly Access[]): void {
    for (const { resource, writes } of this.#any ? accesses : []) if (writes) this.#toBeWritten.add(resource);
  }

  /** Whether a command reads marked memory that nothing is on its way to write. */
  willReadMarked(accesses: readonly Access[]): boolean {
    return accesses.some((access) => access.reads && !this.#toBeWritten.has(access.resource) && this.#isMarked(access));
  }

  /** Follows one command, in the order that they run, and says whether it reads marked memory. */
  follow(accesses: readonly Access[], isDropped = false): boolean {
    if (!(this.#any ||= isDropped)) return false;
    const readsMarked = accesses.some((access) => access.reads && this.#isMarked(access));
    for (const { resource, start, end, writes } of accesses) {
      if (!writes) continue;
      const ranges = this.#ranges.get(resource) ?? [];
      if (isDropped || readsMarked) {
        this.#ranges.set(resource, [...ranges.filter((range) => range[0] < start || end < range[1]), [start, end]]);
        this.#toBeWritten.delete(resource);
        this.#anyUnseen ||= !this.wasSeen(resource);
      } else {
        // Runtimes bind pooled buffers whole and fill only a part, so any write clears the marks that it touches.
        this.#ranges.set(resource, ranges.filter((range) => range[1] <= start || end <= range[0]));
      }
    }
    return readsMarked;
  }
}
