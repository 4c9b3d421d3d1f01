// Measures the three.js demo from inside its page.

import { run, started } from "/demo/three/main.js";
import { digest, sleep } from "./kit.js";

export async function measure(seconds) {
  const { infer, queue, scene } = await started;
  await sleep(500);
  const idle = await scene.during(() => sleep(500 * seconds));
  await infer();
  const loaded = await run(seconds);
  const inference = infer();
  await sleep(50);
  const pixels = scene.pixels();
  const [picture, output] = [await digest(pixels), await digest((await inference).slice())];
  return { ...loaded, idleOnTime: idle.onTime, picture, colours: new Set(new Uint32Array(pixels.buffer)).size, output, report: queue.report?.() };
}

/** The inferences in a second with no frames. */
export async function rateAlone(seconds) {
  (await started).scene.stop();
  return (await run(seconds)).rate;
}
