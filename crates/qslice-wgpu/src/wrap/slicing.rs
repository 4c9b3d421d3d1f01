//! Which pipelines may run in slices, and the warnings about work that may pass the bound.

use parking_lot::Mutex;
use qslice_wgsl::{Error, Order, Shader, SliceConditions};

/// A library may compile ever new pipelines, so no more warnings than this are kept.
const MOST_WARNINGS: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Slicing {
    /// Labels and entry points of pipelines whose workgroups don't wait for each other.
    allowed: Vec<String>,
    warnings: Mutex<Vec<String>>,
}

/// What is needed of a pipeline to decide.
pub(crate) struct Candidate<'a> {
    pub(crate) label: &'a str,
    /// Present if it is WGSL.
    pub(crate) source: Option<&'a str>,
    pub(crate) entry_point: Option<&'a str>,
    pub(crate) subgroup_size_varies: bool,
}

impl Slicing {
    pub(crate) fn new(allowed: Vec<String>) -> Self {
        Self {
            allowed,
            warnings: Mutex::default(),
        }
    }

    /// The order of its slices, if they would do what the whole dispatch does. It warns if not.
    pub(crate) fn order(&self, pipeline: &Candidate<'_>) -> Option<Order> {
        let cause = match pipeline.source.map(|source| self.check(source, pipeline)) {
            Some(Ok(order)) => return Some(order),
            Some(Err(error @ Error::MayWait)) => format!(
                "{error}. If it doesn't, give its label or entry point to `Wrapper::allow_slices`"
            ),
            Some(Err(error)) => error.to_string(),
            None => "its shader is not WGSL".into(),
        };
        self.warn(pipeline.label, &cause);
        None
    }

    fn check(&self, source: &str, pipeline: &Candidate<'_>) -> Result<Order, Error> {
        let (shader, entry_point) = (Shader::parse(source)?, pipeline.entry_point);
        let conditions = |allow_waits| SliceConditions {
            allow_waits,
            subgroup_size_varies: pipeline.subgroup_size_varies,
        };
        // A pipeline that names no entry point has a shader with only one.
        let is_sole_entry_point = |name| {
            entry_point.is_none() && shader.check_slices(Some(name), conditions(true)).is_ok()
        };
        let is_allowed = self.allowed.iter().map(String::as_str).any(|name| {
            name == pipeline.label || Some(name) == entry_point || is_sole_entry_point(name)
        });
        shader.check_slices(entry_point, conditions(is_allowed))?;
        Ok(shader.sliced(entry_point, u32::MAX, &[])?.order)
    }

    pub(crate) fn warn(&self, label: &str, cause: &str) {
        self.add(format!(
            "dispatches of {label:?} run whole, and may pass the bound: {cause}"
        ));
    }

    pub(crate) fn warn_of_pass(&self, label: &str, cause: &str) {
        self.add(format!(
            "the render pass {label:?} runs whole, and may pass the bound: {cause}"
        ));
    }

    pub(crate) fn warn_of_wait(&self, resource: &str) {
        self.add(format!(
            "a frame waits for background work, since both use {resource}: draw from one target while the next is computed"
        ));
    }

    fn add(&self, warning: String) {
        let mut warnings = self.warnings.lock();
        if warnings.len() < MOST_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning.clone());
            drop(warnings);
            log::warn!("{warning}");
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subgroups_are_sliced_only_where_their_size_is_fixed_whatever_is_allowed() {
        let source = "
            @group(0) @binding(0) var<storage, read_write> sums: array<u32>;
            @compute @workgroup_size(64) fn main() { sums[0] = subgroupAdd(1u); }";
        let slicing = Slicing::new(vec!["sum".into()]);
        let accepts = |subgroup_size_varies| {
            slicing
                .order(&Candidate {
                    label: "sum",
                    source: Some(source),
                    entry_point: None,
                    subgroup_size_varies,
                })
                .is_some()
        };
        assert!(accepts(false) && slicing.warnings().is_empty());
        assert!(!accepts(true) && slicing.warnings()[0].contains("subgroup size"));
    }
}
