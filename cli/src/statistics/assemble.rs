//! Turns the record files of a run into its statistics file, holding few kernels in memory at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use heddle_cuda::records::Record;
use rayon::prelude::*;

use super::estimate::Samples;
use super::file::{FORMAT, KernelEntry, OfProcess, Statistics};
use super::record_files;
use super::streams::Streams;

/// How many lines are parsed at once, on all cores.
const BATCH_LINES: usize = 2048;

/// Shows each kernel to `observe`, in order and with its estimates. The other records are added to `statistics`.
pub(super) fn read(
    folder: &Path,
    statistics: &mut Statistics,
    observe: &mut dyn FnMut(&KernelEntry) -> Result<()>,
) -> Result<()> {
    let (began, mut streams) = (Instant::now(), Streams::default());
    let mut estimator = statistics.sampled.then(|| samples_in(folder)).transpose()?.map(Samples::fit);
    for (process, path) in record_files(folder).enumerate() {
        read_process(&path, process, statistics, &mut |mut kernel| {
            estimator.iter_mut().for_each(|estimator| estimator.estimate(&mut kernel));
            streams.add(&kernel);
            observe(&kernel)
        })?;
    }
    statistics.sampling = estimator.map(|estimator| estimator.totals());
    statistics.streams = streams.finish(statistics);
    statistics.host.assembly_seconds = began.elapsed().as_secs_f64();
    Ok(())
}

/// The same, and writes the statistics file, a kernel to a line.
pub(super) fn write(
    folder: &Path,
    statistics: &mut Statistics,
    file: &mut dyn Write,
    observe: &mut dyn FnMut(&KernelEntry) -> Result<()>,
) -> Result<()> {
    write!(file, "{{\"format\":{FORMAT},\"kernels\":[")?;
    let (mut separator, mut line) = ("\n", Vec::new());
    read(folder, statistics, &mut |kernel| {
        line.clear();
        line.extend_from_slice(std::mem::replace(&mut separator, ",\n").as_bytes());
        serde_json::to_writer(&mut line, kernel)?;
        file.write_all(&line)?;
        observe(kernel)
    })?;
    let other_keys = serde_json::to_string(statistics)?;
    Ok(writeln!(file, "\n],{}", &other_keys["{".len()..])?)
}

/// The records of a file, in batches. A process that is killed may leave half a line, which is passed over.
fn records_in(path: &Path) -> Result<impl Iterator<Item = io::Result<Vec<Record>>>> {
    let mut lines = BufReader::with_capacity(1 << 18, File::open(path)?).split(b'\n').peekable();
    let parse = |line: &Vec<u8>| serde_json::from_str(str::from_utf8(line).ok()?).ok();
    Ok(std::iter::from_fn(move || {
        lines.peek()?;
        let batch = lines.by_ref().take(BATCH_LINES).collect::<io::Result<Vec<_>>>();
        // Most runs have too few records to be worth starting threads for.
        Some(batch.map(|batch| match batch.len() {
            BATCH_LINES => batch.par_iter().filter_map(parse).collect(),
            _ => batch.iter().filter_map(parse).collect(),
        }))
    }))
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
    for batch in records_in(path)? {
        for record in batch? {
            match record {
                Record::Kernel(kernel) => {
                    let entry = KernelEntry {
                        record: kernel.statistics,
                        process,
                        index: kernel.launch,
                        device: kernel.device,
                        stream: kernel.stream,
                        stream_start_nanoseconds: kernel.start_nanoseconds,
                        stream_end_nanoseconds: kernel.end_nanoseconds,
                        unfinished: kernel.unfinished,
                        estimated: None,
                    };
                    if entry.index == next {
                        emit(entry)?;
                        next += 1;
                    } else {
                        early.insert(entry.index, entry);
                    }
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
    }
    statistics.devices.extend(devices.into_values());
    statistics.host.processes.extend(host);
    early.into_values().try_for_each(emit)
}
