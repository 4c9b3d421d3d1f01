// The batches that have run, for the report and the timeline.

import type { Report } from "./api.js";
import type { Timing } from "./driver.js";
import type { Issued } from "./submission.js";

/** The latest batches that are kept. */
const KEPT = 10_000;
const MOST_WARNINGS = 32;

/** A quoted field. One that a spreadsheet would take for a formula gets an apostrophe, which qslice's reader takes off. */
function field(text: string): string {
  const safe = /^\s*'*[=+@-]/.test(text) ? `'${text.trimStart()}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

export class Log {
  forced = 0;
  #batches = 0;
  #slices = 0;
  #overruns = 0;
  readonly #rows: (Timing & { label: string })[] = [];
  readonly #warnings = new Set<string>();

  add(batch: readonly Issued[], timing: Timing, bound: number): void {
    this.#rows[this.#batches++ % KEPT] = { ...timing, label: batch[0]?.kind ?? "" };
    this.#slices += batch.filter((quantum) => quantum.isSlice).length;
    this.#overruns += Number(timing.knownAt - timing.submitStart > bound);
  }

  reset(): void {
    this.forced = this.#batches = this.#slices = this.#overruns = this.#rows.length = 0;
  }

  warn(message: string): void {
    if (this.#warnings.size < MOST_WARNINGS) this.#warnings.add(message);
  }

  static report(logs: readonly Log[]): Report {
    const stops = logs.flatMap((log) => log.#rows.map((row) => row.knownAt - row.submitStart)).sort((a, b) => a - b);
    const at = (share: number): number => stops[Math.ceil(share * stops.length) - 1] ?? 0;
    const sum = (count: (log: Log) => number): number => logs.reduce((total, log) => total + count(log), 0);
    return {
      batches: sum((log) => log.#batches),
      slices: sum((log) => log.#slices),
      stopTime: { median: at(0.5), p99: at(0.99), max: at(1) },
      overruns: sum((log) => log.#overruns),
      forcedSubmits: sum((log) => log.forced),
      warnings: logs.flatMap((log) => [...log.#warnings]),
    };
  }

  /** Version 1 of the timeline format. */
  timeline(): string {
    const rows = [...this.#rows].sort((a, b) => a.submitStart - b.submitStart).map((row) => {
      const times = [row.submitStart, row.submitEnd, row.requestedIdle].map((time) => time.toFixed(3));
      return [field(row.label), ...times].join(",");
    });
    return ["# qslice timeline 1", "label,submit_start_ms,submit_end_ms,requested_idle_ms", ...rows, ""].join("\n");
  }
}
