//! The DiT's latent is the same under any batching, right on both back ends, and changed by any
//! mistake in the order of its quanta.

use std::collections::HashSet;

use qslice_workloads::adapter::Gpu;
use qslice_workloads::dit::{self, CpuModel, GpuModel, LATENT_WORDS, Scale};

const QUANTA: usize = 2_553;
const DISPATCHES: usize = 6_833;
/// Preparation and the first evaluation, which between them use every kernel and shape.
const FIRST_EVALUATION_END: usize = 341;
/// The most that a word may differ between the back ends. Words are of the order of 1.
const TOLERANCE: f32 = 1e-5;

struct OnGpu {
    gpu: Gpu,
    model: GpuModel,
}

impl OnGpu {
    fn or_skip(scale: Scale) -> Option<Self> {
        let gpu = Gpu::or_skip(wgpu::Features::empty())?;
        let model = GpuModel::new(&gpu.device, &gpu.queue, scale);
        Some(Self { gpu, model })
    }

    fn run(&self, quanta: &[usize]) -> Vec<f32> {
        self.run_in_batches(quanta, quanta.len(), GpuModel::encode)
    }

    fn run_in_batches(
        &self,
        items: &[usize],
        batch: usize,
        encode: fn(&GpuModel, usize, &mut wgpu::ComputePass<'_>),
    ) -> Vec<f32> {
        let Gpu { device, queue, .. } = &self.gpu;
        self.model.reset(queue);
        for batch in items.chunks(batch) {
            let mut encoder = device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for &item in batch {
                encode(&self.model, item, &mut pass);
            }
            drop(pass);
            queue.submit([encoder.finish()]);
        }
        self.read()
    }

    fn read(&self) -> Vec<f32> {
        let Gpu { device, queue, .. } = &self.gpu;
        let latent = self.model.latent();
        let copy = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: latent.size(),
            usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
            mapped_at_creation: false,
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(latent, 0, &copy, 0, latent.size());
        queue.submit([encoder.finish()]);
        copy.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..).unwrap())
    }
}

fn run_on_cpu(model: &mut CpuModel, quanta: &[usize]) -> Vec<f32> {
    model.reset();
    quanta.iter().for_each(|&quantum| model.run(quantum));
    model.latent().to_vec()
}

fn first(count: usize) -> Vec<usize> {
    (0..count).collect()
}

fn same_bits(a: &[f32], b: &[f32]) -> bool {
    let bits = |word: &f32| word.to_bits();
    a.iter().map(bits).eq(b.iter().map(bits))
}

fn assert_back_ends_agree(scale: Scale, quanta: &[usize]) {
    let Some(gpu) = OnGpu::or_skip(scale) else {
        return;
    };
    let actual = gpu.run(quanta);
    let expected = run_on_cpu(&mut CpuModel::new(scale), quanta);
    assert!(actual.iter().chain(&expected).all(|word| word.is_finite()));
    assert!(expected.iter().any(|word| word.abs() > 1.0));
    let errors = actual.iter().zip(&expected).map(|(a, b)| (a - b).abs());
    let worst = errors.fold(0.0, f32::max);
    println!("{scale}: the back ends differ by at most {worst:e}");
    assert!(worst <= TOLERANCE);
}

/// The first quantum of each kind, the last two, and every `stride`th.
fn sampled_places(stride: usize) -> Vec<usize> {
    let (graph, mut kinds) = (dit::graph(), HashSet::new());
    (0..QUANTA)
        .filter(|&at| kinds.insert(graph[at].kind) || at % stride == 0 || at >= QUANTA - 2)
        .collect()
}

fn assert_mistakes_show(places: &[usize], mut run: impl FnMut(&[usize]) -> Vec<f32>) {
    let right = run(&first(QUANTA));
    for &at in places {
        let [mut dropped, mut repeated, mut swapped] = [(); 3].map(|()| first(QUANTA));
        dropped.remove(at);
        repeated.insert(at, at);
        swapped.swap(at, (at + 1) % QUANTA);
        for (name, order) in [("drop", dropped), ("repeat", repeated), ("swap", swapped)] {
            assert!(!same_bits(&run(&order), &right), "a {name} at {at} hid");
        }
    }
    // Otherwise a model that never gave the same answer twice would pass.
    assert!(same_bits(&run(&first(QUANTA)), &right));
}

