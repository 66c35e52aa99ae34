//! Whole GPUs with tiny queues and odd counts compute the same, and lose nothing.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{BUSY, Bench, counter};

/// Sums that don't depend on the order of the atomics, from loads, shared memory and stores.
const SUMS: &str = "
    mul.wide.u32 %a0, %i, 4; add.u64 %a0, %a0, %buffer; st.global.u32 [%a0 + 4096], %i;
    shl.b32 %r1, %t, 2; mov.u32 %r2, tile; add.u32 %r1, %r1, %r2; st.shared.u32 [%r1], %i; bar.sync 0;
    xor.b32 %r1, %r1, 132; ld.shared.u32 %r3, [%r1]; xor.b64 %a1, %a0, 132; ld.volatile.global.u32 %r0, [%a1 + 4096];
    mul.wide.u32 %a2, %t, 160; add.u64 %a2, %a2, %buffer; red.global.add.u32 [%a2 + 131072], %r3;
    fence.acq_rel.gpu; mad.lo.u32 %r3, %r3, 31, %r0; st.global.u32 [%a0 + 65536], %r3;";

fn changes() -> impl Strategy<Value = Vec<String>> {
    let number =
        |path: &'static str, range: std::ops::Range<u32>| range.prop_map(move |n| format!("{path}={n}")).boxed();
    let choice =
        |path: &'static str, names: &'static [&str]| select(names).prop_map(move |n| format!("{path}={n}")).boxed();
    vec![
        number("sms", 1..6),
        number("channels", 1..8),
        choice("l2_size", &["\"channels * 256 B\"", "\"channels * 768 B\"", "\"channels * 16 KiB\""]),
        choice("memory_size", &["\"channels * 1 GiB\""]),
        number("l2.ways", 1..3),
        number("l2.mshrs", 1..4),
        number("l2.queue", 1..3),
        choice("l2.write", &["Back", "Through"]),
        number("sm.l1.mshrs", 1..4),
        number("sm.l1.queue", 1..4),
        choice("sm.scheduler", &["RoundRobin", "GreedyThenOldest", "GreedyThenYoungest", "TwoLevel"]),
        number("dram.read_queue", 1..4),
        number("dram.write_queue", 1..4),
        number("blocks.credits", 1..3),
        number("crossbar.credits", 1..3),
        number("crossbar.back.credits", 1..3),
        number("crossbar.latency", 1..40),
        number("channels.credits", 1..3),
        number("channels.back.credits", 1..3),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(5), failure_persistence: None, max_shrink_iters: 32, ..Config::default() })]

    #[test]
    fn a_random_gpu_gives_the_same_answers(changes in changes()) {
        let mut benches = [Bench::new(&[]), Bench::new(&changes.iter().map(String::as_str).collect::<Vec<_>>())];
        let [_, record] = benches.each_mut().map(|bench| bench.run(7, 64, SUMS));
        prop_assert!(benches[0].bytes() == benches[1].bytes());
        for (sent, arrived) in [("l1_sectors_fetched", "sectors_read"), ("l1_sectors_written", "sectors_written")] {
            prop_assert_eq!(counter(&record, "sm", sent), counter(&record, "l2", arrived));
        }
        // Each thread draws one ticket more than its number modulo 8.
        benches[1].run(3, 64, BUSY);
        prop_assert_eq!(&benches[1].bytes()[..4], &(3 * 8 * 36_u32).to_le_bytes()[..]);
    }
}
