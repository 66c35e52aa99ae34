//! The way of a call into the driver and out again: the lock, panics, the status and the trace.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::call::Call;
use super::process;
use super::status::{Face, Status};
use super::thread::with_thread;
use crate::driver::say;
use crate::error::{Code, Result};
use crate::time::Time;

/// A parameter's name and value, for the trace.
pub(crate) type Argument<'a> = (&'static str, &'a dyn Debug);

/// The host's clock after the last traced call, for the calls that don't take the lock.
static TRACED_TIME: AtomicU64 = AtomicU64::new(0);

/// Runs the body of an entry point.
pub(crate) fn enter(symbol: &'static str, arguments: &[Argument], body: &mut dyn FnMut(&mut Call) -> Result) -> Status {
    let face = Face::of(symbol);
    let run = || {
        let driver =
            if face == Face::Runtime { process::start()? } else { process::started().ok_or(Code::NotInitialized)? };
        let mut call = Call { host: driver.enter(), symbol, face };
        let outcome = catch_unwind(AssertUnwindSafe(|| body(&mut call))).unwrap_or_else(|_| {
            Err(Code::Unknown.because(format!("{symbol} stopped at the internal error above")).fatal())
        });
        TRACED_TIME.store(call.host_time.0, Ordering::Relaxed);
        outcome.inspect_err(|error| call.reporter.explain(error))
    };
    let status =
        catch_unwind(AssertUnwindSafe(run)).map_or_else(|_| Status::default(), |outcome| conclude(face, outcome));
    if process::is_tracing() {
        let name = status.text(face).map_or("an unknown status".into(), |(name, _)| name.to_string_lossy());
        trace(symbol, arguments, status == Status::SUCCESS, &name);
    }
    status
}

/// Runs the body of an entry point that needs no driver.
pub(crate) fn enter_directly<T: Debug + Default>(symbol: &str, arguments: &[Argument], body: impl FnOnce() -> T) -> T {
    let answer = catch_unwind(AssertUnwindSafe(body)).unwrap_or_default();
    // What nvcc's stubs do before `main` and around each launch is not the program's doing.
    if !symbol.starts_with("__") && process::is_tracing() {
        trace(symbol, arguments, false, &format!("{answer:?}"));
    }
    answer
}

/// The body of every entry point that is not implemented.
pub(crate) fn refuse(symbol: &'static str) -> Status {
    static REFUSED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    enter_directly(symbol, &[], || {
        if REFUSED.lock().insert(symbol) {
            say(&format!("warning: {symbol} is not supported"));
        }
        conclude(Face::of(symbol), Err(Code::NotSupported.into()))
    })
}

/// The status of a call, which the runtime also keeps as the thread's last error.
pub(crate) fn conclude(face: Face, outcome: Result) -> Status {
    let status = Status::new(face, &outcome);
    if face == Face::Runtime && outcome.is_err_and(|error| error.code != Code::NotReady) {
        with_thread(|thread| thread.last_error = status);
    }
    status
}

fn trace(symbol: &str, arguments: &[Argument], has_results: bool, answer: &str) {
    let show = |(name, value): &Argument| {
        // The flag asks pointers for what was written through them; numbers take it as a sign.
        let value = if has_results { format!("{value:+?}").replace('+', "") } else { format!("{value:?}") };
        format!("{}: {value}", name.trim_start_matches('_'))
    };
    let arguments: Vec<_> = arguments.iter().map(show).collect();
    say(&format!("[{}] {symbol}({}) = {answer}", Time(TRACED_TIME.load(Ordering::Relaxed)), arguments.join(", ")));
}
