//! Every plan covers its work exactly once, wherever it is cut.

use std::ops::Range;

use proptest::prelude::*;
use qslice_wgsl::{CopyPlan, Draw, Error, GridPlan, Order, PassPlan, Shader, Stage};

/// Cuts `0..count` at these shares.
fn ranges(count: u64, mut cuts: Vec<f64>) -> Vec<Range<u64>> {
    cuts.extend([0.0, 1.0]);
    cuts.sort_by(f64::total_cmp);
    cuts.windows(2)
        .map(|ends| (ends[0] * count as f64) as u64..(ends[1] * count as f64) as u64)
        .collect()
}

fn cuts() -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec(0.0..1.0, 0..6)
}

proptest! {
    #[test]
    fn a_scattered_grid_has_each_workgroup_once(grid in [1..300_u32, 1..90, 1..4], cuts in cuts()) {
        let (plan, count) = (GridPlan::new(grid, Order::Scattered, 65_535), grid.iter().product::<u32>().into());
        let mut all: Vec<_> = ranges(count, cuts).into_iter().flat_map(|range| plan.workgroups(range).flatten()).collect();
        all.sort_unstable();
        prop_assert!(all.into_iter().eq(0..count));
    }

    #[test]
    fn a_pass_draws_each_instance_on_each_pixel_once_and_in_order(
        size in [1..70_u32, 1..70],
        draws in prop::collection::vec((3..9000_u32, prop_oneof![1..3_u32, 64..70_u32], prop::option::of([0..40_u32, 0..40, 0..40, 0..40])), 1..4),
        cuts in cuts(),
    ) {
        let draws: Vec<_> = draws.into_iter().map(|(vertices, instances, scissor)| {
            let mut draw = Draw::new(vertices, instances);
            draw.scissor = scissor;
            (draw, instances)
        }).collect();
        let plan = PassPlan::new(size, &draws.iter().map(|it| it.0).collect::<Vec<_>>()).unwrap();
        let parts: Vec<_> = ranges(plan.slices().remaining().end, cuts).into_iter().flat_map(|range| plan.parts(range)).collect();
        for (x, y) in (0..size[0] + 2).flat_map(|x| (0..size[1] + 2).map(move |y| (x, y))) {
            let holds = |[left, top, width, height]: [u32; 4]| (left..left + width).contains(&x) && (top..top + height).contains(&y);
            let drawn = parts.iter().filter(|it| holds(it.scissor)).flat_map(|it| it.instances.clone().map(|instance| (it.draw, instance)));
            let visible = draws.iter().enumerate().filter(|(_, it)| it.0.scissor.is_none_or(holds) && holds([0, 0, size[0], size[1]]));
            prop_assert!(drawn.eq(visible.flat_map(|(index, it)| (0..it.1).map(move |instance| (index, instance)))));
        }
    }

    #[test]
    fn a_copy_has_each_row_once(rows in 1..50_u64, images in 2..9_u64, cuts in cuts()) {
        let plan = CopyPlan::rows(1 << 20, rows, images, false).unwrap();
        let parts = ranges(rows * images, cuts).into_iter().flat_map(|range| plan.parts(range));
        let copied = parts.flat_map(|part| part.images.flat_map(move |image| part.rows.clone().map(move |row| image * rows + row)));
        prop_assert!(copied.eq(0..rows * images));
    }
}

/// Positions count in this order. These figures never change.
#[test]
fn the_scattered_order_is_frozen() {
    let second_run = |grid| {
        GridPlan::new(grid, Order::Scattered, 65_535)
            .workgroups(0..1000)
            .nth(1)
            .unwrap()
    };
    assert_eq!(
        [[1000, 1, 1], [160, 90, 1], [700, 500, 3]].map(second_run),
        [633..634, 8926..8928, 650_752..650_880]
    );
}

#[test]
fn every_slice_of_a_picture_has_its_share_of_each_part() {
    for (width, height) in [
        (160, 90),
        (240, 135),
        (128, 128),
        (64, 64),
        (100, 75),
        (1000, 24),
    ] {
        let (plan, count) = (
            GridPlan::new([width, height, 1], Order::Scattered, 65_535),
            u64::from(width * height),
        );
        for slice in 0..16 {
            let mut cells = [0; 16];
            for index in plan
                .workgroups(slice * count / 16..(slice + 1) * count / 16)
                .flatten()
            {
                let (x, y) = (index as u32 % width, index as u32 / width);
                cells[(4 * x / width + 4 * (4 * y / height)) as usize] += 1;
            }
            assert!(
                cells.iter().all(|&cell| 256 * cell < 2 * count),
                "{width} × {height}: {cells:?}"
            );
        }
    }
}

#[test]
fn a_copy_that_is_small_or_one_whole_image_is_not_cut() {
    assert!(CopyPlan::bytes(256 << 10).is_none() && CopyPlan::bytes(1 << 20).is_some());
    assert!(
        CopyPlan::rows(16_384, 4096, 1, true).is_none()
            && CopyPlan::rows(16_384, 4096, 2, true).is_some()
    );
    assert!(
        CopyPlan::rows(u64::MAX, u64::MAX, 2, false).is_none()
            && CopyPlan::rows(0, 0, 0, true).is_none()
    );
}

#[test]
fn much_geometry_is_not_shaded_again() {
    for draw in [Draw::new(3_000_000, 1), Draw::indirect()] {
        let plan = PassPlan::new([1000, 1000], &[draw]).unwrap();
        let items = plan.slices().remaining();
        assert_eq!(items.flat_map(|item| plan.parts(item..item + 1)).count(), 1);
    }
}

#[test]
fn only_a_shader_that_cannot_see_the_order_is_scattered_or_drawn_in_tiles() {
    let cases = [
        ("atomicAdd(&count, 1u);", Order::Scattered),
        ("let mine = atomicAdd(&shared_count, 1u);", Order::Scattered),
        ("let mine = atomicAdd(&count, 1u);", Order::Grid),
        ("atomicStore(&count, 1u);", Order::Grid),
        ("_ = atomicExchange(&count, 1u);", Order::Grid),
    ];
    for (statement, order) in cases {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> count: atomic<u32>; var<workgroup> shared_count: atomic<u32>;
             fn work() {{ {statement} }} fn spin() {{ loop {{}} }}
             @compute @workgroup_size(1) fn main() {{ work(); }} @fragment fn shade() {{ work(); spin(); }} @vertex fn corner() {{}}
             @vertex fn writer() {{ atomicAdd(&count, 1u); }}"
        );
        let shader = Shader::parse(&source).unwrap();
        assert_eq!(shader.order(None), Ok(order), "{statement}");
        assert_eq!(
            shader.check_draws(Stage::Fragment, None).ok(),
            (order == Order::Scattered).then_some(true)
        );
        assert_eq!(shader.check_draws(Stage::Vertex, Some("corner")), Ok(false));
        assert_eq!(
            shader.check_draws(Stage::Vertex, Some("writer")),
            Err(Error::StageWrites)
        );
    }
}
