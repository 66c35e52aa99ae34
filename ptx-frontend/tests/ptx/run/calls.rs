//! Calls, the stack, and the functions of the runtime.

use heddle_ptx::exec::FaultKind;

use super::device::Run;

const FIBONACCI: &str = "
    .func (.reg .b32 r) fib(.reg .b32 n) {
        .reg .b32 a, b; .reg .pred p;
        mov.u32 r, n; setp.lt.u32 p, n, 2; @p ret;
        sub.u32 a, n, 1; call (a), fib, (a); sub.u32 b, n, 2; call (b), fib, (b); add.u32 r, a, b;
    }";

#[test]
fn each_lane_recurses_to_its_own_depth() {
    Run::new(1, 10).gives(FIBONACCI, "call (%v), fib, (%t);", |t| [0, 1, 1, 2, 3, 5, 8, 13, 21, 34][t as usize]);
}

#[test]
fn endless_recursion_overflows_the_stack() {
    let fault = Run::new(1, 1).outcome(FIBONACCI, "call (%v), fib, (1000000);").fault.unwrap();
    assert_eq!(fault.kind, FaultKind::StackOverflow);
}

#[test]
fn a_structure_travels_by_bytes_and_by_address() {
    let function = "
        .func (.param .b64 r) pick(.param .align 8 .b8 s[16], .param .b32 i) {
            .reg .b64 a, b; .reg .b32 n;
            ld.param.u32 n, [i]; cvt.u64.u32 b, n; mov.u64 a, s; add.u64 a, a, b;
            ld.local.s8 a, [a]; ld.param.u64 b, [s+8]; add.u64 a, a, b; st.param.b64 [r], a;
        }";
    let body = "{
        .param .align 8 .b8 s[16]; .param .b32 i; .param .b64 r;
        st.param.v2.b8 [s+2], {3, -4}; st.param.b16 [s], 0x0201; st.param.b64 [s+8], 1000; st.param.b32 [i], %t;
        call (r), pick, (s, i); ld.param.u16 %v, [r]; }";
    Run::new(1, 4).gives(function, body, |t| [1001, 1002, 1003, 996][t as usize]);
}

#[test]
fn lanes_call_different_functions_through_pointers() {
    let functions = "
        .func (.reg .b32 r) twice(.reg .b32 n) { add.u32 r, n, n; }
        .func (.reg .b32 r) square(.reg .b32 n) { mul.lo.u32 r, n, n; }
        .global .u64 table[2] = {twice, square};";
    let body = "and.b32 %r2, %t, 1; ld.global.u64 %d0, table[%r2]; call (%v), %d0, (%t), table;";
    Run::new(1, 32).gives(functions, body, |t| if t % 2 == 0 { 2 * t } else { t * t });
    let fault = Run::new(1, 1).outcome(functions, "call (%v), %out, (%t), table;").fault.unwrap();
    assert_eq!(fault.kind, FaultKind::InvalidTarget);
}

#[test]
fn a_restored_stack_is_used_again() {
    let body = "
        mov.u32 %r2, 0; mul.wide.u32 %d0, %t, 16; add.u64 %d0, %d0, 16;
    again:
        stacksave.u64 %d1; alloca.u64 %d2, %d0, 16; st.local.u32 [%d2], %r2; ld.local.u32 %r3, [%d2];
        stackrestore.u64 %d1; add.u32 %v, %v, %r3; add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 100; @%p0 bra again;";
    Run::new(1, 32).gives("", body, |_| 4950);
}

#[test]
fn threads_print_in_order_from_memory_that_they_allocate() {
    let declarations = "
        .extern .func (.reg .b32 r) vprintf(.reg .b64 format, .reg .b64 arguments);
        .extern .func (.reg .b64 r) malloc(.reg .b64 bytes);
        .extern .func free(.reg .b64 block);
        .global .b8 format[4] = {37, 100, 32, 0};";
    let body = "
        call (%d0), malloc, (4); st.u32 [%d0], %t; cvta.global.u64 %d1, format;
        call (%v), vprintf, (%d1, %d0); call free, (%d0);";
    let outcome = Run::new(1, 3).outcome(declarations, body);
    assert_eq!((outcome.printed.as_str(), &outcome.words[..3]), ("0 1 2 ", &[1, 1, 1][..]));
    let twice = Run::new(1, 1).outcome(declarations, &format!("{body} call free, (%d0);"));
    assert_eq!(twice.fault.unwrap().kind, FaultKind::IllegalAddress);
}
