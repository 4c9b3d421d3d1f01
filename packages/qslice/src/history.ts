// Which work has proved short, and which long. The scheduler sizes every batch; this only spares
// short work the price of being ready for a cut.

/** Past this many entries all is forgotten, and found again. */
const MOST_ENTRIES = 16_384;
/** A dispatch of so few workgroups is rarely worth a sliced copy, so it gets one only once it has proved long. */
const FEW_WORKGROUPS = 8;
/** Nor does one whose saved cost is under this share of the bound, which leaves room for a slower day. */
const SHORT_SHARE = 1 / 8;

/** The scheduler never cuts a kind finer than it first ran, so slices have a kind of their own. */
export const slicedKind = (kind: string): string => `${kind} sliced`;

export class History {
  readonly #shortSubmits = new Set<number>();
  readonly #longKinds = new Set<string>();
  /** The kinds that saved costs have spared a sliced copy. Once one of them has been long, those costs spare no more. */
  #spared? = new Set<string>();

  /** `savedShare` gives the share of the bound that a quantum took on an earlier visit, or NaN. */
  constructor(private readonly savedShare: (kind: string, work: number) => number) {}

  /** Whether a submit with this signature has fitted in one batch. */
  isShort(signature: number): boolean {
    return this.#shortSubmits.has(signature);
  }

  isLong(kind: string): boolean {
    return this.#longKinds.has(kind);
  }

  needsSlicedCopy(kind: string, workgroups: number): boolean {
    if (this.#longKinds.has(kind)) return workgroups > 1;
    if (workgroups <= FEW_WORKGROUPS) return false;
    if (!this.#spared || ![kind, slicedKind(kind)].some((name) => this.savedShare(name, workgroups) < SHORT_SHARE)) return true;
    this.#spared.add(kind);
    return false;
  }

  fitted(signature: number): void {
    if (this.#shortSubmits.size === MOST_ENTRIES) this.forgetShort();
    this.#shortSubmits.add(signature);
  }

  /** A batch with a part of this submit was long. `kind` is given if it held nothing but one step. */
  wasLong(signature: number, kind?: string): void {
    this.#shortSubmits.delete(signature);
    if (this.#longKinds.size === MOST_ENTRIES) this.#longKinds.clear();
    if (kind) this.#longKinds.add(kind);
    if (kind && this.#spared?.has(kind)) this.#spared = undefined;
  }

  forgetShort(): void {
    this.#shortSubmits.clear();
  }
}
