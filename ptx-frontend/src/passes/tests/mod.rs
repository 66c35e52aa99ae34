//! Each pass leaves the code that ptxas would, and together they change no value.

mod code;
mod values;

use std::sync::Arc;

use crate::link::Program;
use crate::memory::Memory;
use crate::{Kernel, LoadOptions, LoadedModule, syntax};

/// A kernel around `body`, with a global address in `%out`, a number in `%n` and the thread's index in `%t`.
fn kernel(declarations: &str, body: &str, memory: &Arc<Memory>, optimize: bool) -> Arc<Kernel> {
    let text = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n{declarations}
        .visible .entry k(.param .u64 out, .param .u32 n) {{
            .reg .b32 %t, %n, %r<64>; .reg .b64 %out, %d<16>; .reg .f32 %f<64>; .reg .pred %p<8>;
            .shared .align 16 .b8 tile[2048];
            .local .align 16 .b8 stack[64];
            ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
            {body}
            ret;
        }}"
    );
    let program = Program::link(vec![syntax::parse("test.ptx", text).unwrap()]).unwrap();
    LoadedModule::load(program, memory.clone(), LoadOptions { optimize }).unwrap().kernel("k").unwrap()
}

fn memory() -> Arc<Memory> {
    Arc::new(Memory::new(1 << 24))
}
