// How the core is told of work that it may cut. Each plan is a list of numbers, whose first says what it is for.

import { planCut, planItems, planSlice } from "./core.js";

const [GRID, INDIRECT, COPY, PASS] = [0, 1, 2, 3];

export class Plan {
  readonly list: Float64Array;
  readonly items: number;

  private constructor(list: readonly number[]) {
    this.list = Float64Array.from(list);
    this.items = planItems(this.list);
  }

  /** Null for work that is sure to be short. */
  static #of(list: readonly number[]): Plan | null {
    const plan = new Plan(list);
    return plan.items > 0 ? plan : null;
  }

  /**
   * A slice is the 12 words of the uniform, and then the three arguments of each dispatch. Without a grid it is the number
   * of rounds, and then the words of the request.
   */
  static dispatch(grid: readonly number[] | undefined, isScattered: boolean, limit: number): Plan | null {
    return Plan.#of([grid ? GRID : INDIRECT, Number(isScattered), limit, ...(grid ?? [])]);
  }

  /** A slice has four numbers for each box: the start and the end of its rows, and of its images. A buffer's rows are bytes. */
  static copy(rowBytes: number, rows: number, images = 1, wholeImages = false): Plan | null {
    return Plan.#of([COPY, rowBytes, rows, images, Number(wholeImages)]);
  }

  /**
   * Each draw has eight numbers: whether it joins the one before as in a bundle, its vertices or -1, its instances, a bit
   * each for loops in its vertex and fragment shaders, and its scissor.
   * A slice has seven for each draw that it makes: its index, the start and the end of its instances, and a scissor.
   */
  static pass(width: number, height: number, draws: readonly number[]): Plan | null {
    return Plan.#of([PASS, width, height].concat(draws));
  }

  /** The last place at or before this share of its items where it can be cut. */
  cutAt(share: number): number {
    return planCut(this.list, share);
  }

  slice(start: number, end: number): number[] {
    return Array.from(planSlice(this.list, start, Math.min(end, this.items)));
  }
}

export function chunks(list: readonly number[], length: number): number[][] {
  return Array.from({ length: list.length / length }, (_, index) => list.slice(index * length, (index + 1) * length));
}
