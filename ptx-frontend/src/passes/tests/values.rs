//! Random programs compute the same with the passes and without.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{kernel, memory};
use crate::KernelInfo;
use crate::exec::Executor;
use crate::isa::FloatEnvironment;
use crate::machine::{Clock, LaunchId, Stop};

/// Each thread has this much of global, shared and local memory to itself, and as much again for its results.
const BYTES: usize = 64;

/// `R`, `D` and `P` stand for any variable of 32 bits, 64 bits or one, `V` for an `R` or a constant, and `O` for an
/// offset. A scope makes registers that are written once.
const STATEMENTS: &[&str] = &[
    "mov.u32 R, V;",
    "mov.u64 D, D;",
    "add.s32 R, V, V;",
    "sub.s32 R, R, V;",
    "mul.lo.s32 R, R, V;",
    "xor.b32 R, V, R;",
    "and.b32 R, R, V;",
    "shl.b32 R, R, V;",
    "add.s64 D, D, D;",
    "mul.wide.s32 D, R, V;",
    "cvt.s64.s32 D, R;",
    "cvt.u64.u32 D, R;",
    "cvt.u32.u64 R, D;",
    "shl.b64 D, D, 3;",
    "setp.lt.s32 P, R, V;",
    "not.pred P, P;",
    "{ .reg .b32 %x; selp.b32 %x, V, V, P; setp.ne.s32 P, %x, V; }",
    "selp.b32 R, V, V, P;",
    "@P add.s32 R, R, V;",
    "@!P ld.shared.u32 R, [%r11+O];",
    "{ .reg .b32 %x; mov.u32 %x, %r0; mov.u32 %r0, %r1; mov.u32 %r1, %x; }",
    "{ .reg .b32 %x; add.s32 %x, R, 7; shl.b32 %x, %x, 2; add.s32 R, %x, R; }",
    "{ .reg .b32 %x; mul.f32 %x, R, R; add.f32 R, R, %x; }",
    "{ .reg .b64 %x, %y; mul.wide.u32 %x, R, 8; add.s64 %y, D, %x; cvt.u32.u64 R, %y; }",
    "{ .reg .b32 %x, %y; and.b32 %x, R, 60; add.s32 %y, %r11, %x; st.shared.u32 [%y], R; }",
    "{ .reg .b64 %x; add.s64 %x, %d10, O; ld.global.u32 R, [%x]; }",
    "ld.shared.u32 R, [%r11+O];",
    "ld.shared.u32 R, [%r11+16]; ld.shared.u32 R, [%r11+20];",
    "ld.shared.u64 D, [%r11+16];",
    "st.shared.u32 [%r11+O], V;",
    "st.shared.u32 [%r11+20], R; st.shared.u32 [%r11+16], R;",
    "st.shared.u8 [%r11+17], R;",
    "ld.local.u32 R, [stack+O];",
    "st.local.u32 [stack+O], R;",
    "st.global.u32 [%d10+O], R;",
    "ld.u32 R, [%d11+O];",
    "st.u32 [%d11+O], R;",
    "atom.shared.add.u32 R, [%r11+O], V;",
    "@P bra last;",
];

fn statement() -> impl Strategy<Value = String> {
    (select(STATEMENTS), prop::array::uniform8(0..60_usize)).prop_map(|(text, choices)| {
        let mut choices = choices.into_iter().cycle();
        let mut fill = |letter: char| match (letter, choices.next().unwrap_or(0)) {
            ('V', choice @ ..24) => ["0", "1", "2", "4", "-1", "33", "%n", "0x80000000"][choice % 8].to_owned(),
            ('R' | 'V', choice) => format!("%r{}", choice % 5),
            ('D', choice) => format!("%d{}", choice % 2),
            ('P', choice) => format!("%p{}", choice % 2),
            (_, choice) => (12 + 4 * (choice % 5)).to_string(),
        };
        let filled = text.chars().map(|letter| if "RVDPO".contains(letter) { fill(letter) } else { letter.into() });
        filled.collect::<String>()
    })
}

