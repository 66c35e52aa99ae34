//! The threads that save: one at intervals, and one on a signal. They get their turn between two calls of the driver's.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use heddle_components::gpu::Mode;
use heddle_engine::HostStatistics;
use heddle_ptx::exec::Place;
use heddle_ptx::memory::Memory;
use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::journalled::Journalled;
use super::{CheckpointSettings, unusable};
use crate::driver::{ValueWait, say};
use crate::error::Result;
use crate::hardware::{Hardware, Launch, Report, Simulated};
use crate::memory::Transfer;
use crate::records;
use crate::time::Time;
use crate::timeline::TaskId;

/// What a signal saves. A launch file with parts has one simulation after another.
static CURRENT: Mutex<Weak<Mutex<Journalled>>> = Mutex::new(Weak::new());

struct Watched(Arc<Mutex<Journalled>>);

/// Puts `gpus` behind a journal. `records` is the folder that all processes of this run share.
pub(crate) fn with_checkpoints(
    gpus: Simulated,
    memories: Vec<Arc<Memory>>,
    settings: &CheckpointSettings,
    records: Option<&Path>,
) -> Result<Box<dyn Hardware>> {
    let process = records.map_or(Ok(0), |folder| claim_number(folder).map_err(unusable(folder)))?;
    let journalled = Arc::new(Mutex::new(Journalled::open(gpus, memories, settings, process)?));
    *CURRENT.lock() = Arc::downgrade(&journalled);
    let interval = Duration::try_from_secs_f64(settings.every_seconds).unwrap_or(Duration::MAX);
    save_on_signals()
        .and_then(|()| save_at_intervals(Arc::downgrade(&journalled), interval))
        .map_err(unusable(&settings.folder))?;
    Ok(Box::new(Watched(journalled)))
}

/// Processes are told apart by the order in which they begin to use CUDA.
fn claim_number(folder: &Path) -> io::Result<u64> {
    let mut number = 0;
    loop {
        match File::create_new(folder.join(format!("checkpoint-{number}"))) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            created => return created.map(|_| number),
        }
    }
}

fn save_at_intervals(journalled: Weak<Mutex<Journalled>>, interval: Duration) -> io::Result<()> {
    let watch = move || {
        loop {
            thread::sleep(interval);
            let Some(journalled) = journalled.upgrade() else { return };
            journalled.lock().save(false);
        }
    };
    thread::Builder::new().name("heddle-save".into()).spawn(watch).map(drop)
}

fn save_on_signals() -> io::Result<()> {
    static WATCHING: OnceLock<()> = OnceLock::new();
    if WATCHING.set(()).is_err() {
        return Ok(());
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let watch = move || {
        let Some(signal) = signals.forever().next() else { return };
        let current = CURRENT.lock().upgrade();
        // The lock is kept to the end, so nothing happens that the checkpoint lacks.
        let mut journalled = current.as_ref().map(|journalled| journalled.lock());
        if journalled.as_mut().is_some_and(|journalled| journalled.save(true)) {
            say("saved a checkpoint; the same command with --resume goes on from it");
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    };
    thread::Builder::new().name("heddle-signal".into()).spawn(watch).map(drop)
}

impl Hardware for Watched {
    fn start(&mut self, task: TaskId, device: usize, now: Time, launch: &Launch, mode: Mode) -> Result {
        self.0.lock().start(task, device, now, launch, mode)
    }

    fn can_advance(&self) -> bool {
        self.0.lock().can_advance()
    }

    fn advance(&mut self, until: Time) -> (Time, Vec<Report>) {
        self.0.lock().advance(until)
    }

    fn transfer_time(&self, device: usize, transfer: &Transfer) -> Time {
        self.0.lock().gpus.transfer_time(device, transfer)
    }

    fn transfer(&mut self, task: TaskId, transfer: &Transfer) -> Result {
        self.0.lock().transfer(task, transfer)
    }

    fn peek(&mut self, task: TaskId, wait: &ValueWait) -> Result<u64> {
        self.0.lock().peek(task, wait)
    }

    fn blocks_done(&self, task: TaskId) -> u64 {
        self.0.lock().gpus.blocks_done(task)
    }

    fn instructions_under_way(&self) -> u64 {
        self.0.lock().gpus.instructions_under_way()
    }

    fn describe(&self) -> String {
        self.0.lock().gpus.describe()
    }

    fn look_for_spins(&self) -> Vec<Place> {
        self.0.lock().gpus.look_for_spins()
    }

    fn close(&mut self, is_early: bool) -> Result {
        self.0.lock().close(is_early)
    }

    fn abort(&mut self) -> Vec<Report> {
        self.0.lock().gpus.abort()
    }

    fn totals(&mut self) -> Vec<records::Device> {
        self.0.lock().gpus.totals()
    }

    fn host_statistics(&self) -> Vec<HostStatistics> {
        self.0.lock().gpus.host_statistics()
    }
}
