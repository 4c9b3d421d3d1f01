//! What a shader may do to each of its resources.

use qslice_wgsl::Shader;

/// Whether a variable `x` of this declaration is read and written by this body.
fn usage(declaration: &str, body: &str) -> (bool, bool) {
    let source = format!(
        "alias Image = texture_storage_2d<r32uint, write>; @binding(0x2) @group(1u) {declaration}; fn f() {{ {body} }}"
    );
    let [resource] = Shader::parse(&source).unwrap().resources().unwrap()[..] else {
        panic!("{source}")
    };
    assert_eq!((resource.group, resource.binding), (1, 2));
    (resource.is_read, resource.is_written)
}

#[test]
fn a_writable_variable_is_read_unless_it_is_only_assigned_to() {
    for (body, is_read) in [
        ("x[i[0]].y = 1; x = z;", false),
        ("let n = arrayLength(&x); atomicStore(&x[0], v.x);", false),
        ("x[0] += 1;", true),
        ("x[0]++;", true),
        ("x[x[1]] = 1;", true),
        ("if x[0] == 1 {}", true),
        ("let p = &x; *p = 1;", true),
    ] {
        assert_eq!(
            usage("var<storage, read_write> x: T", body),
            (is_read, true),
            "{body}"
        );
    }
}

#[test]
fn the_declaration_says_what_can_be_written() {
    for declaration in [
        "var<storage> x: T",
        "var<storage, read> x: Image",
        "var<uniform> x: T",
        "var x: texture_2d<f32>",
    ] {
        assert_eq!(usage(declaration, ""), (true, false), "{declaration}");
    }
    for declaration in ["var x: texture_storage_2d<r32uint, write>", "var x: Image"] {
        assert_eq!(
            usage(declaration, "textureStore(x, at, texel);"),
            (false, true),
            "{declaration}"
        );
    }
}

#[test]
fn a_binding_that_is_an_expression_makes_all_unknown() {
    let shader = Shader::parse("const N = 1; @group(0) @binding(N) var<uniform> x: u32;").unwrap();
    assert_eq!(shader.resources(), None);
}

#[test]
fn variables_at_one_binding_are_one_resource_whatever_their_names() {
    for (writer, reader) in [("a", "b"), ("b", "a")] {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> {writer}: u32;
             @group(0) @binding(0) var<storage> {reader}: u32;"
        );
        let resources = Shader::parse(&source).unwrap().resources().unwrap();
        let flags: Vec<_> = resources
            .iter()
            .map(|it| (it.is_read, it.is_written))
            .collect();
        assert_eq!(flags, [(true, true)]);
    }
}
