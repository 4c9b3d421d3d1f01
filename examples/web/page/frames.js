// A WebGPU animation that shows its own frame times, and records them. It has a device of its own.

const BARS = 150;
/** The frame time of a bar of full height. */
const TALLEST_MS = 100;

/** Each instance is a rectangle: the bars, and then a ball that is cut out of its own. */
const SHADER = `
struct Corner { @builtin(position) position: vec4f, @location(0) within: vec2f, @location(1) @interpolate(flat) is_ball: u32 }

@vertex fn corner(@builtin(vertex_index) index: u32, @builtin(instance_index) shape: u32, @location(0) box: vec4f) -> Corner {
  let unit = vec2f(f32(index & 1u), f32(index >> 1u));
  return Corner(vec4f(2.0 * (box.xy + unit * box.zw) - 1.0, 0.0, 1.0), 2.0 * unit - 1.0, u32(shape == ${BARS}u));
}

@fragment fn colour(corner: Corner) -> @location(0) vec4f {
  if corner.is_ball == 1u && length(corner.within) > 1.0 { discard; }
  return vec4f(0.31, 0.49, 0.94, 1.0) * select(0.35, 1.0, corner.is_ball == 1u);
}`;

/** @param {HTMLCanvasElement} canvas @param {GPUDevice} device */
function painter(canvas, device) {
  const context = /** @type {GPUCanvasContext} */ (canvas.getContext("webgpu"));
  const format = navigator.gpu.getPreferredCanvasFormat();
  context.configure({ device, format, alphaMode: "premultiplied" });
  const module = device.createShaderModule({ code: SHADER });
  const pipeline = device.createRenderPipeline({
    layout: "auto",
    vertex: { module, buffers: [{ arrayStride: 16, stepMode: "instance", attributes: [{ format: "float32x4", offset: 0, shaderLocation: 0 }] }] },
    fragment: { module, targets: [{ format }] },
    primitive: { topology: "triangle-strip" },
  });
  const boxes = new Float32Array(4 * (BARS + 1));
  const buffer = device.createBuffer({ size: boxes.byteLength, usage: GPUBufferUsage.VERTEX | GPUBufferUsage.COPY_DST });

  /** @param {number[]} recent @param {number} now */
  return (recent, now) => {
    recent.forEach((ms, index) => boxes.set([index / BARS, 0, 0.75 / BARS, Math.min(1, ms / TALLEST_MS)], 4 * index));
    const width = canvas.height / canvas.width / 3;
    boxes.set([((1 - width) * (1 + Math.sin(now / 700))) / 2, 0.5, width, 1 / 3], 4 * BARS);
    device.queue.writeBuffer(buffer, 0, boxes);
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view: context.getCurrentTexture().createView(), loadOp: "clear", storeOp: "store" }] });
    pass.setPipeline(pipeline);
    pass.setVertexBuffer(0, buffer);
    pass.draw(4, BARS + 1);
    pass.end();
    device.queue.submit([encoder.finish()]);
  };
}

export class Frames {
  /** @type {number[]} */
  #recent = [];
  /** @type {number[] | undefined} */
  #recorded;
  #request;

  /** @param {HTMLCanvasElement} canvas @param {HTMLElement} readout */
  static async start(canvas, readout) {
    const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) throw new Error("WebGPU found no adapter for the animation.");
    return new Frames(canvas, readout, await adapter.requestDevice());
  }

  /** @param {HTMLCanvasElement} canvas @param {HTMLElement} readout @param {GPUDevice} device */
  constructor(canvas, readout, device) {
    const paint = painter(canvas, device);
    let last = performance.now();
    const tick = () => {
      // The callback's own timestamp is that of the display's tick, and hides a late start.
      const now = performance.now();
      this.#recorded?.push(now - last);
      this.#recent = [...this.#recent.slice(1 - BARS), now - last];
      readout.textContent = (now - last).toFixed(1);
      last = now;
      paint(this.#recent, now);
      this.#request = requestAnimationFrame(tick);
    };
    this.#request = requestAnimationFrame(tick);
  }

  stop() {
    cancelAnimationFrame(this.#request);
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
