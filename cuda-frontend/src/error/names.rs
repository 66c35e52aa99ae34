//! The text that CUDA gives for each status.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::LazyLock;

/// What one status is called. A name is empty if that API lacks the status.
pub(crate) struct Names {
    pub runtime: CString,
    pub driver: CString,
    pub description: CString,
}

static NAMES: LazyLock<BTreeMap<u32, Names>> =
    LazyLock::new(|| include_str!("names.tsv").lines().filter_map(parse_row).collect());

fn parse_row(row: &str) -> Option<(u32, Names)> {
    let mut cells = row.split('\t');
    let status = cells.next()?.parse().ok()?;
    let mut text = || CString::new(cells.next()?).ok();
    Some((status, Names { runtime: text()?, driver: text()?, description: text()? }))
}

impl Names {
    pub(crate) fn of(status: u32) -> Option<&'static Self> {
        NAMES.get(&status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read() {
        assert_eq!(NAMES.len(), include_str!("names.tsv").lines().count());
        let names = Names::of(2).unwrap();
        assert_eq!((&*names.runtime, &*names.driver), (c"cudaErrorMemoryAllocation", c"CUDA_ERROR_OUT_OF_MEMORY"));
    }
}
