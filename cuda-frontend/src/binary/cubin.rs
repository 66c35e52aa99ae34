//! What heddle takes from machine code: the resources that ptxas gave each kernel, and any PTX kept in it.

use std::collections::BTreeMap;

use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolIndex};

use super::{BinaryError, Result, u16_at, u32_at};

pub(super) const MACHINE_CUDA: u16 = 190;

const FORMAT_WITH_DATA: u8 = 4;
const ATTRIBUTE_MAX_THREADS: u8 = 0x05;
const ATTRIBUTE_FRAME_BYTES: u8 = 0x11;
const ATTRIBUTE_LEAST_STACK_BYTES: u8 = 0x12;
const ATTRIBUTE_PARAMETER_BYTES: u8 = 0x19;
const ATTRIBUTE_REGISTERS: u8 = 0x2f;
/// The bit of a symbol's `st_other` that marks a kernel.
const SYMBOL_IS_KERNEL: u8 = 0x10;
/// From sm_90 on, a kernel's shared section begins with this many bytes of the driver's.
const RESERVED_SHARED_BYTES: u64 = 1024;
/// From this version on, the architecture is in the second byte of the flags, not the first.
const ABI_VERSION_OF_CUDA_13: u8 = 8;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

fn damaged(cause: impl ToString) -> BinaryError {
    BinaryError::damaged("cubin", cause)
}

/// The figures of one compiled module.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cubin {
    /// The architecture that it was built for, such as 90.
    pub sm: u32,
    /// Its kernels, by mangled name.
    pub kernels: BTreeMap<String, KernelResources>,
    /// The size of the module's `__constant__` data, which CUDA reports for each of its kernels.
    pub constant_bytes: u64,
    /// The size of the module's `__device__` data.
    pub global_bytes: u64,
}

/// What ptxas gave one kernel.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelResources {
    /// Registers per thread.
    pub registers: u32,
    /// Static shared memory, without the bytes that the driver reserves.
    pub shared_bytes: u32,
    /// The kernel's own stack frame, per thread.
    pub local_bytes: u32,
    /// The stack of its deepest chain of calls, unless it may recurse.
    pub stack_bytes: Option<u32>,
    /// The size of its parameters.
    pub parameter_bytes: u32,
    /// Its `__launch_bounds__`.
    pub max_threads: Option<[u32; 3]>,
}

/// One entry of an `.nv.info` section.
struct Attribute<'a> {
    id: u8,
    value: u16,
    data: &'a [u8],
}

impl Cubin {
    /// Reads the figures of a cubin.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let elf = open(bytes)?;
        let header = elf.elf_header();
        let [first, second, ..] = u32_at(bytes, 48).unwrap_or_default().to_le_bytes();
        let sm = if header.e_ident().abi_version >= ABI_VERSION_OF_CUDA_13 { second } else { first };
        let mut cubin = Self { sm: sm.into(), ..Self::default() };
        for symbol in elf.symbols().filter(|symbol| !symbol.is_undefined()) {
            if object::bytes_of(symbol.elf_symbol())[5] & SYMBOL_IS_KERNEL != 0
                && symbol.kind() == object::SymbolKind::Text
            {
                cubin.kernels.insert(symbol.name().map_err(damaged)?.to_owned(), KernelResources::default());
            }
        }
        for section in elf.sections() {
            match section.name().map_err(damaged)? {
                ".nv.constant3" => cubin.constant_bytes = section.size(),
                ".nv.global" | ".nv.global.init" => {
                    cubin.global_bytes = cubin.global_bytes.saturating_add(section.size());
                }
                ".nv.info" => cubin.read_module_info(&elf, section.data().map_err(damaged)?)?,
                name => {
                    if let Some(kernel) = cubin.kernel_of_section(name, ".nv.info.") {
                        kernel.read_info(section.data().map_err(damaged)?)?;
                    } else if let Some(kernel) = cubin.kernel_of_section(name, ".nv.shared.") {
                        let reserved = if sm >= 90 { RESERVED_SHARED_BYTES } else { 0 };
                        let own = section.size().checked_sub(reserved).unwrap_or(section.size());
                        kernel.shared_bytes = u32::try_from(own).map_err(damaged)?;
                    }
                }
            }
        }
        Ok(cubin)
    }

    /// The PTX of each source that was built with `-lineinfo` or `-G`.
    pub(super) fn embedded_ptx(bytes: &[u8]) -> Result<Vec<String>> {
        open(bytes)?
            .sections()
            .filter(|section| section.name().is_ok_and(|name| name.starts_with(".nv_debug_ptx_txt")))
            // The section ends each line with a NUL.
            .map(|section| Ok(String::from_utf8_lossy(section.data().map_err(damaged)?).replace('\0', "\n")))
            .collect()
    }

    fn kernel_of_section(&mut self, section: &str, prefix: &str) -> Option<&mut KernelResources> {
        self.kernels.get_mut(section.strip_prefix(prefix)?)
    }

    fn read_module_info(&mut self, elf: &Elf, info: &[u8]) -> Result<()> {
        for attribute in attributes(info)? {
            let (Some(symbol), Some(figure)) = (u32_at(attribute.data, 0), u32_at(attribute.data, 4)) else {
                continue;
            };
            let name = elf.symbol_by_index(SymbolIndex(symbol as usize)).and_then(|symbol| symbol.name());
            let Some(kernel) = name.ok().and_then(|name| self.kernels.get_mut(name)) else { continue };
            match attribute.id {
                ATTRIBUTE_REGISTERS => kernel.registers = figure,
                ATTRIBUTE_FRAME_BYTES => kernel.local_bytes = figure,
                ATTRIBUTE_LEAST_STACK_BYTES => kernel.stack_bytes = (figure != u32::MAX).then_some(figure),
                _ => {}
            }
        }
        Ok(())
    }
}

impl KernelResources {
    fn read_info(&mut self, info: &[u8]) -> Result<()> {
        for Attribute { id, value, data } in attributes(info)? {
            match (id, [0, 4, 8].map(|offset| u32_at(data, offset))) {
                (ATTRIBUTE_MAX_THREADS, [Some(x), Some(y), Some(z)]) => self.max_threads = Some([x, y, z]),
                (ATTRIBUTE_PARAMETER_BYTES, _) => self.parameter_bytes = value.into(),
                _ => {}
            }
        }
        Ok(())
    }
}

fn open(bytes: &[u8]) -> Result<Elf<'_>> {
    if u16_at(bytes, 18) != Some(MACHINE_CUDA) {
        return Err(damaged("it is not an ELF file for a GPU"));
    }
    Elf::parse(bytes).map_err(damaged)
}

fn attributes(mut info: &[u8]) -> Result<Vec<Attribute<'_>>> {
    let mut attributes = Vec::new();
    while let Some((&[format, id, low, high], rest)) = info.split_first_chunk() {
        let value = u16::from_le_bytes([low, high]);
        let length = if format == FORMAT_WITH_DATA { value.into() } else { 0 };
        let (data, rest) = rest.split_at_checked(length).ok_or_else(|| damaged("an attribute is cut short"))?;
        attributes.push(Attribute { id, value, data });
        info = rest;
    }
    Ok(attributes)
}
