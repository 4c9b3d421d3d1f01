//! Random shaders give the bits of the whole dispatch, however it is cut.

use std::fmt::Write;

use proptest::{
    prelude::*,
    sample::subsequence,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use qslice::{CancelToken, Quantum};
use qslice_workloads::{on_wgpu::Pipeline, setup::storage};
use wgpu::Features;

use super::{Gpu, scheduler};

const VECTORS: [&str; 4] = [
    "workgroup_id",
    "num_workgroups",
    "global_invocation_id",
    "local_invocation_id",
];
const OF_SUBGROUPS: [&str; 4] = [
    "subgroup_size",
    "num_subgroups",
    "subgroup_id",
    "subgroup_invocation_id",
];
/// Each stands wherever white space may.
const GAPS: [&str; 4] = [
    " ",
    "\r\n\t",
    " /* @compute fn main( /* } */ ) { */ ",
    " // @builtin(workgroup_id) {\n",
];

#[derive(Clone, Debug)]
struct Shader {
    size: Vec<u32>,
    /// The first size is a literal, a constant or an override.
    size_form: usize,
    /// The first `in_struct` of them come in a struct.
    builtins: Vec<&'static str>,
    in_struct: usize,
    through_alias: bool,
    /// It writes to a table in each of these groups.
    groups: Vec<u32>,
    gap: &'static str,
    has_barrier: bool,
    returns_early: bool,
}

impl Shader {
    fn source(&self, features: Features) -> String {
        let mut builtins = self.builtins.clone();
        // naga allows the built-in values of subgroups only in workgroups of one dimension.
        if !features.contains(Features::SUBGROUP) || self.size.len() > 1 || self.size_form == 2 {
            builtins.retain(|name| !OF_SUBGROUPS.contains(name));
        }
        builtins.insert(builtins.len() / 2, "local_invocation_index");
        let (mut members, mut parameters, mut body) = (String::new(), String::new(), String::new());
        for (index, name) in builtins.iter().enumerate() {
            let (list, owner) = if index < self.in_struct {
                (&mut members, "input.")
            } else {
                (&mut parameters, "")
            };
            let (kind, weights) = if VECTORS.contains(name) {
                ("vec3<u32>", "vec3u(1, 1009, 1000003)")
            } else {
                ("u32", "vec3u(1)")
            };
            write!(list, "@builtin(~{name}~)~{name}~:~{kind},~").unwrap();
            write!(
                body,
                "h = scramble(h + dot(vec3u({owner}{name}), {weights}));"
            )
            .unwrap();
            if *name == "local_invocation_index" {
                write!(body, "let own = {owner}{name};").unwrap();
            }
        }
        let count: u32 = self.size.iter().product();
        if self.has_barrier {
            write!(body, "tile[own] = h; atomicXor(&sum, h); workgroupBarrier();
                h = scramble(h ^ tile[(own + 1u) % {count}u]) + atomicLoad(&sum); storageBarrier();").unwrap();
        }
        if self.returns_early {
            body += "if h % 3u == 0u { return; }";
        }
        let mut source = String::new();
        if features.contains(Features::SHADER_F16) {
            source += "enable f16;";
        }
        for group in &self.groups {
            write!(source, "@group({group})~@binding(0)~var<storage, read_write> table{group}: array<atomic<u32>, 256>;").unwrap();
            write!(
                body,
                "h = scramble(h); atomicAdd(&table{group}[h % 256u], h);"
            )
            .unwrap();
        }
        if !members.is_empty() {
            write!(source, "struct~Input~{{~{members}}} alias Alias~=~Input;").unwrap();
            parameters += if self.through_alias {
                "input: Alias"
            } else {
                "input: Input"
            };
        }
        let mut sizes: Vec<_> = self.size.iter().map(u32::to_string).collect();
        let width = sizes[0].clone();
        sizes[0] = [&width, "(FIXED * 2) / 2", "given"][self.size_form].into();
        let sizes = sizes.join(",~");
        write!(source, "const FIXED = {width}; override given: u32 = 1;
            var<workgroup> tile: array<u32, {count}>; var<workgroup> sum: atomic<u32>;
            fn scramble(word: u32) -> u32 {{ let x = (word ^ (word >> 15u)) * 2246822519u; return x ^ (x >> 13u); }}
            @compute @workgroup_size(1) fn other(@builtin(workgroup_id) id: vec3u) {{}}
            @workgroup_size(~{sizes}~)~@compute~fn~main~(~{parameters})~{{ var h = given; {body} }}").unwrap();
        source.replace('~', self.gap)
    }
}

fn shader() -> impl Strategy<Value = Shader> {
    let builtins = subsequence([VECTORS, OF_SUBGROUPS].concat(), 3..=8).prop_shuffle();
    let form = (
        0..3_usize,
        0..10_usize,
        prop::sample::select(&GAPS[..]),
        any::<[bool; 3]>(),
    );
    (
        prop::collection::vec(1..6_u32, 1..=3),
        builtins,
        subsequence(vec![0, 1, 2, 3], 1..=4),
        form,
    )
        .prop_map(
            |(
                size,
                builtins,
                groups,
                (size_form, in_struct, gap, [through_alias, has_barrier, returns_early]),
            )| Shader {
                size,
                size_form,
                builtins,
                in_struct,
                through_alias,
                groups,
                gap,
                has_barrier,
                returns_early,
            },
        )
}

#[test]
fn random_cuts_give_the_bits_of_the_whole_dispatch() {
    let Some(gpu) = Gpu::or_skip(Features::SUBGROUP | Features::SHADER_F16) else {
        return;
    };
    let (device, cancel) = (&gpu.device, CancelToken::new());
    let grids = prop::collection::vec((prop::collection::vec(1..12_u32, 1..=3), 0.0..1.0), 4);
    let config = Config {
        cases: 60,
        max_shrink_iters: 50,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&(shader(), grids), |(shader, grids)| {
        let (source, constants) = (
            shader.source(device.features()),
            [("given", shader.size[0].into())],
        );
        let options = wgpu::PipelineCompilationOptions {
            constants: &constants,
            ..Default::default()
        };
        let pipeline = Pipeline::builder(&source)
            .entry_point("main")
            .compilation_options(options)
            .build(device)?;
        prop_assert_eq!(pipeline.refusal(), None);
        for (grid, cut) in grids {
            let grid = [0, 1, 2].map(|axis| grid.get(axis).copied().unwrap_or(1));
            let count = u64::from(grid.iter().product::<u32>());
            let run = |longest: u64| {
                let tables: Vec<_> = shader
                    .groups
                    .iter()
                    .map(|_| storage(device, 1024).0)
                    .collect();
                let bind = |(&index, table): (_, &wgpu::Buffer)| {
                    pipeline.bind_group(
                        index,
                        &[wgpu::BindGroupEntry {
                            binding: 0,
                            resource: table.as_entire_binding(),
                        }],
                    )
                };
                let groups: Vec<_> = shader.groups.iter().zip(&tables).map(bind).collect();
                let mut scheduler = scheduler(&gpu, &format!("work={longest},depth=8"));
                let mut job = scheduler.job(&cancel);
                job.dispatch(
                    Quantum::new("random").work(count),
                    &pipeline,
                    &Vec::from_iter(&groups),
                    grid,
                )
                .unwrap();
                let tables: Vec<Vec<u32>> = tables
                    .iter()
                    .map(|table| job.read(table).unwrap())
                    .collect();
                assert_eq!(
                    job.finish().unwrap().tally.dispatches,
                    count.div_ceil(longest)
                );
                tables
            };
            let whole = run(count);
            prop_assert!(shader.returns_early || whole.concat().iter().any(|&word| word != 0));
            prop_assert_eq!(run(1 + (cut * cut * count as f64) as u64), whole);
        }
        Ok(())
    });
    outcome.unwrap();
}
