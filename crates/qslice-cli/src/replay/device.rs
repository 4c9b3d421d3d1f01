//! The modelled device: a preset or a file, and the flags that change it.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use qslice_sim::{Device, SimQueue};
use serde_json::{Map, Value};

use crate::inputs::read_text;

const FORMAT: &str = "qslice device";
const LONGEST: Duration = Duration::from_secs(3600);
/// The simulator takes no longer rival, and no greater slowdown.
const LONGEST_RIVAL: Duration = Duration::from_millis(16);
const MAX_SLOWDOWN: f64 = 1000.0;
/// A device file has a few hundred bytes.
const MAX_MIB: u64 = 4;

#[derive(clap::Args, Default)]
pub(super) struct Changes {
    /// Host time to encode one dispatch
    #[arg(long, value_name = "TIME", value_parser = time)]
    encode: Option<Duration>,
    /// Host time for a submit
    #[arg(long, value_name = "TIME", value_parser = time)]
    submit: Option<Duration>,
    /// From the end of a submit until an idle GPU starts on it
    #[arg(long, value_name = "TIME", value_parser = time)]
    launch: Option<Duration>,
    /// GPU time for each command buffer, besides its quanta
    #[arg(long, value_name = "TIME", value_parser = time)]
    buffer: Option<Duration>,
    /// The least time from the end of a buffer until the host can know of it
    #[arg(long, value_name = "TIME", value_parser = time)]
    notice: Option<Duration>,
    /// Each notice is later by an exponentially distributed time with this mean
    #[arg(long, value_name = "TIME", value_parser = time)]
    scatter: Option<Duration>,
    /// A share of the notices is later again, by 0.5 to 1.5 times this
    #[arg(long, value_name = "TIME", value_parser = time)]
    spike: Option<Duration>,
    /// That share, from 0 to 1
    #[arg(long, value_name = "SHARE")]
    spike_share: Option<f64>,
    /// A notice waits for the next multiple of this
    #[arg(long, value_name = "TIME", value_parser = time)]
    poll: Option<Duration>,
    /// Notices come at least this far apart
    #[arg(long, value_name = "TIME", value_parser = time)]
    apart: Option<Duration>,
    /// A timed wait lasts until the next multiple of this
    #[arg(long, value_name = "TIME", value_parser = time)]
    timer: Option<Duration>,
    /// A timed wait then lasts this much longer
    #[arg(long, value_name = "TIME", value_parser = time)]
    timer_late: Option<Duration>,
    /// The host's clock moves in steps of this
    #[arg(long, value_name = "TIME", value_parser = time)]
    clock: Option<Duration>,
    /// Another program has the GPU for this long in each 60 Hz frame
    #[arg(long, value_name = "TIME", value_parser = time)]
    rival: Option<Duration>,
    /// Work on an idle GPU takes 1 + this times its cost, and less as the load rises
    #[arg(long, value_name = "FACTOR")]
    idle_slowdown: Option<f64>,
    /// A busy host sees a completion only when it next polls
    #[arg(long)]
    late: bool,
    /// The seed of the scatter and the spikes
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub(super) fn time(text: &str) -> Result<Duration> {
    let time = crate::time::parse(text)?;
    ensure!(time <= LONGEST, "the limit is one hour");
    Ok(time)
}

impl Changes {
    /// The device that `--device` names, with these changes, and what to call it.
    pub(super) fn device(&self, choice: &Path) -> Result<(String, Device)> {
        let name = choice.display().to_string();
        let (name, mut device) = match Device::preset(&name) {
            Some(device) => (name, device),
            None if choice.exists() => read(choice).context(name)?,
            None => {
                let names = Device::PRESETS.iter().map(|preset| preset.0).join(", ");
                bail!("--device {name:?} is neither a file nor one of {names}");
            }
        };
        for (_, field, change) in self.times(&mut device) {
            *field = change.unwrap_or(*field);
        }
        device.spike_share = self.spike_share.unwrap_or(device.spike_share);
        device.idle_slowdown = self.idle_slowdown.unwrap_or(device.idle_slowdown);
        ensure!(
            (0.0..=1.0).contains(&device.spike_share),
            "the spike share is {}, and must be from 0 to 1",
            device.spike_share
        );
        ensure!(
            (0.0..=MAX_SLOWDOWN).contains(&device.idle_slowdown),
            "the idle slowdown is {}, and must be from 0 to {MAX_SLOWDOWN}",
            device.idle_slowdown
        );
        ensure!(
            device.rival <= LONGEST_RIVAL,
            "the rival takes {:?} of each frame, and the limit is {LONGEST_RIVAL:?}",
            device.rival
        );
        let lacks_share = self.spike > Some(Duration::ZERO) && device.spike_share == 0.0;
        let lacks_spike = self.spike_share > Some(0.0) && device.spike.is_zero();
        ensure!(
            !lacks_share && !lacks_spike,
            "this device has no spikes, so give both --spike and --spike-share"
        );
        Ok((name, device))
    }

