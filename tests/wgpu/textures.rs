//! Texture uploads and render passes.

use qslice::{CancelToken, Error, Quantum};
use qslice_workloads::{adapter::Gpu, on_wgpu::Job, setup::storage};

use super::{gpu, scheduler};

const SIZE: wgpu::Extent3d = extent(8, 6, 3);

const fn extent(width: u32, height: u32, depth_or_array_layers: u32) -> wgpu::Extent3d {
    wgpu::Extent3d {
        width,
        height,
        depth_or_array_layers,
    }
}

fn layout(offset: u64, bytes_per_row: u32, rows_per_image: u32) -> wgpu::TexelCopyBufferLayout {
    wgpu::TexelCopyBufferLayout {
        offset,
        bytes_per_row: Some(bytes_per_row),
        rows_per_image: Some(rows_per_image),
    }
}

fn texture(gpu: &Gpu) -> wgpu::Texture {
    use wgpu::TextureUsages as Usages;
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: SIZE,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::R8Unorm,
        usage: Usages::COPY_SRC | Usages::COPY_DST | Usages::RENDER_ATTACHMENT,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    })
}

fn texels(gpu: &Gpu, job: &mut Job<'_>, texture: &wgpu::Texture) -> Vec<u8> {
    let (buffer, ..) = &storage(&gpu.device, 256 * 6 * 3);
    let target = wgpu::TexelCopyBufferInfo {
        buffer,
        layout: layout(0, 256, 6),
    };
    job.encode(Quantum::new("copy"), |encoder| {
        encoder.copy_texture_to_buffer(texture.as_image_copy(), target, SIZE)
    })
    .unwrap();
    let rows = job.read::<[u8; 256]>(buffer).unwrap();
    rows.iter().flat_map(|row| row[..8].to_vec()).collect()
}

#[test]
fn a_texture_upload_writes_what_wgpu_would() {
    let Some(gpu) = gpu() else { return };
    let data: Vec<u8> = (1..=200).collect();
    for policy in ["batch=all", "upload=1KiB", "upload=1", "bound=16ms"] {
        let (ours, theirs) = (texture(&gpu), texture(&gpu));
        let at = |texture| wgpu::TexelCopyTextureInfo {
            origin: wgpu::Origin3d { x: 2, y: 1, z: 1 },
            ..wgpu::Texture::as_image_copy(texture)
        };
        gpu.queue
            .write_texture(at(&theirs), &data, layout(3, 7, 9), extent(5, 5, 2));
        let mut scheduler = scheduler(&gpu, policy);
        let mut job = scheduler.job(&CancelToken::new());
        job.write_texture(at(&ours), &data, layout(3, 7, 9), extent(5, 5, 2))
            .unwrap();
        let found = texels(&gpu, &mut job, &ours);
        assert_eq!(found.iter().filter(|&&texel| texel != 0).count(), 50);
        assert_eq!(found, texels(&gpu, &mut job, &theirs), "{policy}");
    }
}

#[test]
fn a_texture_upload_keeps_its_place_after_a_render_pass() {
    let Some(gpu) = gpu() else { return };
    let texture = texture(&gpu);
    let view = texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(wgpu::TextureViewDimension::D2),
        array_layer_count: Some(1),
        ..Default::default()
    });
    let mut scheduler = scheduler(&gpu, "batch=all");
    let mut job = scheduler.job(&CancelToken::new());
    job.encode(Quantum::new("clear"), |encoder| {
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &view,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations {
                    load: wgpu::LoadOp::Clear(wgpu::Color::WHITE),
                    store: wgpu::StoreOp::Store,
                },
            })],
            ..Default::default()
        });
    })
    .unwrap();
    job.write_texture(
        texture.as_image_copy(),
        &[1, 2],
        Default::default(),
        extent(2, 1, 1),
    )
    .unwrap();
    assert_eq!(texels(&gpu, &mut job, &texture)[..4], [1, 2, 255, 255]);
}

#[test]
fn a_layout_that_does_not_fit_its_data_is_refused() {
    let Some(gpu) = gpu() else { return };
    let (texture, mut scheduler) = (texture(&gpu), scheduler(&gpu, "batch=all"));
    let mut job = scheduler.job(&CancelToken::new());
    for (layout, size, cause) in [
        (layout(0, 8, 6), SIZE, "needs 144 bytes"),
        (layout(u64::MAX, 8, 6), extent(1, 1, 1), "the data has 100"),
        (layout(0, 7, 6), SIZE, "bytes_per_row"),
        (layout(0, 9, 6), extent(9, 1, 1), "doesn't fit"),
        (layout(0, 8, 5), SIZE, "rows_per_image"),
        (Default::default(), extent(2, 2, 1), "bytes_per_row"),
    ] {
        let error = job
            .write_texture(texture.as_image_copy(), &[0; 100], layout, size)
            .unwrap_err();
        assert!(
            matches!(&error, Error::Argument(text) if text.contains(cause)),
            "{error}"
        );
    }
    job.write_texture(
        texture.as_image_copy(),
        &[],
        layout(0, 8, 6),
        extent(8, 0, 1),
    )
    .unwrap();
    assert_eq!(job.finish().unwrap().tally.quanta, 1);
}
