//! Pipelines that are made through qslice.

use std::time::Duration;

use qslice::{CancelToken, Error, PauseToken, Position, Quantum};
use qslice_workloads::{
    on_wgpu::{Bindings, Pipeline},
    setup::storage,
};

use super::{Gpu, gpu, scheduler, shared};

/// Each workgroup adds one more than its index to a word of its own.
pub(super) const COUNT: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let index = id.x + grid.x * (id.y + grid.y * id.z);
    words[index] += index + 1u;
}";

pub(super) fn bind(pipeline: &Pipeline, buffer: &wgpu::Buffer) -> Bindings {
    let resource = buffer.as_entire_binding();
    pipeline.bind_group(
        0,
        &[wgpu::BindGroupEntry {
            binding: 0,
            resource,
        }],
    )
}

fn buffer_entry(
    binding: u32,
    ty: wgpu::BufferBindingType,
    has_dynamic_offset: bool,
) -> wgpu::BindGroupLayoutEntry {
    let ty = wgpu::BindingType::Buffer {
        ty,
        has_dynamic_offset,
        min_binding_size: None,
    };
    wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty,
        count: None,
    }
}

/// Runs one dispatch, and gives the buffer and how many slices there were.
fn run(
    gpu: &Gpu,
    policy: &str,
    pipeline: &Pipeline,
    (group, buffer): (&Bindings, &wgpu::Buffer),
    grid: [u32; 3],
) -> (Vec<u32>, u64) {
    let mut scheduler = scheduler(gpu, policy);
    let mut job = scheduler.job(&CancelToken::new());
    let quantum = Quantum::new("count").work(grid.iter().product::<u32>().into());
    job.dispatch(quantum, pipeline, &[group], grid).unwrap();
    (
        job.read(buffer).unwrap(),
        job.finish().unwrap().tally.dispatches,
    )
}

#[test]
fn a_slice_may_have_more_workgroups_than_one_dimension_allows() {
    let Some(gpu) = gpu() else { return };
    let (pipeline, buffer) = (
        Pipeline::builder(COUNT).build(&gpu.device).unwrap(),
        storage(&gpu.device, 4 * 150_000).0,
    );
    let outcome = run(
        &gpu,
        "work=70001",
        &pipeline,
        (&bind(&pipeline, &buffer), &buffer),
        [300, 250, 2],
    );
    assert!(outcome == ((1..=150_000).collect(), 3));
}

#[test]
fn a_cancel_inside_a_dispatch_resumes_there() {
    let Some(gpu) = gpu() else { return };
    let (pipeline, buffer) = (
        Pipeline::builder(COUNT).build(&gpu.device).unwrap(),
        storage(&gpu.device, 4 * 600).0,
    );
    let (group, mut scheduler) = (bind(&pipeline, &buffer), scheduler(&gpu, "work=70"));
    let (mut position, mut stops) = (Position::default(), 0);
    while position.quanta() == 0 {
        let cancel = CancelToken::new();
        let mut job = scheduler
            .job(&cancel)
            .resume_at(position)
            .on_progress(|_| cancel.cancel());
        let pushed = job.dispatch(
            Quantum::new("count").work(600),
            &pipeline,
            &[&group],
            [20, 10, 3],
        );
        position = match pushed.and_then(|_| job.finish()) {
            Ok(report) => report.position,
            Err(error) => error.report().unwrap().position,
        };
        stops += 1;
    }
    let words: Vec<u32> = scheduler.job(&CancelToken::new()).read(&buffer).unwrap();
    assert!(stops > 3 && words.into_iter().eq(1..=600));
}

#[test]
fn a_given_layout_takes_dynamic_offsets_and_another_pipeline_s_group() {
    let Some(gpu) = gpu() else { return };
    let entries = [buffer_entry(
        0,
        wgpu::BufferBindingType::Storage { read_only: false },
        true,
    )];
    let build = || {
        Pipeline::builder(COUNT)
            .layout(&[&entries], 0)
            .build(&gpu.device)
            .unwrap()
    };
    let (first, second, buffer) = (build(), build(), storage(&gpu.device, 512).0);
    // wgpu 29 overlooks dynamic offsets when it tracks which memory it has yet to zero.
    gpu.queue.write_buffer(&buffer, 0, &[0; 512]);
    let half = wgpu::BufferBinding {
        buffer: &buffer,
        offset: 0,
        size: 256.try_into().ok(),
    };
    let group = first.bind_group(
        0,
        &[wgpu::BindGroupEntry {
            binding: 0,
            resource: wgpu::BindingResource::Buffer(half),
        }],
    );
    let outcome = run(
        &gpu,
        "work=10",
        &second,
        (&group.with_offsets(&[256]), &buffer),
        [8, 8, 1],
    );
    assert_eq!(outcome, ([0; 64].into_iter().chain(1..=64).collect(), 7));
}

