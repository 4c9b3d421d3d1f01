// A small live chart of stop times, in a corner of the page.

import type { Handle } from "./api.js";

const [BARS, WIDTH, HEIGHT] = [90, 180, 36];
/** It draws seldom, since its drawing takes the GPU too. */
const INTERVAL_MS = 250;

/** Shows the latest batches' stop times, with a line at the bound. Gives a function that takes it away. */
export function showOverlay(handle: Pick<Handle, "onProgress">): () => void {
  const [box, text, canvas] = [document.createElement("aside"), document.createElement("div"), document.createElement("canvas")];
  box.ariaLabel = "qslice's stop times";
  box.style.cssText = "position:fixed;right:8px;bottom:8px;z-index:2147483647;padding:6px;border-radius:6px;" +
    "background:#14161ae6;color:#fff;font:11px/1.4 monospace;white-space:pre;pointer-events:none";
  canvas.style.cssText = `display:block;width:${WIDTH}px;height:${HEIGHT}px`;
  Object.assign(canvas, { width: WIDTH, height: HEIGHT });
  text.textContent = "qslice: no batch yet";
  box.append(text, canvas);
  document.body.append(box);

  const stops: number[] = [];
  let [batches, overruns, bound, timer] = [0, 0, 0, 0];
  const draw = (): void => {
    timer = 0;
    text.textContent = `qslice: ${batches} batches\n${overruns} over ${bound} ms, recent max ${Math.max(...stops).toFixed(0)}`;
    // This keeps the canvas off the GPU.
    const context = canvas.getContext("2d", { willReadFrequently: true });
    if (!context) return;
    const fill = (color: string, x: number, y: number, width: number, height: number): void => {
      context.fillStyle = color;
      context.fillRect(x, y, width, height);
    };
    context.clearRect(0, 0, WIDTH, HEIGHT);
    stops.forEach((ms, index) => fill(ms > bound ? "#e69f00" : "#56b4e9", (index * WIDTH) / BARS, HEIGHT, WIDTH / BARS, (-HEIGHT * ms) / bound / 2));
    fill("#fff", 0, HEIGHT / 2, WIDTH, 1);
  };
  const stop = handle.onProgress(({ stopTime, stopWithin }) => {
    [batches, overruns, bound] = [batches + 1, overruns + Number(stopTime > stopWithin), stopWithin];
    if (stops.push(stopTime) > BARS) stops.shift();
    timer ||= window.setTimeout(draw, INTERVAL_MS);
  });
  return () => {
    stop();
    clearTimeout(timer);
    box.remove();
  };
}
