use crate::support::{Device, graph};

const KERNELS: &str = "
.visible .entry stream(.param .u64 data) {
    .reg .b32 %block, %thread, %a, %b, %c, %d; .reg .b64 %address; .reg .pred %found;
    ld.param.u64 %address, [data]; mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x;
    mad.lo.u32 %thread, %block, 256, %thread; mad.wide.u32 %address, %thread, 16, %address;
    ld.global.v4.u32 {%a, %b, %c, %d}, [%address];
    setp.ne.u32 %found, %a, 0; @%found st.global.v4.u32 [%address], {%d, %c, %b, %a};
    ret;
}
.visible .entry compute(.param .u64 data) {
    .reg .b32 %left; .reg .f64 %x; .reg .b64 %address; .reg .pred %again;
    mov.u32 %left, %tid.x; cvt.rn.f64.u32 %x, %left; mov.u32 %left, 4;
next:
    fma.rn.f64 %x, %x, %x, %x; fma.rn.f64 %x, %x, %x, %x;
    sub.u32 %left, %left, 1; setp.ne.u32 %again, %left, 0; @%again bra next;
    ld.param.u64 %address, [data]; setp.lt.f64 %again, %x, 0.0; @%again st.global.f64 [%address], %x;
    ret;
}";

#[test]
fn a_kernel_that_waits_for_memory_gives_up_its_sms() {
    let cycles = |policy: &str| {
        let changes =
            ["sms=8", "channels=1", "sm.pipes.fp64.lanes=1", "sm.warps=32", &format!("dispatcher.policy={policy}")];
        let records = Device::new(graph("tiny", &changes), KERNELS).run(&[("stream", 450, 256), ("compute", 700, 256)]);
        records[1].cycles
    };
    let [in_turn, halves, measured] =
        ["RoundRobin", "DivideByIpc(interval: 1e9)", "DivideByIpc(interval: 8000)"].map(cycles);
    assert!(measured * 100 < halves * 92 && halves < in_turn, "{measured}, {halves} and {in_turn}");
}
