//! The shader rewriter.

use qslice_wgsl::{GridSlice, Shader, SliceConditions};
use wasm_bindgen::prelude::*;

/// The source with the entry point rewritten to read its slice from this binding of group 0.
#[wasm_bindgen]
pub fn rewrite(
    source: &str,
    entry_point: Option<String>,
    binding: u32,
    subgroup_size_varies: bool,
) -> Result<String, JsError> {
    let (shader, entry_point) = (Shader::parse(source)?, entry_point.as_deref());
    let conditions = SliceConditions::new().subgroup_size_varies(subgroup_size_varies);
    shader.check_slices(entry_point, conditions.allow_waits(true))?;
    Ok(shader.rewrite(entry_point, 0, binding)?)
}

/// Why an entry point that can be rewritten should run whole unless the user allows slices.
#[wasm_bindgen(js_name = mayWait)]
pub fn may_wait(source: &str, entry_point: Option<String>) -> Option<String> {
    let checked = Shader::parse(source)
        .and_then(|shader| shader.check_slices(entry_point.as_deref(), SliceConditions::new()));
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

/// The eight words of the uniform, and then the three arguments of each dispatch.
#[wasm_bindgen(js_name = gridSlice)]
pub fn grid_slice(
    x: u32,
    y: u32,
    z: u32,
    start: f64,
    end: f64,
    limit: u32,
) -> Result<Vec<u32>, JsError> {
    let slice = GridSlice::new([x, y, z], start as u64..end as u64, limit);
    let slice = slice.ok_or_else(|| JsError::new("the slice is outside its grid"))?;
    Ok(slice
        .uniform()
        .into_iter()
        .chain(slice.dispatches().flatten())
        .collect())
}
