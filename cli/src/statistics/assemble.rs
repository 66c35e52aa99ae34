//! Turns the record files of a run into its statistics file, holding few kernels in memory at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use heddle_cuda::records;
use serde_json::value::RawValue;

use super::estimate::Samples;
use super::file::{DeviceEntry, FORMAT, OfProcess, Statistics};
use super::record_files;
use super::recorded::{RecordedKernel, members};
use super::streams::Streams;

type Record = records::Record<Box<RawValue>, Box<RawValue>>;

/// Shows each kernel to `observe`, in order and with its estimates. The other records are added to `statistics`.
pub(super) fn read(
    folder: &Path,
    statistics: &mut Statistics,
    observe: &mut dyn FnMut(&RecordedKernel) -> Result<()>,
) -> Result<()> {
    let mut streams = Streams::default();
    let mut estimator = statistics.sampled.then(|| samples_in(folder)).transpose()?.map(Samples::fit);
    for (process, path) in record_files(folder).enumerate() {
        read_process(&path, process, statistics, &mut |mut kernel| {
            estimator.iter_mut().for_each(|estimator| estimator.estimate(&mut kernel.entry));
            streams.add(&kernel.entry);
            observe(&kernel)
        })?;
    }
    statistics.sampling = estimator.map(|estimator| estimator.totals());
    statistics.streams = streams.finish(statistics);
    Ok(())
}

/// The same, and writes the statistics file, a kernel to a line. The time since `began` counts as its cost.
pub(super) fn write(
    folder: &Path,
    statistics: &mut Statistics,
    began: Instant,
    file: &mut dyn Write,
    observe: &mut dyn FnMut(&RecordedKernel) -> Result<()>,
) -> Result<()> {
    write!(file, "{{\"format\":{FORMAT},\"kernels\":[")?;
    let mut separator = "\n";
    read(folder, statistics, &mut |kernel| {
        file.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
        kernel.write(file)?;
        observe(kernel)
    })?;
    write!(file, "\n],{},\"devices\":", members(&serde_json::to_string(statistics)?))?;
    serde_json::to_writer(&mut *file, &statistics.devices)?;
    file.flush()?;
    statistics.host.assembly_seconds = began.elapsed().as_secs_f64();
    Ok(writeln!(file, ",\"host\":{}}}", serde_json::to_string(&statistics.host)?)?)
}

/// The records of a file. A process that is killed may leave half a line, which is passed over.
fn records_in(path: &Path) -> Result<impl Iterator<Item = io::Result<Record>>> {
    let lines = BufReader::with_capacity(1 << 16, File::open(path)?).split(b'\n');
    let parse = |line: Vec<u8>| serde_json::from_str(str::from_utf8(&line).ok()?).ok();
    Ok(lines.filter_map(move |line| line.map(parse).transpose()))
}

fn samples_in(folder: &Path) -> Result<Samples> {
    let mut samples = Samples::default();
    for path in record_files(folder) {
        read_process(&path, 0, &mut Statistics::default(), &mut |kernel| {
            samples.add(&kernel.entry);
            Ok(())
        })?;
    }
    Ok(samples)
}

/// Gives one process's kernels to `emit` in launch order, though they were recorded in order of completion.
fn read_process(
    path: &Path,
    process: usize,
    statistics: &mut Statistics,
    emit: &mut dyn FnMut(RecordedKernel) -> Result<()>,
) -> Result<()> {
    let (mut early, mut next) = (BTreeMap::new(), 0);
    let (mut devices, mut host) = (BTreeMap::new(), None);
    for record in records_in(path)? {
        match record? {
            Record::Kernel(kernel) => {
                early.insert(kernel.launch, RecordedKernel::new(*kernel, process)?);
                while let Some(kernel) = early.remove(&next) {
                    emit(kernel)?;
                    next += 1;
                }
            }
            Record::Copy(record) => statistics.copies.push(OfProcess { process, record }),
            Record::Range(record) => statistics.ranges.push(OfProcess { process, record }),
            Record::Device(record) => {
                let records::Device { device, name, time_nanoseconds, statistics, .. } = *record;
                devices.insert(device, DeviceEntry { process, device, name, time_nanoseconds, statistics });
            }
            Record::Host(record) => host = Some(OfProcess { process, record }),
            Record::Failure(text) => statistics.failures.push(text),
            Record::Fatal(text) => {
                statistics.failures.push(text);
                statistics.incomplete = true;
            }
            Record::Stopped(limit) => statistics.stopped_at = Some(limit),
            _ => {}
        }
    }
    statistics.devices.extend(devices.into_values());
    statistics.host.processes.extend(host);
    early.into_values().try_for_each(emit)
}
