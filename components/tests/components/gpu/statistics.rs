//! Statistics add up, and depend on nothing but the launch and the machine.

use heddle_components::gpu::KernelRecord;

use super::{BUSY, Bench, counter};

fn sum_of(record: &KernelRecord, prefix: &str) -> u64 {
    record.components["sm"].counters.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, count)| count).sum()
}

#[test]
fn a_resident_warp_issues_or_stalls_in_every_cycle() {
    for scheduler in ["GreedyThenOldest", "GreedyThenYoungest", "RoundRobin", "TwoLevel"] {
        let record = Bench::new(&[&format!("sm.scheduler={scheduler}")]).run(40, 256, BUSY);
        assert_eq!(
            counter(&record, "sm", "warp_cycles"),
            record.warp_instructions + sum_of(&record, "stall."),
            "{scheduler}"
        );
    }
}

#[test]
fn what_leaves_one_level_arrives_at_the_next() {
    let record = Bench::new(&[]).run(40, 256, BUSY);
    let [sm, l2, dram] = ["sm", "l2", "dram"].map(|component| |name| counter(&record, component, name));
    assert_eq!(sm("l1_sectors_fetched") + sm("constant_sectors_fetched"), l2("sectors_read"));
    assert_eq!(sm("l1_sectors_written"), l2("sectors_written"));
    assert_eq!(sm("l1_sectors_updated"), l2("sectors_atomic"));
    assert_eq!(32 * l2("sectors_fetched"), dram("bytes_read"));
    assert_eq!(sm("blocks"), counter(&record, "dispatcher", "blocks"));
}

#[test]
fn observing_changes_nothing_and_lines_add_up() {
    let mut observed =
        Bench::with(&[], |options| (options.observe.lines, options.observe.blocks) = (true, true)).run(40, 256, BUSY);
    let (lines, blocks) = (std::mem::take(&mut observed.lines), std::mem::take(&mut observed.blocks));
    assert_eq!(observed, Bench::new(&[]).run(40, 256, BUSY));
    let by_line: u64 = lines.iter().map(|line| line.warp_cycles()).sum();
    assert_eq!(by_line + counter(&observed, "sm", "stall.drain"), counter(&observed, "sm", "warp_cycles"));
    assert_eq!(
        lines.iter().map(|line| line.bank_conflicts).sum::<u64>(),
        counter(&observed, "sm", "shared_bank_conflicts")
    );
    assert!(blocks.len() == 40 && blocks.iter().all(|block| block.start < block.end && block.end <= observed.cycles));
}

#[test]
fn with_cold_caches_the_past_does_not_matter() {
    let cold = || Bench::with(&[], |options| options.cold_caches = true);
    let mut used = cold();
    used.run(7, 96, "mul.wide.u32 %a0, %i, 4; add.u64 %a0, %a0, %buffer; ld.global.u32 %r0, [%a0 + 4096]; st.global.u32 [%a0 + 65536], %r0;");
    let (after, first) = (used.run(40, 256, BUSY), cold().run(40, 256, BUSY));
    assert_eq!((after.cycles, after.components), (first.cycles, first.components));
}
