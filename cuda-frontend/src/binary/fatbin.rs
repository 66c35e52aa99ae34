//! The fat binary container: PTX and cubins of one source, for several architectures.

use std::borrow::Cow;
use std::io::Read;

use super::{BinaryError, MAX_ENTRY_BYTES, Result, c_text, u16_at, u32_at, u64_at};

pub(super) const MAGIC: u32 = 0xba55_ed50;
pub(super) const HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 64;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
/// No LZ4 block expands by more than this.
const MAX_LZ4_RATIO: u64 = 255;

fn damaged(cause: impl ToString) -> BinaryError {
    BinaryError::damaged("fat binary", cause)
}

/// The entries of one fat binary.
#[derive(Debug, Clone)]
pub struct FatBinary<'a> {
    entries: Vec<Entry<'a>>,
}

/// What an entry holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// PTX text.
    Ptx,
    /// Machine code.
    Cubin,
    /// Something that heddle does not read, such as code for link-time optimisation.
    Other,
}

/// How an entry is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// As it is.
    None,
    /// One raw LZ4 block.
    Lz4,
    /// One zstd frame.
    Zstd,
}

/// One version of the code.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// What it holds.
    pub kind: EntryKind,
    /// The architecture that it was built for, such as 90.
    pub sm: u32,
    /// Whether it is for that architecture alone, as `sm_90a` is.
    pub architecture_specific: bool,
    /// Major and minor version of its format.
    pub version: (u16, u16),
    /// How it is stored.
    pub compression: Compression,
    /// Its size once decompressed.
    pub size: u64,
    source_name: &'a [u8],
    stored: &'a [u8],
}

impl<'a> FatBinary<'a> {
    /// Reads the headers of the fat binary at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header, total) = Self::sizes(bytes)?;
        let mut rest = bytes.get(header..total).ok_or_else(|| damaged("it is cut short"))?;
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let (entry, after) =
                Entry::split_off(rest).ok_or_else(|| damaged(format!("entry {} does not fit in it", entries.len())))?;
            entries.push(entry);
            rest = after;
        }
        Ok(Self { entries })
    }

    /// The size of the header, and of the whole, as the header at the start of `bytes` gives them.
    pub(super) fn sizes(bytes: &[u8]) -> Result<(usize, usize)> {
        if u32_at(bytes, 0) != Some(MAGIC) {
            return Err(damaged("it does not start with the magic number"));
        }
        let sizes = || {
            let header = usize::from(u16_at(bytes, 6)?);
            let total = header.checked_add(usize::try_from(u64_at(bytes, 8)?).ok()?)?;
            (header >= HEADER_BYTES && isize::try_from(total).is_ok()).then_some((header, total))
        };
        sizes().ok_or_else(|| damaged("its header gives an impossible size"))
    }

    /// Every entry, in the order of the file.
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    /// The newest entry of this kind that is not newer than `sm`, or else the oldest of the kind.
    pub fn best(&self, kind: EntryKind, sm: u32) -> Option<&Entry<'a>> {
        let of_kind = || self.entries.iter().filter(move |entry| entry.kind == kind);
        of_kind()
            .filter(|entry| entry.sm == sm || (entry.sm < sm && !entry.architecture_specific))
            .max_by_key(|entry| (entry.sm, entry.architecture_specific))
            .or_else(|| of_kind().min_by_key(|entry| (entry.sm, entry.architecture_specific)))
    }
}

impl<'a> Entry<'a> {
    fn split_off(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (header, rest) = bytes.split_at_checked(u32_at(bytes, 4)? as usize)?;
        if header.len() < ENTRY_HEADER_BYTES {
            return None;
        }
        let (payload, rest) = rest.split_at_checked(usize::try_from(u64_at(header, 8)?).ok()?)?;
        let flags = u64_at(header, 40)?;
        let compression = if flags & FLAG_ZSTD != 0 {
            Compression::Zstd
        } else if flags & FLAG_LZ4 != 0 {
            Compression::Lz4
        } else {
            Compression::None
        };
        let (stored, size) = match compression {
            Compression::None => (payload, payload.len() as u64),
            _ => (payload.get(..u32_at(header, 16)? as usize)?, u64_at(header, 56)?),
        };
        let (name_start, name_length) = (u32_at(header, 32)? as usize, u32_at(header, 36)? as usize);
        let entry = Self {
            kind: match u16_at(header, 0)? {
                1 => EntryKind::Ptx,
                2 => EntryKind::Cubin,
                _ => EntryKind::Other,
            },
            sm: u32_at(header, 28)?,
            architecture_specific: flags & FLAG_ARCHITECTURE_SPECIFIC != 0,
            version: (u16_at(header, 26)?, u16_at(header, 24)?),
            compression,
            size,
            source_name: header.get(name_start..name_start + name_length).unwrap_or_default(),
            stored,
        };
        Some((entry, rest))
    }

    /// The source file, which nvcc records under `-G` and `-lineinfo`.
    pub fn source_name(&self) -> Option<String> {
        Some(c_text(self.source_name).trim().to_owned()).filter(|name| !name.is_empty())
    }

    /// The architecture as nvcc spells it, such as `sm_90a`.
    pub fn target(&self) -> String {
        format!("sm_{}{}", self.sm, if self.architecture_specific { "a" } else { "" })
    }

    /// The contents, decompressed.
    pub fn contents(&self) -> Result<Cow<'a, [u8]>> {
        if self.size > MAX_ENTRY_BYTES {
            return Err(BinaryError::TooLarge(self.size));
        }
        let contents = match self.compression {
            Compression::None => return Ok(Cow::Borrowed(self.stored)),
            Compression::Lz4 => {
                let room = self.size.min(self.stored.len() as u64 * MAX_LZ4_RATIO);
                lz4_flex::block::decompress(self.stored, room as usize).map_err(damaged)?
            }
            Compression::Zstd => {
                let mut contents = Vec::new();
                let frame = ruzstd::decoding::StreamingDecoder::new(self.stored).map_err(damaged)?;
                frame.take(self.size + 1).read_to_end(&mut contents).map_err(damaged)?;
                contents
            }
        };
        if contents.len() as u64 != self.size {
            return Err(damaged(format!("an entry does not decompress to its {} bytes", self.size)));
        }
        Ok(Cow::Owned(contents))
    }

    /// The contents of a PTX entry.
    pub fn text(&self) -> Result<String> {
        Ok(c_text(&self.contents()?))
    }
}
