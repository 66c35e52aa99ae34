//! Puts the carried library where the dynamic loader can find it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, mem};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::stand_in;

const LIBRARY: &str = "libheddle.so";
/// Preloading makes a stand-in win over a program's `RPATH`. The rarer names are found through the search path.
const PRELOADED: [&str; 4] = [LIBRARY, "libcudart.so.13", "libcudart.so.12", "libcuda.so.1"];
/// How many builds of heddle keep their library in the cache while none of their runs is under way.
const BUILDS_KEPT: usize = 12;

/// The bytes of the shared library that the executable carries.
#[derive(Clone, Copy)]
pub(crate) struct Library(pub &'static [u8]);

/// A folder with the library and its stand-ins. It lasts at least as long as this value.
#[derive(Debug)]
pub(crate) struct Unpacked {
    folder: PathBuf,
    _in_use: Option<File>,
    _temporary: Option<TempDir>,
}

impl Library {
    /// Unpacks into the user's cache folder, unless an earlier run has, or else into a temporary folder.
    pub(crate) fn unpack(self) -> Result<Unpacked> {
        ensure!(!self.0.is_empty(), "this executable was built without the library that enters a CUDA program");
        self.in_cache().or_else(|_| {
            let temporary = self.write_under(&env::temp_dir()).with_context(|| {
                format!("can't unpack the simulator's library in the cache folder or in {}", env::temp_dir().display())
            })?;
            Ok(Unpacked { folder: temporary.path().to_owned(), _in_use: None, _temporary: Some(temporary) })
        })
    }

    fn in_cache(self) -> Result<Unpacked> {
        let cache = cache_folder().context("there is no cache folder")?;
        let folder = cache.join(build_name()?);
        if !folder.exists() {
            fs::create_dir_all(&cache)?;
            // The folder appears whole or not at all. If another run gets there first, its copy is as good.
            let _ = fs::rename(self.write_under(&cache)?, &folder);
            let _ = remove_old_builds(&cache);
        }
        let library = File::open(folder.join(LIBRARY))?;
        // Some network file systems have no locks; there, only its age protects a build.
        let _ = library.lock_shared();
        if fs::metadata(folder.join(LIBRARY))?.len() != self.0.len() as u64 {
            fs::remove_dir_all(&folder)?;
            anyhow::bail!("the cached library was damaged");
        }
        Ok(Unpacked { folder, _in_use: Some(library), _temporary: None })
    }

    fn write_under(self, parent: &Path) -> Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("heddle-unpacked-").tempdir_in(parent)?;
        let separators = folder.path().as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte));
        ensure!(!separators, "the dynamic loader can't preload from a path with a space, `:`, `;` or `$`; set TMPDIR");
        ensure!(allows_execution(folder.path())?, "its file system is mounted `noexec`; set TMPDIR");
        fs::write(folder.path().join(LIBRARY), self.0)?;
        for name in stand_in::names() {
            fs::write(folder.path().join(&name), stand_in::library(&name, LIBRARY))?;
        }
        Ok(folder)
    }
}

impl Unpacked {
    /// Makes `command`, and every process that it starts, find heddle in place of NVIDIA's libraries.
    pub(crate) fn preload_into(&self, command: &mut Command) {
        // What the user preloads stays first, as sanitizers demand.
        let preloaded = inherited("LD_PRELOAD").into_iter().chain(PRELOADED.map(|name| self.folder.join(name).into()));
        let searched = [self.folder.clone().into()].into_iter().chain(inherited("LD_LIBRARY_PATH"));
        command
            .env("LD_PRELOAD", preloaded.collect::<Vec<_>>().join(":".as_ref()))
            .env("LD_LIBRARY_PATH", searched.collect::<Vec<_>>().join(":".as_ref()))
            .env("NVTX_INJECTION64_PATH", self.folder.join(LIBRARY));
    }
}

fn inherited(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}

fn cache_folder() -> Option<PathBuf> {
    let base = inherited("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")))?;
    base.is_absolute().then(|| base.join("heddle/libraries"))
}

/// Tells builds apart by the executable's identity, since hashing the library would cost more than a short simulation.
fn build_name() -> io::Result<String> {
    let file = fs::metadata("/proc/self/exe")?;
    let version = env!("CARGO_PKG_VERSION");
    Ok(format!("{version}-{:x}-{:x}-{:x}.{:x}", file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn remove_old_builds(cache: &Path) -> io::Result<()> {
    let dated = |entry: io::Result<fs::DirEntry>| entry.and_then(|it| Ok((it.metadata()?.modified()?, it.path())));
    let mut builds = fs::read_dir(cache)?.map(dated).collect::<io::Result<Vec<_>>>()?;
    builds.sort();
    for (_, folder) in builds.iter().rev().skip(BUILDS_KEPT) {
        let library = File::options().write(true).open(folder.join(LIBRARY));
        if library.as_ref().map_or(true, |library| library.try_lock().is_ok()) {
            fs::remove_dir_all(folder)?;
        }
    }
    Ok(())
}

fn allows_execution(folder: &Path) -> io::Result<bool> {
    let folder = File::open(folder)?;
    // SAFETY: `statvfs` is plain data, for which zeros are valid, and the descriptor is open.
    unsafe {
        let mut mount: libc::statvfs = mem::zeroed();
        Ok(libc::fstatvfs(folder.as_raw_fd(), &mut mount) != 0 || mount.f_flag & libc::ST_NOEXEC == 0)
    }
}
