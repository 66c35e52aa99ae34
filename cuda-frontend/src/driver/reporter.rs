//! What leaves a simulation besides the answers to calls: records, messages, and what kernels print.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::{Duration, Instant};

use super::State;
use super::command::{Task, Work};
use crate::Settings;
use crate::error::{Code, Error, Result};
use crate::records::{self, Record, Sink};
use crate::timeline::TaskId;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// How stale the devices' totals can be if the process dies.
const TOTALS_INTERVAL: Duration = Duration::from_secs(5);

/// Who reads what kernels print, and what goes wrong.
#[derive(Clone, Copy)]
pub(crate) enum Console {
    /// A CUDA program, which only gets codes: output goes to this function, and errors are explained on stderr.
    Program(fn(&[u8])),
    /// Rust code, which takes the output when it likes and gets explanations with its errors.
    Library,
}

pub(crate) struct Reporter {
    pub host: records::Host,
    sink: Sink,
    console: Console,
    output: Vec<u8>,
    said: BTreeSet<String>,
    /// The kernels whose spinning has been told of.
    spinning: BTreeSet<String>,
    next_progress: Instant,
    next_totals: Instant,
}

impl Reporter {
    pub(super) fn new(settings: &Settings, console: Console) -> Result<Self> {
        let sink = match &settings.records {
            None => Sink::Memory(Vec::new()),
            Some(folder) => Sink::in_folder(folder).map_err(|error| {
                Code::OperatingSystem.because(format!("cannot write records in {}: {error}", folder.display()))
            })?,
        };
        let now = Instant::now();
        Ok(Self {
            host: records::Host { threads: settings.thread_count(), ..records::Host::default() },
            sink,
            console,
            output: Vec::new(),
            said: BTreeSet::new(),
            spinning: BTreeSet::new(),
            next_progress: now + PROGRESS_INTERVAL,
            next_totals: now + TOTALS_INTERVAL,
        })
    }

    pub(super) fn write(&mut self, record: Record) {
        let began = Instant::now();
        if let Err(error) = self.sink.write(record) {
            self.warn(&format!("statistics are being lost: {error}"));
        }
        self.host.record_seconds += began.elapsed().as_secs_f64();
    }

    /// The records so far, if they are kept in memory.
    pub(crate) fn take_records(&mut self) -> Vec<Record> {
        match &mut self.sink {
            Sink::Memory(records) => std::mem::take(records),
            Sink::File(_) => Vec::new(),
        }
    }

    /// Says something on stderr, unless it has been said.
    pub(crate) fn warn(&mut self, text: &str) {
        if self.said.insert(text.to_owned()) {
            say(&format!("warning: {text}"));
        }
    }

    /// Tells the user, once, what an error's code cannot tell the program.
    pub(crate) fn explain(&mut self, error: &Error) {
        let (Console::Program(_), Some(text)) = (self.console, &error.explanation) else { return };
        if self.said.insert(text.to_string()) {
            say(&format!("error: {text}"));
            self.write(if error.is_fatal { Record::Fatal } else { Record::Failure }(text.to_string()));
        }
    }

    /// Keeps what a kernel printed until the host next waits.
    pub(super) fn print(&mut self, text: &[u8]) {
        self.output.extend_from_slice(text);
    }

    pub(super) fn flush_console(&mut self) {
        if let (Console::Program(print), false) = (self.console, self.output.is_empty()) {
            print(&self.take_output());
        }
    }

    pub(super) fn close_console(&mut self) {
        if let Console::Program(print) = &mut self.console {
            *print = |_| {};
        }
    }

    pub(crate) fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }
}

/// Writes one line on stderr, in one piece.
pub(crate) fn say(text: &str) {
    // With stderr closed there is nobody left to tell.
    let _ = std::io::stderr().write_all(format!("heddle: {text}\n").as_bytes());
}

impl State {
    /// Warns of spins and records how far a running kernel has got, if that has not been done lately.
    pub(super) fn report_progress(&mut self, id: TaskId, now: Instant) {
        if now < self.reporter.next_progress {
            return;
        }
        self.reporter.next_progress = now + PROGRESS_INTERVAL;
        for place in self.hardware.look_for_spins() {
            if self.reporter.spinning.insert(place.kernel.clone()) {
                say(&format!("warning: a warp seems to spin, and has for a while, in {place}"));
            }
        }
        if self.settings.records.is_none() {
            return;
        }
        let Some(Task { work: Work::Kernel(launch), .. }) = self.timeline.get(id) else { return };
        self.reporter.write(Record::Progress(records::Progress {
            kernel: launch.info.kernel.name().to_owned(),
            launch: launch.ordinal,
            blocks_done: self.hardware.blocks_done(id),
            blocks: launch.info.blocks(),
            time_nanoseconds: self.timeline.now().0,
        }));
        if self.settings.records.iter().any(|folder| std::fs::remove_file(folder.join(records::WHERE_REQUEST)).is_ok())
        {
            say(&self.hardware.describe());
        }
        if now >= self.reporter.next_totals {
            self.reporter.next_totals = now + TOTALS_INTERVAL;
            self.write_totals();
        }
    }

    /// Records the totals of each device and of the host.
    pub(crate) fn write_totals(&mut self) {
        for totals in self.hardware.totals() {
            self.reporter.write(Record::Device(Box::new(totals)));
        }
        self.reporter.host.engines = self.hardware.host_statistics();
        self.reporter.write(Record::Host(self.reporter.host.clone()));
    }
}
