//! The statistics as tidy CSV: one figure in each row.

use std::io::Write;

use anyhow::Result;
use heddle_components::gpu::{ComponentRecord, DeviceRecord, KernelRecord, LinkRecord, Named};

use super::estimate::Interval;
use super::file::{KernelEntry, Statistics};
use crate::text::spreadsheet_text;

const HEADER: [&str; 9] = ["scope", "process", "device", "stream", "launch", "kernel", "component", "figure", "value"];

/// The columns before `component`.
type Owner = [String; 6];

pub(super) struct Tidy<W: Write>(csv::Writer<W>);

impl<W: Write> Tidy<W> {
    pub fn new(file: W) -> Result<Self> {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(HEADER)?;
        Ok(Self(writer))
    }

    pub fn add(&mut self, entry: &KernelEntry) -> Result<()> {
        self.add_launch(entry, &entry.record, entry.estimated)
    }

    fn add_launch(&mut self, entry: &KernelEntry, launch: &KernelRecord, estimated: Option<Interval>) -> Result<()> {
        let [process, device, stream, number] =
            [entry.process as u64, entry.device as u64, entry.stream, launch.launch.into()].map(|n| n.to_string());
        let owner = ["kernel".into(), process, device, stream, number, spreadsheet_text(&launch.name)];
        let counts = [
            ("cycles", launch.cycles),
            ("warp_instructions", launch.warp_instructions),
            ("thread_instructions", launch.thread_instructions),
        ];
        counts.into_iter().try_for_each(|(figure, count)| self.row(&owner, "", figure, count))?;
        if let Some(Interval { low, high }) = estimated {
            self.row(&owner, "", "estimated.low", low)?;
            self.row(&owner, "", "estimated.high", high)?;
        }
        self.row(&owner, "", "nanoseconds", launch.nanoseconds)?;
        launch.metrics.iter().try_for_each(|(figure, value)| self.row(&owner, "", figure, value))?;
        self.add_parts(&owner, &launch.components, &launch.links)?;
        launch.children.iter().try_for_each(|child| self.add_launch(entry, child, None))
    }

    /// Adds the totals of streams and devices.
    pub fn finish(mut self, statistics: &Statistics) -> Result<()> {
        let owner = |scope: &str, process: usize, device: usize, stream: String| {
            [scope.into(), process.to_string(), device.to_string(), stream, String::new(), String::new()]
        };
        for stream in &statistics.streams {
            let owner = owner("stream", stream.process, stream.device, stream.stream.to_string());
            let counts = [
                ("launches", stream.launches),
                ("cycles", stream.cycles),
                ("warp_instructions", stream.warp_instructions),
            ];
            let copies = [
                ("copies", stream.copies),
                ("bytes_copied", stream.bytes_copied),
                ("busy_nanoseconds", stream.busy_nanoseconds),
            ];
            counts.into_iter().chain(copies).try_for_each(|(figure, count)| self.row(&owner, "", figure, count))?;
        }
        for device in &statistics.devices {
            let owner = owner("device", device.process, device.device, String::new());
            let totals: DeviceRecord = serde_json::from_str(device.statistics.get())?;
            self.add_parts(&owner, &totals.components, &totals.links)?;
        }
        Ok(self.0.flush()?)
    }

    fn add_parts(
        &mut self,
        owner: &Owner,
        components: &Named<ComponentRecord>,
        links: &Named<LinkRecord>,
    ) -> Result<()> {
        for (path, component) in components {
            component.counters.iter().try_for_each(|(figure, count)| self.row(owner, path, figure, count))?;
            for (name, latency) in &component.latencies {
                self.row(owner, path, &format!("{name}.mean"), latency.mean)?;
                let percentiles =
                    [("p50", latency.p50), ("p90", latency.p90), ("p99", latency.p99), ("max", latency.max)];
                percentiles
                    .into_iter()
                    .try_for_each(|(which, cycles)| self.row(owner, path, &format!("{name}.{which}"), cycles))?;
            }
        }
        for (name, link) in links {
            let figures = [
                ("messages", link.messages as f64),
                ("bytes", link.bytes as f64),
                ("utilisation", link.utilisation),
                ("queued_nanoseconds", link.queued_nanoseconds),
            ];
            figures
                .into_iter()
                .try_for_each(|(figure, value)| self.row(owner, &format!("links.{name}"), figure, value))?;
        }
        Ok(())
    }

    fn row(&mut self, owner: &Owner, component: &str, figure: &str, value: impl ToString) -> Result<()> {
        let rest = [spreadsheet_text(component), spreadsheet_text(figure), value.to_string()];
        Ok(self.0.write_record(owner.iter().chain(&rest))?)
    }
}
