//! Runs heddle in a scratch folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const HEDDLE: &str = env!("CARGO_BIN_EXE_heddle-under-test");
/// Turns a hang into a failure. It is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(600);

/// A scratch folder, whose name has a space and an accent as users' folders do.
pub struct Session {
    folder: TempDir,
    commands: AtomicUsize,
}

/// A command that is under way, in a process group of its own.
pub struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Session {
    pub fn new() -> Self {
        Self { folder: tempfile::Builder::new().prefix("heddle tést ").tempdir().unwrap(), commands: 0.into() }
    }

    /// With the demo's files, for a matrix of 256 x 256.
    pub fn with_small_demo() -> Self {
        let session = Self::new();
        session.heddle("demo --write .").succeeds();
        let changes =
            [("1048576", "65536"), ("1024", "256"), ("[32, 128]", "[8, 32]"), ("grid: [32, 32]", "grid: [8, 8]")];
        session.write(
            "demo.ron",
            changes.iter().fold(session.read("demo.ron"), |text, (from, to)| text.replace(from, to)),
        );
        session
    }

    /// With a copy of what is in `fixtures/NAME`.
    pub fn with_fixture(name: &str) -> Self {
        let session = Self::new();
        let fixture = format!("{}/fixtures/{name}/.", env!("CARGO_MANIFEST_DIR"));
        session.start(Command::new("cp").args(["-R", &fixture, "."])).wait().succeeds();
        session
    }

    /// `programs/host/marked.cu`, built with NVTX's headers from their Python package.
    pub fn marked_program(&self) -> PathBuf {
        let find_headers = "import nvidia; print(nvidia.__path__[0] + '/cu13/include', end='')";
        let headers = self.start(Command::new(crate::clients::python()).args(["-c", find_headers])).wait().succeeds();
        // After the toolkit's own headers, which may be of another version.
        let flags = ["-Xcompiler", &format!("-idirafter{}", headers.stdout)];
        heddle_tests::Program::new("host", "marked").with_flags(&flags).build()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        text_of(&self.path(name))
    }

    /// `heddle` with `words`, which are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(HEDDLE);
        command.args(words.split_whitespace());
        command
    }

    /// `heddle WORDS -- PROGRAM ARGUMENTS`.
    pub fn command_on(&self, words: &str, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = self.command(words);
        command.arg("--").arg(program).args(arguments);
        command
    }

    pub fn start(&self, command: &mut Command) -> Running {
        let number = self.commands.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["stdout", "stderr"].map(|stream| self.path(&format!("{stream}{number}")));
        command.current_dir(self.folder.path()).process_group(0).stdin(Stdio::null());
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Running { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn heddle(&self, words: &str) -> Outcome {
        self.start(&mut self.command(words)).wait()
    }

    pub fn heddle_on(&self, words: &str, program: impl AsRef<OsStr>, arguments: &[&str]) -> Outcome {
        self.start(&mut self.command_on(words, program, arguments)).wait()
    }

    /// A statistics file, without the part that may differ between runs.
    pub fn statistics(&self, name: &str) -> Value {
        let mut statistics: Value = serde_json::from_str(&self.read(name)).unwrap();
        statistics.as_object_mut().unwrap().remove("host").expect("the statistics have a `host` key");
        statistics
    }
}

impl Running {
    pub fn wait(mut self) -> Outcome {
        wait_until("the command ends", || self.has_ended());
        let outcome = Outcome {
            status: self.child.wait().unwrap(),
            stdout: text_of(&self.stdout),
            stderr: text_of(&self.stderr),
        };
        assert!(!outcome.stderr.contains("panicked"), "{}", outcome.stderr);
        outcome
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait_for_output(&mut self, text: &str) {
        wait_until(text, || self.has_ended() || text_of(&self.stdout).contains(text));
    }

    pub fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    pub fn signal_heddle(&mut self, signal: i32) {
        self.signal(self.child.id().cast_signed(), signal);
    }

    /// Signals heddle and its children at once, as a terminal or a batch system does.
    pub fn signal_group(&mut self, signal: i32) {
        self.signal(-self.child.id().cast_signed(), signal);
    }

    fn signal(&mut self, id: i32, signal: i32) {
        if !self.has_ended() {
            // SAFETY: `kill` touches no memory, and the id is that of a child which has not been waited for.
            unsafe { libc::kill(id, signal) };
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal_group(libc::SIGKILL);
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self
    }

    /// Checks that it failed, and that stderr has each of `parts`.
    #[track_caller]
    pub fn fails_saying(self, parts: &[&str]) -> Self {
        assert!(self.status.code().is_some_and(|code| code != 0), "{}\n{}", self.status, self.stderr);
        self.says(parts)
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stderr.contains(part), "{part:?} is not in:\n{}", self.stderr);
        }
        self
    }
}

/// One figure of each kernel in `statistics`.
pub fn per_kernel(statistics: &Value, key: &str) -> Vec<Value> {
    statistics["kernels"].as_array().unwrap().iter().map(|kernel| kernel[key].clone()).collect()
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))).into_owned()
}
