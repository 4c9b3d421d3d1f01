//! The job, and what the renderer does for it once a frame.

use std::time::Duration;

use qslice::{
    Error, Report,
    wgpu::v31::{FrameJob, Ticket},
};
use qslice_workloads::{
    dit::{self, GpuModel, Node},
    stage::quantum,
};

pub(crate) struct Compute<'a> {
    job: FrameJob<'a>,
    graph: Vec<Node>,
    latent: Option<Ticket<f32>>,
}

impl<'a> Compute<'a> {
    pub(crate) fn new(job: FrameJob<'a>) -> Self {
        Self {
            job,
            graph: dit::graph(),
            latent: None,
        }
    }

    /// Gives the job one frame's allowance. At its end, this gives its books and its result.
    pub(crate) fn pump(
        &mut self,
        model: &GpuModel,
        allowance: Duration,
    ) -> Result<Option<(Report, Vec<f32>)>, Error> {
        let finished = self.job.pump(allowance, |frame| {
            for (index, node) in self
                .graph
                .iter()
                .enumerate()
                .skip(frame.position().quanta() as usize)
            {
                if frame
                    .compute(quantum(node), |pass| model.encode(index, pass))?
                    .is_none()
                {
                    return Ok(None);
                }
            }
            if self.latent.is_none() {
                self.latent = frame.read(model.latent())?;
                return Ok(None);
            }
            frame.finish()
        })?;
        match (finished, &self.latent) {
            (Some(report), Some(ticket)) => Ok(ticket.poll()?.map(|latent| (report, latent))),
            _ => Ok(None),
        }
    }

    /// The share that is done.
    pub(crate) fn progress(&self) -> f32 {
        self.job.report().position.quanta() as f32 / self.graph.len() as f32
    }
}