#[test]
fn what_can_not_be_sliced_says_why_and_runs_whole() {
    let Some(gpu) = gpu() else { return };
    let shadowing =
        COUNT.replace("index + 1u", "index + vec3()") + "fn vec3() -> u32 { return 1u; }";
    let (pipeline, buffer) = (
        Pipeline::builder(&shadowing).build(&gpu.device).unwrap(),
        storage(&gpu.device, 400).0,
    );
    assert!(pipeline.refusal().unwrap().contains("its own \"vec3\""));
    let outcome = run(
        &gpu,
        "work=10",
        &pipeline,
        (&bind(&pipeline, &buffer), &buffer),
        [10, 10, 1],
    );
    assert_eq!(outcome, ((1..=100).collect(), 1));

    let uniforms = 1..=gpu.device.limits().max_uniform_buffers_per_shader_stage;
    let mut entries = vec![buffer_entry(
        0,
        wgpu::BufferBindingType::Storage { read_only: false },
        false,
    )];
    entries.extend(
        uniforms.map(|binding| buffer_entry(binding, wgpu::BufferBindingType::Uniform, false)),
    );
    let crowded = Pipeline::builder(COUNT)
        .layout(&[&entries], 0)
        .build(&gpu.device)
        .unwrap();
    assert!(
        crowded.refusal().unwrap().contains("UniformBuffers"),
        "{:?}",
        crowded.refusal()
    );
}

/// Each workgroup reads an atomic in a loop, as one does that waits for the others.
const LOOKS_AT_OTHERS: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<atomic<u32>>;
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
    while atomicLoad(&words[id.x]) <= id.x { atomicAdd(&words[id.x], 1u); }
}";

#[test]
fn a_shader_that_may_wait_runs_whole_unless_slices_are_allowed() {
    let Some(gpu) = gpu() else { return };
    let builder = Pipeline::builder(LOOKS_AT_OTHERS);
    for (builder, dispatches) in [(builder.clone(), 1), (builder.allow_slices(), 10)] {
        let pipeline = builder.build(&gpu.device).unwrap();
        let says_why = |it: &str| it.contains("may wait") && it.contains("allow_slices");
        assert_eq!(
            pipeline.refusal().map(says_why),
            (dispatches == 1).then_some(true)
        );
        let buffer = storage(&gpu.device, 400).0;
        let group = bind(&pipeline, &buffer);
        let outcome = run(&gpu, "work=10", &pipeline, (&group, &buffer), [100, 1, 1]);
        assert_eq!(outcome, ((1..=100).collect(), dispatches));
    }
}

#[test]
fn a_dispatch_that_runs_whole_is_not_resumed_in_its_middle() {
    let Some(gpu) = gpu() else { return };
    let pipeline = Pipeline::builder(LOOKS_AT_OTHERS)
        .build(&gpu.device)
        .unwrap();
    let (buffer, mut scheduler) = (storage(&gpu.device, 400).0, scheduler(&gpu, "work=10"));
    let (group, middle) = (bind(&pipeline, &buffer), Position::new(0, 30));
    for skips in [false, true] {
        let job = scheduler.job(&CancelToken::new());
        let mut job = if skips {
            job.skip_to(middle)
        } else {
            job.resume_at(middle)
        };
        let pushed = job.dispatch(Quantum::new("count"), &pipeline, &[&group], [100, 1, 1]);
        assert!(
            matches!(&pushed, Err(Error::Argument(text)) if text.contains("may wait")),
            "{pushed:?}"
        );
    }
    let words = scheduler.job(&CancelToken::new()).read::<u32>(&buffer);
    assert_eq!(words.unwrap(), [0; 100]);
}

#[test]
fn the_group_of_a_shader_that_may_wait_serves_one_that_is_sliced() {
    let Some(gpu) = gpu() else { return };
    let writable = wgpu::BufferBindingType::Storage { read_only: false };
    let entries = [buffer_entry(0, writable, false)];
    let [whole, sliced] = [LOOKS_AT_OTHERS, COUNT].map(|source| {
        Pipeline::builder(source)
            .layout(&[&entries], 0)
            .build(&gpu.device)
            .unwrap()
    });
    let buffer = storage(&gpu.device, 400).0;
    let group = bind(&whole, &buffer);
    for (pipeline, dispatches) in [(&sliced, 10), (&whole, 1)] {
        let outcome = run(&gpu, "work=10", pipeline, (&group, &buffer), [100, 1, 1]);
        assert_eq!(outcome, ((1..=100).collect(), dispatches));
    }
}

