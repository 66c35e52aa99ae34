//! How a program or library reaches the CUDA runtime, read from its file.

use std::collections::BTreeMap;

use memchr::memmem;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

/// Every runtime defines this, and every object with kernels calls it.
const REGISTER: &str = "__cudaRegisterFatBinary";

/// Where a function lies in its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Function {
    pub offset: usize,
    pub size: usize,
}

/// An object's tie to the runtime.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Linkage {
    /// It has none.
    None,
    /// It needs the shared runtime of this version, counted as in `CUDART_VERSION`.
    Shared(u32),
    /// It holds a copy of NVIDIA's runtime of this version, with these functions.
    Contains(u32, BTreeMap<String, Function>),
    /// It holds a copy, but no symbols that say where.
    Stripped {
        /// Whether it also calls the driver, and so may not need the runtime.
        calls_driver: bool,
    },
}

impl Linkage {
    pub(super) fn of(file: &[u8]) -> Self {
        let Ok(elf) = ElfFile64::<LittleEndian>::parse(file) else { return Self::None };
        let section = |name| elf.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default();
        let (dynamic_names, all_names) = (section(".dynstr"), section(".strtab"));
        // Searching the names first spares the many objects without CUDA a walk over their symbols.
        let mentions = |names, text: &str| memmem::find(names, text.as_bytes()).is_some();

        if mentions(dynamic_names, REGISTER) || mentions(all_names, REGISTER) {
            let functions: BTreeMap<_, _> = (elf.symbols().chain(elf.dynamic_symbols()))
                .filter(|symbol| symbol.is_definition() && symbol.kind() == object::SymbolKind::Text)
                .filter_map(|symbol| {
                    let name = symbol.name().ok().filter(|name| name.trim_start_matches('_').starts_with("cuda"))?;
                    Some((
                        name.to_owned(),
                        Function { offset: symbol.address() as usize, size: symbol.size() as usize },
                    ))
                })
                .collect();
            if functions.contains_key(REGISTER) {
                return Self::Contains(version_with(&functions), functions);
            }
        }
        if let Some(version) = dynamic_names.split(|&byte| byte == 0).find_map(version_named) {
            Self::Shared(version)
        } else if elf.section_by_name(".nvFatBinSegment").is_some() && !mentions(dynamic_names, REGISTER) {
            Self::Stripped { calls_driver: mentions(dynamic_names, "cuInit\0") }
        } else {
            Self::None
        }
    }
}

/// 12000 for `libcudart.so.12`, 9020 for `libcudart.so.9.2`.
fn version_named(soname: &[u8]) -> Option<u32> {
    let version = str::from_utf8(soname.strip_prefix(b"libcudart.so.")?).ok()?;
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    Some(u32::from(major.parse::<u8>().ok()?) * 1000 + u32::from(minor.parse::<u8>().ok()?) * 10)
}

/// Tells the major versions apart by a function that the next one dropped.
fn version_with(functions: &BTreeMap<String, Function>) -> u32 {
    let marks = [("cudaBindTexture", 11000), ("cudaGetDeviceProperties_v2", 12000)];
    marks.into_iter().find(|mark| functions.contains_key(mark.0)).map_or(13000, |mark| mark.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_soname_gives_the_version() {
        let versions = ["libcudart.so.13", "libcudart.so.11.0", "libcudart.so.9.2", "libcuda.so.1", "libcudart.so.x"]
            .map(|name| version_named(name.as_bytes()));
        assert_eq!(versions, [Some(13000), Some(11000), Some(9020), None, None]);
    }
}
