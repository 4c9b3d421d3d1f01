// Long work on a picture of any size. Each kind gives a function that encodes it. Nothing here knows of qslice.

/** @typedef {{ load: GPUBuffer, out: GPUBuffer, width: number, height: number }} Memory */

export const spin = (turns) => `var n = at.x * 7919u + at.y; for (var turn = 0u; turn < ${turns}; turn++) { n = n * 1664525u + (n >> 9u); }`;
/** Each sets `n` for the pixel `at`, at a cost that follows `load`. */
export const BODIES = {
  even: spin("load"),
  fractal: `let c = vec2f(-0.6, 0) + (vec2f(at) - SIZE / 2) * (3 / SIZE.y); var z = vec2f(); var n = 0u;
    while (n < 8u * load && dot(z, z) < 4) { z = vec2f(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c; n++; }`,
};

const header = ({ width, height }) => `const SIZE = vec2f(${width}, ${height}); @group(0) @binding(0) var<uniform> load: u32;`;

function bind(device, pipeline, ...buffers) {
  return device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: buffers.map((buffer, binding) => ({ binding, resource: { buffer } })) });
}

/** A workgroup that is lost or repeated changes its words. @param {GPUDevice} device @param {Memory} memory */
export function compute(device, memory, body, isIndirect = false, dispatches = 1) {
  const { load, out, width, height } = memory;
  const module = device.createShaderModule({ code: `${header(memory)}
    @group(0) @binding(1) var<storage, read_write> out: array<u32>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
      let at = id.xy; ${body} let index = at.y * ${width} + at.x; out[index] = out[index] * 3u + n;
    }` });
  const pipeline = device.createComputePipeline({ layout: "auto", compute: { module } });
  const [group, grid] = [bind(device, pipeline, load, out), [width / 8, height / 8, 1]];
  const buffer = device.createBuffer({ size: 12, usage: GPUBufferUsage.INDIRECT | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, 0, Uint32Array.from(grid));
  return (encoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    for (let left = dispatches; left > 0; left--) {
      if (isIndirect) pass.dispatchWorkgroupsIndirect(buffer, 0);
      else pass.dispatchWorkgroups(...grid);
    }
    pass.end();
  };
}

/** @param {GPUDevice} device @param {Memory} memory */
export function render(device, memory, body, layers) {
  const { load, out, width, height } = memory;
  const module = device.createShaderModule({ code: `${header(memory)}
    @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f { return vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1); }
    @fragment fn shade(@builtin(position) place: vec4f) -> @location(0) vec4f { let at = vec2u(place.xy); ${body} return unpack4x8unorm(n * 2654435761u); }` });
  const [format, blend] = ["rgba8unorm", { srcFactor: "src-alpha", dstFactor: "one-minus-src-alpha" }];
  const pipeline = device.createRenderPipeline({ layout: "auto", vertex: { module }, fragment: { module, targets: [{ format, blend: { color: blend, alpha: blend } }] } });
  const texture = device.createTexture({ size: [width, height], format, usage: GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC });
  const group = bind(device, pipeline, load);
  return (encoder) => {
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view: texture.createView(), loadOp: "clear", storeOp: "store" }] });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    for (let layer = 0; layer < layers; layer++) pass.draw(3);
    pass.end();
    encoder.copyTextureToBuffer({ texture }, { buffer: out, bytesPerRow: 4 * width }, [width, height]);
  };
}

/** Each copy moves the words a little further, so their order matters. @param {GPUDevice} device @param {Memory} memory */
export function copies(device, { out }, count) {
  const source = device.createBuffer({ size: out.size, usage: GPUBufferUsage.COPY_SRC, mappedAtCreation: true });
  new Uint32Array(source.getMappedRange()).forEach((_, index, words) => (words[index] = index));
  source.unmap();
  return (encoder) => {
    for (let index = 0; index < count; index++) {
      const offset = 256 * (index % 1024);
      encoder.copyBufferToBuffer(source, 0, out, offset, out.size - offset);
    }
  };
}
