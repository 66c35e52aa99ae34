//! Device code that a program hands over as a bare pointer, whose length only its headers give.

use std::ffi::{CStr, c_void};
use std::slice;

use super::code::ELF_MAGIC;
use super::fatbin::{self, FatBinary};
use super::{BinaryError, DeviceCode, Result, u16_at, u64_at};

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const WRAPPER_VERSION_RELOCATABLE: u32 = 2;
const ELF_HEADER_BYTES: usize = 64;

/// The argument of `__cudaRegisterFatBinary`.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fat_binary: *const c_void,
    /// Under `-rdc=true`, each object's fat binary, then a null.
    objects: *const *const c_void,
}

impl<'a> DeviceCode<'a> {
    /// Reads the argument of `__cudaRegisterFatBinary`.
    ///
    /// # Safety
    /// `wrapper` points to a wrapper as nvcc lays it out, and all that it leads to stays unchanged for `'a`.
    pub unsafe fn from_wrapper(wrapper: *const c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the pointer.
        let wrapper = unsafe { wrapper.cast::<Wrapper>().read_unaligned() };
        if wrapper.magic != WRAPPER_MAGIC || wrapper.fat_binary.is_null() {
            return Err(BinaryError::damaged("fat binary", "its wrapper is not one that nvcc makes"));
        }
        // SAFETY: a wrapper points to a fat binary.
        let linked = FatBinary::parse(unsafe { fat_binary_at(wrapper.fat_binary) }?)?;
        if wrapper.version != WRAPPER_VERSION_RELOCATABLE || wrapper.objects.is_null() {
            return Ok(Self::Fat(linked));
        }
        let objects = (0..)
            // SAFETY: the array ends in a null, and nothing after that is read.
            .map(|index| unsafe { wrapper.objects.add(index).read() })
            .take_while(|object| !object.is_null())
            // SAFETY: each element points to a fat binary.
            .map(|object| FatBinary::parse(unsafe { fat_binary_at(object) }?))
            .collect::<Result<_>>()?;
        Ok(Self::Relocatable { linked, objects })
    }
}

/// The bytes of the image that `cuModuleLoadData` and its kin are given, for [`DeviceCode::parse`].
///
/// # Safety
/// `image` points to a whole fat binary, wrapper, cubin or NUL-terminated text, unchanged for `'a`.
pub unsafe fn image_at<'a>(image: *const c_void) -> Result<&'a [u8]> {
    let mut magic = [0; 4];
    for (offset, byte) in magic.iter_mut().enumerate() {
        // SAFETY: no earlier byte was NUL, so even a text goes on this far.
        *byte = unsafe { image.cast::<u8>().add(offset).read() };
        if *byte == 0 {
            break;
        }
    }
    // SAFETY: the magic number says which of the four the caller vouches for.
    unsafe {
        match u32::from_le_bytes(magic) {
            WRAPPER_MAGIC => fat_binary_at(image.cast::<Wrapper>().read_unaligned().fat_binary),
            fatbin::MAGIC => fat_binary_at(image),
            ELF_MAGIC => cubin_at(image),
            _ => Ok(CStr::from_ptr(image.cast()).to_bytes()),
        }
    }
}

/// # Safety
/// `start` points to a whole fat binary.
unsafe fn fat_binary_at<'a>(start: *const c_void) -> Result<&'a [u8]> {
    // SAFETY: a fat binary holds its header, and as many bytes as that says.
    unsafe {
        let (_, size) = FatBinary::sizes(slice::from_raw_parts(start.cast(), fatbin::HEADER_BYTES))?;
        Ok(slice::from_raw_parts(start.cast(), size))
    }
}

/// A cubin ends with its tables of sections and segments.
///
/// # Safety
/// `start` points to a whole cubin.
unsafe fn cubin_at<'a>(start: *const c_void) -> Result<&'a [u8]> {
    // SAFETY: an ELF file holds its header.
    let header = unsafe { slice::from_raw_parts(start.cast(), ELF_HEADER_BYTES) };
    let table_end = |offset, entry_size, count| {
        let size = u64::from(u16_at(header, entry_size)?) * u64::from(u16_at(header, count)?);
        isize::try_from(u64_at(header, offset)?.checked_add(size)?).ok()
    };
    let (segments, sections) = table_end(32, 54, 56)
        .zip(table_end(40, 58, 60))
        .ok_or_else(|| BinaryError::damaged("cubin", "its header gives an impossible size"))?;
    // SAFETY: it also holds both tables.
    Ok(unsafe { slice::from_raw_parts(start.cast(), segments.max(sections) as usize) })
}
