//! Barriers, `mbarrier`s, asynchronous copies and clusters.

use super::device::Run;

#[test]
fn a_barrier_counts_the_threads_that_have_not_exited() {
    let body = "setp.ge.u32 %p0, %t, 41; @%p0 exit; setp.lt.u32 %p1, %t, 7; bar.red.popc.u32 %v, 3, !%p1;";
    Run::new(1, 128).gives("", body, |t| if t < 41 { 34 } else { 0 });
}

#[test]
fn a_producer_that_exits_still_counts_once() {
    let body = "
        .shared .u32 slots[96];
        setp.lt.u32 %p0, %t, 64; mov.u32 %r2, slots; mad.lo.u32 %r3, %t, 4, %r2; @%p0 bra early;
        mov.u32 %r4, 200;
    delay:
        sub.u32 %r4, %r4, 1; st.volatile.shared.u32 [%r3], %r4; setp.gt.u32 %p1, %r4, 9; @%p1 bra delay;
    early:
        setp.lt.u32 %p0, %t, 32; @%p0 bar.arrive 1, 96; @%p0 exit;
        bar.sync 1, 96; ld.shared.u32 %v, [slots+256];";
    Run::new(1, 96).gives("", body, |t| if t < 32 { 0 } else { 9 });
}

#[test]
fn a_barrier_that_cannot_complete_is_described() {
    let waits = Run::new(1, 64).outcome("", "shr.u32 %r2, %t, 5; bar.sync %r2;").waits;
    let expected = "2 warps are here; the first is waiting at barrier 0, which has 1 of its 2 warps (not yet: 1)";
    assert!(matches!(&waits[..], [wait] if wait.starts_with(expected) && wait.contains("bar.sync %r2")), "{waits:?}");
}

const MBARRIER: &str = "
    .shared .align 8 .b64 mbar; .shared .align 16 .b32 tile[4];
    mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, 0; @%p0 mbarrier.init.shared.b64 [mbar], 1; bar.sync 0;";
const AWAIT: &str = "wait: mbarrier.try_wait.parity.shared.b64 %p1, [mbar], 0; @!%p1 bra wait;";

#[test]
fn a_multicast_copy_completes_an_mbarrier_in_each_block() {
    let body = format!(
        "{MBARRIER} barrier.cluster.arrive; barrier.cluster.wait;
        @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 16; setp.eq.u32 %p2, %t, 0; mov.u64 %d0, data;
        @%p2 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [tile], [%d0], 16, [mbar], 7;
        {AWAIT} ld.shared.u32 %v, [tile+8];"
    );
    Run { is_cluster: true, ..Run::new(3, 40) }.gives(".global .align 16 .u32 data[4] = {1, 2, 3, 4};", &body, |_| 3);
}

#[test]
fn an_mbarrier_that_nobody_signals_is_described() {
    for wait in [AWAIT.to_owned(), AWAIT.replace("wait:", "wait: add.u32 %v, %v, 1;")] {
        let waits = Run::new(1, 32).outcome("", &format!("{MBARRIER} {wait}")).waits;
        assert!(matches!(&waits[..], [wait] if wait.contains("lacks 1 of its 1 arrivals")), "{waits:?}");
    }
}

#[test]
fn a_bounded_wait_gives_up() {
    let body = "poll: mbarrier.test_wait.parity.shared.b64 %p1, [mbar], 0; @%p1 bra done;
                add.u32 %v, %v, 1; setp.lt.u32 %p2, %v, 100; @%p2 bra poll;";
    Run::new(1, 32).gives("", &format!("{MBARRIER} {body}"), |_| 100);
}

#[test]
fn blocks_of_a_cluster_reach_each_other_s_shared_memory() {
    let body = "
        .shared .u32 cell;
        mov.u32 %r2, %cluster_ctarank; st.shared.u32 [cell], %r2; barrier.cluster.arrive; barrier.cluster.wait;
        xor.b32 %r3, %r2, 1; mapa.shared::cluster.u32 %r4, cell, %r3; red.shared::cluster.add.u32 [%r4], 10;
        barrier.cluster.arrive; barrier.cluster.wait;
        ld.shared::cluster.u32 %v, [%r4]; barrier.cluster.arrive; barrier.cluster.wait;";
    Run { is_cluster: true, ..Run::new(4, 33) }.gives("", body, |t| 330 + ((t / 33) ^ 1));
}

#[test]
fn a_copy_whose_operand_is_loaded_just_before_it_still_completes() {
    let body = format!(
        "{MBARRIER} @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 16;
        @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%out+2048], 16, [mbar];
        {AWAIT} mov.u32 %v, 1;"
    );
    Run::new(1, 32).gives("", &body, |_| 1);
}

#[test]
fn an_asynchronous_copy_fills_what_it_does_not_read_with_zeros() {
    let body = "
        .shared .align 16 .b32 tile[20];
        mov.u32 %r2, tile; mad.lo.u32 %r2, %t, 16, %r2; st.shared.u32 [%r2+8], 9; mul.lo.u32 %r3, %t, 4;
        cp.async.ca.shared.global [%r2], [data], 16, %r3; cp.async.wait_all; ld.shared.u32 %v, [%r2+8];";
    Run::new(1, 5).gives(".global .align 16 .u32 data[4] = {1, 2, 3, 4};", body, |t| if t > 2 { 3 } else { 0 });
}
