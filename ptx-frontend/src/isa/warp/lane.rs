//! Turns a function of one lane's values into a kernel.

use super::simd::Simd;
use crate::isa::{Registers, Row, Slot};

/// A 64-bit value as its low and high words, where 32-bit arithmetic on those is cheaper than joining them.
pub(super) type Words = [u32; 2];

/// A type in which a kernel reads a source.
pub(super) trait Source {
    type Lanes<'a>: Copy;
    fn load<'a>(registers: &'a Registers, slot: Slot) -> Self::Lanes<'a>;
    fn get(lanes: Self::Lanes<'_>, lane: usize) -> Self;
}

/// A type in which a kernel gives its results.
pub(super) trait Output {
    type Lanes: Default;
    fn put(self, lanes: &mut Self::Lanes, lane: usize);
    fn store<S: Simd>(lanes: &Self::Lanes, registers: &mut Registers, slots: &[Slot], mask: u32);
}

macro_rules! one_row {
    ($($ty:ty: $from_word:expr, $to_word:expr;)*) => {$(
        impl Source for $ty {
            type Lanes<'a> = &'a Row;
            #[inline(always)]
            fn load<'a>(registers: &'a Registers, slot: Slot) -> &'a Row {
                registers.row(slot)
            }
            #[inline(always)]
            fn get(lanes: &Row, lane: usize) -> Self {
                $from_word(lanes.0[lane])
            }
        }

        impl Output for $ty {
            type Lanes = Row;
            #[inline(always)]
            fn put(self, lanes: &mut Row, lane: usize) {
                lanes.0[lane] = $to_word(self);
            }
            #[inline(always)]
            fn store<S: Simd>(lanes: &Row, registers: &mut Registers, slots: &[Slot], mask: u32) {
                registers.set_row(slots[0], lanes, mask);
            }
        }
    )*};
}

macro_rules! two_rows {
    ($($ty:ty: $from_words:expr, $to_words:expr;)*) => {$(
        impl Source for $ty {
            type Lanes<'a> = [&'a Row; 2];
            #[inline(always)]
            fn load<'a>(registers: &'a Registers, slot: Slot) -> [&'a Row; 2] {
                registers.wide(slot)
            }
            #[inline(always)]
            fn get([low, high]: [&Row; 2], lane: usize) -> Self {
                $from_words([low.0[lane], high.0[lane]])
            }
        }

        impl Output for $ty {
            type Lanes = [Row; 2];
            #[inline(always)]
            fn put(self, lanes: &mut [Row; 2], lane: usize) {
                [lanes[0].0[lane], lanes[1].0[lane]] = $to_words(self);
            }
            #[inline(always)]
            fn store<S: Simd>(lanes: &[Row; 2], registers: &mut Registers, slots: &[Slot], mask: u32) {
                registers.set_wide(slots[0], lanes, mask);
            }
        }
    )*};
}

#[inline(always)]
fn join([low, high]: Words) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[inline(always)]
fn split(value: u64) -> Words {
    [value as u32, (value >> 32) as u32]
}

/// Every f32 result that is a NaN is the GPU's one NaN; a kernel that copies bits gives them as `u32`.
#[inline(always)]
fn canonical(value: f32) -> u32 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }
}

one_row! {
    u32: u32::from, u32::from;
    i32: u32::cast_signed, i32::cast_unsigned;
    f32: f32::from_bits, canonical;
}

two_rows! {
    Words: Words::from, Words::from;
    u64: join, split;
    i64: |words| join(words).cast_signed(), |value: i64| split(value.cast_unsigned());
    f64: |words| f64::from_bits(join(words)), |value: f64| split(value.to_bits());
}

impl Source for bool {
    type Lanes<'a> = u32;
    #[inline(always)]
    fn load(registers: &Registers, slot: Slot) -> u32 {
        registers.predicate(slot)
    }
    #[inline(always)]
    fn get(lanes: u32, lane: usize) -> bool {
        Row::holds(lanes, lane)
    }
}

