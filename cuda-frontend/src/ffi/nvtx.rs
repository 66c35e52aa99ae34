//! NVTX ranges. NVTX's headers load the library that `NVTX_INJECTION64_PATH` names, and let it fill in their calls.

use std::ffi::{CString, c_char};

use super::arguments::{Array, In, Out, Text, Word};
use super::process;
use super::thread::thread_key;
use crate::driver::{Host, RangeKey};
use crate::error::Result;

/// `NVTX_ETID_CALLBACKS`, `NVTX_CB_MODULE_CORE` and `NVTX_CB_MODULE_CORE2`.
const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: u32 = 1;
const DOMAIN_MODULE: u32 = 5;

/// `NvtxExportTableCallbacks`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: extern "C" fn(u32, &mut Array<Out<*const ()>>, &mut u32) -> i32,
}

/// `nvtxEventAttributes_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attributes {
    version_to_payload: [u64; 4],
    message_type: i32,
    message: Word,
}

fn name_of(attributes: In<Attributes>) -> String {
    const ASCII: i32 = 1;
    const WIDE: i32 = 2;
    const REGISTERED: i32 = 3;
    match attributes.optional() {
        Some(Attributes { message_type: ASCII | REGISTERED, message, .. }) => narrow(message.text()),
        Some(Attributes { message_type: WIDE, message, .. }) => wide(message.array()),
        _ => String::new(),
    }
}

fn narrow(text: Text) -> String {
    text.get().unwrap_or_default().into_owned()
}

fn wide(text: Array<u32>) -> String {
    let units = (0..).map_while(|index| text.element(index).get().ok().filter(|&unit| unit != 0));
    units.map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// Marking a range takes no simulated time, so that it moves nothing.
fn with_host<T: Default>(mark: impl FnOnce(&mut Host) -> T) -> T {
    let run = || process::start().map(|driver| mark(&mut driver.inspect())).unwrap_or_default();
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_or_default()
}

fn push(name: String) -> i32 {
    with_host(|host| {
        let depth = host.range_depth(thread_key());
        host.open_range(RangeKey::Nested(thread_key(), depth), name);
        depth as i32
    })
}

fn pop() -> i32 {
    with_host(|host| {
        let Some(depth) = host.range_depth(thread_key()).checked_sub(1) else { return -1 };
        host.close_range(RangeKey::Nested(thread_key(), depth));
        depth as i32
    })
}

fn start(name: String) -> u64 {
    with_host(|host| {
        let number = host.new_range_number();
        host.open_range(RangeKey::Numbered(number), name);
        number
    })
}

fn end(number: u64) {
    with_host(|host| host.close_range(RangeKey::Numbered(number)));
}

/// A registered string, and a domain, is a copy of its text that is kept for good.
fn keep(text: String) -> *const c_char {
    CString::new(text).unwrap_or_default().into_raw()
}

/// Pairs of a slot in one of NVTX's tables and a C function for it.
macro_rules! callbacks {
    ($($slot:literal => |$($parameter:ident: $type:ty),*| -> $answer:ty $body:block)*) => {
        [$({
            extern "C" fn callback($($parameter: $type),*) -> $answer $body
            ($slot, callback as *const ())
        }),*]
    };
}

fn install(callbacks: Callbacks) -> Result {
    let core = callbacks! {
        4 => |attributes: In<Attributes>| -> u64 { start(name_of(attributes)) }
        5 => |text: Text| -> u64 { start(narrow(text)) }
        6 => |text: Array<u32>| -> u64 { start(wide(text)) }
        7 => |number: u64| -> () { end(number) }
        8 => |attributes: In<Attributes>| -> i32 { push(name_of(attributes)) }
        9 => |text: Text| -> i32 { push(narrow(text)) }
        10 => |text: Array<u32>| -> i32 { push(wide(text)) }
        11 => | | -> i32 { pop() }
    };
    let domains = callbacks! {
        2 => |_domain: Word, attributes: In<Attributes>| -> u64 { start(name_of(attributes)) }
        3 => |_domain: Word, number: u64| -> () { end(number) }
        4 => |_domain: Word, attributes: In<Attributes>| -> i32 { push(name_of(attributes)) }
        5 => |_domain: Word| -> i32 { pop() }
        10 => |_domain: Word, text: Text| -> *const c_char { keep(narrow(text)) }
        11 => |_domain: Word, text: Array<u32>| -> *const c_char { keep(wide(text)) }
        12 => |text: Text| -> *const c_char { keep(narrow(text)) }
        13 => |text: Array<u32>| -> *const c_char { keep(wide(text)) }
    };
    for (module, functions) in [(CORE_MODULE, core), (DOMAIN_MODULE, domains)] {
        let (mut table, mut last_slot) = (Array::default(), 0);
        (callbacks.module_table)(module, &mut table, &mut last_slot);
        for (slot, function) in functions.into_iter().filter(|&(slot, _)| slot <= last_slot) {
            table.element(slot as usize).get()?.offer(function);
        }
    }
    Ok(())
}

#[unsafe(export_name = "InitializeInjectionNvtx2")]
unsafe extern "C" fn initialize(export_table: extern "C" fn(u32) -> In<Callbacks>) -> i32 {
    export_table(CALLBACKS_TABLE).get().and_then(install).is_ok().into()
}
