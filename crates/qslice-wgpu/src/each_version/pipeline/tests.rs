//! An adapter whose subgroup size varies, planted on whatever adapter there is.

use pollster::block_on;
use qslice_drain::{CancelToken, Position, Quantum};

use super::{
    super::{Scheduler, testing},
    *,
};

const WORKGROUPS: u32 = 40;
/// What the original writes, which no subgroup's size is.
const ORIGINAL: u32 = 1000;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(subgroup_size) size: u32) {
    words[id.x] += size;
}";

/// Gives what each workgroup wrote, and the number of dispatches.
fn run(
    (varies, allows): (bool, bool),
    policy: &str,
    from: Position,
) -> Option<Result<(Vec<u32>, u64), Error>> {
    let (device, queue) = testing::device_with(wgpu::Features::SUBGROUP)?;
    let mut builder = Pipeline::builder(SHADER);
    builder.allows_slices = allows;
    let other = SHADER.replace("+= size", &format!("+= {ORIGINAL}u"));
    let original = block_on(builder.compile(&device, &other, None)).unwrap();
    let pipeline = block_on(builder.pair(&device, original, || varies, allows));
    assert_eq!(pipeline.refusal().is_some(), varies && !allows);

    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    let buffer = Scopes::default().buffer(&device, "words", (4 * WORKGROUPS).into(), usage);
    let buffer = buffer.unwrap();
    let entry = wgpu::BindGroupEntry {
        binding: 0,
        resource: buffer.as_entire_binding(),
    };
    let group = pipeline.bind_group(0, &[entry]);
    let mut scheduler = Scheduler::new(&device, &queue, policy.parse().unwrap());
    let mut job = scheduler.job(&CancelToken::new()).resume_at(from);
    let quantum = Quantum::new("sizes").work(WORKGROUPS.into());
    let pushed = job.dispatch(quantum, &pipeline, &[&group], [WORKGROUPS, 1, 1]);
    Some(pushed.and_then(|_| Ok((job.read(&buffer)?, job.finish()?.tally.dispatches))))
}

#[test]
fn where_the_subgroup_size_varies_every_policy_runs_the_same_pipeline() {
    for allows in [false, true] {
        for policy in ["batch=all", "work=10", "bound=16ms"] {
            let Some(outcome) = run((true, allows), policy, Position::default()) else {
                return;
            };
            let (words, dispatches) = outcome.unwrap();
            assert!(words.iter().all(|&word| word == words[0] && word > 0));
            assert_eq!(words[0] != ORIGINAL, allows, "{policy}");
            assert_eq!(dispatches > 1, allows && policy != "batch=all", "{policy}");
        }
    }
}

#[test]
fn where_the_subgroup_size_is_fixed_a_dispatch_is_sliced() {
    if let Some(outcome) = run((false, false), "work=10", Position::default()) {
        assert_eq!(outcome.unwrap().1, 4);
    }
}

#[test]
fn a_resumed_dispatch_goes_on_with_the_same_pipeline_or_is_refused() {
    let resume = |allows| run((true, allows), "batch=all", Position::new(0, 15));
    let (Some(allowed), Some(refused)) = (resume(true), resume(false)) else {
        return;
    };
    let (words, _) = allowed.unwrap();
    assert_eq!(words[..15], [0; 15]);
    assert!(words[15..].iter().all(|word| (1..ORIGINAL).contains(word)));
    let error = refused.unwrap_err().to_string();
    assert!(error.contains("subgroup size"), "{error}");
}