    pub(super) fn queue(&self, device: Device) -> SimQueue {
        let queue = SimQueue::new(device).with_seed(self.seed);
        if self.late {
            queue.with_late_notice()
        } else {
            queue
        }
    }

    /// Each of a device's times, with its key in a file and its flag's value.
    fn times<'a>(
        &self,
        device: &'a mut Device,
    ) -> [(&'static str, &'a mut Duration, Option<Duration>); 13] {
        [
            ("encode_ms", &mut device.encode, self.encode),
            ("submit_ms", &mut device.submit, self.submit),
            ("launch_ms", &mut device.launch, self.launch),
            ("buffer_ms", &mut device.buffer, self.buffer),
            ("notice_ms", &mut device.notice, self.notice),
            ("scatter_ms", &mut device.scatter, self.scatter),
            ("spike_ms", &mut device.spike, self.spike),
            ("poll_ms", &mut device.poll, self.poll),
            ("apart_ms", &mut device.apart, self.apart),
            ("timer_ms", &mut device.timer, self.timer),
            ("timer_late_ms", &mut device.timer_late, self.timer_late),
            ("clock_ms", &mut device.clock, self.clock),
            ("rival_ms", &mut device.rival, self.rival),
        ]
    }
}

/// Reads the device format. It gives the adapter's name, or else the file's.
fn read(path: &Path) -> Result<(String, Device)> {
    let text = read_text(path, MAX_MIB)?;
    let mut fields: Map<String, Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context("a device file is one JSON object")?;
    ensure!(
        fields.remove("format") == Some(FORMAT.into()),
        "it is no device file: its \"format\" must be {FORMAT:?}"
    );
    let version = fields.remove("version").context("it has no \"version\"")?;
    ensure!(
        version == 1,
        "it is version {version} of the device format, and this qslice reads version 1"
    );
    let name = match fields.remove("adapter") {
        Some(Value::String(name)) => name,
        Some(other) => bail!("\"adapter\" is {other}, and must be text"),
        None => path.display().to_string(),
    };
    let mut number = |key: &str, most: f64| {
        let value = fields.remove(key).unwrap_or(0.into());
        let number = value.as_f64().filter(|it| (0.0..=most).contains(it));
        number.with_context(|| format!("{key:?} is {value}, and must be a number from 0 to {most}"))
    };
    let mut device = Device::NATIVE;
    for (key, field, _) in Changes::default().times(&mut device) {
        *field = Duration::from_secs_f64(number(key, 1e3 * LONGEST.as_secs_f64())? / 1e3);
    }
    device.spike_share = number("spike_share", 1.0)?;
    device.idle_slowdown = number("idle_slowdown", MAX_SLOWDOWN)?;
    if let Some(key) = fields.keys().next() {
        bail!("a device has no field {key:?}");
    }
    Ok((name, device))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_sample_is_read_whole() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/device-1.json");
        let (name, mut device) = read(path.as_ref()).unwrap();
        assert_eq!(name, "A sample, \"made up\"");
        assert_eq!((device.spike_share, device.idle_slowdown), (0.03, 0.5));
        let micros = Changes::default()
            .times(&mut device)
            .map(|(_, time, _)| time.as_micros());
        assert_eq!(
            micros,
            [
                4, 50, 300, 60, 800, 1500, 15_000, 2000, 20, 1000, 200, 100, 3000
            ]
        );
    }
}
