//! Queries and render bundles, whose results the random programs don't compare.

use qslice_workloads::adapter::{Gpu, skipped};
use wgpu::{BufferUsages, Features, QueryType};

use super::{
    kit::{self, Increment},
    real, wrap,
};

/// Gives the first `count` results of a set that `encode` has written.
fn query(
    gpu: &Gpu,
    ty: QueryType,
    count: u32,
    encode: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::QuerySet),
) -> Vec<u64> {
    let set = gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
        label: None,
        ty,
        count,
    });
    let results = kit::buffer(
        gpu,
        "results",
        8 * u64::from(count),
        BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC,
    );
    kit::submit(gpu, |encoder| {
        encode(encoder, &set);
        encoder.resolve_query_set(&set, 0..count, &results, 0);
    });
    set.destroy();
    bytemuck::pod_collect_to_vec(&kit::read(gpu, &results).unwrap())
}

#[test]
fn timestamps_keep_their_order_across_cuts() {
    let Some(real) = real() else { return };
    if !real
        .device
        .features()
        .contains(Features::TIMESTAMP_QUERY_INSIDE_PASSES)
    {
        return skipped("the adapter has no timestamps inside passes");
    }
    let (gpu, _handle) = wrap(&real, "work=16");
    let (increment, [a, b]) = (Increment::new(&gpu), kit::storage(&gpu, 64));
    let stamps = query(&gpu, QueryType::Timestamp, 4, |encoder, query_set| {
        encoder.write_timestamp(query_set, 0);
        let writes = wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(1),
            end_of_pass_write_index: Some(3),
        };
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes: Some(writes),
        });
        increment.encode(&gpu, &mut pass, &a, &b);
        pass.write_timestamp(query_set, 2);
        increment.encode(&gpu, &mut pass, &b, &a);
    });
    assert!(
        stamps[0] > 0 && stamps.is_sorted() && stamps[1] < stamps[3],
        "{stamps:?}"
    );
    assert_eq!(kit::read(&gpu, &a), Some(vec![2; 64]));
}

#[test]
fn statistics_count_a_whole_dispatch() {
    let Some(real) = real() else { return };
    if !real
        .device
        .features()
        .contains(Features::PIPELINE_STATISTICS_QUERY)
    {
        return skipped("the adapter has no pipeline statistics");
    }
    let (gpu, _handle) = wrap(&real, "work=16");
    let (increment, [a, b]) = (Increment::new(&gpu), kit::storage(&gpu, 64));
    let ty =
        QueryType::PipelineStatistics(wgpu::PipelineStatisticsTypes::COMPUTE_SHADER_INVOCATIONS);
    let counts = query(&gpu, ty, 1, |encoder, set| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.begin_pipeline_statistics_query(set, 0);
        increment.encode(&gpu, &mut pass, &a, &b);
        pass.end_pipeline_statistics_query();
    });
    assert_eq!(counts, [64]);
}

#[test]
fn a_bundle_draws_under_an_occlusion_query() {
    let Some(real) = real() else { return };
    let (gpu, _handle) = wrap(&real, "batch=1");
    let pipeline = kit::render_pipeline(
        &gpu,
        "@vertex fn corner(@location(0) place: vec2f) -> @builtin(position) vec4f { return vec4f(place, 0, 1); }
         @fragment fn color() -> @location(0) vec4f { return vec4f(1); }",
        wgpu::VertexFormat::Float32x2,
    );
    let (texture, vertices) = (
        kit::texture(&gpu, "target"),
        kit::buffer(
            &gpu,
            "vertices",
            24,
            BufferUsages::VERTEX | BufferUsages::COPY_DST,
        ),
    );
    let mut bundle =
        gpu.device
            .create_render_bundle_encoder(&wgpu::RenderBundleEncoderDescriptor {
                color_formats: &[Some(texture.format())],
                sample_count: 1,
                ..Default::default()
            });
    bundle.set_pipeline(&pipeline);
    bundle.set_vertex_buffer(0, vertices.slice(..));
    bundle.draw(0..3, 0..1);
    let (bundle, view) = (
        bundle.finish(&Default::default()),
        &texture.create_view(&Default::default()),
    );
    gpu.queue.write_buffer(
        &vertices,
        0,
        bytemuck::cast_slice(&[-1_f32, -1., 3., -1., -1., 3.]),
    );
    let draw = |encoder: &mut wgpu::CommandEncoder, set: &wgpu::QuerySet| {
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view,
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            occlusion_query_set: Some(set),
            ..Default::default()
        });
        pass.begin_occlusion_query(0);
        pass.execute_bundles([&bundle]);
        pass.end_occlusion_query();
    };
    assert_ne!(query(&gpu, QueryType::Occlusion, 1, draw), [0]);
    assert_eq!(kit::read_texture(&gpu, &texture), Some(vec![u32::MAX; 256]));

    vertices.destroy();
    let error = kit::error_of(&gpu, || drop(query(&gpu, QueryType::Occlusion, 1, draw)));
    assert!(
        error
            .unwrap()
            .contains("'vertices' label has been destroyed")
    );
}
