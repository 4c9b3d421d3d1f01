//! The entry point becomes a plain function, and a new one of its name calls that with the built-in
//! values of the whole dispatch. The function's body is not touched.

use std::ops::Range;

use crate::{Error, Order, Shader, tokens::Cursor};

/// The predeclared names that the added code uses.
const PREDECLARED: [&str; 3] = ["u32", "vec3", "array"];

/// Each built-in value of compute shaders, and the expression for it in a slice. One without an
/// expression is the same in every workgroup, and is passed on. `$` stands for the prefix of all
/// added names.
const BUILTINS: [(&str, Option<&str>); 11] = [
    ("workgroup_id", Some("$id")),
    ("num_workgroups", Some("$slice.grid")),
    ("global_invocation_id", Some("$global")),
    ("local_invocation_id", Some("$local")),
    (
        "workgroup_index",
        Some("$id.x + $slice.grid.x * ($id.y + $slice.grid.y * $id.z)"),
    ),
    (
        "global_invocation_index",
        Some("$global.x + $extent.x * ($global.y + $extent.y * $global.z)"),
    ),
    ("local_invocation_index", None),
    ("subgroup_invocation_id", None),
    ("subgroup_size", None),
    ("subgroup_id", None),
    ("num_subgroups", None),
];

/// A slice is dispatched with a row for each run of `width` workgroups, which `stride` and `runs` scatter. What fills no run is
/// a second dispatch, of `left` workgroups from `rest` on. Both count from `first`. An indirect slice has none, since Direct3D may
/// give it no `num_workgroups`.
///
/// Padding the arguments of `@workgroup_size` with ones gives all three sizes, however many were written. They are a `var`
/// because naga fails on a `let` there, in any shader that has an override.
const ENTRY_POINT: &str = "
struct $Slice { first: vec3<u32>, width: u32, grid: vec3<u32>, rest: u32, step: u32, stride: u32, runs: u32, left: u32 }
@group(#) @binding(#) var<uniform> $slice: $Slice;
# fn #(@builtin(workgroup_id) $own: vec3<u32>, @builtin(num_workgroups) $count: vec3<u32>,
    @builtin(local_invocation_id) $local: vec3<u32>#) {
    var $start = ($slice.step + $own.y) * $slice.stride % $slice.runs * $slice.width;
    if $count.x == $slice.left { $start = $slice.rest; }
    let $x = $slice.first.x + $start + $own.x;
    let $row = $x / $slice.grid.x;
    let $y = $slice.first.y + $row;
    let $layer = $y / $slice.grid.y;
    let $id = vec3<u32>($x - $row * $slice.grid.x, $y - $layer * $slice.grid.y, $slice.first.z + $layer + $own.z);
    var $sizes = array(#, 1, 1);
    let $size = vec3<u32>(u32($sizes[0]), u32($sizes[1]), u32($sizes[2]));
    let $global = $id * $size + $local;
    let $extent = $slice.grid * $size;
    $body(#);
}
";

/// A shader whose entry point runs a slice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlicedShader {
    /// The rewritten source.
    pub source: String,
    /// The binding of its uniform, in group 0.
    pub binding: u32,
    /// The order that its workgroups may run in.
    pub order: Order,
}

struct Rewriter<'a> {
    shader: &'a Shader<'a>,
    prefix: String,
    /// The parts of the source to replace, in order.
    edits: Vec<(Range<usize>, String)>,
    /// The built-in values that the entry point takes.
    taken: Vec<&'a str>,
    /// The new entry point's further parameters.
    passed_on: String,
}

impl Shader<'_> {
    /// [Rewrites](Self::rewrite) an entry point, with the uniform at the last free binding of group 0.
    ///
    /// The device allows `max_bindings` in a group, and `laid_out` are those of the pipeline's layout, if it has one.
    /// Pipelines with one layout so get the same binding, whatever their shaders use.
    ///
    /// # Errors
    /// If there is no such entry point, or it can't be sliced.
    pub fn sliced(
        &self,
        entry_point: Option<&str>,
        max_bindings: u32,
        laid_out: &[u32],
    ) -> Result<SlicedShader, Error> {
        // Every WebGPU device allows a thousand.
        let binding = (0..max_bindings.min(1000))
            .rfind(|binding| !self.declares_binding(*binding) && !laid_out.contains(binding))
            .ok_or(Error::NoFreeBinding)?;
        Ok(SlicedShader {
            source: self.rewrite(entry_point, 0, binding)?,
            binding,
            order: self.order(entry_point)?,
        })
    }

    /// The source with one compute entry point rewritten. `None` names the only one.
    ///
    /// The entry point keeps its name. It also reads a uniform buffer at `group` and `binding`, which
    /// it must not use already, and runs the workgroups that a [`GridSlice`](crate::GridSlice) there
    /// describes.
    ///
    /// # Errors
    /// If there is no such entry point, or it can't be sliced.
    pub fn rewrite(
        &self,
        entry_point: Option<&str>,
        group: u32,
        binding: u32,
    ) -> Result<String, Error> {
        let entry = self.entry_point(entry_point)?;
        if let Some(name) = PREDECLARED.iter().find(|name| self.find(name).is_some()) {
            return Err(Error::Shadowed(name));
        }
        let mut rewriter = Rewriter::new(self);
        let mut cursor = self.tokens_from(entry.start);
        let (attributes, size) = rewriter.move_attributes(&mut cursor)?;
        cursor.accept("fn");
        let name = cursor.name()?;
        let body = rewriter.prefixed("$body");
        let name_bytes = cursor.offset - name.len()..cursor.offset;
        rewriter.edits.push((name_bytes, body));
        let arguments = rewriter.arguments(cursor.between("(", ")")?, true)?;

        let (group, binding) = (group.to_string(), binding.to_string());
        let passed_on = &rewriter.passed_on;
        let gaps = [
            &*group,
            &binding,
            &attributes,
            name,
            passed_on,
            size,
            &arguments,
            "",
        ];
        let mut source = rewriter.edited();
        for (part, gap) in ENTRY_POINT.split('#').zip(gaps) {
            source.extend([&*rewriter.prefixed(part), gap]);
        }
        Ok(source)
    }
}

