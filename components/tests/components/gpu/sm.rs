//! The SM's timing against what its parameters imply.

use super::{Bench, counter};

/// The cycles that each further copy of `step` adds to one block of `threads`.
fn cycles_each(changes: &[&str], threads: u32, before: &str, step: &str) -> f64 {
    let after =
        "st.global.v2.f32 [%buffer], {%f0, %f1}; st.global.f64 [%buffer + 8], %d0; st.global.u32 [%buffer + 16], %r0;";
    let before =
        format!("cvt.rn.f32.u32 %f0, %t; add.f32 %f1, %f0, 1.5; cvt.f64.f32 %d0, %f0; mov.u32 %r0, %t; {before}");
    let changes = [changes, &["sm.cold_instruction=0"]].concat();
    let [short, long] = [64, 192]
        .map(|steps| Bench::new(&changes).run(1, threads, &format!("{before}\n{}{after}", step.repeat(steps))).cycles);
    (long - short) as f64 / 128.0
}

#[track_caller]
fn assert_near(measured: f64, expected: f64) {
    assert!((measured / expected - 1.0).abs() < 0.05, "{measured} cycles, not {expected}");
}

const FMA: &str = "fma.rn.f32 %f0, %f0, %f0, %f1;";
const DOUBLE_FMA: &str = "fma.rn.f64 %d0, %d0, %d0, %d0;";

#[test]
fn a_chain_takes_its_pipes_latency() {
    assert_near(cycles_each(&[], 32, "", FMA), 4.0);
    assert_near(cycles_each(&["sm.pipes.fp32.latency=11"], 32, "", FMA), 11.0);
    assert_near(cycles_each(&[], 32, "", "ex2.approx.ftz.f32 %f0, %f0;"), 17.0);
}

#[test]
fn many_warps_take_their_pipes_width() {
    // Each sub-core has eight warps.
    assert_near(cycles_each(&[], 1024, "", FMA), 8.0);
    assert_near(cycles_each(&[], 1024, "", DOUBLE_FMA), 16.0);
    assert_near(cycles_each(&["sm.pipes.fp64.lanes=2"], 1024, "", DOUBLE_FMA), 128.0);
}

#[test]
fn bank_conflicts_multiply_a_stores_cost() {
    let with_stride = |bytes: u32| {
        let address = format!("and.b32 %r1, %t, 31; mov.u32 %r2, tile; mad.lo.u32 %r1, %r1, {bytes}, %r2;");
        cycles_each(&[], 256, &address, "st.volatile.shared.u32 [%r1], %t;")
    };
    assert_near(with_stride(16), 8.0 * 4.0);
    assert_near(with_stride(128), 8.0 * 32.0);
}

#[test]
fn a_load_that_hits_takes_the_l1s_latency() {
    let chase = |latency: &str| {
        cycles_each(
            &[latency],
            32,
            "mov.u64 %a0, %buffer; st.global.u64 [%a0], %a0;",
            "ld.global.u64 %a0, [%a0]; cvt.u32.u64 %r0, %a0;",
        )
    };
    assert_near(chase("sm.l1.latency=32"), 32.0);
    assert_near(chase("sm.l1.latency=70"), 70.0);
}

#[test]
fn the_carve_out_takes_room_from_the_l1() {
    // One warp reads 128 KiB twice.
    let body = "mul.wide.u32 %a0, %t, 4; add.u64 %a0, %a0, %buffer; mov.u32 %r0, 0; mov.u32 %r2, 0;
        again: and.b32 %r1, %r0, 131071; cvt.u64.u32 %a1, %r1; add.u64 %a1, %a1, %a0; ld.global.u32 %r1, [%a1];
        add.u32 %r2, %r2, %r1; add.u32 %r0, %r0, 128; setp.lt.u32 %p0, %r0, 262144; @%p0 bra again;
        st.global.u32 [%buffer], %r2;";
    let hits = |carve_outs: &str| counter(&Bench::new(&[carve_outs]).run(1, 32, body), "sm", "l1_sector_hits");
    assert!(hits("sm.shared.carve_outs=[16384]") >= 4096);
    assert!(hits("sm.shared.carve_outs=[229376]") < 100);
}

#[test]
fn blocks_wait_for_room_and_for_the_dispatcher() {
    let cycles = |blocks, change| Bench::new(&[change]).run(blocks, 32, "").cycles as f64;
    assert_near(cycles(1100, "dispatcher.block_interval=20") - cycles(100, "dispatcher.block_interval=20"), 20_000.0);
    assert_eq!(cycles(1, "dispatcher.launch_latency=1500") - cycles(1, "dispatcher.launch_latency=500"), 1000.0);
    assert!(cycles(400, "sm.blocks=1") > 3.0 * cycles(400, "sm.blocks=32"));
}
