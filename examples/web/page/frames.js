// An animation that shows its own frame times, and records them.

const BARS = 150;
/** The frame time of a bar of full height. */
const TALLEST_MS = 100;

export class Frames {
  /** @type {number[]} */
  #recent = [];
  /** @type {number[] | undefined} */
  #recorded;

  /** @param {HTMLCanvasElement} canvas @param {HTMLElement} readout */
  constructor(canvas, readout) {
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.fillStyle = "#4f7df0";
    let last = performance.now();
    const tick = () => {
      // The callback's own timestamp is that of the display's tick, and hides a late start.
      const now = performance.now();
      this.#recorded?.push(now - last);
      this.#recent = [...this.#recent.slice(1 - BARS), now - last];
      readout.textContent = (now - last).toFixed(1);
      last = now;
      this.#draw(context, now);
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} now */
  #draw(context, now) {
    const { width, height } = context.canvas;
    context.clearRect(0, 0, width, height);
    context.globalAlpha = 0.35;
    this.#recent.forEach((ms, index) => {
      const bar = height * Math.min(1, ms / TALLEST_MS);
      context.fillRect((index * width) / BARS, height - bar, width / BARS - 3, bar);
    });
    context.globalAlpha = 1;
    const radius = height / 6;
    context.beginPath();
    context.arc(width / 2 + (width / 2 - radius) * Math.sin(now / 700), 2 * radius, radius, 0, 7);
    context.fill();
  }

  /**
   * Does `work`, and gives the times of the frames that it overlapped.
   * @template T
   * @param {() => Promise<T>} work
   */
  async during(work) {
    await nextFrame();
    /** @type {number[]} */
    const times = [];
    this.#recorded = times;
    try {
      const value = await work();
      // A frame that the work held up has yet to end.
      await nextFrame();
      times.sort((a, b) => a - b);
      const p99FrameMs = times[Math.ceil(0.99 * times.length) - 1];
      return { value, p99FrameMs, worstFrameMs: times.at(-1) };
    } finally {
      this.#recorded = undefined;
    }
  }
}

/** A hidden tab has no frames, and must not wait for one. */
function nextFrame() {
  return new Promise((resolve) => {
    if (document.hidden) resolve(0);
    document.onvisibilitychange = resolve;
    requestAnimationFrame(resolve);
  });
}
