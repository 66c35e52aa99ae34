//! The simulating process: starting it, passing signals to it, and passing its status on.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::low_level;

use crate::text;

/// Runs `command` to its end. SIGUSR1 is heddle's own, and calls `on_request`.
pub(crate) fn run(command: &mut Command, on_request: impl Fn()) -> Result<ExitStatus> {
    end_with_this_process(command, libc::SIGKILL);
    // heddle outlives the signals that end the program, so that it can still write the statistics.
    let mut signals = SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1])?;
    // Under `nohup` the program must inherit the deafness, which a handler here would undo.
    if !is_ignored(SIGHUP) {
        signals.add_signal(SIGHUP)?;
    }
    let mut child = command.spawn().with_context(|| format!("can't run {}", command.get_program().display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the terminal sends has reached the whole process group already.
        for signal in signals.wait().filter(|signal| signal.si_signo != SIGCHLD && signal.si_code != libc::SI_KERNEL) {
            if signal.si_signo == SIGUSR1 { on_request() } else { send(child.id(), signal.si_signo) }
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: `sigaction` is plain data, for which zeros are valid, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Sends a signal to a child that has not been waited for.
fn send(child: u32, signal: i32) {
    // SAFETY: `kill` touches no memory, and the id of a child is not reused before it is waited for.
    unsafe { libc::kill(child as libc::pid_t, signal) };
}

/// Keeps the child from simulating on, unseen, after this process is killed.
pub(crate) fn end_with_this_process(command: &mut Command, signal: i32) {
    // SAFETY: between `fork` and `exec` the closure makes one system call, and allocates nothing.
    unsafe {
        command.pre_exec(move || match libc::prctl(libc::PR_SET_PDEATHSIG, signal) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
}

/// Sends what this process and its children print to files.
pub(crate) fn redirect_output(stdout: &File, stderr: &File) -> io::Result<()> {
    for (file, stream) in [(stdout, libc::STDOUT_FILENO), (stderr, libc::STDERR_FILENO)] {
        // SAFETY: both descriptors are open, and the standard streams stay open.
        if unsafe { libc::dup2(file.as_raw_fd(), stream) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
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
