//! A run as a trace that Perfetto opens, in the Trace Event Format.
//!
//! Each device is a process of the trace, with a thread for each stream; its SMs are another, with a thread for each
//! block that an SM holds at once.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use heddle_components::gpu::KernelRecord;
use serde_json::{Value, json};

use super::file::{KernelEntry, Statistics};
use crate::text::demangled;

/// A group of tracks, by the number of its process and device.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Host(usize),
    Streams(usize, usize),
    Sms(usize, usize),
}

pub(super) struct Timeline<W: Write> {
    file: W,
    separator: &'static str,
    groups: BTreeMap<Group, usize>,
    /// Slices that overlap can't share a track, so a name has several: each with its id and when it is free.
    tracks: BTreeMap<(Group, String), Vec<(usize, f64)>>,
    next_id: usize,
}

impl<W: Write> Timeline<W> {
    pub fn new(mut file: W) -> Result<Self> {
        write!(file, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
        Ok(Self { file, separator: "\n", groups: BTreeMap::new(), tracks: BTreeMap::new(), next_id: 1 })
    }

    pub fn add(&mut self, entry: &KernelEntry) -> Result<()> {
        let offset = entry.stream_start_nanoseconds as f64 - entry.record.start_nanoseconds;
        self.add_launch(entry, &entry.record, offset, &format!("stream {}", entry.stream))
    }

    /// `offset` takes the device's time to the process's.
    fn add_launch(&mut self, entry: &KernelEntry, launch: &KernelRecord, offset: f64, track: &str) -> Result<()> {
        let (name, start) = (demangled(&launch.name), launch.start_nanoseconds + offset);
        let (streams, sms) = (Group::Streams(entry.process, entry.device), Group::Sms(entry.process, entry.device));
        let details = json!({"grid": launch.grid, "block": launch.block, "cycles": launch.cycles, "warp_instructions": launch.warp_instructions});
        self.slice(streams, track, &name, (start, start + launch.nanoseconds), details)?;
        if launch.cycles > 0 {
            let time_of =
                |cycle: u64| start + cycle.min(launch.cycles) as f64 * launch.nanoseconds / launch.cycles as f64;
            for (index, block) in launch.blocks.iter().enumerate() {
                self.slice(
                    sms,
                    &format!("SM {:04}", block.sm),
                    &name,
                    (time_of(block.start), time_of(block.end)),
                    json!({"block": index}),
                )?;
            }
            let interval = launch.activity.interval_cycles;
            for (at, &count) in launch.activity.warp_instructions.iter().chain(&[0]).enumerate() {
                self.counter(
                    streams,
                    "warp instructions a cycle",
                    time_of(at as u64 * interval),
                    count as f64 / interval.max(1) as f64,
                )?;
            }
            let dram = launch.metrics.get("dram_bytes_per_second").map(|rate| ("DRAM".to_owned(), rate / 1e9));
            let links =
                launch.links.iter().map(|(link, traffic)| (link.clone(), traffic.bytes as f64 / launch.nanoseconds));
            for (resource, rate) in dram.into_iter().chain(links) {
                let name = format!("{resource}, GB/s");
                self.counter(streams, &name, start, rate)?;
                self.counter(streams, &name, start + launch.nanoseconds, 0.0)?;
            }
        }
        launch.children.iter().try_for_each(|child| self.add_launch(entry, child, offset, "launched on the device"))
    }

    /// Adds the copies and ranges.
    pub fn finish(mut self, statistics: &Statistics) -> Result<()> {
        for copy in &statistics.copies {
            let (record, group) = (&copy.record, Group::Streams(copy.process, copy.record.device));
            let name = serde_json::to_value(record.direction)?.as_str().unwrap_or_default().replace('_', " ");
            let span = (record.start_nanoseconds as f64, record.end_nanoseconds as f64);
            self.slice(
                group,
                &format!("stream {} copies", record.stream),
                &name,
                span,
                json!({"bytes": record.bytes}),
            )?;
        }
        let mut ranges: Vec<_> = statistics.ranges.iter().collect();
        ranges.sort_by_key(|range| (range.record.start_nanoseconds, std::cmp::Reverse(range.record.end_nanoseconds)));
        for range in ranges {
            let span = (range.record.start_nanoseconds as f64, range.record.end_nanoseconds as f64);
            self.slice(Group::Host(range.process), "NVTX", &range.record.name, span, json!({}))?;
        }
        Ok(writeln!(self.file, "\n]}}")?)
    }

    fn event(&mut self, event: &Value) -> Result<()> {
        Ok(write!(self.file, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))?)
    }

    fn new_id(&mut self) -> usize {
        self.next_id += 1;
        self.next_id - 1
    }

    fn group_id(&mut self, group: Group) -> Result<usize> {
        if let Some(&id) = self.groups.get(&group) {
            return Ok(id);
        }
        let id = self.new_id();
        self.groups.insert(group, id);
        let name = match group {
            Group::Host(process) => format!("process {process}: host"),
            Group::Streams(process, device) => format!("process {process}: GPU {device}"),
            Group::Sms(process, device) => format!("process {process}: GPU {device} SMs"),
        };
        self.event(&json!({"ph": "M", "name": "process_name", "pid": id, "args": {"name": name}}))?;
        Ok(id)
    }

    /// A slice from one nanosecond to another, on the first track of this name that is free.
    fn slice(&mut self, group: Group, track: &str, name: &str, (start, end): (f64, f64), details: Value) -> Result<()> {
        let (pid, key) = (self.group_id(group)?, (group, track.to_owned()));
        let (start, end) = (start.round(), end.round().max(start.round()));
        let free =
            self.tracks.get_mut(&key).and_then(|tracks| tracks.iter_mut().find(|(_, free_at)| *free_at <= start));
        let tid = match free {
            Some((tid, free_at)) => {
                *free_at = end;
                *tid
            }
            None => {
                let tid = self.new_id();
                self.tracks.entry(key).or_default().push((tid, end));
                self.event(
                    &json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": track}}),
                )?;
                tid
            }
        };
        self.event(&json!({"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start / 1e3, "dur": (end - start) / 1e3, "args": details}))
    }

    fn counter(&mut self, group: Group, name: &str, nanosecond: f64, value: f64) -> Result<()> {
        let pid = self.group_id(group)?;
        self.event(
            &json!({"ph": "C", "name": name, "pid": pid, "ts": nanosecond.round() / 1e3, "args": {"value": value}}),
        )
    }
}
