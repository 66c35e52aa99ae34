//! Random kernels give the same results optimised or not, timed or functional.
//!
//! For a longer search, set `HEDDLE_SEEDS` to a range such as `1000..9000`.

use std::ops::Range;

use super::generator::{self, THREADS, WORDS};
use super::{Argument, Job, WAYS};

const BLOCKS: u32 = 2;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("HEDDLE_SEEDS") else { return 0..150 };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

/// Mostly small numbers of either sign, so that comparisons go both ways.
fn input_word(index: u32) -> u32 {
    let noise = (index ^ index >> 5).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b);
    (noise.cast_signed() >> (noise % 4 * 9)).cast_unsigned()
}

fn disagreement(ptx: &str) -> Option<String> {
    let words = || (0..BLOCKS * THREADS * WORDS).map(input_word).collect();
    let arguments = vec![Argument::Buffer(words()), Argument::Buffer(words()), Argument::Value(5)];
    let job = Job { ptx, blocks: BLOCKS, threads: THREADS, shared_bytes: 0, arguments };
    let mut first = None;
    WAYS.into_iter().find_map(|way| {
        let output = match job.run(way) {
            Ok(mut buffers) => buffers.swap_remove(0),
            Err(error) => return Some(format!("{way:?}: {error}")),
        };
        let expected: &Vec<u32> = first.get_or_insert_with(|| output.clone());
        let index = output.iter().zip(expected).position(|(got, want)| got != want)?;
        let (thread, offset) = (index / WORDS as usize, index % WORDS as usize * 4);
        Some(format!(
            "{way:?}: thread {thread} left {:#x} at offset {offset}, not {:#x}",
            output[index], expected[index]
        ))
    })
}

#[test]
fn every_way_to_run_a_random_kernel_gives_the_same_result() {
    let failures: Vec<_> = seeds().filter_map(|seed| Some((seed, disagreement(&generator::kernel(seed))?))).collect();
    if let Some(&(first, _)) = failures.first() {
        panic!("by seed: {failures:#?}\nThe first is:\n{}", generator::kernel(first));
    }
}
