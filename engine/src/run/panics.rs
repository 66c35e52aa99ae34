//! Turns a plug-in's panic into an error, in place of the runtime's own report.

use crate::{Error, Result};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Keeps quiet about the panics that [`catch`] reports, unless the user asked for a backtrace.
pub(super) fn install_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if CATCHING.get() {
                PLACE.set(info.location().map(|place| format!(" at {place}")).unwrap_or_default());
            }
            if !CATCHING.get() || std::env::var_os("RUST_BACKTRACE").is_some() {
                previous(info);
            }
        }));
    });
}

/// Runs a plug-in's code. What it leaves half done is never run again: the simulation keeps the error.
#[inline]
pub(super) fn catch<R>(work: impl FnOnce() -> R) -> Result<R> {
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    result.map_err(|payload| {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Error::new(format!("panicked{}: {}", PLACE.take(), message.unwrap_or("no message")))
    })
}
