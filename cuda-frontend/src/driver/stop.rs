//! Ends the process in the middle of the program, at a limit.

use super::{State, say};
use crate::records::Record;

/// Ends the process without running the program's handlers, which could call CUDA. What it has printed is kept.
pub(crate) fn end_process(code: i32) -> ! {
    if cfg!(fuzzing) {
        // The fuzzer goes on with its next input.
        std::panic::resume_unwind(Box::new(code));
    }
    // SAFETY: a null stream means every stream, and nothing runs after `_exit`.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(code)
    }
}

impl State {
    pub(super) fn stop_at_limit(&mut self) {
        let under_way = || self.hardware.instructions_under_way();
        let Some(limit) = self.selector.reached_limit(self.devices[0].properties.core_hertz, under_way) else { return };
        if let Err(error) = self.hardware.close(true) {
            self.reporter.write(Record::Fatal(error.to_string()));
        }
        for report in self.hardware.abort() {
            self.take_report(report, true);
        }
        self.reporter.flush_console();
        self.close_ranges();
        self.write_totals();
        say(&format!("stopped at {limit}"));
        self.reporter.write(Record::Stopped(limit));
        end_process(0)
    }
}
