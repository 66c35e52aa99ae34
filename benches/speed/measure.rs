//! Runs a command, and takes what it cost.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

/// The `heddle` to measure, if it isn't the one that is built with the benchmark.
pub static EXECUTABLE: OnceLock<PathBuf> = OnceLock::new();

/// One run, with all its processes.
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
    pub stdout: String,
}

/// One run of heddle.
pub struct Simulated {
    pub cost: Cost,
    pub statistics: Value,
}

impl Simulated {
    /// A figure, summed over the kernels.
    pub fn total(&self, key: &str) -> f64 {
        self.statistics["kernels"].as_array().into_iter().flatten().filter_map(|kernel| kernel[key].as_f64()).sum()
    }
}

/// `heddle` with `words`, which are split at spaces.
pub fn command(words: &str) -> Command {
    let mut command = Command::new(EXECUTABLE.get_or_init(|| env!("CARGO_BIN_EXE_heddle-under-test").into()));
    command.args(words.split_whitespace());
    command
}

/// Runs `command` in `folder`.
pub fn cost_of(command: &mut Command, folder: &Path) -> Result<Cost> {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
    command.current_dir(folder).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
    let start = Instant::now();
    let child = command.spawn()?.id().cast_signed();
    let mut status = 0;
    // SAFETY: `rusage` is plain data, for which zeros are valid, and both pointers are to live values.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        ensure!(libc::wait4(child, &mut status, 0, &mut usage) == child, std::io::Error::last_os_error());
        usage
    };
    let wall_seconds = start.elapsed().as_secs_f64();
    let text = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let status = ExitStatus::from_raw(status);
    ensure!(status.success(), "{command:?} ended with {status}:\n{}", text(&stderr)?);
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    Ok(Cost { wall_seconds, cpu_seconds, peak_mib: usage.ru_maxrss as f64 / 1024.0, stdout: text(&stdout)? })
}

/// The quickest of `runs` runs of `heddle run FLAGS -- PROGRAM ARGUMENTS`.
pub fn heddle(runs: usize, flags: &str, program: &Path, arguments: &[&str]) -> Result<Simulated> {
    let run = || {
        let folder = tempfile::tempdir()?;
        let mut command = command(&format!("run --stats stats.json {flags} --"));
        command.arg(program).args(arguments);
        let cost = cost_of(&mut command, folder.path())?;
        anyhow::Ok(Simulated {
            cost,
            statistics: serde_json::from_slice(&fs::read(folder.path().join("stats.json"))?)?,
        })
    };
    (1..runs).try_fold(run()?, |best, _| {
        Ok(std::cmp::min_by(best, run()?, |one, other| one.cost.wall_seconds.total_cmp(&other.cost.wall_seconds)))
    })
}
