use crate::support::{Device, graph};

/// Each warp does the same work on a narrow pipe, and notes the cycle at which it is done.
const KERNEL: &str = "
.visible .entry race(.param .u64 data) {
    .reg .b32 %warp, %left, %time; .reg .f64 %x; .reg .b64 %address; .reg .pred %again;
    mov.u32 %warp, %tid.x; cvt.rn.f64.u32 %x, %warp; shr.u32 %warp, %warp, 5; mov.u32 %left, 40;
next:
    fma.rn.f64 %x, %x, %x, %x;
    sub.u32 %left, %left, 1; setp.ne.u32 %again, %left, 0; @%again bra next;
    mov.u32 %time, %clock;
    ld.param.u64 %address, [data]; st.global.f64 [%address + 1024], %x;
    mad.wide.u32 %address, %warp, 4, %address; st.global.u32 [%address], %time;
    ret;
}";

#[test]
fn warps_finish_together() {
    let [greedy, fair] = ["sm.scheduler=GreedyThenOldest", "sm.scheduler=FairShare"].map(|scheduler| {
        let mut device = Device::new(graph("tiny", &["sm.pipes.fp64.lanes=2", scheduler]), KERNEL);
        device.run(&[("race", 1, 1024)]);
        let times = device.words::<32>();
        times.iter().max().unwrap() - times.iter().min().unwrap()
    });
    assert!(fair * 10 < greedy, "{fair} against {greedy}");
}
