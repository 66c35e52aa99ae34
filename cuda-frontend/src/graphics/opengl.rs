//! The few OpenGL calls that move a buffer's bytes, found at first use in the libraries that the program has loaded.
//!
//! Bytes go through a buffer of our own, which works whatever the storage flags of the program's, and in OpenGL ES.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use crate::error::{Code, Result, require};

const VERSION: u32 = 0x1f02;
const BUFFER_SIZE: u32 = 0x8764;
const STREAM_COPY: u32 = 0x88e2;
const MAP_READ: u32 = 1;
/// The binding points for copies. Each is also the name under which its binding is queried.
const THEIRS: u32 = 0x8f36;
const OURS: u32 = 0x8f37;

macro_rules! functions {
    ($($field:ident = $name:literal ($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct OpenGl {
            $($field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl OpenGl {
            fn load() -> Option<Self> {
                Some(Self {$(
                    // SAFETY: the function of this name has this signature in OpenGL's specification.
                    $field: unsafe {
                        std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($parameter),*) $(-> $result)?>(find($name)?)
                    },
                )*})
            }
        }
    };
}

functions! {
    get_string = c"glGetString" (u32) -> *const c_char;
    get_integer = c"glGetIntegerv" (u32, *mut u32);
    is_buffer = c"glIsBuffer" (u32) -> u8;
    generate = c"glGenBuffers" (i32, *mut u32);
    delete = c"glDeleteBuffers" (i32, *const u32);
    bind = c"glBindBuffer" (u32, u32);
    get_parameter = c"glGetBufferParameteri64v" (u32, u32, *mut u64);
    set_data = c"glBufferData" (u32, usize, *const u8, u32);
    copy = c"glCopyBufferSubData" (u32, u32, usize, usize, usize);
    map = c"glMapBufferRange" (u32, usize, usize, u32) -> *const u8;
}

/// Asks the window system's library, if the program has loaded one, and else the program's own symbols.
fn find(name: &CStr) -> Option<*mut c_void> {
    let loaders = [
        (c"libEGL.so.1", c"eglGetProcAddress"),
        (c"libGL.so.1", c"glXGetProcAddressARB"),
        (c"libGLX.so.0", c"glXGetProcAddressARB"),
    ];
    let found = |address: *mut c_void| (!address.is_null()).then_some(address);
    // SAFETY: the names end in NUL, nothing new is loaded, and each loader takes a name and gives an address.
    unsafe {
        let from_loader = loaders.into_iter().find_map(|(library, loader)| {
            let library = found(libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
            let loader = found(libc::dlsym(library, loader.as_ptr()))?;
            found(std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*const c_char) -> *mut c_void>(loader)(
                name.as_ptr(),
            ))
        });
        from_loader.or_else(|| found(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())))
    }
}

impl OpenGl {
    /// The functions, if the calling thread has a context.
    pub(super) fn current() -> Result<&'static Self> {
        static LOADED: OnceLock<OpenGl> = OnceLock::new();
        let loaded = LOADED.get().or_else(|| Self::load().map(|opengl| LOADED.get_or_init(|| opengl)));
        // SAFETY: this query is allowed without a context, and then gives null.
        let current = loaded.filter(|opengl| !unsafe { (opengl.get_string)(VERSION) }.is_null());
        current.ok_or_else(|| Code::InvalidGraphicsContext.into())
    }

    pub(super) fn size(&self, buffer: u32) -> Result<u64> {
        let mut bytes = 0;
        // SAFETY: the thread has a context, and the query writes one number.
        unsafe {
            require((self.is_buffer)(buffer) != 0)?;
            self.with_bound(buffer, || (self.get_parameter)(THEIRS, BUFFER_SIZE, &raw mut bytes));
        }
        Ok(bytes)
    }

    pub(super) fn read(&self, buffer: u32, bytes: u64) -> Result<Vec<u8>> {
        let bytes = bytes as usize;
        if bytes == 0 {
            return Ok(Vec::new());
        }
        // SAFETY: the thread has a context, and a mapping that succeeds has `bytes` until our buffer is deleted.
        self.with_bound(buffer, || unsafe {
            (self.set_data)(OURS, bytes, std::ptr::null(), STREAM_COPY);
            (self.copy)(THEIRS, OURS, 0, 0, bytes);
            let mapped = (self.map)(OURS, 0, bytes, MAP_READ);
            Code::MapFailed.unless(!mapped.is_null()).map(|()| std::slice::from_raw_parts(mapped, bytes).to_vec())
        })
    }

    pub(super) fn write(&self, buffer: u32, contents: &[u8]) {
        // SAFETY: the thread has a context, and OpenGL reads only `contents`.
        self.with_bound(buffer, || unsafe {
            (self.set_data)(OURS, contents.len(), contents.as_ptr(), STREAM_COPY);
            (self.copy)(OURS, THEIRS, 0, 0, contents.len());
        });
    }

    /// Runs `work` with `buffer` and a new one bound, and then puts the program's bindings back.
    fn with_bound<R>(&self, buffer: u32, work: impl FnOnce() -> R) -> R {
        let (mut saved, mut ours) = ([(THEIRS, 0), (OURS, 0)], 0);
        // SAFETY: the thread has a context, and each pointer is to the one number that its call reads or writes.
        unsafe {
            saved.iter_mut().for_each(|(target, bound)| (self.get_integer)(*target, bound));
            (self.generate)(1, &raw mut ours);
            (self.bind)(THEIRS, buffer);
            (self.bind)(OURS, ours);
            let result = work();
            saved.into_iter().for_each(|(target, bound)| (self.bind)(target, bound));
            (self.delete)(1, &raw const ours);
            result
        }
    }
}
