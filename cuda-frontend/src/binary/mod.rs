//! Readers for what nvcc puts in a program: fat binaries, cubins and the ELF files that hold them.
//!
//! Opening anything reads headers alone; a payload is decompressed when it is asked for. Every
//! reader but those of `in_memory` works on a slice, and answers damaged input with a [`BinaryError`].

mod code;
mod cubin;
mod fatbin;
mod host_file;
#[expect(unsafe_code, reason = "programs hand over images with no length")]
mod in_memory;
#[cfg(test)]
mod tests;

pub use code::{DeviceCode, Ptx};
pub use cubin::{Cubin, KernelResources};
pub use fatbin::{Compression, Entry, EntryKind, FatBinary};
use heddle_ptx::syntax::limits::TEXT_BYTES;
pub use host_file::device_code_in;
pub use in_memory::image_at;

/// The most bytes that one entry of a fat binary may decompress to.
pub const MAX_ENTRY_BYTES: u64 = 1 << 30;

/// Why device code could not be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BinaryError {
    /// The bytes contradict their own format.
    #[error("the {what} is damaged ({cause}); build or copy the file again")]
    Damaged {
        /// The kind of file.
        what: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// An entry is larger than [`MAX_ENTRY_BYTES`].
    #[error("an entry of the fat binary decompresses to {0} bytes; the limit is {MAX_ENTRY_BYTES}")]
    TooLarge(u64),
    /// Bare PTX is longer than the parser would take.
    #[error("a module is limited to {} MiB of PTX", TEXT_BYTES >> 20)]
    TooMuchText,
    /// There is machine code, but no PTX.
    #[error(
        "it holds machine code only, which heddle does not run; build it with PTX, as with \
         `nvcc -arch=sm_90` or `-gencode arch=compute_90,code=compute_90` (a cubin needs `-lineinfo`)"
    )]
    NoPtx,
}

impl BinaryError {
    fn damaged(what: &'static str, cause: impl ToString) -> Self {
        Self::Damaged { what, cause: cause.to_string() }
    }
}

type Result<T> = std::result::Result<T, BinaryError>;

/// The `N` bytes at `offset`, if they are all there.
fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    field(bytes, offset).map(u16::from_le_bytes)
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    field(bytes, offset).map(u32::from_le_bytes)
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    field(bytes, offset).map(u64::from_le_bytes)
}

/// The text before the first NUL.
fn c_text(bytes: &[u8]) -> String {
    let text = std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, |text| text.to_bytes());
    String::from_utf8_lossy(text).into_owned()
}
