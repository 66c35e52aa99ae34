use heddle_engine::Choice;

use super::*;
use crate::memory::random::Generator;
use crate::memory::{CacheHint, LINE_BYTES, Origin, Request, Sectors};

fn read(line: u64, sectors: u8) -> Request {
    Request::read(line * LINE_BYTES, Sectors::from_bits(sectors), Origin::default())
}

fn write(line: u64, sectors: u8) -> Request {
    Request::write(line * LINE_BYTES, Sectors::from_bits(sectors), Origin::default())
}

/// A cache of one set.
fn set_of(ways: u32, replacement: &str) -> CacheCore<u32> {
    let policies = Policies { replacement: Choice::named(replacement), prefetcher: None };
    CacheCore::with_policies(Geometry::new(u64::from(ways) * LINE_BYTES, ways, 4), &policies).unwrap()
}

fn miss(cache: &mut CacheCore<u32>, request: Request, waiter: u32) -> Miss {
    match cache.read(&request, waiter) {
        Lookup::Miss(miss) => miss,
        other => panic!("expected a miss, found {other:?}"),
    }
}

fn fill(cache: &mut CacheCore<u32>, miss: Miss) -> Vec<u32> {
    let mut released = Vec::new();
    cache.fill(miss.id, miss.fetch, |waiter| released.push(waiter));
    released
}

/// Reads each line and fills it at once. Returns the lines that left.
fn evictions(cache: &mut CacheCore<u32>, requests: impl IntoIterator<Item = Request>) -> Vec<u64> {
    let mut evicted = Vec::new();
    for request in requests {
        if let Lookup::Miss(miss) = cache.read(&request, 0) {
            fill(cache, miss);
            evicted.extend(miss.evicted.map(|line| line.address / LINE_BYTES));
        }
    }
    evicted
}

fn lines<const N: usize>(lines: [u64; N]) -> [Request; N] {
    lines.map(|line| read(line, 1))
}

#[test]
fn misses_merge_by_sector_and_wait_for_all_of_theirs() {
    let mut cache = set_of(2, "Lru");
    let first = miss(&mut cache, read(7, 0b0011), 1);
    let second = miss(&mut cache, read(7, 0b0110), 2);
    let third = miss(&mut cache, read(7, 0b0001), 3);
    assert_eq!([first, second, third].map(|miss| miss.fetch.bits()), [0b0011, 0b0100, 0]);
    assert_eq!(fill(&mut cache, second), []);
    assert_eq!(fill(&mut cache, first), [1, 2, 3]);
    assert_eq!((cache.outstanding(), cache.read(&read(7, 0b0111), 4)), (0, Lookup::Hit));
    assert_eq!(miss(&mut cache, read(7, 0b1100), 5).hit.bits(), 0b0100);
}

#[test]
fn a_line_that_awaits_a_fill_keeps_its_way() {
    for policy in ["Lru", "Fifo", "Srrip", "Random"] {
        let mut cache = set_of(2, policy);
        let [_, second] = [0, 1].map(|line| miss(&mut cache, read(line, 1), 0));
        assert_eq!(cache.read(&read(2, 1), 0), Lookup::Blocked);
        fill(&mut cache, second);
        assert_eq!(evictions(&mut cache, lines([2, 3, 4])), [1, 2, 3], "{policy}");
    }
}

#[test]
fn full_mshrs_block_new_lines_but_not_merges() {
    let mut cache = CacheCore::new(Geometry { waiters: 2, ..Geometry::new(4096, 4, 1) }).unwrap();
    miss(&mut cache, read(0, 1), 0);
    assert_eq!(cache.read(&read(1, 1), 0), Lookup::Blocked);
    miss(&mut cache, read(0, 2), 0);
    assert_eq!(cache.read(&read(0, 4), 0), Lookup::Blocked);
}

#[test]
fn each_policy_evicts_its_own_choice() {
    let reuse_then_scan = lines([0, 1, 2, 0, 3, 4, 5]);
    assert_eq!(evictions(&mut set_of(3, "Lru"), reuse_then_scan), [1, 2, 0]);
    assert_eq!(evictions(&mut set_of(3, "Fifo"), reuse_then_scan), [0, 1, 2]);
    assert_eq!(evictions(&mut set_of(3, "Srrip"), reuse_then_scan), [1, 2, 3]);
}

#[test]
fn the_built_in_lru_agrees_with_the_policy() {
    for ways in [1, 3, 16, 17, 64] {
        let mut random = Generator::new(ways.into());
        let hints = [CacheHint::Normal, CacheHint::Normal, CacheHint::EvictFirst];
        let requests: Vec<_> = (0..600)
            .map(|_| Request { hint: hints[random.below(3) as usize], ..read(random.below(2 * u64::from(ways)), 1) })
            .collect();
        let mut called = set_of(ways, "Lru");
        called.call_policy(Choice::named("Lru").build(&Geometry::new(128, 1, 1)).unwrap());
        assert_eq!(evictions(&mut set_of(ways, "Lru"), requests.clone()), evictions(&mut called, requests));
    }
}

#[test]
fn a_contiguous_working_set_of_nine_tenths_fits() {
    let mut cache = CacheCore::new(Geometry::new(200 << 10, 16, 4)).unwrap();
    assert_eq!(evictions(&mut cache, (0..1400).map(|line| read(12_345 + line, 1))), []);
}

#[test]
fn partial_writes_that_fill_a_sector_spare_its_fetch() {
    let mut cache = set_of(1, "Lru");
    let word = |line| write(line, 1).with_partial(Sectors::from_bits(1), 4);
    for _ in 0..7 {
        cache.write_back(&word(0), true);
    }
    let unfinished = cache.write_back(&word(1), true).evicted.unwrap();
    for _ in 0..7 {
        cache.write_back(&word(1), true);
    }
    let finished = cache.write_back(&word(2), true).evicted.unwrap();
    assert_eq!([unfinished, finished].map(|line| (line.dirty.bits(), line.partial.bits())), [(1, 1), (1, 0)]);
}

#[test]
fn writing_through_keeps_whole_sectors_clean() {
    let mut cache = set_of(1, "Lru");
    assert!(!cache.write_through(&write(0, 0b0011), false).kept);
    assert!(cache.write_through(&write(0, 0b0011).with_partial(Sectors::from_bits(0b0010), 4), true).kept);
    assert_eq!(cache.probe(0).bits(), 0b0001);
    assert_eq!(miss(&mut cache, read(1, 1), 0).evicted.unwrap().write_back(&read(1, 1)), None);
}

#[test]
fn emptying_the_cache_loses_no_waiter() {
    let mut cache = set_of(2, "Lru");
    evictions(&mut cache, lines([0]));
    let pending = miss(&mut cache, read(1, 1), 9);
    cache.resize(1024);
    assert_eq!((cache.probe(0), cache.bytes(), fill(&mut cache, pending)), (Sectors::NONE, 256, vec![9]));
    cache.resize(1100);
    assert_eq!((cache.probe(LINE_BYTES), cache.bytes()), (Sectors::NONE, 1024));
}