#[test]
fn every_word_of_the_latent_is_finite_and_nonzero() {
    let mut latents = vec![run_on_cpu(&mut CpuModel::new(Scale::Tiny), &first(QUANTA))];
    for scale in [Scale::Tiny, Scale::Small] {
        latents.extend(OnGpu::or_skip(scale).map(|gpu| gpu.run(&first(QUANTA))));
    }
    for latent in latents {
        assert_eq!(latent.len(), LATENT_WORDS);
        assert!(latent.iter().all(|word| word.is_normal()));
    }
}

#[test]
fn batching_changes_no_bit() {
    for (scale, quanta) in [(Scale::Tiny, QUANTA), (Scale::Small, FIRST_EVALUATION_END)] {
        let Some(gpu) = OnGpu::or_skip(scale) else {
            return;
        };
        let whole = gpu.run(&first(quanta));
        for batch in [1, 16] {
            let batched = gpu.run_in_batches(&first(quanta), batch, GpuModel::encode);
            assert!(same_bits(&batched, &whole), "{scale}, batch {batch}");
        }
    }
}

#[test]
fn batching_by_dispatch_changes_no_bit() {
    let Some(gpu) = OnGpu::or_skip(Scale::Tiny) else {
        return;
    };
    let batched = gpu.run_in_batches(&first(DISPATCHES), 15, GpuModel::encode_dispatch);
    assert!(same_bits(&batched, &gpu.run(&first(QUANTA))));
}

#[test]
fn a_cpu_model_runs_on_another_thread_without_a_reset() {
    let mut model = CpuModel::new(Scale::Tiny);
    let worker = std::thread::spawn(move || {
        (0..QUANTA).for_each(|quantum| model.run(quantum));
        model
    });
    let mut model = worker.join().unwrap();
    let fresh = model.latent().to_vec();
    assert!(same_bits(&fresh, &run_on_cpu(&mut model, &first(QUANTA))));
}

#[test]
fn the_back_ends_agree_on_the_tiny_graph() {
    assert_back_ends_agree(Scale::Tiny, &first(QUANTA));
}

#[test]
fn the_back_ends_agree_on_a_small_evaluation() {
    assert_back_ends_agree(Scale::Small, &first(FIRST_EVALUATION_END));
}

#[test]
fn the_back_ends_agree_on_the_full_input_and_sampler() {
    let (input, output, sampler) = (26, QUANTA - 2, QUANTA - 1);
    assert_back_ends_agree(Scale::Full, &[input, output, sampler]);
}

#[test]
#[ignore = "takes half a minute or more without a GPU"]
fn the_back_ends_agree_on_a_full_attention_block() {
    // From the timestep to sliding attention, then a run of full attention and the projection.
    let mut quanta: Vec<_> = (25..=30).collect();
    quanta.extend([41, 31, QUANTA - 2, QUANTA - 1]);
    assert_back_ends_agree(Scale::Full, &quanta);
}

#[test]
fn dropping_repeating_or_swapping_a_quantum_changes_the_cpu_latent() {
    let mut model = CpuModel::new(Scale::Tiny);
    let mut places = sampled_places(29);
    // The cross-cache quanta don't read each other's data, so only the chain orders them.
    places.extend(2..25);
    assert_mistakes_show(&places, |order| run_on_cpu(&mut model, order));
}

#[test]
fn dropping_repeating_or_swapping_a_quantum_changes_the_gpu_latent() {
    if let Some(gpu) = OnGpu::or_skip(Scale::Tiny) {
        assert_mistakes_show(&sampled_places(151), |order| gpu.run(order));
    }
}

#[test]
#[ignore = "runs the graph 7,659 times"]
fn no_quantum_at_all_can_be_dropped_repeated_or_swapped_unseen() {
    let mut model = CpuModel::new(Scale::Tiny);
    assert_mistakes_show(&first(QUANTA), |order| run_on_cpu(&mut model, order));
}
