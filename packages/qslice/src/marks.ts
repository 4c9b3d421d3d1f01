// Memory whose last writer was dropped, or read such memory itself.

import { type Access, isTexture, type Resource, UNSEEN } from "./accesses.js";
import { type Box, mipLevels, overlap, subtract } from "./regions.js";

/** Runtimes round the sizes of pooled buffers up by at most this factor, fill their start, and bind them whole. */
const MOST_ROUNDING = 4;

interface Mark {
  readonly box: Box;
  /** Whether it may be the unused end of a pooled buffer. A shader that is also given the start is taken not to read it. */
  readonly mayBePadding?: boolean;
}

function boxesOf({ resource, start, end, boxes }: Access): Box[] {
  if (boxes) return boxes();
  return isTexture(resource) ? mipLevels(resource) : [[[start, Math.min(end, (resource as Partial<GPUBuffer>).size ?? end)]]];
}

function lift({ box, mayBePadding }: Mark, hole: Box): Mark[] {
  const [[start, end] = [0, 0]] = box;
  const [[from, to] = [0, 0]] = hole;
  const fillsStart = box.length === 1 && from <= start && (to - start) * MOST_ROUNDING >= end - start;
  return subtract(box, hole).map((rest) => ({ box: rest, mayBePadding: mayBePadding || fillsStart }));
}

export class Marks {
  readonly #marks = new WeakMap<Resource, Mark[]>();
  /** Those for which a write has been encoded or held since they were marked. */
  readonly #toBeWritten = new WeakSet<Resource>();
  #any = false;
  /** Whether anything that was made before `attach` has been marked. */
  #anyUnseen = false;

  constructor(private readonly wasSeen: (resource: Resource) => boolean) {}

  #isMarked(access: Access): boolean {
    const { resource, isBinding, start } = access;
    if (resource === UNSEEN) return this.#anyUnseen;
    const marks = this.#marks.get(resource);
    if (!marks) return !this.wasSeen(resource) && this.#marks.has(UNSEEN);
    const read = marks.filter(({ box, mayBePadding }) => !(isBinding && mayBePadding && start < (box[0]?.[0] ?? 0)));
    return read.length > 0 && boxesOf(access).some((box) => read.some((mark) => overlap(mark.box, box)));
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
    for (const access of accesses.filter(({ writes }) => writes)) {
      const { resource } = access;
      let marks = this.#marks.get(resource) ?? [];
      for (const box of marks.length > 0 ? boxesOf(access) : []) marks = marks.flatMap((mark) => lift(mark, box));
      if (isDropped || readsMarked) {
        marks = marks.concat(boxesOf(access).map((box) => ({ box })));
        this.#toBeWritten.delete(resource);
        this.#anyUnseen ||= !this.wasSeen(resource);
      }
      if (resource !== UNSEEN || marks.length > 0) this.#marks.set(resource, marks);
    }
    return readsMarked;
  }
}
