//! The code of one CUDA module, in whichever form it came, and the choice of a version for a device.

use super::fatbin::{self, EntryKind, FatBinary};
use super::{BinaryError, Cubin, Result, TEXT_BYTES, c_text, u32_at};

pub(super) const ELF_MAGIC: u32 = u32::from_le_bytes(*b"\x7fELF");

/// The code of one module. Nothing is decompressed until it is asked for.
#[derive(Debug, Clone)]
pub enum DeviceCode<'a> {
    /// What nvcc makes of one source.
    Fat(FatBinary<'a>),
    /// What nvcc makes of a program under `-rdc=true`.
    Relocatable {
        /// The linked machine code.
        linked: FatBinary<'a>,
        /// Each source, with PTX that is not linked yet.
        objects: Vec<FatBinary<'a>>,
    },
    /// A bare cubin.
    Cubin(&'a [u8]),
    /// Bare PTX.
    Ptx(&'a [u8]),
}

/// The PTX of one source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ptx {
    /// The text.
    pub text: String,
    /// The source file, if the container names it.
    pub source_name: Option<String>,
}

impl Ptx {
    /// The name under which `heddle inspect` writes this text, and `heddle run --ptx` looks for an edited copy.
    pub fn file_name(&self) -> String {
        format!("{:08x}.ptx", crc32fast::hash(self.text.as_bytes()))
    }
}

impl<'a> DeviceCode<'a> {
    /// Tells a fat binary, a cubin and PTX apart, as `cuModuleLoadData` does.
    pub fn parse(image: &'a [u8]) -> Result<Self> {
        Ok(match u32_at(image, 0) {
            Some(fatbin::MAGIC) => Self::Fat(FatBinary::parse(image)?),
            Some(ELF_MAGIC) => Self::Cubin(image),
            _ => Self::Ptx(image),
        })
    }

    /// Every fat binary in it.
    pub fn fat_binaries(&self) -> Vec<&FatBinary<'a>> {
        match self {
            Self::Fat(fat) => vec![fat],
            Self::Relocatable { linked, objects } => std::iter::once(linked).chain(objects).collect(),
            Self::Cubin(_) | Self::Ptx(_) => Vec::new(),
        }
    }

    /// The PTX to link and run on architecture `sm`: of each source, the newest that is not newer, or else the oldest.
    pub fn ptx(&self, sm: u32) -> Result<Vec<Ptx>> {
        let mut sources = Vec::new();
        match self {
            Self::Fat(fat) => sources = ptx_of_source(fat, sm)?,
            Self::Relocatable { objects, .. } => {
                for object in objects {
                    sources.extend(ptx_of_source(object, sm)?);
                }
            }
            Self::Cubin(cubin) => sources = ptx_of_cubin(cubin)?,
            Self::Ptx(text) if text.len() > TEXT_BYTES => return Err(BinaryError::TooMuchText),
            Self::Ptx(text) => sources.push(Ptx { text: c_text(text), source_name: None }),
        }
        if sources.is_empty() { Err(BinaryError::NoPtx) } else { Ok(sources) }
    }

    /// The compiler's figures, from the machine code that is nearest to architecture `sm`, if there is any.
    pub fn cubin(&self, sm: u32) -> Result<Option<Cubin>> {
        match self {
            Self::Fat(fat) | Self::Relocatable { linked: fat, .. } => {
                fat.best(EntryKind::Cubin, sm).map(|entry| Cubin::parse(&entry.contents()?)).transpose()
            }
            Self::Cubin(cubin) => Cubin::parse(cubin).map(Some),
            Self::Ptx(_) => Ok(None),
        }
    }
}

fn ptx_of_source(fat: &FatBinary, sm: u32) -> Result<Vec<Ptx>> {
    match (fat.best(EntryKind::Ptx, sm), fat.best(EntryKind::Cubin, sm)) {
        (Some(entry), _) => Ok(vec![Ptx { text: entry.text()?, source_name: entry.source_name() }]),
        (None, Some(cubin)) => ptx_of_cubin(&cubin.contents()?),
        (None, None) => Ok(Vec::new()),
    }
}

fn ptx_of_cubin(cubin: &[u8]) -> Result<Vec<Ptx>> {
    Ok(Cubin::embedded_ptx(cubin)?.into_iter().map(|text| Ptx { text, source_name: None }).collect())
}
