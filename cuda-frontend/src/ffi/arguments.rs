//! The program's pointers, as entry points receive them.
//!
//! Only C code makes values of these types, as arguments or inside what arguments point to. So having one is having the
//! program's promise, the same that it gives CUDA: unless null, it is valid for the use that the call documents.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::fmt;

use crate::error::{Code, Result, require};

/// Points to a `T` that the call reads.
#[repr(transparent)]
pub(crate) struct In<T>(*const T);

/// Points to a `T` that the call writes.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

/// Points to several `T`, which the call reads or writes. Another argument says how many.
#[repr(transparent)]
pub(crate) struct Array<T>(*mut T);

/// Points to text that ends in NUL.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

/// An argument whose meaning depends on the runtime's version, or on another argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Word(u64);

macro_rules! pointer_traits {
    ($($pointer:ident)*) => {$(
        impl<T> Copy for $pointer<T> {}

        impl<T> Clone for $pointer<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Default for $pointer<T> {
            fn default() -> Self {
                Self(std::ptr::null_mut())
            }
        }
    )*};
}

pointer_traits!(In Out Array);

impl<T: Copy> In<T> {
    pub(crate) fn optional(self) -> Option<T> {
        // SAFETY: the program vouches for the pointer.
        (!self.0.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub(crate) fn get(self) -> Result<T> {
        self.optional().ok_or_else(|| Code::InvalidValue.into())
    }

    /// The same pointer, where a tag or a version says that it leads to a `U`.
    pub(crate) fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl<T: Copy> Out<T> {
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Writes a result that the program need not ask for.
    pub(crate) fn offer(self, value: T) {
        if !self.is_null() {
            // SAFETY: the program vouches for the pointer.
            unsafe { self.0.write_unaligned(value) }
        }
    }

    pub(crate) fn set(self, value: T) -> Result {
        self.with(|| Ok(value))
    }

    /// Writes what `make` gives. It doesn't run if there is nowhere to write.
    pub(crate) fn with(self, make: impl FnOnce() -> Result<T>) -> Result {
        require(!self.is_null())?;
        make().map(|value| self.offer(value))
    }

    /// What is there now, for an argument that goes both ways.
    pub(crate) fn get(self) -> Result<T> {
        In(self.0).get()
    }

    /// The same pointer, where a tag or a version says that it leads to a `U`.
    pub(crate) fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }
}

impl<T: Copy> Array<T> {
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub(crate) fn element(self, index: usize) -> Out<T> {
        Out(if self.is_null() { self.0 } else { self.0.wrapping_add(index) })
    }

    pub(crate) fn read(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.element(index).get()).collect()
    }

    /// Overwrites the first elements.
    pub(crate) fn write(self, values: &[T]) -> Result {
        values.iter().enumerate().try_for_each(|(index, &value)| self.element(index).set(value))
    }

    /// Answers as CUDA's listing calls do: with a count if there is no array, else with as much as there is room for.
    pub(crate) fn list(self, count: Out<usize>, items: &[T]) -> Result
    where
        T: Default,
    {
        let room = if self.is_null() { return count.set(items.len()) } else { count.get()? };
        (0..room).try_for_each(|index| self.element(index).set(items.get(index).copied().unwrap_or_default()))?;
        count.set(room.min(items.len()))
    }
}

impl Array<u8> {
    pub(crate) fn read_into(self, bytes: &mut [u8]) -> Result {
        if !bytes.is_empty() {
            require(!self.is_null())?;
            // SAFETY: the program vouches for the pointer, and `bytes` is ours.
            unsafe { self.0.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// Writes as much of `text` as fits with a NUL in `room` bytes, and says how many bytes that was.
    pub(crate) fn write_text(self, room: usize, text: &str) -> Result<usize> {
        let length = text.len().min(room.checked_sub(1).ok_or(Code::InvalidValue)?);
        self.write(&text.as_bytes()[..length])?;
        self.element(length).set(0).map(|()| length + 1)
    }
}

impl Text {
    /// The text, which the program keeps for at least the call.
    pub(crate) fn get(&self) -> Result<Cow<'_, str>> {
        require(!self.0.is_null())?;
        // SAFETY: the program vouches for the pointer.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy())
    }

    pub(crate) fn path(&self) -> Result<&std::path::Path> {
        use std::os::unix::ffi::OsStrExt;
        require(!self.0.is_null())?;
        // SAFETY: the program vouches for the pointer.
        Ok(std::ffi::OsStr::from_bytes(unsafe { CStr::from_ptr(self.0) }.to_bytes()).as_ref())
    }
}

impl Word {
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn input<T>(self) -> In<T> {
        In(self.0 as *const T)
    }

    pub(crate) fn output<T>(self) -> Out<T> {
        Out(self.0 as *mut T)
    }

    pub(crate) fn array<T>(self) -> Array<T> {
        Array(self.0 as *mut T)
    }

    pub(crate) fn text(self) -> Text {
        Text(self.0 as *const c_char)
    }
}

impl<T> fmt::Debug for In<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:p}", self.0)
    }
}

impl<T> fmt::Debug for Array<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:p}", self.0)
    }
}

/// With the `+` flag, which the trace uses once a call has succeeded, this shows a number that the call wrote.
impl<T> fmt::Debug for Out<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (narrow, wide) = (In(self.0.cast::<i32>()), In(self.0.cast::<u64>()));
        match (formatter.sign_plus() && !self.0.is_null(), size_of::<T>()) {
            (true, 4) if std::any::type_name::<T>() == "f32" => {
                write!(formatter, "&{}", narrow.cast::<f32>().get().unwrap_or_default())
            }
            (true, 4) => write!(formatter, "&{}", narrow.get().unwrap_or_default()),
            (true, 8) => write!(formatter, "&{:#x}", wide.get().unwrap_or_default()),
            _ => write!(formatter, "{:p}", self.0),
        }
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.get() {
            Ok(text) => write!(formatter, "{text:?}"),
            Err(_) => formatter.write_str("null"),
        }
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}
