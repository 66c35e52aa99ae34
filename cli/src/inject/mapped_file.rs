//! A read-only view of a file, of which only the parts that are looked at get read.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{ptr, slice};

/// The bytes of a program or library.
#[derive(Debug)]
pub(crate) struct MappedFile {
    start: *mut libc::c_void,
    length: usize,
}

impl MappedFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() == 0 {
            return Err(io::Error::other("it is empty, or not a regular file"));
        }
        let length = metadata.len() as usize;
        // SAFETY: the kernel picks a free address, so no existing mapping changes.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self { start, length }) }
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the mapping is readable until `self` is dropped. Like the loader, this assumes that nobody rewrites a
        // program in place while it is in use.
        unsafe { slice::from_raw_parts(self.start.cast(), self.length) }
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `open`, and nothing borrows from it any more.
        unsafe { libc::munmap(self.start, self.length) };
    }
}
