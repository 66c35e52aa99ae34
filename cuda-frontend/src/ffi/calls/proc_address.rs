//! Finding the driver's entry points by name and version.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Out, Text};
use crate::ffi::entry::conclude;
use crate::ffi::entry_points;
use crate::ffi::status::{Face, Status};
use crate::ffi::version::runtime_version;

/// `CUdriverProcAddressQueryResult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Miss {
    NoSuchSymbol = 1,
    VersionTooOld = 2,
}

const PER_THREAD_DEFAULT_STREAM: u64 = 2;

/// A row names a call, and then the versions of CUDA that brought its plain symbol, its `_v2`, and so on.
static VERSIONS: LazyLock<BTreeMap<&str, &str>> =
    LazyLock::new(|| include_str!("driver_versions.tsv").lines().filter_map(|row| row.split_once('\t')).collect());

static ADDRESSES: LazyLock<BTreeMap<&str, usize>> =
    LazyLock::new(|| entry_points().map(|entry| (entry.name, entry.address.expose_provenance())).collect());

/// The symbol that a program built with `version` means by `name`.
fn symbol(name: &str, version: u32) -> Result<String, Miss> {
    let versions = VERSIONS.get(name).ok_or(Miss::NoSuchSymbol)?.split('\t');
    match versions.filter(|since| since.parse().is_ok_and(|since: u32| since <= version)).count() {
        0 => Err(Miss::VersionTooOld),
        1 => Ok(name.to_owned()),
        revision => Ok(format!("{name}_v{revision}")),
    }
}

fn address(name: &str, version: u32, flags: u64) -> Result<usize, Miss> {
    let symbol = symbol(name, version)?;
    let suffixes: &[&str] = if flags == PER_THREAD_DEFAULT_STREAM { &["_ptsz", "_ptds", ""] } else { &[""] };
    suffixes.iter().find_map(|suffix| ADDRESSES.get(&*format!("{symbol}{suffix}")).copied()).ok_or(Miss::NoSuchSymbol)
}

fn look_up(name: Text, entry: Out<usize>, version: u32, flags: u64, result: Out<u32>) -> Result {
    require(flags <= PER_THREAD_DEFAULT_STREAM)?;
    let found = address(&name.get()?, version, flags);
    result.offer(found.err().map_or(0, |miss| miss as u32));
    entry.set(found.unwrap_or(0))
}

/// To the runtime's per-thread variants, no choice of a default stream means the thread's own.
fn per_thread(flags: u64) -> u64 {
    if flags == 0 { PER_THREAD_DEFAULT_STREAM } else { flags }
}

/// The runtime's call had no result of its own before CUDA 12.
fn since_12(result: Out<u32>) -> Out<u32> {
    if runtime_version() >= 12000 { result } else { Out::default() }
}

/// The newest minor version of the program's runtime, which is all that its name tells.
fn own_version() -> u32 {
    runtime_version() / 1000 * 1000 + 990
}

direct_entry_points! {
    fn cuGetProcAddress(name: Text, entry: Out<usize>, version: u32, flags: u64) -> Status {
        let outcome = look_up(name, entry, version, flags, Out::default());
        conclude(Face::Driver, outcome.and_then(|()| Code::NotFound.unless(entry.get()? != 0)))
    }
    fn cuGetProcAddress_v2(name: Text, entry: Out<usize>, version: u32, flags: u64, result: Out<u32>) -> Status {
        conclude(Face::Driver, look_up(name, entry, version, flags, result))
    }
    fn cudaGetDriverEntryPoint(name: Text, entry: Out<usize>, flags: u64, result: Out<u32>) -> Status {
        conclude(Face::Runtime, with_driver(|| look_up(name, entry, own_version(), flags, since_12(result))))
    }
    fn cudaGetDriverEntryPoint_ptsz(name: Text, entry: Out<usize>, flags: u64, result: Out<u32>) -> Status {
        conclude(
            Face::Runtime,
            with_driver(|| look_up(name, entry, own_version(), per_thread(flags), since_12(result))),
        )
    }
    fn cudaGetDriverEntryPointByVersion(
        name: Text, entry: Out<usize>, version: u32, flags: u64, result: Out<u32>,
    ) -> Status {
        conclude(Face::Runtime, with_driver(|| look_up(name, entry, version, flags, result)))
    }
    fn cudaGetDriverEntryPointByVersion_ptsz(
        name: Text, entry: Out<usize>, version: u32, flags: u64, result: Out<u32>,
    ) -> Status {
        conclude(Face::Runtime, with_driver(|| look_up(name, entry, version, per_thread(flags), result)))
    }
}

/// The runtime initializes the driver, so that what it finds can be called.
fn with_driver(look_up: impl FnOnce() -> Result) -> Result {
    crate::ffi::process::start().and_then(|_| look_up())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_chooses_the_revision() {
        let symbols = [2000, 12000, 13000].map(|version| symbol("cuCtxCreate", version).unwrap());
        assert_eq!(symbols, ["cuCtxCreate", "cuCtxCreate_v3", "cuCtxCreate_v4"]);
        assert_eq!(symbol("cuLibraryLoadData", 11000), Err(Miss::VersionTooOld));
        assert_eq!(symbol("cuMemAlloc_v2", 12000), Err(Miss::NoSuchSymbol));
    }

    #[test]
    fn every_revision_of_every_call_has_an_address() {
        for (name, versions) in VERSIONS.iter() {
            for version in versions.split('\t') {
                assert!(address(name, version.parse().unwrap(), 0).is_ok(), "{name} of {version}");
            }
        }
    }
}
