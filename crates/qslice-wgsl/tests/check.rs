//! Which entry points must run whole.

use qslice_wgsl::{Error, Shader, SliceConditions};

fn check(entry_point: &str, conditions: SliceConditions) -> Result<(), Error> {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> flags: array<atomic<u32>>;
         var<workgroup> near: atomic<u32>;
         struct Input {{ @builtin(subgroup_size) size: u32 }}
         alias Aliased = Input;
         fn peek() -> u32 {{ return atomicLoad(&flags[0]); }}
         fn spin() {{ while peek() == 0 {{}} }}
         fn total(x: u32) -> u32 {{ return subgroupAdd(x); }}
         fn quadratic(x: u32) -> u32 {{ return x * x; }}
         @compute @workgroup_size(1) fn other() {{ spin(); _ = total(1); }}
         @compute @workgroup_size(1) {entry_point}"
    );
    Shader::parse(&source)?.check_slices(Some("main"), conditions)
}

#[test]
fn reading_a_storage_atomic_in_a_loop_may_wait() {
    for body in [
        "loop { if atomicLoad(&flags[0]) > 0 { break; } }",
        "for (; atomicAdd(&flags[0], 0) < 2; ) {}",
        "while !atomicCompareExchangeWeak(&flags[0], 0, 1).exchanged {}",
        "let p = &flags[0]; loop { if true {} continuing { break if atomicLoad(p) > 0; } }",
        "_ = peek(); loop { let x = peek(); }",
        "spin();",
    ] {
        let main = format!("fn main() {{ {body} }}");
        assert_eq!(
            check(&main, SliceConditions::default()),
            Err(Error::MayWait),
            "{body}"
        );
        assert_eq!(
            check(
                &main,
                SliceConditions {
                    allow_waits: true,
                    ..Default::default()
                }
            ),
            Ok(())
        );
    }
}

#[test]
fn other_uses_of_atomics_wait_for_no_workgroup() {
    for body in [
        "let x = peek(); for (var i = 0; i < 9; i++) {} let y = atomicLoad(&flags[1]);",
        "for (var i = 0; i < 9; i++) { atomicAdd(&flags[i], 1); _ = atomicMax(&flags[0], 1); }",
        "while atomicLoad(&near) == 0 { atomicStore(&flags[0], 1); }",
    ] {
        let main = format!("fn main() {{ {body} }}");
        assert_eq!(check(&main, SliceConditions::default()), Ok(()), "{body}");
    }
}

#[test]
fn subgroups_are_refused_only_where_their_size_can_vary() {
    let varying = SliceConditions {
        allow_waits: true,
        subgroup_size_varies: true,
    };
    for main in [
        "fn main() { _ = total(1); }",
        "fn main() { _ = quadSwapX(1); }",
        "fn main(@builtin(num_subgroups) count: u32) {}",
        "fn main(input: Aliased) {}",
    ] {
        assert_eq!(check(main, varying), Err(Error::SubgroupSize), "{main}");
        assert_eq!(check(main, SliceConditions::default()), Ok(()));
        assert_eq!(
            check(&format!("@subgroup_size(32) {main}"), varying),
            Ok(())
        );
    }
    assert_eq!(
        check(
            "fn main() { let quad = quadratic(2); _ = quad < 1; }",
            varying
        ),
        Ok(())
    );
}
