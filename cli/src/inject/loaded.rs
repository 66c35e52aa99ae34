//! Runs inside the CUDA program, and meets each object that is loaded there before the object's constructors run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, mem, ptr};

use anyhow::Result;
use heddle_cuda::{Settings, ffi};

use super::linkage::{Function, Linkage};
use super::mapped_file::MappedFile;
use super::redirect::{self, Redirection};
use crate::text;

const RELINK: &str = "link it with `nvcc -cudart shared`, or don't strip it";

/// A program or library in this process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct LoadedObject {
    /// What the loader added to the addresses in its file.
    base: usize,
    /// Empty for the program.
    name: CString,
}

/// The objects that have been met, and the loader's count of unloaded objects at the time.
static MET: Mutex<(BTreeSet<LoadedObject>, u64)> = Mutex::new((BTreeSet::new(), 0));

/// The C start-up code of every program and library calls this profiling hook, if it exists, before the object's
/// constructors. Those register its kernels, so this is the moment to redirect a runtime, under `dlopen` too.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    meet_new_objects();
}

/// For a program built with `-pg`, which has the hook above for itself.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = meet_new_objects;

extern "C" fn meet_new_objects() {
    if env::var_os(Settings::VARIABLE).is_none() {
        return;
    }
    let (loaded, unloads) = loaded_objects();
    // This code is linked into the `heddle` executable as well, where it has nothing to do.
    let own_base = own_base();
    let Some(own) = loaded.iter().find(|object| object.base == own_base && !object.name.is_empty()) else { return };
    let new: Vec<_> = {
        let Ok(mut met) = MET.lock() else { return };
        // A library that was closed may be back at the same address, as it is on disk.
        if mem::replace(&mut met.1, unloads) != unloads {
            met.0.retain(|object| object.name.is_empty());
        }
        loaded.iter().filter(|&object| met.0.insert(object.clone())).collect()
    };
    for object in new.into_iter().filter(|object| object.path().parent() != own.path().parent()) {
        meet(object, own);
    }
}

fn meet(object: &LoadedObject, own: &LoadedObject) {
    let Ok(file) = MappedFile::open(object.path()) else { return };
    match Linkage::of(&file) {
        Linkage::None => {}
        Linkage::Shared(version) => ffi::set_runtime_version(version),
        Linkage::Contains(version, functions) => {
            ffi::set_runtime_version(version);
            if let Err(error) = redirect(object, &functions, own) {
                object.refuse(&format!("heddle can't replace its static CUDA runtime: {error:#}; {RELINK}"), true);
            }
        }
        Linkage::Stripped { calls_driver } => {
            let cause = "its CUDA runtime is linked statically and stripped, so heddle can't take its calls";
            object.refuse(&format!("{cause}; {RELINK}"), !calls_driver);
        }
    }
}

fn redirect(object: &LoadedObject, functions: &BTreeMap<String, Function>, own: &LoadedObject) -> Result<()> {
    // A library that the program links is initialised before a preloaded one. Opening this one again has the loader
    // run its constructors now, which fill the table of entry points and the registry of components.
    // SAFETY: the name is that of a loaded library, and the handle is never closed.
    unsafe { libc::dlopen(own.name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let redirections: Vec<_> = ffi::entry_points()
        .filter_map(|entry| {
            let &Function { offset, size } = functions.get(entry.name)?;
            Some(Redirection { address: object.base + offset, size, target: entry.address as usize })
        })
        .collect();
    // SAFETY: the object's own symbols give the functions, and an entry point has the signature that goes with its
    // name. No code of the object has run yet, or else these very bytes are there already.
    unsafe { redirect::apply(&redirections) }
}

impl LoadedObject {
    fn path(&self) -> &Path {
        if self.name.is_empty() {
            Path::new("/proc/self/exe")
        } else {
            OsStr::from_bytes(self.name.to_bytes()).as_ref()
        }
    }

    /// Says why this object can't reach the GPU. That ends a program that needs to; a library may never be called.
    fn refuse(&self, cause: &str, needs_runtime: bool) {
        static TOLD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let path = self.path().canonicalize().unwrap_or_else(|_| self.path().to_owned());
        if TOLD.lock().is_ok_and(|mut told| told.insert(path.clone())) {
            text::tell(format_args!("{}: {cause}", path.display()));
        }
        if needs_runtime && self.name.is_empty() {
            // SAFETY: the program has not started, so there is nothing to clean up.
            unsafe { libc::_exit(1) };
        }
    }
}

/// Every object in this process, and how many have been unloaded from it so far.
fn loaded_objects() -> (Vec<LoadedObject>, u64) {
    type Found = (Vec<LoadedObject>, u64);
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _size: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, whose name is a C string, and the pointer given to it below.
        unsafe {
            let (info, found) = (&*info, &mut *found.cast::<Found>());
            found.0.push(LoadedObject { base: info.dlpi_addr as usize, name: CStr::from_ptr(info.dlpi_name).into() });
            found.1 = info.dlpi_subs;
        }
        0
    }
    let mut found = Found::default();
    // SAFETY: `add` expects a pointer to a `Found`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), ptr::from_mut(&mut found).cast()) };
    found
}

/// Where the object that holds this code is loaded.
fn own_base() -> usize {
    unsafe extern "C" {
        /// The linker puts this at the ELF header of each object that it makes.
        static __ehdr_start: u8;
    }
    &raw const __ehdr_start as usize
}
