//! The one driver of a CUDA program's process.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{LazyLock, Once, OnceLock};

use super::thread::{ThreadState, with_thread};
use crate::Settings;
use crate::driver::{Console, Driver, say};
use crate::error::{Code, Result};

/// A forked child has none of the driver's threads, so it gets a new cell and, if it uses CUDA, a GPU of its own.
static DRIVER: AtomicPtr<OnceLock<Result<Driver>>> = AtomicPtr::new((&raw const FIRST_DRIVER).cast_mut());
static FIRST_DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(|| match std::env::var(Settings::VARIABLE) {
    Err(_) => Ok(Settings::default()),
    Ok(json) => serde_json::from_str(&json).map_err(|error| {
        say(&format!("error: {} does not hold settings: {error}", Settings::VARIABLE));
        Code::NotInitialized.into()
    }),
});

fn cell() -> &'static OnceLock<Result<Driver>> {
    // SAFETY: it points to a static, or to a box that is never freed.
    unsafe { &*DRIVER.load(Ordering::Acquire) }
}

/// The driver, if a call has started it.
pub(crate) fn started() -> Option<&'static Driver> {
    cell().get()?.as_ref().ok()
}

/// The driver, started now if it never was.
pub(crate) fn start() -> Result<&'static Driver> {
    let driver = cell().get_or_init(|| {
        static HOOKS: Once = Once::new();
        // SAFETY: the handlers live as long as the process, since the library is never unloaded.
        HOOKS.call_once(|| unsafe {
            libc::atexit(wind_up);
            libc::pthread_atfork(None, None, Some(start_afresh));
        });
        Driver::new(SETTINGS.clone()?, None, Console::Program(print))
    });
    driver.as_ref().map_err(|_| Code::NotInitialized.into())
}

pub(crate) fn is_tracing() -> bool {
    SETTINGS.as_ref().is_ok_and(|settings| settings.trace_api)
}

/// Writes through C's own `stdout`, so that kernels' output keeps its place among the program's.
fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the slice is valid, and `stdout` is the C library's.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}

extern "C" fn wind_up() {
    // A panic has been reported by its hook, and the process is ending anyway.
    let _ = std::panic::catch_unwind(|| started().map(|driver| driver.enter().wind_up()));
}

extern "C" fn start_afresh() {
    DRIVER.store(Box::leak(Box::default()), Ordering::Release);
    with_thread(|thread| *thread = ThreadState::new());
}
