//! The CUDA program's process: starting it, passing signals to it, and passing its status on.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use heddle_cuda::Settings;
use signal_hook::consts::{SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::low_level;

use crate::inject::Library;
use crate::text;

/// Runs `command` to its end, with the simulator as its GPU.
pub(crate) fn run(command: &[OsString], settings: &Settings, library: Library) -> Result<ExitStatus> {
    let (program, arguments) = command.split_first().context("no program was named")?;
    let unpacked = library.unpack()?;
    let mut command = Command::new(program);
    command.args(arguments).env(Settings::VARIABLE, serde_json::to_string(settings)?);
    unpacked.preload_into(&mut command);
    end_with_this_process(&mut command);

    // heddle outlives the signals that end the program, so that it can still write the statistics.
    let mut signals = SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1])?;
    let mut child = command.spawn().with_context(|| format!("can't run {}", program.display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the terminal sends has reached the whole process group already.
        for signal in signals.wait().filter(|signal| signal.si_signo != SIGCHLD && signal.si_code != libc::SI_KERNEL) {
            send(child.id(), signal.si_signo);
        }
    }
}

/// Sends a signal to a child that has not been waited for.
pub(crate) fn send(child: u32, signal: i32) {
    // SAFETY: `kill` touches no memory, and the id of a child is not reused before it is waited for.
    unsafe { libc::kill(child as libc::pid_t, signal) };
}

/// Keeps the child from simulating on, unseen, after this process is killed.
pub(crate) fn end_with_this_process(command: &mut Command) {
    // SAFETY: between `fork` and `exec` the closure makes one system call, and allocates nothing.
    unsafe {
        command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
}

/// Ends as the program did: with its exit code, or by its signal.
pub(crate) fn pass_on(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    if signal != libc::SIGPIPE {
        text::tell(format_args!("the program ended by {}", low_level::signal_name(signal).unwrap_or("a signal")));
    }
    // SAFETY: the limit is a valid value. With it, heddle's core dump can't replace the program's.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let _ = low_level::emulate_default_handler(signal);
    ExitCode::from(128 + signal as u8)
}
