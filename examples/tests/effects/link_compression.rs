use std::sync::Arc;

use heddle_engine::{Services, Simulation, Threads, Time};
use heddle_ptx::memory::Memory;

use crate::support::graph;

const WORDS: u32 = 64 << 10;

/// The cycles that it takes to stream an array, and the bytes that compression saves.
fn stream(word: fn(u32) -> u32) -> (u64, u64) {
    let memory = Memory::new(1 << 30);
    let start = memory.allocate(4 * u64::from(WORDS)).unwrap();
    memory.write(start, &(0..WORDS).flat_map(|index| word(index).to_le_bytes()).collect::<Vec<_>>()).unwrap();
    let services = Services::default();
    services.insert(Arc::new(memory));
    let traffic = format!("sm=Traffic(start: {start}, requests: {})", WORDS / 32);
    let graph = graph("link_compression.ron", &[&traffic, "sms=1", "dispatcher=Remove", "blocks=Remove"]);
    let mut simulation = Simulation::new(graph, services, Threads::up_to(1)).unwrap();
    simulation.run(Time::NEVER).unwrap();
    let totals = simulation.totals();
    (totals.total("sm", "finished"), totals.total("far", "saved"))
}

#[test]
fn counting_numbers_cross_a_narrow_link_sooner_than_noise() {
    let (counting_cycles, counting_saved) = stream(|index| index);
    let (noise_cycles, noise_saved) = stream(|index| index.wrapping_mul(0x9e37_79b9));
    assert_eq!((counting_saved, noise_saved), (u64::from(WORDS / 32) * (128 - 4 - 4 * 11), 0));
    assert!(noise_cycles > 2 * counting_cycles, "{noise_cycles} and {counting_cycles}");
}
