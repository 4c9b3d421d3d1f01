// Aborts two libraries that share a device in turn, beside a canvas, and checks every result against a plain run's.

import assert from "node:assert/strict";

/** Gives the milliseconds that each of `count` aborts took to reject, and the fewest frames a second around any. */
export async function abortsBesideOthers(open, runtime, count, stopWithin) {
  const loaded = async (bound) => {
    const { page, call, errors } = await open();
    await call("runtimes.load", runtime, 4, bound);
    return { page, call, errors, digests: await call("runtimes.share", 16) };
  };
  const plain = await loaded(undefined);
  await plain.page.close();
  const { page, call, errors, digests } = await loaded(stopWithin);
  assert.deepEqual(digests, plain.digests);
  const [times, longest] = [[], [100, 100]];
  let leastFrameRate = Infinity;
  for (let round = 0; times.length < count; round++) {
    const index = times.length % 2;
    const { toReject, own, other, wall, frames } = await call("runtimes.abortOne", index, longest[index] * ((round * 0.618) % 1));
    assert.deepEqual([own, other], [[digests[index], digests[index]], digests[1 - index]], `round ${round}`);
    // The moments cover the run, whatever its length.
    longest[index] *= toReject === null ? 0.7 : 1.1;
    if (toReject !== null) times.push(toReject);
    leastFrameRate = Math.min(leastFrameRate, (1000 * frames) / wall);
  }
  assert.deepEqual(errors, []);
  await page.close();
  return { times, leastFrameRate };
}
