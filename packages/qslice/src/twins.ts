// Twin pipelines, which run a range of a dispatch's workgroups with a rewritten shader.

import { gridSlice, mayWait, rewrite } from "./core.js";
import { groups, layoutEntries, layoutOwners, pipelineLayouts, pipelines } from "./objects.js";
import { type Dispatch, nameOf } from "./steps.js";

/** `GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST`, and `GPUShaderStage.COMPUTE`. */
const UNIFORM_USAGE = 0x48;
const COMPUTE = 4;
/** The highest binding that every device allows. */
const LAST_BINDING = 999;

interface Twin {
  readonly pipeline: GPUComputePipeline;
  readonly binding: number;
  /** The program's own layout of each group, unless the pipeline's is automatic. */
  readonly layouts?: readonly (GPUBindGroupLayout | null | undefined)[];
}

export class Twins {
  /** A promise while it compiles, and null if there can be none. */
  readonly #twins = new WeakMap<GPUComputePipeline, Twin | Promise<void> | null>();
  /** Those to call when the next has compiled. */
  readonly #waiting = new Set<() => void>();
  readonly #device: GPUDevice;
  readonly #queue: GPUQueue;
  readonly maxPerDimension: number;
  readonly #subgroupSizeVaries: boolean;
  #uniform?: GPUBuffer;

  constructor(
    { real, realQueue }: { real: GPUDevice; realQueue: GPUQueue },
    { limits, adapterInfo }: GPUDevice,
    private readonly allowSlices: readonly string[],
    private readonly warn: (message: string) => void,
  ) {
    const { subgroupMinSize = 0, subgroupMaxSize = Infinity } = (adapterInfo as GPUAdapterInfo | undefined) ?? {};
    [this.#device, this.#queue, this.maxPerDimension] = [real, realQueue, limits.maxComputeWorkgroupsPerDimension];
    this.#subgroupSizeVaries = subgroupMinSize !== subgroupMaxSize;
  }

  /** Whether this dispatch can be sliced. Undefined while its twin compiles, which the first call starts: `retry` is then called later. */
  canSlice({ pipeline, bindings, kind }: Dispatch, retry?: () => void): boolean | undefined {
    if (!this.#twins.has(pipeline)) {
      const settle = (twin: Twin | null): void => {
        this.#twins.set(pipeline, twin);
        for (const waiter of this.#waiting) waiter();
        this.#waiting.clear();
      };
      const refuse = (error: unknown): void => {
        this.warn(`"${kind}" can't be sliced: ${error instanceof Error ? error.message : String(error)}`);
        settle(null);
      };
      this.#twins.set(pipeline, this.#compile(pipeline).then(settle, refuse));
    }
    const twin = this.#twins.get(pipeline);
    if (twin instanceof Promise) return void (retry && this.#waiting.add(retry));
    return twin !== null && bindings.every((binding) => !binding?.[1] || groups.get(binding[1]));
  }

  async #compile(pipeline: GPUComputePipeline): Promise<Twin> {
    const info = pipelines.get(pipeline);
    const early = "was created before attach. Attach first, or use install";
    if (!info) throw new Error(`its pipeline or its shader ${early}`);
    const device = this.#device;
    const { label, layout: given, compute } = info.descriptor;
    const described = given === "auto" ? undefined : pipelineLayouts.get(given);
    const layouts = described && [...described.bindGroupLayouts];
    const entries = layouts?.[0] ? layoutEntries.get(layouts[0]) : [];
    if (!entries || (given !== "auto" && !layouts)) throw new Error(`its layout ${early}`);

    let binding = LAST_BINDING;
    const declared = info.shader.declared.usages?.[0];
    while (declared?.has(binding) || entries.some((entry) => entry.binding === binding)) binding--;
    const code = rewrite(info.shader.code, compute.entryPoint, binding, this.#subgroupSizeVaries);
    const name = pipeline.label || nameOf(pipeline);
    const danger = this.allowSlices.includes(name) ? undefined : mayWait(info.shader.code, compute.entryPoint);
    if (danger) throw new Error(`${danger}. If it never does, give the option allowSlices: ${JSON.stringify([name])}`);

    device.pushErrorScope("validation");
    const module = device.createShaderModule({ label, code });
    const first = layouts && device.createBindGroupLayout({ entries: [...entries, { binding, visibility: COMPUTE, buffer: {} }] });
    const layout = first ? device.createPipelineLayout({ ...described, bindGroupLayouts: [first, ...layouts.slice(1)] }) : "auto";
    const error = await device.popErrorScope();
    if (error) throw new Error(error.message);
    return { pipeline: await device.createComputePipelineAsync({ label, layout, compute: { ...compute, module } }), binding, layouts };
  }

  /**
   * Sets the pass up for the workgroups `start` to `end`, and gives the grids to dispatch. All slices
   * share one uniform, so the pass must be submitted before the next call.
   */
  bind(pass: GPUComputePassEncoder, dispatch: Dispatch, start: number, end: number): number[][] {
    const { pipeline, binding, layouts } = this.#twins.get(dispatch.pipeline) as Twin;
    const [x, y, z] = dispatch.grid ?? [1, 1, 1];
    const words = gridSlice(x, y, z, start, end, this.maxPerDimension);
    const buffer = (this.#uniform ??= this.#device.createBuffer({ label: "qslice slice", size: 32, usage: UNIFORM_USAGE }));
    this.#queue.writeBuffer(buffer, 0, words, 0, 8);
    pass.setPipeline(pipeline);
    for (let index = 0; index < Math.max(1, dispatch.bindings.length); index++) {
      const [, group, offsets] = dispatch.bindings[index] ?? [];
      const info = group ? groups.get(group) : undefined;
      // A group that the pipeline doesn't use may be left over from an earlier dispatch.
      const given = layouts?.[index];
      const isUsed = info && (layouts ? given && layoutEntries.get(given)?.length !== 0 : layoutOwners.get(info.layout) === dispatch.pipeline);
      const entries = isUsed ? [...info.entries] : [];
      if (index === 0) entries.push({ binding, resource: { buffer } });
      if (entries.length === 0) continue;
      const rebuilt = this.#device.createBindGroup({ layout: pipeline.getBindGroupLayout(index), entries });
      pass.setBindGroup(index, rebuilt, (isUsed && offsets) || []);
    }
    return [[...words.subarray(8, 11)], [...words.subarray(11)]].filter((grid) => grid.length > 0);
  }
}
