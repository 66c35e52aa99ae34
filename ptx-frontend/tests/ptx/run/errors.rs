//! PTX that is refused, and PTX that is only unsupported.

use std::sync::Arc;

use heddle_ptx::exec::FaultKind;
use heddle_ptx::memory::Memory;

use super::device::{Run, load, module};

#[test]
fn a_mistake_is_refused_with_its_line_and_cause() {
    let memory = Arc::new(Memory::new(1 << 30));
    let declarations = ".extern .func missing(); .func takes(.param .b64 a) { ret; } .const .u32 c;";
    for (body, cause) in [
        ("frobnicate %v;", "`frobnicate` is not an instruction"),
        ("ld.global.u32 %nope, [%out];", "`%nope` is not declared"),
        ("ld.global.u32 %r16, [%out];", "`%r16` is not declared"),
        ("ld.global.u64 %v, [%out];", "`%v` has type .b32, where .u64 is needed"),
        ("ld.global.fast.u32 %v, [%out];", "`.fast` is not a modifier of this `ld`"),
        ("ld.global.v2.u32 {%v}, [%out];", "expected 2 element(s), found 1"),
        ("ld.shared.u32 %v, [c];", "`c` is in another state space"),
        ("st.const.u32 [c], 1;", "constant memory and a kernel's parameters cannot be written"),
        ("atom.global.inc.f32 %v, [%out], 1;", "the instruction needs .u32"),
        ("@%v bra done;", "`%v` has type .b32, where .pred is needed"),
        ("bra nowhere;", "`nowhere` is not declared"),
        ("twice: twice:", "`twice` is declared twice"),
        ("call takes, (%v);", "an operand has another size than the function's `a`"),
        ("call takes;", "the function takes 1 argument(s) and returns 0"),
        ("call missing;", "`missing` is declared, but no module defines it"),
        ("{ .param .b32 a; st.param.b64 [a], 1; }", "the access is outside the parameter `a`"),
        (".local .b8 huge[600000];", "a function's local variables may take at most 512 KiB"),
    ] {
        let error = load(&module(declarations, body), &memory, true).unwrap().validate().unwrap_err();
        assert_eq!((error.cause(), error.line(), error.excerpt()), (cause, Some(9), Some(body)));
    }
}

#[test]
fn an_unsupported_instruction_fails_only_a_launch_that_reaches_it() {
    let body = "setp.eq.u32 %p0, %t, 40; @%p0 tcgen05.fence::before_thread_sync; mov.u32 %v, 1;";
    Run::new(1, 40).gives("", body, |_| 1);
    let fault = Run::new(1, 41).outcome("", body).fault.unwrap();
    assert_eq!((fault.kind, fault.place.thread), (FaultKind::Unsupported, [40, 0, 0]));
    assert!(fault.cause.contains("`tcgen05.fence::before_thread_sync`"), "{fault}");
}

#[test]
fn a_fault_names_the_source_line_if_the_ptx_does() {
    let fault = Run::new(1, 1).outcome(".file 1 \"demo.cu\"", ".loc 1 12 3\ntrap;").fault.unwrap();
    assert_eq!((fault.kind, fault.place.source), (FaultKind::Trap, Some(("demo.cu".to_owned(), 12))));
}

#[test]
fn code_inlined_from_the_toolkit_belongs_to_the_line_that_calls_it() {
    let inlined = |place: &str, call: &str| format!(".loc {place} 3, function_name $L__name, inlined_at {call} 3\n");
    for header in [
        "/opt/cuda/bin/../include/a.hpp",
        "/opt/cuda/targets/x86_64-linux/include/a.hpp",
        "/usr/local/cuda-13.0/include/a.hpp",
        "/usr/include/a.hpp",
    ] {
        let files = format!(".file 1 \"demo.cu\"\n.file 2 \"/src/include/own.cuh\"\n.file 3 \"{header}\"");
        for (locations, file, line) in [
            (vec![inlined("3 100", "1 7")], "demo.cu", 7),
            (vec![inlined("3 100", "1 7"), inlined("3 200", "3 100")], "demo.cu", 7),
            (vec![inlined("3 100", "1 7"), inlined("3 100", "1 8")], "demo.cu", 8),
            (vec![inlined("2 5", "1 7"), inlined("3 100", "2 5")], "/src/include/own.cuh", 5),
            (vec![inlined("3 100", "1 7"), inlined("1 2", "3 100")], "demo.cu", 2),
            (vec![inlined("3 200", "3 100")], header, 200),
        ] {
            let fault = Run::new(1, 1).outcome(&files, &(locations.concat() + "trap;")).fault.unwrap();
            assert!(fault.to_string().contains(&format!("(from {file}:{line})")), "{locations:?}: {fault}");
        }
    }
}
