//! Validates a command buffer when it is finished, so that its error comes where wgpu's would and none of an
//! invalid one runs.
//!
//! wgpu does the checking, on an encoder that is submitted only as part of a frame. That would double the cost of a dispatch,
//! so a pass is left out if wgpu has already accepted dispatches of the same shape.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{
    command::Command,
    context::Context,
    errors::catching,
    pass::{Pass, Step},
    pass_state::PassState,
    pipeline::{Compute, Kind},
    wgpu,
};
use crate::wrap::{digest::Digest, uses::Use};

/// A pipeline forgets its shapes at this many, so that ever new sizes take no more memory.
const MOST_SHAPES: usize = 1024;

/// Gives each dispatch its kind. It gives the real command buffer if that is likely to be a frame's, and with an error the invalid one.
pub(super) fn validate(
    context: &Context,
    label: Option<&str>,
    commands: &mut [Command],
) -> Result<Option<wgpu::CommandBuffer>, Box<(wgpu::Error, wgpu::CommandBuffer)>> {
    let (mut unknown, mut new_kinds) = (Vec::new(), Vec::new());
    let draws = |command: &Command| matches!(command, Command::Render(_));
    let is_frame = context.backlog.has_surface() && commands.iter().any(draws);
    for command in commands {
        let is_known_valid = match command {
            Command::Compute(pass) => classify(&context.limits, pass, &mut new_kinds),
            Command::Transfer(transfer) => transfer.is_known_valid,
            Command::Render(_) | Command::Whole(_) => false,
        };
        if !is_known_valid || is_frame {
            unknown.push(&*command);
        }
    }
    if unknown.is_empty() {
        return Ok(None);
    }
    let (real, error) = catching(&context.device, || {
        let mut encoder = context
            .device
            .create_command_encoder(&wgpu::CommandEncoderDescriptor { label });
        unknown
            .iter()
            .for_each(|command| command.encode(&mut encoder));
        encoder.finish()
    });
    if let Some(error) = error {
        return Err(Box::new((error, real)));
    }
    // wgpu stops at a destroyed resource, and keeps that error for the submit.
    let mut has_seen_all = true;
    for command in unknown {
        command.for_each_use(&mut |it| has_seen_all &= !it.resource.is_destroyed());
    }
    if has_seen_all {
        new_kinds
            .iter()
            .for_each(|kind| kind.is_valid.store(true, Relaxed));
    }
    Ok(is_frame.then_some(real))
}

/// Fills in the pass's kinds, and says whether it is known to be valid. `new_kinds` gets those that will be
/// known once wgpu has accepted it.
fn classify(limits: &wgpu::Limits, pass: &mut Pass, new_kinds: &mut Vec<Arc<Kind>>) -> bool {
    let (mut state, mut is_known_valid) = (PassState::default(), pass.timestamps.is_none());
    // A bit for each word of immediate data that has been set: in the pass, and since the latest pipeline.
    let mut words_set = [0_u128; 2];
    let mut check = |kind: &Arc<Kind>| {
        let is_valid = kind.is_valid.load(Relaxed);
        if !is_valid {
            new_kinds.push(kind.clone());
        }
        is_valid
    };
    for step in &pass.steps {
        is_known_valid &= match (step, state.pipeline) {
            (Step::Pipeline(pipeline), _) if !pipeline.is_valid => return false,
            (Step::Pipeline(_), _) => {
                words_set[1] = 0;
                true
            }
            (Step::Group(index, group, offsets), _) => {
                *index < limits.max_bind_groups
                    && group
                        .as_ref()
                        .map_or(offsets.is_empty(), |it| it.allows(offsets))
            }
            (Step::Immediates(offset, data), pipeline) => {
                let (start, end) = (u64::from(*offset), u64::from(*offset) + data.len() as u64);
                if end > limits.max_immediate_size.into() {
                    return false;
                }
                let below = |byte: u64| 1_u128.checked_shl(byte as u32 / 4).map(|bit| bit - 1);
                let words = below(end).zip(below(start)).map(|(end, start)| end - start);
                words_set
                    .iter_mut()
                    .for_each(|set| *set |= words.unwrap_or(0));
                let shape = Digest::of(("immediates", start, end));
                words.is_some()
                    && pipeline.is_some_and(|it| check(&kind_of(it, shape, String::new)))
            }
            (Step::Dispatch(_) | Step::Indirect(_), Some(pipeline)) => {
                let grid = if let Step::Dispatch(grid) = step {
                    Some(grid)
                } else {
                    None
                };
                let exact = grid.and_then(|_| shape(&state, words_set));
                let digest = || rough_digest(pipeline, &state).and(grid.is_none().into());
                let kind = kind_of(pipeline, exact.unwrap_or_else(digest), || {
                    digest().name(&pipeline.label)
                });
                let fits = |grid: &[u32; 3]| {
                    grid.iter()
                        .all(|&len| len <= limits.max_compute_workgroups_per_dimension)
                };
                let is_known_valid = exact.is_some() && grid.is_some_and(fits) && check(&kind);
                pass.kinds.push(kind);
                is_known_valid
            }
            _ => false,
        };
        state.apply(step);
    }
    is_known_valid
}

#[inline]
fn kind_of(pipeline: &Compute, shape: Digest, name: impl FnOnce() -> String) -> Arc<Kind> {
    let mut kinds = pipeline.kinds.lock();
    if kinds.len() > MOST_SHAPES {
        kinds.clear();
    }
    let new = || {
        Arc::new(Kind {
            name: name(),
            is_valid: false.into(),
        })
    };
    kinds.entry(shape.0).or_insert_with(new).clone()
}

/// All that decides whether a direct dispatch of the bound pipeline is valid, if that can be told.
#[inline]
fn shape(state: &PassState<'_>, words_set: [u128; 2]) -> Option<Digest> {
    let mut shape = if words_set[0] == 0 {
        Digest::default()
    } else {
        Digest::of(words_set)
    };
    for (index, (group, _)) in state.bound() {
        if !state.pipeline?.layout.takes(index, group) {
            shape = shape.and(group.layout_key.0 ^ index as u64);
            continue;
        }
        shape = shape.and(group.shape?.0 ^ index as u64);
        for (earlier, (other, _)) in state.taken().take_while(|(earlier, _)| *earlier < index) {
            for (this, that) in group
                .elements
                .iter()
                .flat_map(|this| other.elements.iter().map(move |that| (this, that)))
            {
                if this.aliases(that)? {
                    shape = shape
                        .and(earlier as u64)
                        .and(this.binding.into())
                        .and(that.binding.into());
                }
            }
        }
    }
    Some(shape)
}

/// Dispatches of one pipeline cost about the same for each workgroup if their buffers have about the same sizes.
fn rough_digest(pipeline: &Compute, state: &PassState<'_>) -> Digest {
    let elements = state.taken().flat_map(|(_, (group, _))| &group.elements);
    elements
        .filter_map(|it| it.memory())
        .map(Use::len)
        .fold(pipeline.digest, Digest::and_roughly)
}
