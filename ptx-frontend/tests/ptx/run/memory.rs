//! Loads, stores and atomics, in every space.

use heddle_ptx::exec::FaultKind;

use super::device::Run;

#[test]
fn every_width_and_pattern_comes_back_from_every_space() {
    let declarations = ".shared .align 16 .b8 near[4096]; .global .align 16 .b8 far[4096];";
    for (space, variable) in [("shared", "near"), ("global", "far"), ("local", "own")] {
        for (ty, bytes) in [("s8", 1), ("u16", 2), ("u32", 4), ("v2.u32", 8), ("v4.u32", 16)] {
            let data = |register| match bytes {
                8 => format!("{{%r5, {register}}}"),
                16 => format!("{{%r5, %r6, %r7, {register}}}"),
                _ => String::from(register),
            };
            // The first warp's lanes are consecutive, the second's are strided, and the last has only a few.
            let body = format!(
                ".local .align 16 .b8 own[4096];
                setp.lt.u32 %p0, %t, 32; selp.u32 %r2, 1, 3, %p0; mul.lo.u32 %r2, %r2, %t; mov.u64 %d0, {variable};
                mad.wide.u32 %d0, %r2, {bytes}, %d0; cvta.{space}.u64 %d1, %d0; mul.lo.u32 %r3, %t, 3;
                mov.u32 %r5, 0; mov.u32 %r6, 0; mov.u32 %r7, 0;
                st.{space}.{ty} [%d0], {}; ld.{ty} {}, [%d1];",
                data("%r3"),
                data("%v")
            );
            Run::new(1, 70).gives(declarations, &body, |t| if bytes == 1 { (3 * t) as i8 as u32 } else { 3 * t });
        }
    }
}

#[test]
fn the_lanes_of_one_generic_access_may_be_in_different_spaces() {
    let body = "
        .shared .u32 near[32]; .local .u32 own;
        cvta.shared.u64 %d0, near; mad.wide.u32 %d0, %t, 4, %d0; cvta.local.u64 %d1, own; rem.u32 %r2, %t, 3;
        setp.eq.u32 %p0, %r2, 1; @%p0 mov.u64 %d0, %d1; setp.eq.u32 %p0, %r2, 2; @%p0 mov.u64 %d0, %own;
        st.u32 [%d0], %t; ld.u32 %v, [%d0];
        isspacep.shared %p1, %d0; @%p1 add.u32 %v, %v, 100; isspacep.global %p1, %d0; @%p1 add.u32 %v, %v, 200;";
    Run::new(1, 32).gives("", body, |t| t + [100, 0, 200][t as usize % 3]);
}

#[test]
fn a_thread_s_stores_loads_and_reductions_keep_their_order() {
    let body = "
        st.global.u32 [%own], 5; red.global.add.u32 [%own], 2; ld.global.u32 %r2, [%own];
        red.global.add.u32 [%own], 100; st.global.u32 [%own], 30; atom.global.max.u32 %r3, [%own], 40;
        ld.global.u32 %r4, [%own]; mad.lo.u32 %v, %r3, 100, %r2; mad.lo.u32 %v, %r4, 10000, %v;";
    Run::new(2, 48).gives("", body, |_| 40_30_07);
}

#[test]
fn a_load_in_a_loop_waits_for_the_reduction_each_time() {
    let body = "again: red.global.add.u32 [%own], 1; ld.global.u32 %r2, [%own]; add.u32 %v, %v, %r2;
                setp.lt.u32 %p0, %r2, 4; @%p0 bra again;";
    Run::new(1, 2).gives("", body, |_| 1 + 2 + 3 + 4);
}

#[test]
fn tickets_are_unique_across_sms() {
    let mut words = Run::new(4, 64).outcome("", "atom.global.inc.u32 %v, [%out+4092], -1;").words;
    words[..256].sort_unstable();
    assert!(words[..256].iter().copied().eq(0..256));
}

#[test]
fn initializers_hold_values_and_addresses() {
    let declarations = ".const .u16 primes[4] = {2, 3, 5, 7}; .global .u64 third = generic(primes) + 4;";
    let body = "ld.global.u64 %d0, [third]; ld.u16 %r2, [%d0]; ld.const.u16 %r3, primes[%t]; mul.lo.u32 %v, %r2, %r3;";
    Run::new(1, 4).gives(declarations, body, |t| [10, 15, 25, 35][t as usize]);
}

#[test]
fn a_stray_access_in_a_mapped_page_warns_once_unless_strict() {
    let body = "ld.global.u32 %v, [%own+4096];";
    let outcome = Run::new(2, 64).outcome("", body);
    assert!(matches!(&outcome.warnings[..], [warning] if warning.contains("[%own+4096]")), "{outcome:?}");
    let strict = Run { strict: true, ..Run::new(1, 1) }.outcome("", body);
    assert_eq!(strict.fault.unwrap().kind, FaultKind::IllegalAddress);
}

#[test]
fn a_fault_names_the_thread_the_line_and_the_address() {
    let body = "setp.eq.u32 %p0, %t, 70; selp.u64 %d0, 64, %own, %p0; ld.global.u32 %v, [%d0];";
    let message = Run::new(2, 64).outcome("", body).fault.unwrap().to_string();
    let expected = "a read of 4 bytes at address 0x40 is outside every allocation, in kernel k, block (1,0,0), \
                    thread (6,0,0), at line 9 of test.ptx";
    assert!(message.starts_with(expected), "{message}");

    for (body, kind) in [
        ("ld.global.u32 %v, [%own+2];", FaultKind::MisalignedAddress),
        ("st.shared.u32 [%t+1048576], 1;", FaultKind::IllegalAddress),
        ("ld.local.u32 %v, [%t+-4];", FaultKind::IllegalAddress),
        (".local .u32 x; cvta.local.u64 %d0, x; atom.add.u32 %v, [%d0], 1;", FaultKind::InvalidAddressSpace),
    ] {
        assert_eq!(Run::new(1, 1).outcome("", body).fault.unwrap().kind, kind, "{body}");
    }
}
