//! Divergence, reconvergence and exchanges between lanes.

use super::device::Run;

#[test]
fn lanes_reconverge_after_branches_and_loops_in_any_layout() {
    let body = "
        and.b32 %r2, %t, 3; setp.eq.u32 %p0, %r2, 0; @%p0 bra cold;
    again:
        sub.u32 %r2, %r2, 1; setp.eq.u32 %p1, %r2, 2; @%p1 bra again;
        setp.ne.u32 %p1, %r2, 0; @%p1 bra again;
    join:
        activemask.b32 %r3; add.u32 %v, %v, %r3; bra done;
    cold:
        mov.u32 %v, 5; bra join;";
    Run::new(1, 20).gives("", body, |t| 0xfffff + if t % 4 == 0 { 5 } else { 0 });
}

#[test]
fn an_indexed_branch_splits_the_warp() {
    let body = "
        targets: .branchtargets a, b, c;
        rem.u32 %r2, %t, 3; brx.idx %r2, targets;
    a:  add.u32 %v, %v, 1;
    b:  add.u32 %v, %v, 10; bra done;
    c:  mov.u32 %v, 100;";
    Run::new(1, 40).gives("", body, |t| [11, 10, 100][t as usize % 3]);
}

#[test]
fn a_lock_within_a_warp_is_won_by_every_lane() {
    let body = "
    spin:
        atom.global.cas.b32 %r2, [%out+2048], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra spin;
        ld.volatile.global.u32 %r3, [%out+3072]; add.u32 %r3, %r3, 1; st.volatile.global.u32 [%out+3072], %r3;
        membar.gl; atom.global.exch.b32 %r2, [%out+2048], 0;";
    assert_eq!(Run::new(2, 33).outcome("", body).words[768], 66);
}

#[test]
fn a_lane_that_spins_on_a_weak_load_lets_the_others_run() {
    let body = "
        setp.ne.u32 %p0, %t, 0; @%p0 bra give;
    spin:
        ld.global.cg.u32 %v, [%out+2048]; setp.eq.u32 %p1, %v, 0; @%p1 bra spin;
        bra done;
    give:
        mov.u32 %v, 7; st.global.u32 [%out+2048], %v;";
    Run::new(1, 2).gives("", body, |_| 7);
}

#[test]
fn a_shuffle_meets_lanes_at_another_instruction() {
    let body = "
        and.b32 %r2, %t, 1; setp.eq.u32 %p0, %r2, 0; add.u32 %r3, %t, 100; @%p0 bra even;
        shfl.sync.bfly.b32 %v, %t, 1, 31, -1; bra done;
    even:
        shfl.sync.bfly.b32 %r4, %r3, 1, 31, -1; add.u32 %v, %r4, 1000;";
    Run::new(1, 32).gives("", body, |t| if t % 2 == 0 { t + 1001 } else { t + 99 });
}

#[test]
fn tiles_of_one_warp_vote_apart() {
    let body = "
        and.b32 %r2, %t, 24; shl.b32 %r3, 255, %r2; setp.lt.u32 %p0, %t, 12;
        vote.sync.ballot.b32 %r4, !%p0, %r3; redux.sync.add.u32 %r5, %t, %r3; xor.b32 %v, %r4, %r5;";
    Run::new(1, 32).gives("", body, |t| (0xffff_f000 & 255 << (t & 24)) ^ (28 + 8 * (t & 24)));
}

#[test]
fn the_old_dialect_exchanges_among_active_lanes() {
    let body = "
        setp.ge.u32 %p0, %t, 8; @%p0 bra done;
        vote.ballot.b32 %r2, !%p0; shfl.up.b32 %r3|%p1, %t, 2, 0; selp.u32 %r3, %r3, 9, %p1; add.u32 %v, %r2, %r3;";
    Run::new(1, 32).gives("", body, |t| if t < 8 { 255 + t.checked_sub(2).unwrap_or(9) } else { 0 });
}

#[test]
fn inner_scopes_hide_registers_and_labels() {
    let block = "{ .reg .b32 %r2; mov.u32 %r2, 3; more: add.u32 %v, %v, %r2; sub.u32 %r2, %r2, 1;
                   setp.ne.u32 %p0, %r2, 0; @%p0 bra more; }";
    Run::new(1, 1).gives("", &format!("mov.u32 %r2, 100; {block} {block} add.u32 %v, %v, %r2;"), |_| 112);
}
