//! Statuses as text, the last error, and versions.

use std::ffi::{CStr, c_char};

use crate::error::{Code, require};
use crate::ffi::arguments::Out;
use crate::ffi::entry::conclude;
use crate::ffi::process;
use crate::ffi::status::{Face, Status};
use crate::ffi::thread::with_thread;
use crate::ffi::version::{NEWEST, runtime_version};

const UNRECOGNIZED: &CStr = c"unrecognized error code";

fn give_text(answer: Out<*const c_char>, text: Option<&'static CStr>) -> Status {
    let written = answer.set(text.map_or(std::ptr::null(), CStr::as_ptr));
    conclude(Face::Driver, written.and(Code::InvalidValue.unless(text.is_some())))
}

direct_entry_points! {
    fn cudaGetLastError() -> Status {
        with_thread(|thread| std::mem::replace(&mut thread.last_error, Status::SUCCESS))
    }
    fn cudaPeekAtLastError() -> Status { with_thread(|thread| thread.last_error) }

    fn cudaGetErrorName(status: Status) -> *const c_char {
        status.text(Face::Runtime).map_or(UNRECOGNIZED, |(name, _)| name).as_ptr()
    }
    fn cudaGetErrorString(status: Status) -> *const c_char {
        status.text(Face::Runtime).map_or(UNRECOGNIZED, |(_, description)| description).as_ptr()
    }
    fn cuGetErrorName(status: Status, name: Out<*const c_char>) -> Status {
        give_text(name, status.text(Face::Driver).map(|(name, _)| name))
    }
    fn cuGetErrorString(status: Status, description: Out<*const c_char>) -> Status {
        give_text(description, status.text(Face::Driver).map(|(_, description)| description))
    }

    fn cuInit(flags: u32) -> Status {
        conclude(Face::Driver, require(flags == 0).and_then(|()| process::start().map(drop)))
    }
    fn cuDriverGetVersion(version: Out<u32>) -> Status { conclude(Face::Driver, version.set(NEWEST)) }
    fn cudaDriverGetVersion(version: Out<u32>) -> Status { conclude(Face::Runtime, version.set(NEWEST)) }
    fn cudaRuntimeGetVersion(version: Out<u32>) -> Status { conclude(Face::Runtime, version.set(runtime_version())) }
}