impl<'a> Rewriter<'a> {
    fn new(shader: &'a Shader<'a>) -> Self {
        // No name in the source begins with the prefix.
        let after = shader.source.split("qslice").skip(1);
        let runs = after.map(|rest| 1 + rest.len() - rest.trim_start_matches('x').len());
        Self {
            shader,
            prefix: ["qslice", &"x".repeat(runs.max().unwrap_or(0)), "_"].concat(),
            edits: Vec::new(),
            taken: Vec::new(),
            passed_on: String::new(),
        }
    }

    fn prefixed(&self, code: &str) -> String {
        code.replace('$', &self.prefix)
    }

    /// Keeps the lines of the source where they are.
    fn remove(&mut self, bytes: Range<usize>) {
        let breaks = self.shader.source[bytes.clone()].matches('\n').count();
        self.edits.push((bytes, "\n".repeat(breaks) + " "));
    }

    fn edited(&self) -> String {
        let (source, mut edited, mut copied) = (self.shader.source, String::new(), 0);
        for (bytes, replacement) in &self.edits {
            edited.extend([&source[copied..bytes.start], replacement]);
            copied = bytes.end;
        }
        edited + &source[copied..]
    }

    /// Gives the attributes of the new entry point, and the arguments of `@workgroup_size`.
    fn move_attributes(&mut self, cursor: &mut Cursor<'a>) -> Result<(String, &'a str), Error> {
        let (mut attributes, mut size) = (String::new(), None);
        while let Some(attribute) = cursor.attribute()? {
            attributes += &self.shader.source[attribute.bytes.clone()];
            if attribute.name == "workgroup_size" {
                size = Some(attribute.arguments.text());
            }
            // A diagnostic filter covers the function that it stands on, so both need it.
            if attribute.name != "diagnostic" {
                self.remove(attribute.bytes);
            }
        }
        let size = size.ok_or_else(|| cursor.expected("@workgroup_size"))?;
        Ok((attributes, size))
    }

    /// The values to pass for a list of parameters, or for the members of a struct among them.
    fn arguments(&mut self, mut list: Cursor<'a>, are_parameters: bool) -> Result<String, Error> {
        let mut arguments = String::new();
        while list.len() > 0 {
            let (start, mut builtin) = (list, None);
            while let Some(attribute) = list.attribute()? {
                if attribute.name == "builtin" {
                    builtin = Some(attribute.arguments.text());
                }
                if are_parameters {
                    self.remove(attribute.bytes);
                }
            }
            let (_name, _colon, type_name) = (list.name()?, list.next(), list.name()?);
            // The type of a built-in value has no comma, except at the end of its template list.
            if list.peek() == Some("<") {
                list.between("<", ">")?;
            }
            list.accept(",");
            let argument = match builtin {
                Some(builtin) if self.taken.contains(&builtin) => {
                    return Err(start.expected("each built-in value only once"));
                }
                Some(builtin) => self.value_of(builtin)?,
                None => {
                    let members = self.shader.members(type_name);
                    let members = members.filter(|members| are_parameters && members.len() > 0);
                    let members = members.ok_or_else(|| start.expected("a built-in value"))?;
                    [type_name, "(", &self.arguments(members, false)?, ")"].concat()
                }
            };
            arguments.extend([if arguments.is_empty() { "" } else { ", " }, &argument]);
        }
        Ok(arguments)
    }

    fn value_of(&mut self, builtin: &'a str) -> Result<String, Error> {
        self.taken.push(builtin);
        match BUILTINS.iter().find(|(name, _)| *name == builtin) {
            Some((_, Some(expression))) => Ok(self.prefixed(expression)),
            Some((_, None)) => {
                let name = [&self.prefix, builtin].concat();
                self.passed_on
                    .extend([", @builtin(", builtin, ") ", &name, ": u32"]);
                Ok(name)
            }
            None => Err(Error::UnknownBuiltin(builtin.to_owned())),
        }
    }
}
