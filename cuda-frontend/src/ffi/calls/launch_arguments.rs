//! A kernel's arguments, as a program hands them over.

use std::sync::Arc;

use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Word};

/// A pointer to each argument of a kernel.
pub(super) type ArgumentPointers = Array<Array<u8>>;

/// The two ways in which a program hands over arguments. It uses one.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Arguments {
    pub pointers: ArgumentPointers,
    /// Pairs of a `CU_LAUNCH_PARAM_*` and its value, which give all arguments as one buffer.
    pub extra: Array<Word>,
}

impl Arguments {
    pub(super) fn of_pointers(pointers: ArgumentPointers) -> Self {
        Self { pointers, extra: Array::default() }
    }

    /// Copies the arguments of `kernel`, whose parameters give the sizes.
    pub(super) fn pack(self, kernel: &heddle_ptx::Kernel) -> Result<Arc<[u8]>> {
        let mut packed = vec![0; kernel.argument_bytes()];
        if self.extra.is_null() {
            for (index, parameter) in kernel.parameters().iter().enumerate() {
                self.pointers.element(index).get()?.read_into(&mut packed[parameter.offset..][..parameter.bytes])?;
            }
        } else {
            require(self.pointers.is_null())?;
            let (buffer, bytes) = self.buffer()?;
            Code::LaunchOutOfResources.unless(bytes <= packed.len().next_multiple_of(8))?;
            let length = bytes.min(packed.len());
            buffer.read_into(&mut packed[..length])?;
        }
        Ok(packed.into())
    }

    fn buffer(self) -> Result<(Array<u8>, usize)> {
        const END: u64 = 0;
        const BUFFER_POINTER: u64 = 1;
        const BUFFER_SIZE: u64 = 2;
        let (mut buffer, mut bytes, mut index) = (Array::default(), 0, 0);
        loop {
            match self.extra.element(index).get()?.bits() {
                END => return Ok((buffer, bytes)),
                BUFFER_POINTER => buffer = self.extra.element(index + 1).get()?.array(),
                BUFFER_SIZE => bytes = self.extra.element(index + 1).get()?.input().get()?,
                _ => return Err(Code::InvalidValue.into()),
            }
            index += 2;
        }
    }
}