#[test]
fn a_quantum_that_sets_no_pipeline_never_runs_the_rewritten_shader() {
    let Some(gpu) = gpu() else { return };
    let pipeline = Pipeline::builder(COUNT).build(&gpu.device).unwrap();
    let (buffer, mut scheduler) = (storage(&gpu.device, 400).0, scheduler(&gpu, "batch=all"));
    let mut job = scheduler
        .job(&CancelToken::new())
        .resume_at(Position::new(0, 30));
    let group = bind(&pipeline, &buffer);
    job.dispatch(Quantum::new("count"), &pipeline, &[&group], [100, 1, 1])
        .unwrap();
    job.compute(Quantum::new("leaning"), |pass| {
        pass.dispatch_workgroups(1, 1, 1)
    })
    .unwrap();
    let fault = super::failure(job.finish().unwrap_err()).fault;
    assert!(matches!(fault, qslice::Fault::Invalid(_)), "{fault}");
}

#[test]
fn bad_arguments_get_their_cause_and_the_job_goes_on() {
    let Some(gpu) = gpu() else { return };
    let broken = COUNT.replace("grid.x", "grit.x");
    assert!(
        Pipeline::builder(&broken)
            .build(&gpu.device)
            .unwrap_err()
            .to_string()
            .contains("grit")
    );

    let (pipeline, buffer) = (
        Pipeline::builder(COUNT).build(&gpu.device).unwrap(),
        storage(&gpu.device, 16).0,
    );
    let (group, mut scheduler) = (bind(&pipeline, &buffer), scheduler(&gpu, "bound=16ms"));
    let mut job = scheduler.job(&CancelToken::new());
    let mut dispatch = |grid| job.dispatch(Quantum::new("count"), &pipeline, &[&group], grid);
    assert!(
        matches!(dispatch([1, u32::MAX, 1]), Err(Error::Argument(message)) if message.contains("in each dimension"))
    );
    dispatch([4, 0, 1]).unwrap();
    dispatch([2, 1, 2]).unwrap();
    assert_eq!(job.read::<u32>(&buffer).unwrap(), [1, 2, 3, 4]);

    // The kind is the pass's label, which wgpu names in its errors.
    let pushed = job.dispatch(Quantum::new("without its group"), &pipeline, &[], [1, 1, 1]);
    let fault = super::failure(pushed.and_then(|_| job.drain()).unwrap_err()).fault;
    assert!(fault.to_string().contains("without its group"), "{fault}");
}

#[test]
fn every_slice_gets_the_immediates() {
    let has_immediates = |gpu: &Gpu| gpu.device.features().contains(wgpu::Features::IMMEDIATES);
    let Some(gpu) = Gpu::or_skip(wgpu::Features::IMMEDIATES).filter(has_immediates) else {
        return;
    };
    let source = COUNT.replace("index + 1u", "index + first") + "var<immediate> first: u32;";
    let entries = [buffer_entry(
        0,
        wgpu::BufferBindingType::Storage { read_only: false },
        false,
    )];
    let pipeline = Pipeline::builder(&source)
        .layout(&[&entries], 4)
        .build(&gpu.device)
        .unwrap()
        .with_immediates(&[7_u32]);
    let buffer = storage(&gpu.device, 120).0;
    assert_eq!(
        run(
            &gpu,
            "work=10",
            &pipeline,
            (&bind(&pipeline, &buffer), &buffer),
            [5, 6, 1]
        ),
        ((7..37).collect(), 3)
    );
}

#[test]
fn a_half_pushed_dispatch_is_not_finished_by_another() {
    let Some(gpu) = gpu() else { return };
    let pipeline = Pipeline::builder(COUNT).build(&gpu.device).unwrap();
    let [first, second] = [(); 2].map(|()| bind(&pipeline, &storage(&gpu.device, 400).0));
    let pause = PauseToken::new();
    pause.pause();
    let mut job = shared(&gpu, "work=10")
        .frame_job(&CancelToken::new())
        .with_pause(&pause);
    let quantum = Quantum::new("count").work(100);
    let mut dispatch = |group| {
        job.pump(Duration::from_secs(60), |frame| {
            frame.dispatch(quantum, &pipeline, &[group], [10, 10, 1])
        })
    };
    assert_eq!(dispatch(&first), Ok(None));
    assert!(
        matches!(dispatch(&second), Err(Error::Argument(message)) if message.contains("half pushed"))
    );
    assert_eq!(dispatch(&first), Ok(None));
}
