//! Turns the record files of a run into its statistics file, holding few kernels in memory at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use anyhow::Result;
use heddle_cuda::records::Record;

use super::estimate::Samples;
use super::file::{FORMAT, KernelEntry, OfProcess, Statistics};
use super::record_files;
use super::streams::Streams;

/// Writes the statistics file, a kernel to a line, and shows each kernel to `observe`. The other records are added to
/// `statistics`.
pub(super) fn write(
    folder: &Path,
    statistics: &mut Statistics,
    file: &mut dyn Write,
    mut observe: impl FnMut(&KernelEntry) -> Result<()>,
) -> Result<()> {
    let mut estimator = statistics.sampled.then(|| samples_in(folder)).transpose()?.map(Samples::fit);
    write!(file, "{{\"format\":{FORMAT},\"kernels\":[")?;
    let (mut separator, mut streams) = ("\n", Streams::default());
    for (process, path) in record_files(folder).enumerate() {
        read_process(&path, process, statistics, &mut |mut kernel| {
            estimator.iter_mut().for_each(|estimator| estimator.estimate(&mut kernel));
            observe(&kernel)?;
            streams.add(&kernel);
            file.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            Ok(file.write_all(&serde_json::to_vec(&kernel)?)?)
        })?;
    }
    statistics.sampling = estimator.map(|estimator| estimator.totals());
    statistics.streams = streams.finish(statistics);
    let other_keys = serde_json::to_string(statistics)?;
    Ok(writeln!(file, "\n],{}", &other_keys["{".len()..])?)
}

fn samples_in(folder: &Path) -> Result<Samples> {
    let mut samples = Samples::default();
    for path in record_files(folder) {
        read_process(&path, 0, &mut Statistics::default(), &mut |kernel| {
            samples.add(&kernel);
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
    emit: &mut dyn FnMut(KernelEntry) -> Result<()>,
) -> Result<()> {
    let (mut early, mut next) = (BTreeMap::new(), 0);
    let (mut devices, mut host) = (BTreeMap::new(), None);
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        // A process that is killed may leave half a line.
        let Ok(record) = serde_json::from_slice(&line?) else { continue };
        match record {
            Record::Kernel(kernel) => {
                let entry = KernelEntry {
                    record: kernel.statistics,
                    process,
                    index: kernel.launch,
                    device: kernel.device,
                    stream: kernel.stream,
                    start_ns: kernel.start_ns,
                    end_ns: kernel.end_ns,
                    warm_up: kernel.warm_up,
                    unfinished: kernel.unfinished,
                    estimated: None,
                };
                early.insert(entry.index, entry);
                while let Some(entry) = early.remove(&next) {
                    emit(entry)?;
                    next += 1;
                }
            }
            Record::Copy(record) => statistics.copies.push(OfProcess { process, record }),
            Record::Range(record) => statistics.ranges.push(OfProcess { process, record }),
            Record::Device(record) => drop(devices.insert(record.device, OfProcess { process, record: *record })),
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