impl Output for bool {
    type Lanes = Row;
    #[inline(always)]
    fn put(self, lanes: &mut Row, lane: usize) {
        lanes.0[lane] = u32::from(self).wrapping_neg();
    }
    #[inline(always)]
    fn store<S: Simd>(lanes: &Row, registers: &mut Registers, slots: &[Slot], mask: u32) {
        registers.set_predicate(slots[0], S::sign_mask(lanes), mask);
    }
}

impl<A: Output, B: Output> Output for (A, B) {
    type Lanes = (A::Lanes, B::Lanes);
    #[inline(always)]
    fn put(self, lanes: &mut Self::Lanes, lane: usize) {
        self.0.put(&mut lanes.0, lane);
        self.1.put(&mut lanes.1, lane);
    }
    #[inline(always)]
    fn store<S: Simd>(lanes: &Self::Lanes, registers: &mut Registers, slots: &[Slot], mask: u32) {
        A::store::<S>(&lanes.0, registers, slots, mask);
        B::store::<S>(&lanes.1, registers, &slots[1..], mask);
    }
}

/// The handler, at a SIMD level, of `|a: u32, b: u32| -> u32 { ... }` applied to each lane. All lanes are computed,
/// and those of the mask are kept. `form => let ...;` before the function reads modifiers once for all lanes.
macro_rules! lanewise {
    ($level:expr, $($form:ident => $(let $name:pat = $value:expr;)*)? |$($source:ident: $ty:ty),+| -> $output:ty $body:block) => {{
        use $crate::isa::warp::lane::{Output, Source};
        use $crate::isa::warp::simd::{Kernel, Simd};
        struct Lanewise;
        impl Kernel for Lanewise {
            #[inline(always)]
            fn run<S: Simd>(operation: &$crate::isa::Operation, registers: &mut $crate::isa::Registers, mask: u32) {
                $(let $form = operation.form(); $(let $name = $value;)*)?
                let [$($source,)+ ..] = operation.sources;
                $(let $source = <$ty as Source>::load(registers, $source);)+
                let mut results = <$output as Output>::Lanes::default();
                for lane in 0..$crate::isa::LANES {
                    $(let $source = <$ty as Source>::get($source, lane);)+
                    <$output as Output>::put($body, &mut results, lane);
                }
                <$output as Output>::store::<S>(&results, registers, &operation.destinations, mask);
            }
        }
        $level.handler::<Lanewise>()
    }};
}

pub(super) use lanewise;

/// `if`, written so that the compiler can't turn it into a choice of which source to load, lane by lane.
#[inline(always)]
pub(super) fn select(condition: bool, then: u32, otherwise: u32) -> u32 {
    otherwise ^ ((then ^ otherwise) & u32::from(condition).wrapping_neg())
}

/// Extends an integer of up to 32 bits, whose type is known only at run time, to 32.
#[derive(Clone, Copy)]
pub(super) struct Extension {
    mask: u32,
    sign: u32,
}

impl Extension {
    #[inline(always)]
    pub fn of(ty: crate::syntax::Type) -> Self {
        let mask = ty.mask() as u32;
        Self { mask, sign: if ty.is_signed() { mask ^ mask >> 1 } else { 0 } }
    }

    #[inline(always)]
    pub fn apply(self, word: u32) -> u32 {
        ((word & self.mask) ^ self.sign).wrapping_sub(self.sign)
    }

    /// The word above an extended one.
    #[inline(always)]
    pub fn high_word(self, word: u32) -> u32 {
        u32::from(word & self.sign != 0).wrapping_neg()
    }

    #[inline(always)]
    pub fn value(self, word: u32) -> f64 {
        f64::from(self.rank(word)) - f64::from(self.sign)
    }

    /// A word that compares, unsigned, as the value does.
    #[inline(always)]
    pub fn rank(self, word: u32) -> u32 {
        (word & self.mask) ^ self.sign
    }
}