/// The start, step and test of a loop of up to a dozen trips, where `%c` counts and `%k` is 0 to 7.
const COUNTS: &[(&str, &str, &str)] = &[
    ("0", "1", "lt.s32 %q, %c, %k"),
    ("%k", "2", "le.u32 %q, %c, 21"),
    ("%k", "1", "ne.s32 %q, %c, 11"),
    ("%n", "-1", "gt.s32 %q, %c, %k"),
    ("0x7ffffff4", "1", "lt.s32 %q, %c, 0x7fffffff"),
    ("0xfffffffa", "1", "ne.s32 %q, %c, %k"),
    ("1", "3", "lt.s32 %q, %c, 9"),
    ("9", "1", "lt.u32 %q, %c, %k"),
];

fn program() -> impl Strategy<Value = String> {
    let nested = statement().prop_recursive(3, 40, 6, |inner| {
        let block = || prop::collection::vec(inner.clone(), 0..6).prop_map(|statements| statements.join("\n"));
        let branch = (block(), block(), 0..2)
            .prop_map(|(first, second, p)| format!("{{ @%p{p} bra ELSE; {first} bra JOIN; ELSE: {second} JOIN: }}"));
        let counted = (block(), select(COUNTS), 0..5).prop_map(|(body, (start, step, test), r)| {
            format!(
                "{{ .reg .b32 %c, %k; .reg .pred %q; and.b32 %k, %r{r}, 7; mov.u32 %c, {start};
                 TOP: {body} add.s32 %r{r}, %r{r}, %c; add.s32 %c, %c, {step}; setp.{test}; @%q bra TOP; }}"
            )
        });
        prop_oneof![branch, counted]
    });
    prop::collection::vec(prop_oneof![2 => statement(), 1 => nested], 1..16)
        .prop_map(|statements| statements.join("\n"))
}

fn whole(body: &str) -> String {
    let each_word = |text: &dyn Fn(usize) -> String| (0..BYTES).step_by(4).map(text).collect::<String>();
    let fill = each_word(&|at| format!("st.shared.u32 [%r11+{at}], {at}; st.local.u32 [stack+{at}], %t;"));
    let keep = each_word(&|at| {
        format!(
            "ld.shared.u32 %r12, [%r11+{at}]; ld.local.u32 %r13, [stack+{at}]; mad.lo.s32 %r5, %r5, 31, %r12; mad.lo.s32 %r5, %r5, 31, %r13;"
        )
    });
    format!(
        "mad.wide.u32 %d10, %t, {}, %out; mov.u32 %r10, tile; mad.lo.s32 %r11, %t, {BYTES}, %r10;
         cvt.u64.u32 %d12, %r11; cvta.shared.u64 %d11, %d12; {fill}
         mov.u32 %r0, %t; mul.lo.s32 %r1, %t, 0x9e3779b9; mov.u32 %r2, %n; mov.u32 %r3, 5; sub.s32 %r4, 16, %t; mov.u32 %r5, 0;
         cvt.s64.s32 %d0, %r1; mov.u64 %d1, 1; setp.lt.s32 %p0, %r1, 0; setp.eq.s32 %p1, %n, 0;
         {body}
         last: {keep} st.global.v4.u32 [%d10+64], {{%r0, %r1, %r2, %r3}}; st.global.v2.u32 [%d10+80], {{%r4, %r5}};
         st.global.u64 [%d10+88], %d0; @%p0 st.global.u32 [%d10+96], 1;",
        2 * BYTES
    )
}

/// What one warp leaves in global memory.
fn results(body: &str, optimize: bool) -> Vec<u8> {
    let (memory, mut results) = (memory(), vec![0; 32 * 2 * BYTES]);
    let out = memory.allocate(results.len() as u64).unwrap();
    let arguments = [out.to_le_bytes().as_slice(), &10_u32.to_le_bytes()].concat();
    let info = KernelInfo::new(kernel("", body, &memory, optimize), [1; 3], [32, 1, 1], arguments);
    let (executor, _environment) = (Executor::new(memory.clone(), 1, 1), FloatEnvironment::enter());
    let launch = executor.begin_launch(LaunchId(0), Arc::new(info)).unwrap();
    executor.core(0).start_block(&launch, 0, 0, &[0]);
    let mut stop = Stop::Yielded;
    while stop != Stop::Exited {
        stop = executor.core(0).run(0, Clock::default(), 256, None);
        executor.commit_shard(0, 1);
        assert!(executor.commit_finish().fault.is_none());
    }
    memory.read(out, &mut results).unwrap();
    results
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_passes_change_no_value(body in program()) {
        let body = whole(&body);
        prop_assert!(results(&body, true) == results(&body, false));
    }
}
