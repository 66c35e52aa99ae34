use crate::support::{Device, graph};

/// Each warp reads its own 16 lines, one after the other, again and again.
const KERNEL: &str = "
.visible .entry scan(.param .u64 data) {
    .reg .b32 %thread, %left, %word, %offset; .reg .b64 %line, %address; .reg .pred %again;
    ld.param.u64 %line, [data]; mov.u32 %thread, %tid.x; shr.u32 %offset, %thread, 5;
    mad.wide.u32 %line, %thread, 4, %line; mad.wide.u32 %line, %offset, 1920, %line;
    mov.u32 %left, 384; mov.u32 %word, 0;
next:
    add.u32 %offset, %left, %word; and.b32 %offset, %offset, 15; mad.wide.u32 %address, %offset, 128, %line;
    ld.global.u32 %word, [%address];
    sub.u32 %left, %left, 1; setp.ne.u32 %again, %left, 0; @%again bra next;
    st.global.u32 [%line], %word;
    ret;
}";

#[test]
fn throttling_keeps_the_l1_from_thrashing() {
    // 32 warps, and room for the lines of 8.
    let [plain, throttled] = ["sm.extension=None", "sm.extension=CacheConscious"].map(|extension| {
        let changes =
            ["sms=1", "sm.l1.size=16 KiB", "crossbar.width=4", "sm.shared=(carve_outs: [0], reserved: 0)", extension];
        let record = Device::new(graph("tiny", &changes), KERNEL).run(&[("scan", 1, 1024)]).remove(0);
        (record.cycles, record.components["l2"].counters["requests"])
    });
    assert!(throttled.0 * 3 < plain.0 * 2 && throttled.1 * 2 < plain.1, "{throttled:?} against {plain:?}");
}
