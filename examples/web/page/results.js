// The table of runs.

/**
 * @typedef {import("./runner.js").Outcome & {
 *   scale: string, place: string, p99FrameMs?: number, worstFrameMs?: number, cancelMs?: number,
 * }} Row
 */

/** @type {[key: keyof Row, title: string, decimals?: number][]} */
const COLUMNS = [
  ["policy", "Policy"],
  ["scale", "Scale"],
  ["place", "Where"],
  ["quanta", "Quanta"],
  ["commandBuffers", "Command buffers"],
  ["requestedIdleMs", "Idle asked"],
  ["observedIdleMs", "Idle seen"],
  ["wallMs", "Wall", 1],
  ["p99StopMs", "p99 stop", 1],
  ["maxStopMs", "Worst stop", 1],
  ["latencyP99Ms", "p99 delay", 1],
  ["overruns", "Overruns"],
  ["oversized", "Oversized"],
  ["p99FrameMs", "p99 frame", 1],
  ["worstFrameMs", "Worst frame", 1],
  ["cancelMs", "Cancel", 1],
  ["sha256", "SHA-256"],
];

export class Results {
  #body;

  /** @param {HTMLTableElement} table */
  constructor(table) {
    const head = table.createTHead().insertRow();
    for (const [, title] of COLUMNS) {
      head.appendChild(document.createElement("th")).textContent = title;
    }
    this.#body = table.createTBody();
  }

  /** @param {Row} row */
  add(row) {
    const line = this.#body.insertRow();
    // For scripts, which want every figure and no rounding.
    line.dataset.row = JSON.stringify(row);
    for (const [key, , decimals = 0] of COLUMNS) {
      const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
      const value = row[key] ?? "–";
      const cell = line.insertCell();
      cell.textContent = typeof value === "number" ? value.toLocaleString("en", digits) : value;
      if (key === "sha256") cell.title = cell.textContent;
    }
  }
}
