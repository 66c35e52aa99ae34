//! What can't run, or can't end, says why.

use std::collections::BTreeSet;

use heddle_components::gpu::{GpuError, GpuEvent, LaunchOptions, Mode};
use heddle_engine::Time;

use super::Bench;

/// The error of one launch, in each mode.
fn errors(changes: &[&str], threads: u32, body: &str) -> [Option<GpuError>; 2] {
    [Mode::Timed, Mode::Functional].map(|mode| {
        let (mut bench, mut options) = (Bench::new(changes), LaunchOptions::default());
        options.mode = mode;
        bench.gpu.launch(bench.kernel(1, threads, body), options).and_then(|_| bench.finish()).err()
    })
}

#[track_caller]
fn assert_deadlock_at_line_9(body: &str) {
    for error in errors(&[], 64, body) {
        let Some(GpuError::Deadlock(report)) = error else { panic!("{error:?}") };
        assert!(report.contains("kernel k") && report.contains("line 9"), "{report}");
    }
}

#[test]
fn a_barrier_that_cannot_complete_is_a_deadlock() {
    assert_deadlock_at_line_9("shr.u32 %r0, %t, 5;\nbar.sync %r0, 64;");
}

#[test]
fn an_mbarrier_that_nobody_signals_is_a_deadlock() {
    assert_deadlock_at_line_9(
        "mbarrier.init.shared.b64 [tile], 1; bar.sync 0;
        again: mbarrier.try_wait.parity.shared.b64 %p0, [tile], 0; @!%p0 bra again;",
    );
}

#[test]
fn a_commit_that_comes_before_its_warp_has_issued_is_no_deadlock() {
    let body = "ld.global.u32 %r0, [%buffer + 4096]; atom.global.add.u32 %r1, [%buffer], %r0; st.global.u32 [%buffer + 4], %r1;";
    assert!(errors(&[], 32, body).iter().all(Option::is_none));
}

/// The lines at which a hundred looks find spins, in each mode.
fn spinning_lines(body: &str) -> [BTreeSet<u32>; 2] {
    [Mode::Timed, Mode::Functional].map(|mode| {
        let (mut bench, mut options) = (Bench::new(&[]), LaunchOptions::default());
        options.mode = mode;
        bench.gpu.launch(bench.kernel(2, 64, body), options).unwrap();
        let look = |number: u64| {
            let pause = Time::from_nanoseconds(5000 + number * 131 % 1000);
            assert!(bench.gpu.advance(bench.gpu.now() + pause).unwrap().is_empty(), "{body}");
            bench.gpu.look_for_spins()
        };
        (0..100).flat_map(look).map(|place| place.line).collect()
    })
}

#[test]
fn a_spin_is_found_at_its_line() {
    let (flag, lock) = ("ld.volatile.global.u32 %r0, [%buffer];", "atom.global.cas.b32 %r0, [%buffer], 1, 2;");
    for wait in [
        "ld.global.u32 %r0, [%buffer];".into(),
        flag.into(),
        lock.into(),
        format!("nanosleep.u32 100; {flag}"),
        format!("bar.sync 0; {flag}"),
        "atom.global.add.u32 %r0, [%buffer], 0;".into(),
        format!("add.u32 %r1, %r1, 1; {flag}"),
        format!("add.u32 %r1, %r1, 1; {lock}"),
    ] {
        let body = format!(
            "mov.u32 %r1, 0;\nagain: {wait} setp.eq.u32 %p0, %r0, 0; @%p0 bra again;\nst.global.u32 [%buffer + 4], %r1;"
        );
        assert_eq!(spinning_lines(&body), [[9].into(), [9].into()], "{wait}");
    }
}

#[test]
fn long_work_is_no_spin() {
    for work in [
        "mad.lo.u32 %r0, %r0, %r0, 1;",
        "bar.sync 0;",
        "atom.global.add.u32 %r0, [%buffer], 1;",
        "and.b32 %r0, %r1, 1020; cvt.u64.u32 %a0, %r0; add.u64 %a0, %a0, %buffer; ld.volatile.global.u32 %r0, [%a0];",
    ] {
        let body = format!(
            "mov.u32 %r1, 0; mov.u32 %r0, %t; again: {work} add.u32 %r1, %r1, 4; setp.ne.u32 %p0, %r1, 0; @%p0 bra again;
            st.global.u32 [%buffer + 4], %r0;"
        );
        assert_eq!(spinning_lines(&body), [[].into(), [].into()], "{work}");
    }
}

#[test]
fn a_block_that_fits_no_sm_is_refused() {
    for error in errors(&["sm.warps=8"], 512, "") {
        assert!(error.unwrap().to_string().contains("a block has 16 warps, and an SM holds 8"));
    }
}

#[test]
fn a_missing_pipe_is_named_when_timed() {
    let body = "cvt.rn.f64.u32 %d0, %t; mul.f64 %d0, %d0, %d0; st.global.f64 [%buffer], %d0;";
    let [timed, functional] = errors(&["sm.pipes.fp64.lanes=0"], 32, body);
    assert!(timed.unwrap().to_string().contains("kernel k needs a Fp64 pipe at line 8"));
    assert!(functional.is_none());
}

#[test]
fn a_fault_ends_every_launch_and_leaves_the_gpu_usable() {
    let mut bench = Bench::new(&[]);
    for body in [
        "mov.u64 %a0, 64; st.global.u32 [%a0], %t;",
        "again: ld.volatile.global.u32 %r0, [%buffer]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;",
    ] {
        bench.gpu.launch(bench.kernel(2, 32, body), LaunchOptions::default()).unwrap();
    }
    let events = bench.gpu.advance(Time::NEVER).unwrap();
    assert!(
        matches!(events[..], [GpuEvent::Faulted { .. }, GpuEvent::Finished { .. }, GpuEvent::Finished { .. }]),
        "{events:?}"
    );
    assert!(bench.run(8, 64, "st.global.u32 [%buffer], %t;").warp_instructions > 0);
}
