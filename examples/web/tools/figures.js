// The benchmark's rounds and their summaries.

/**
 * The order in which the arms run. Each round starts one arm later, so that drift falls on all alike.
 * @param {number} arms @param {number} rounds
 */
export function* interleaved(arms, rounds) {
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < arms; turn++) yield { arm: (turn + round) % arms, round };
  }
}

/** "Median (least–most)". @param {number[]} values */
export function summary(values, decimals = 0) {
  const sorted = [...values].sort((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  const [middle, least, most] = [median, sorted[0], sorted[sorted.length - 1]].map((it) => it.toFixed(decimals));
  return Number.isNaN(median) ? "–" : `${middle} (${least}–${most})`;
}

/** @template Row @param {Row[]} rows @param {keyof Row} key */
export const spread = (rows, key) => summary(rows.map((row) => Number(row[key])));

/** One arm's wall over another's in the same round. @param {{ wallMs: number }[]} rows @param {typeof rows} others */
export const wallRatio = (rows, others) => summary(rows.map((row, round) => row.wallMs / others[round].wallMs), 2);
