//! What one entry point does to each of its bindings, as wgpu's own compiler sees it.

use super::wgpu::naga::{
    self,
    valid::{Capabilities, GlobalUse, ValidationFlags, Validator},
};
use crate::wrap::uses::Access;

/// The variables of the entry point, with their groups and bindings. Those of a shader's other entry points must
/// not count, since a dispatch would then lift the marks of memory that it never writes.
#[derive(Debug)]
pub(super) struct ShaderAccess(Vec<(naga::ResourceBinding, GlobalUse)>);

impl ShaderAccess {
    pub(super) fn of(source: &str, entry_point: Option<&str>) -> Option<Self> {
        let module = naga::front::wgsl::parse_str(source).ok()?;
        let mut validator = Validator::new(ValidationFlags::empty(), Capabilities::all());
        let info = validator.validate(&module).ok()?;
        let index = module.entry_points.iter().position(|it| {
            it.stage == naga::ShaderStage::Compute && entry_point.is_none_or(|name| name == it.name)
        })?;
        let uses = info.get_entry_point(index);
        let variables = module.global_variables.iter();
        let bound = variables.filter_map(|(handle, it)| Some((it.binding?, uses[handle])));
        Some(Self(bound.collect()))
    }

    pub(super) fn at(&self, group: u32, binding: u32) -> Access {
        let place = naga::ResourceBinding { group, binding };
        let variables = self.0.iter().filter(|(at, _)| *at == place);
        let all = variables.fold(GlobalUse::empty(), |all, (_, it)| all | *it);
        let does = |what| all.intersects(what | GlobalUse::ATOMIC);
        match (does(GlobalUse::READ), does(GlobalUse::WRITE)) {
            (false, false) => Access::None,
            (true, false) => Access::Read,
            (false, true) => Access::Write,
            (true, true) => Access::ReadWrite,
        }
    }
}
