use crate::support::{Device, graph};

const KERNEL: &str = "
.func (.param .b32 result) FUNCTION(.param .b32 crc, .param .b32 word) {
    .reg .b32 %crc, %word, %bits; .reg .pred %again;
    ld.param.b32 %crc, [crc]; ld.param.b32 %word, [word]; xor.b32 %crc, %crc, %word; mov.u32 %bits, 32;
next_bit:
    and.b32 %word, %crc, 1; mul.lo.u32 %word, %word, 0x82f63b78; shr.u32 %crc, %crc, 1; xor.b32 %crc, %crc, %word;
    sub.u32 %bits, %bits, 1; setp.ne.u32 %again, %bits, 0; @%again bra next_bit;
    st.param.b32 [result], %crc;
    ret;
}
.visible .entry checksum(.param .u64 data) {
    .reg .b32 %thread, %crc, %left; .reg .b64 %address; .reg .pred %again;
    mov.u32 %thread, %tid.x; mov.u32 %crc, -1; mov.u32 %left, 8;
next_word:
    {
        .param .b32 crc; .param .b32 word; .param .b32 result;
        st.param.b32 [crc], %crc; st.param.b32 [word], %thread;
        call.uni (result), FUNCTION, (crc, word);
        ld.param.b32 %crc, [result];
    }
    sub.u32 %left, %left, 1; setp.ne.u32 %again, %left, 0; @%again bra next_word;
    ld.param.u64 %address, [data]; mad.wide.u32 %address, %thread, 4, %address;
    not.b32 %crc, %crc; st.global.u32 [%address], %crc;
    ret;
}";

fn run(function: &str, pipe: &str) -> ([u32; 64], u64) {
    let graph = graph("tiny", &["dispatcher.launch_latency=0", &format!("sm.pipes.extra=[{pipe}]")]);
    let mut device = Device::new(graph, &KERNEL.replace("FUNCTION", function));
    let cycles = device.run(&[("checksum", 1, 256)])[0].cycles;
    (device.words(), cycles)
}

#[test]
fn the_instruction_gives_the_functions_results_sooner_on_its_own_pipe() {
    let (software, instruction) = (run("in_software", ""), run("crc32c_word", ""));
    // The CRC-32C of 32 bytes of zeroes.
    assert_eq!(software.0[0], 0x8a91_36aa);
    assert_eq!(instruction.0, software.0);
    assert!(instruction.1 * 4 < software.1, "{} against {}", instruction.1, software.1);
    let slow = run("crc32c_word", r#"(name: "crc", lanes: 8, latency: 506)"#);
    assert!((slow.1 - instruction.1).abs_diff(8 * 500) < 600, "{} against {}", slow.1, instruction.1);
}
