// Measures the three.js demo from inside its page.

import { run, started } from "/demo/three/main.js";
import { digest, sleep } from "./kit.js";

export async function measure(seconds) {
  const { infer, scene } = await started;
  await sleep(500);
  const idle = await scene.during(() => sleep(500 * seconds));
  await infer();
  return { ...(await run(seconds)), idleOnTime: idle.onTime };
}

/**
 * Draws a fixed pose after some frames beside an inference, and gives the digests of both. The scene then stops, since
 * on a busy machine its frames leave the inference almost no time.
 */
export async function results(frames) {
  const { infer, queue, scene } = await started;
  const inference = infer();
  for (let frame = 0; frame < frames; frame++) await new Promise(requestAnimationFrame);
  const pixels = scene.pixels();
  scene.stop();
  const [picture, output] = [await digest(pixels), await digest((await inference).slice())];
  return { picture, colours: new Set(new Uint32Array(pixels.buffer)).size, output, report: queue.report?.() };
}

/** The inferences in a second, once the scene has stopped. */
export async function rateAlone(seconds) {
  return (await run(seconds)).rate;
}
