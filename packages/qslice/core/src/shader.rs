//! The shader rewriter.

use qslice_wgsl::{Order, Shader, SliceConditions, Stage};
use wasm_bindgen::prelude::*;

/// The source with the entry point rewritten to run a slice. Before it stand the binding of its uniform in group 0, and
/// 1 or 0 for whether its workgroups are scattered, each with a space.
#[wasm_bindgen]
pub fn rewrite(
    source: &str,
    entry_point: Option<String>,
    laid_out: &[u32],
    subgroup_size_varies: bool,
) -> Result<String, JsError> {
    let (shader, entry_point) = (Shader::parse(source)?, entry_point.as_deref());
    let conditions = SliceConditions {
        allow_waits: true,
        subgroup_size_varies,
    };
    shader.check_slices(entry_point, conditions)?;
    let sliced = shader.sliced(entry_point, u32::MAX, laid_out)?;
    let order = if sliced.order == Order::Scattered {
        " 1 "
    } else {
        " 0 "
    };
    Ok(sliced.binding.to_string() + order + &sliced.source)
}

/// Whether a vertex or a fragment shader may loop. It throws if its passes can't be cut.
#[wasm_bindgen(js_name = checkDraws)]
pub fn check_draws(
    source: &str,
    entry_point: Option<String>,
    is_fragment: bool,
) -> Result<bool, JsError> {
    let stage = if is_fragment {
        Stage::Fragment
    } else {
        Stage::Vertex
    };
    Ok(Shader::parse(source)?.check_draws(stage, entry_point.as_deref())?)
}

/// Why an entry point that can be rewritten should run whole unless the user allows slices.
#[wasm_bindgen(js_name = mayWait)]
pub fn may_wait(source: &str, entry_point: Option<String>) -> Option<String> {
    let checked = Shader::parse(source)
        .and_then(|shader| shader.check_slices(entry_point.as_deref(), SliceConditions::default()));
    Some(checked.err()?.to_string())
}

/// Four numbers for each resource: its group, its binding, and whether it may be read and written.
/// Nothing if the shader can't be read that far.
#[wasm_bindgen]
pub fn resources(source: &str) -> Option<Vec<u32>> {
    let resources = Shader::parse(source).ok()?.resources()?;
    Some(
        resources
            .iter()
            .flat_map(|it| {
                [
                    it.group,
                    it.binding,
                    it.is_read.into(),
                    it.is_written.into(),
                ]
            })
            .collect(),
    )
}
