//! What the rewriter makes of text. The tests of `qslice` run its output on wgpu.

use proptest::prelude::*;
use qslice_wgsl::{Error, GridSlice, Shader};

const SHADER: &str = "enable subgroups; diagnostic(off, derivative_uniformity);
/* @compute /* nested */ @workgroup_size(1) fn hidden() {} */
alias In = Ids; override 幅: u32 = 4; const_assert 1 < 2;
struct Ids { @builtin(workgroup_id) group: vec3<u32,>, @builtin(subgroup_size) lanes: u32, }
@group(0) @binding(0x3u) var<storage, read_write> words: array<u32>;
@compute // fn (
@workgroup_size(幅, 2,) @diagnostic(off, subgroup_uniformity)
fn first(ids: In, @builtin( workgroup_index ) index: u32) { if true { words[index] = ids.lanes; } }
@compute @workgroup_size(1) fn second() {}
@vertex fn third() -> @builtin(position) vec4f { return vec4f(); } // no line break follows";

fn rewrite(source: &str, entry: Option<&str>) -> Result<String, Error> {
    Shader::parse(source)?.rewrite(entry, 0, 9)
}

#[test]
fn only_the_entry_point_changes_and_every_line_keeps_its_number() {
    let rewritten = rewrite(SHADER, Some("first")).unwrap();
    let lines = SHADER.lines().zip(rewritten.lines());
    let changed: Vec<_> = lines
        .filter(|(old, new)| old != new)
        .map(|it| it.1)
        .collect();
    assert_eq!(
        changed,
        [
            "  // fn (",
            "  @diagnostic(off, subgroup_uniformity)",
            "fn qslice_body(ids: In,   index: u32) { if true { words[index] = ids.lanes; } }",
        ]
    );
    assert!(rewritten.contains("array(幅, 2, 1, 1)"));
    assert!(rewritten.contains("qslice_body(In(qslice_id, qslice_subgroup_size), qslice_id.x + "));
}

#[test]
fn added_names_differ_from_the_shader_s_own() {
    let once = rewrite(SHADER, Some("second")).unwrap();
    let twice = rewrite(&once, Some("second")).unwrap();
    assert!(twice.contains("fn qslice_body(") && twice.contains("fn qslicex_body("));
}

#[test]
fn bindings_are_found_however_their_numbers_are_written() {
    let shader = Shader::parse(SHADER).unwrap();
    assert!(shader.declares_binding(3) && !shader.declares_binding(0));
}

#[test]
fn a_refusal_names_its_reason() {
    let entry = |parameters| format!("@compute @workgroup_size(1)\nfn main({parameters}) {{}}");
    for (source, name, reason) in [
        (SHADER.into(), None, "has 2 compute entry points"),
        (SHADER.into(), Some("third"), "named \"third\""),
        (SHADER.into(), Some("hidden"), "named \"hidden\""),
        (String::new(), None, "has 0 compute entry points"),
        (
            entry("@builtin(cluster_id) id: u32"),
            None,
            "\"cluster_id\"",
        ),
        (entry("") + "alias u32 = i32;", None, "its own \"u32\""),
        (
            entry("a: A") + "alias A = A;",
            None,
            "line 2: expected a built-in",
        ),
        (
            entry("a: A") + "struct A { a: A }",
            None,
            "expected a built-in",
        ),
        (entry("") + "\n/* /* */", None, "line 3: expected an end"),
        ("#import x".into(), None, "line 1: expected a declaration"),
        ("@compute fn main() {}".into(), None, "@workgroup_size"),
        (" ".repeat((4 << 20) + 1), None, "limit is 4194304"),
    ] {
        let error = rewrite(&source, name).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn the_longest_source_is_read_without_recursion_however_it_nests() {
    for (piece, is_shader) in [
        ("{", false),
        ("(", false),
        ("/*", false),
        ("alias a=b;", true),
    ] {
        let tail = piece.repeat(((4 << 20) - 100) / piece.len());
        let source = format!("@compute @workgroup_size(1) fn main() {{}} {tail}");
        assert_eq!(rewrite(&source, None).is_ok(), is_shader);
        assert!(rewrite(&format!("fn main() {tail}"), None).is_err());
    }
}

#[test]
fn a_truncated_shader_is_refused_or_its_rewrite_can_be_read_again() {
    for (end, _) in SHADER.char_indices() {
        if let Ok(rewritten) = rewrite(&SHADER[..end], Some("first")) {
            assert!(end > SHADER.find("ids.lanes").unwrap());
            Shader::parse(&rewritten).unwrap();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(5000))]

    #[test]
    fn a_mangled_shader_gives_a_rewrite_or_an_error(
        edits in prop::collection::vec((0..600usize, 0..12usize, "[@(){}<>;,:/*#$é \\n]{0,3}|fn|struct|alias"), 1..5),
    ) {
        let mut text: Vec<char> = SHADER.chars().collect();
        for (at, len, new) in edits {
            let at = at % text.len();
            text.splice(at..(at + len).min(text.len()), new.chars());
        }
        match rewrite(&String::from_iter(text), Some("first")) {
            Ok(rewritten) => prop_assert!(rewritten.contains("fn qslice_body")
                || rewritten.matches("qslice_body").count() == 2),
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
    }

    #[test]
    fn a_slice_covers_its_range_within_the_device_s_limit(
        grid in prop::array::uniform3(1..=65_535u32),
        (start, len, limit) in (any::<u64>(), 1..1u64 << 31, 1..70_000u32),
    ) {
        let [x, y, z] = grid.map(u64::from);
        let start = start % (x * y * z);
        let len = len.min(x * y * z - start).min(GridSlice::max_len(limit));
        let slice = GridSlice::new(grid, start..start + len, limit).unwrap();
        let dispatches: Vec<_> = slice.dispatches().collect();
        prop_assert!(dispatches.len() <= 2 && dispatches.concat().iter().all(|&side| side <= limit));
        prop_assert_eq!(dispatches.iter().map(|grid| u64::from(grid[0] * grid[1])).sum::<u64>(), len);
        let [first_x, first_y, first_z, ..] = slice.uniform().map(u64::from);
        prop_assert_eq!(first_x + x * (first_y + y * first_z), start);
        prop_assert_eq!(GridSlice::new(grid, start..x * y * z + 1, limit), None);
    }
}
