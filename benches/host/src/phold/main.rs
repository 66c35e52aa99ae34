//! PHOLD on heddle's engine and on NeXosim: tokens hop between random processes after random delays.
//!
//! A token carries its own random numbers, so both simulate the very same events, and must count the same.

mod on_heddle;
mod on_nexosim;

use std::time::Duration;

use serde::{Deserialize, Serialize};

const PROCESSES: usize = 256;
const TOKENS_PER_PROCESS: usize = 32;
/// A hop takes the lookahead, and from 1 to `SPREAD` nanoseconds more.
const LOOKAHEAD: u64 = 32;
const SPREAD: u64 = 64;
const NANOSECONDS: u64 = 8 * 1024;
const REPEATS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Token(u64);

impl Token {
    fn first(process: usize) -> impl Iterator<Item = Token> {
        (0..TOKENS_PER_PROCESS).map(move |token| Token((process * TOKENS_PER_PROCESS + token) as u64).next())
    }

    fn next(self) -> Token {
        Token(self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
    }

    fn hold(self) -> u64 {
        1 + (self.0 >> 32) % SPREAD
    }

    fn destination(self) -> usize {
        (self.0 >> 48) as usize % PROCESSES
    }
}

/// How many tokens were received, and how long that took the host, set-up aside.
type Run = (u64, Duration);

fn best(run: impl Fn() -> Run) -> Run {
    (0..REPEATS).map(|_| run()).min().expect("there are repeats")
}

fn main() {
    println!("threads  events  heddle (M/s)  nexosim (M/s)  ratio");
    for threads in [1, 2] {
        let runs = [best(|| on_heddle::run(threads)), best(|| on_nexosim::run(threads))];
        assert_eq!(runs[0].0, runs[1].0, "the two simulated different events");
        let [ours, theirs] = runs.map(|(events, time)| events as f64 / time.as_secs_f64() / 1e6);
        println!("{threads:7} {:7} {ours:13.1} {theirs:14.1} {:6.1}", runs[0].0, ours / theirs);
    }
}
