//! A parameter does to a real kernel what it claims to.

use crate::session::{Session, per_kernel};

/// The kernel of `programs/workloads/saxpy.cu`.
const SAXPY: &str = "
.version 7.0
.target sm_70
.address_size 64
.entry saxpy(.param .u32 count, .param .f32 a, .param .u64 x, .param .u64 y) {
    .reg .u32 %count, %block, %size, %thread, %i; .reg .u64 %x, %y; .reg .f32 %a, %left, %right; .reg .pred %past;
    ld.param.u32 %count, [count]; ld.param.f32 %a, [a]; ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
    mov.u32 %block, %ctaid.x; mov.u32 %size, %ntid.x; mov.u32 %thread, %tid.x;
    mad.lo.u32 %i, %block, %size, %thread;
    setp.ge.u32 %past, %i, %count; @%past ret;
    mad.wide.u32 %x, %i, 4, %x; mad.wide.u32 %y, %i, 4, %y;
    ld.global.f32 %left, [%x]; ld.global.f32 %right, [%y];
    fma.rn.f32 %right, %a, %left, %right;
    st.global.f32 [%y], %right;
    ret;
}";
const FULL: u32 = 16 << 20;
const SMALL: u32 = 1 << 20;

/// The cycles of the last of `launches` on the second machine, over those on the first.
fn slowdown(count: u32, launches: u32, machines: [&str; 2]) -> f64 {
    let (session, blocks) = (Session::new(), count / 256);
    session.write("saxpy.ptx", SAXPY);
    session.write(
        "saxpy.ron",
        format!(
            r#"(format: 1, ptx: ["saxpy.ptx"],
                buffers: [(name: "x", type: F32, count: {count}), (name: "y", type: F32, count: {count})],
                launches: [(kernel: "saxpy", grid: [{blocks}], block: [256], repeat: {launches},
                    arguments: [U32({count}), F32(2.5), Buffer("x"), Buffer("y")])])"#
        ),
    );
    let [first, second] = machines.map(|flags| {
        session.heddle(&format!("launch saxpy.ron {flags} --threads 1 --stats s.json")).succeeds();
        per_kernel(&session.statistics("s.json"), "cycles").pop().unwrap().as_f64().unwrap()
    });
    second / first
}

#[test]
fn half_the_dram_bandwidth_nearly_doubles_the_full_saxpy() {
    let slowdown = slowdown(FULL, 1, ["", "--set dram.standard.bus_bits=32"]);
    assert!((1.75..2.05).contains(&slowdown), "{slowdown}");
}

#[test]
fn a_larger_l2_helps_a_working_set_that_then_fits() {
    let slowdown = slowdown(SMALL, 2, ["--set l2_size=20MiB", "--set l2_size=5MiB"]);
    assert!(slowdown > 1.15, "{slowdown}");
}

#[test]
fn a_slower_die_link_slows_the_chiplets() {
    let slowdown = slowdown(SMALL, 1, ["--gpu chiplet", "--gpu chiplet --set die_link_bandwidth=96GB/s"]);
    assert!(slowdown > 2.0, "{slowdown}");
}
