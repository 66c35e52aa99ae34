//! Kernels with 64-bit results, which work on two neighbouring lanes at a time.
//!
//! Read as 64-bit words, a row holds an even lane in each low half and an odd lane in each high half. So shifts and
//! masks join a value's two rows, where going lane by lane would need shuffles across a vector.

use super::lane::Source;
use crate::isa::{LANES, Row};

pub(super) const PAIRS: usize = LANES / 2;
const LOW: u64 = u32::MAX as u64;

#[inline(always)]
fn words(row: &Row) -> &[u64; PAIRS] {
    bytemuck::cast_ref(row)
}

/// Turns two lanes' low words and their high words into their values, and back.
#[inline(always)]
fn transpose([first, second]: [u64; 2]) -> [u64; 2] {
    [(first & LOW) | second << 32, first >> 32 | (second & !LOW)]
}

/// A type in which such a kernel reads a source.
pub(super) trait PairSource: Source + Sized {
    fn get_pair(lanes: Self::Lanes<'_>, pair: usize) -> [Self; 2];
}

/// Stores the bits of two lanes' results.
#[inline(always)]
pub(super) fn put_pair([low, high]: &mut [[u64; PAIRS]; 2], pair: usize, values: [u64; 2]) {
    [low[pair], high[pair]] = transpose(values);
}

impl PairSource for u32 {
    #[inline(always)]
    fn get_pair(row: &Row, pair: usize) -> [Self; 2] {
        [words(row)[pair] as u32, (words(row)[pair] >> 32) as u32]
    }
}

impl PairSource for u64 {
    #[inline(always)]
    fn get_pair([low, high]: [&Row; 2], pair: usize) -> [Self; 2] {
        transpose([words(low)[pair], words(high)[pair]])
    }
}

impl PairSource for f64 {
    #[inline(always)]
    fn get_pair(rows: [&Row; 2], pair: usize) -> [Self; 2] {
        let [even, odd] = u64::get_pair(rows, pair);
        [f64::from_bits(even), f64::from_bits(odd)]
    }
}

/// Like `lanewise!`, for a function whose result is a `u64` or an `f64`.
macro_rules! pairwise {
    ($level:expr, $($form:ident => $(let $name:pat = $value:expr;)*)? |$($source:ident: $ty:ty),+| -> $output:ty $body:block) => {{
        use $crate::isa::warp::lane::Source;
        use $crate::isa::warp::pair::{PAIRS, PairSource, put_pair};
        use $crate::isa::warp::simd::{Kernel, Simd};
        struct Pairwise;
        impl Kernel for Pairwise {
            #[inline(always)]
            fn run<S: Simd>(operation: &$crate::isa::Operation, registers: &mut $crate::isa::Registers, mask: u32) {
                $(let $form = operation.form(); $(let $name = $value;)*)?
                let [$($source,)+ ..] = operation.sources;
                $(let $source = <$ty as Source>::load(registers, $source);)+
                let mut results = [[0; PAIRS]; 2];
                for pair in 0..PAIRS {
                    $(let $source = <$ty as PairSource>::get_pair($source, pair);)+
                    let even: $output = { $(let $source = $source[0];)+ $body };
                    let odd: $output = { $(let $source = $source[1];)+ $body };
                    put_pair(&mut results, pair, [bytemuck::cast(even), bytemuck::cast(odd)]);
                }
                registers.set_wide(operation.destinations[0], &bytemuck::cast(results), mask);
            }
        }
        $level.handler::<Pairwise>()
    }};
}

pub(super) use pairwise;
