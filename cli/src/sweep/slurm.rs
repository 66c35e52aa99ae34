//! Runs a sweep's jobs as Slurm job arrays.
//!
//! No word of the user's passes through a shell: a task finds its job's folder in a list, and its order in that folder.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use super::job::Job;
use crate::{fingerprint, text};

const SCRIPT: &str = "#!/bin/sh\nexec \"$@\"\n";
const TASK_LIST: &str = "tasks.json";
/// Slurm's default `MaxArraySize` allows no more.
const MAX_TASKS: usize = 1000;
/// How long before its time limit a job is told to save its checkpoint.
const WARNING_SECONDS: u32 = 60;
const FIRST_POLL: Duration = Duration::from_millis(500);
const SLOWEST_POLL: Duration = Duration::from_secs(30);
/// A busy controller fails to answer now and then.
const POLL_ATTEMPTS: u32 = 5;

/// How to submit the jobs.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Slurm")]
pub(crate) struct SlurmOptions {
    /// Run the jobs as a Slurm job array, and wait for it. heddle and DIR must be on a shared file system
    #[arg(long = "slurm")]
    pub enabled: bool,
    /// The partition
    #[arg(long, value_name = "NAME", requires = "enabled")]
    partition: Option<String>,
    /// Each job's time limit, as sbatch reads it. A job that reaches it is requeued, and resumes
    #[arg(long, value_name = "TIME", requires = "enabled")]
    time: Option<String>,
    /// Each job's memory, such as 8G
    #[arg(long, value_name = "SIZE", requires = "enabled")]
    mem: Option<String>,
    /// Any other option for sbatch, as in --sbatch=--account=lab
    #[arg(long, value_name = "OPTION", requires = "enabled", allow_hyphen_values = true)]
    sbatch: Vec<String>,
}

impl SlurmOptions {
    pub(super) fn submit(
        &self,
        jobs: &[&Job],
        out: &Path,
        at_once: Option<NonZeroUsize>,
        threads: usize,
    ) -> Result<()> {
        let chosen = [("partition", &self.partition), ("time", &self.time), ("mem", &self.mem)];
        let throttle = at_once.map(|count| format!("%{count}")).unwrap_or_default();
        for (number, tasks) in jobs.chunks(MAX_TASKS).enumerate() {
            let folder = out.join("slurm").join(number.to_string());
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("task.sh"), SCRIPT)?;
            let folders: Vec<_> = tasks.iter().map(|job| &job.folder).collect();
            fs::write(folder.join(TASK_LIST), serde_json::to_vec(&folders)?)?;

            let mut sbatch = Command::new("sbatch");
            sbatch
                .current_dir(&folder)
                .args(["--parsable", "--requeue", "--open-mode=append"])
                // Slurm would take a `%` in the folder's name for a pattern, even if the path were relative.
                .arg(format!("--output={}/%A_%a.txt", folder.display().to_string().replace('%', "%%")))
                .arg(format!("--array=0-{}{throttle}", tasks.len() - 1))
                .arg(format!("--cpus-per-task={threads}"))
                .arg(format!("--signal=B:TERM@{WARNING_SECONDS}"))
                .args(chosen.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))))
                .args(&self.sbatch)
                .arg(format!("--job-name={}", job_name(out)))
                .arg("task.sh")
                .arg(env::current_exe()?)
                .args(["sweep-job", "--array"])
                .arg(&folder);
            text::tell(format_args!("submitted {} jobs as Slurm array {}", tasks.len(), output_of(&mut sbatch)?));
        }
        Ok(())
    }
}

/// Returns once no job of the sweep in `out` is queued or running.
pub(super) fn wait(out: &Path, mut on_poll: impl FnMut()) -> Result<()> {
    let (mut pause, mut failures) = (FIRST_POLL, 0);
    loop {
        match output_of(Command::new("squeue").args(["--noheader", "--all", "--format=%i", "--name", &job_name(out)])) {
            Ok(queued) if queued.is_empty() => return Ok(()),
            Ok(_) => failures = 0,
            Err(error) if error.is::<std::io::Error>() || failures + 1 == POLL_ATTEMPTS => return Err(error),
            Err(_) => failures += 1,
        }
        on_poll();
        thread::sleep(pause);
        pause = SLOWEST_POLL.min(pause.mul_f32(1.1));
    }
}

/// The folder of the job that this task of an array is to do.
pub(super) fn folder_of_this_task(array: &Path) -> Result<PathBuf> {
    let task: usize = env::var("SLURM_ARRAY_TASK_ID").context("SLURM_ARRAY_TASK_ID")?.parse()?;
    let folders: Vec<PathBuf> = serde_json::from_slice(&fs::read(array.join(TASK_LIST))?)?;
    folders.into_iter().nth(task).with_context(|| format!("the array has no task {task}"))
}

/// Follows a SIGTERM. A task that still counts as running was warned of its time limit or of pre-emption, and goes back
/// into the queue. One that Slurm requeues itself, or that the user cancelled, is left as it is.
pub(super) fn requeue_if_out_of_time() -> Result<()> {
    let task = format!("{}_{}", env::var("SLURM_ARRAY_JOB_ID")?, env::var("SLURM_ARRAY_TASK_ID")?);
    let state =
        output_of(Command::new("squeue").args(["--noheader", "--states=all", "--format=%T %r", "--jobs", &task]))?;
    if state.starts_with("RUNNING") || state.ends_with("TimeLimit") {
        text::tell("out of time; going back into the queue");
        output_of(Command::new("scontrol").args(["requeue", &task]))?;
    }
    Ok(())
}

/// The same for every sweep into `out`, so that a later one finds the jobs of an earlier one.
fn job_name(out: &Path) -> String {
    format!("heddle-{}", fingerprint::of(&out.canonicalize().as_deref().unwrap_or(out).as_os_str()))
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("can't run Slurm's {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
