//! The boundary between the driver and the simulated GPUs.
//!
//! All that the devices give the host comes through [`Hardware`]: when kernels end, what they print, copied bytes, and
//! (as a side effect of `advance`) stores to memory that the host can see. Everything above it is a function of those
//! answers and of the program's calls, so a journal of the answers is enough to bring a fresh process to the same point.

mod errors;
mod simulated;

use std::sync::Arc;

use heddle_components::gpu::{KernelRecord, Mode};
use heddle_engine::HostStatistics;
use heddle_ptx::KernelInfo;
use heddle_ptx::exec::Place;

pub(crate) use simulated::{Simulated, build};

use crate::driver::{Region, ValueWait};
use crate::error::{Error, Result};
use crate::memory::Transfer;
use crate::records;
use crate::time::Time;
use crate::timeline::TaskId;

/// A kernel on its way to a device.
pub(crate) struct Launch {
    pub info: Arc<KernelInfo>,
    /// Lower is more urgent.
    pub priority: i32,
    /// Its place among the launches of the process.
    pub ordinal: u64,
    pub region: Region,
}

/// Something that happened while the devices ran.
pub(crate) enum Report {
    Finished(TaskId, Box<KernelRecord>),
    /// The kernel's context is lost. The kernel is still to be reported as finished.
    Failed(TaskId, Error),
    Printed(Vec<u8>),
    Warning(String),
}

/// The GPUs of one simulation.
pub(crate) trait Hardware: Send {
    /// Hands a kernel to a device at time `now`. A report will say how it ended.
    fn start(&mut self, task: TaskId, device: usize, now: Time, launch: &Launch, mode: Mode) -> Result;

    /// False while a resumed run needs the host's next call first.
    fn can_advance(&self) -> bool {
        true
    }

    /// Runs the devices that have kernels until one ends or about `until`, and says what time it is then.
    fn advance(&mut self, until: Time) -> (Time, Vec<Report>);

    /// How long one of a device's copy engines takes over a transfer.
    fn transfer_time(&self, device: usize, transfer: &Transfer) -> Time;

    /// Moves the bytes of a transfer.
    fn transfer(&mut self, task: TaskId, transfer: &Transfer) -> Result;

    /// The word that a stream is waiting on.
    fn peek(&mut self, task: TaskId, wait: &ValueWait) -> Result<u64>;

    /// How many blocks of a running kernel have finished.
    fn blocks_done(&self, task: TaskId) -> u64;

    /// The warp instructions of the running kernels so far.
    fn instructions_under_way(&self) -> u64;

    /// Where the running kernels and their warps are.
    fn describe(&self) -> String;

    /// Where warps spin, as far as this look and those before it tell.
    fn look_for_spins(&self) -> Vec<Place>;

    /// The process is about to end. `is_early` if heddle ends it, and not the program.
    fn close(&mut self, _is_early: bool) -> Result {
        Ok(())
    }

    /// Ends every kernel where it is.
    fn abort(&mut self) -> Vec<Report>;

    /// Each device's totals so far.
    fn totals(&mut self) -> Vec<records::Device>;

    /// Where the host's time has gone, for each device.
    fn host_statistics(&self) -> Vec<HostStatistics>;
}
