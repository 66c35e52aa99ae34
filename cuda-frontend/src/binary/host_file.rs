//! Finds the device code in a file on disk: a program, a library, an object, or device code by itself.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::code::ELF_MAGIC;
use super::cubin::MACHINE_CUDA;
use super::{BinaryError, DeviceCode, EntryKind, FatBinary, Result, u16_at, u32_at};

/// The modules in `file`, in the file's order.
pub fn device_code_in(file: &[u8]) -> Result<Vec<DeviceCode<'_>>> {
    if u32_at(file, 0) != Some(ELF_MAGIC) || u16_at(file, 18) == Some(MACHINE_CUDA) {
        return Ok(vec![DeviceCode::parse(file)?]);
    }
    let elf = ElfFile64::<LittleEndian>::parse(file).map_err(damaged)?;
    let in_section = |name| match elf.section_by_name(name) {
        Some(section) => fat_binaries(section.data().map_err(damaged)?),
        None => Ok(Vec::new()),
    };
    let (mut whole, objects) = (in_section(".nv_fatbin")?, in_section("__nv_relfatbin")?);
    let linked = (!objects.is_empty()).then(|| take_linked(&mut whole)).flatten();
    whole.retain(|fat| !is_empty_link_step(fat));
    let mut modules: Vec<_> = whole.into_iter().map(DeviceCode::Fat).collect();
    match linked {
        Some(linked) => modules.push(DeviceCode::Relocatable { linked, objects }),
        None => modules.extend(objects.into_iter().map(DeviceCode::Fat)),
    }
    Ok(modules)
}

fn damaged(cause: object::Error) -> BinaryError {
    BinaryError::damaged("ELF file", cause)
}

fn fat_binaries(mut section: &[u8]) -> Result<Vec<FatBinary<'_>>> {
    let mut found = Vec::new();
    // The linker pads between them with zeros.
    while let Some(start) = section.iter().position(|&byte| byte != 0) {
        section = &section[start..];
        found.push(FatBinary::parse(section)?);
        section = &section[FatBinary::sizes(section)?.1..];
    }
    Ok(found)
}

fn has_ptx(fat: &FatBinary) -> bool {
    fat.entries().iter().any(|entry| entry.kind == EntryKind::Ptx)
}

/// Removes the result of the device link step: the first fat binary with no PTX.
fn take_linked<'a>(whole: &mut Vec<FatBinary<'a>>) -> Option<FatBinary<'a>> {
    whole.iter().position(|fat| !has_ptx(fat)).map(|index| whole.remove(index))
}

/// Without `-rdc`, the link step adds a fat binary with no PTX and no kernel, which nothing registers.
fn is_empty_link_step(fat: &FatBinary) -> bool {
    /// A cubin with no code is about a tenth of this; a larger one is not worth decompressing to see.
    const EMPTY_CUBIN_BYTES: u64 = 16 << 10;
    let is_empty = |entry: &super::Entry| {
        let cubin = || entry.contents().and_then(|bytes| super::Cubin::parse(&bytes));
        entry.size < EMPTY_CUBIN_BYTES && cubin().is_ok_and(|cubin| cubin.kernels.is_empty())
    };
    !has_ptx(fat) && fat.entries().iter().all(is_empty)
}
