//! The progress bar of a simulation, drawn from the records that it streams.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use heddle_cuda::records::{Progress, Record};
use indicatif::{ProgressBar, ProgressStyle};
use serde::de::IgnoredAny;

use crate::statistics::record_files;
use crate::text;

const REFRESH: Duration = Duration::from_millis(250);
/// A bar with no news for this long is taken down.
const STALE: Duration = Duration::from_secs(3);
/// How much of the end of a record file is searched for news.
const TAIL_BYTES: u64 = 256 << 10;

/// Draws until it is dropped.
#[derive(Debug)]
pub(crate) struct ProgressDisplay {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl ProgressDisplay {
    /// Follows the records in `folder`, if stderr is a terminal.
    pub(crate) fn on_terminal(folder: PathBuf) -> Option<Self> {
        io::stderr().is_terminal().then(|| {
            let ((stop, stopped), started) = (mpsc::channel(), Instant::now());
            let thread = thread::spawn(move || {
                let (mut bar, mut shown, mut changed) = (None, None, Instant::now());
                while stopped.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                    let news = record_files(&folder).last().and_then(|file| latest(&file));
                    if let Some(progress) = news.filter(|progress| Some(progress.time_nanoseconds) != shown) {
                        (shown, changed) = (Some(progress.time_nanoseconds), Instant::now());
                        draw(
                            bar.get_or_insert_with(|| new_bar(0, "blocks").with_elapsed(started.elapsed())),
                            &progress,
                        );
                    } else if changed.elapsed() > STALE {
                        // The terminal is the program's while its host code runs.
                        bar.take().inspect(ProgressBar::finish_and_clear);
                    }
                }
                bar.inspect(ProgressBar::finish_and_clear);
            });
            Self { stop, thread: Some(thread) }
        })
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A bar that counts to `length`. It shows only on a terminal.
pub(crate) fn new_bar(length: u64, unit: &str) -> ProgressBar {
    let template = format!("{{elapsed_precise}} {{bar:24}} {{pos}}/{{len}} {unit}  {{wide_msg}}");
    ProgressBar::new(length).with_style(ProgressStyle::with_template(&template).expect("the template is valid"))
}

fn draw(bar: &ProgressBar, progress: &Progress) {
    bar.set_length(progress.blocks);
    bar.set_position(progress.blocks_done);
    let (time, kernel) = (text::duration(progress.time_nanoseconds as f64), text::demangled(&progress.kernel));
    bar.set_message(format!("{time} simulated, launch {}: {kernel}", progress.launch));
}

fn latest(path: &Path) -> Option<Progress> {
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    tail.rsplit(|&byte| byte == b'\n').find_map(|line| {
        match serde_json::from_slice::<Record<IgnoredAny, IgnoredAny>>(line) {
            Ok(Record::Progress(progress)) => Some(progress),
            _ => None,
        }
    })
}
