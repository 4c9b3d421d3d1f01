// The program's callbacks for warnings and for progress.

import type { Progress } from "./api.js";

/** Past this many, later warnings are not given. */
const MOST_WARNINGS = 256;

export class Listeners {
  readonly progress = new Set<(progress: Progress) => void>();
  readonly #warned = new Set<string>();

  constructor(private readonly onWarning = (message: string): void => console.warn(`qslice: ${message}`)) {}

  /** Each callback runs in a microtask of its own, so that it may throw, or call the handle. */
  warn(message: string): void {
    if (this.#warned.has(message) || this.#warned.size === MOST_WARNINGS) return;
    this.#warned.add(message);
    queueMicrotask(() => this.onWarning(message));
  }

  batchDone(progress: Progress): void {
    for (const listener of this.progress) queueMicrotask(() => listener(progress));
  }
}
