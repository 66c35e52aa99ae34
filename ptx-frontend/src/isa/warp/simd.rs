//! Compiles a kernel once for each level of vector instructions, and picks among them at run time.

use std::sync::OnceLock;

use crate::isa::{LANES, Operation, Registers, Row};

/// Code that runs an operation on a warp. It is written lane by lane, for the compiler to vectorise.
pub(super) trait Kernel {
    fn run<S: Simd>(operation: &Operation, registers: &mut Registers, mask: u32);
}

/// The one thing that a compiler does not vectorise well by itself.
pub(super) trait Simd {
    /// The mask of the lanes whose top bit is set.
    fn sign_mask(row: &Row) -> u32;
}

/// A kernel compiled for a level that this host has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Handler(unsafe fn(&Operation, &mut Registers, u32));

impl Handler {
    /// Code that any host can run.
    pub fn portable(code: fn(&Operation, &mut Registers, u32)) -> Self {
        Self(code)
    }

    #[inline(always)]
    pub fn call(self, operation: &Operation, registers: &mut Registers, mask: u32) {
        // SAFETY: the code is unsafe only for the instructions it uses, and a `SimdLevel` shows that the host has them.
        unsafe { self.0(operation, registers, mask) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// A level of vector instructions that this host has. Every level gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SimdLevel(Level);

impl SimdLevel {
    /// Every level that this host has, the best last.
    pub fn available() -> impl Iterator<Item = Self> {
        [Level::Baseline].into_iter().chain(host::extensions()).map(Self)
    }

    /// The fastest.
    #[inline]
    pub fn best() -> Self {
        static BEST: OnceLock<SimdLevel> = OnceLock::new();
        *BEST.get_or_init(|| Self::available().last().unwrap_or(Self(Level::Baseline)))
    }

    /// Whether `mul_add` is one instruction in code compiled for this level.
    #[inline]
    pub fn has_fma(self) -> bool {
        self.0 != Level::Baseline || cfg!(target_arch = "aarch64")
    }

    /// Whether code at this level may use AVX-512.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn has_avx512(self) -> bool {
        self.0 == Level::Avx512
    }

    /// Runs an `#[inline(always)]` closure, compiled for this level.
    #[inline]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
            Level::Baseline => work(),
            // SAFETY: `self` shows that the host has these instructions.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { host::run_with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { host::run_with_avx512(work) },
        }
    }

    pub(super) fn handler<K: Kernel>(self) -> Handler {
        Handler(match self.0 {
            Level::Baseline => K::run::<host::Baseline>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => host::with_avx2::<K>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => host::with_avx512::<K>,
        })
    }
}

#[cfg(target_arch = "x86_64")]
mod host {
    use std::arch::x86_64::{__m128, __m256, __m512i, _mm_movemask_ps, _mm256_movemask_ps, _mm512_movepi32_mask};

    use super::*;

    pub fn extensions() -> impl Iterator<Item = Level> {
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        let avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512cd");
        avx2.then_some(Level::Avx2).into_iter().chain((avx2 && avx512).then_some(Level::Avx512))
    }

    macro_rules! entry_points {
        ($level:ident, $with:ident, $run_with:ident, $features:literal) => {
            #[target_feature(enable = $features)]
            pub fn $with<K: Kernel>(operation: &Operation, registers: &mut Registers, mask: u32) {
                K::run::<$level>(operation, registers, mask);
            }

            #[target_feature(enable = $features)]
            pub fn $run_with<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
        };
    }

    entry_points!(Avx2, with_avx2, run_with_avx2, "avx2,fma,bmi2,lzcnt,popcnt");
    entry_points!(
        Avx512,
        with_avx512,
        run_with_avx512,
        "avx2,fma,bmi2,lzcnt,popcnt,avx512f,avx512vl,avx512dq,avx512bw,avx512cd"
    );

    macro_rules! level {
        ($name:ident, $vector:ty, $lanes:literal, $movemask:ident) => {
            impl Simd for $name {
                #[inline(always)]
                fn sign_mask(row: &Row) -> u32 {
                    // SAFETY: any bits make a vector, and the sizes are equal.
                    let vectors = unsafe { std::mem::transmute::<Row, [$vector; LANES / $lanes]>(*row) };
                    let mut mask = 0;
                    for (index, vector) in vectors.into_iter().enumerate() {
                        // SAFETY: only the entry point that enables this level's instructions names the level.
                        mask |= (unsafe { $movemask(vector) } as u32) << (index * $lanes);
                    }
                    mask
                }
            }
        };
    }

    pub struct Baseline;
    struct Avx2;
    struct Avx512;
    level!(Baseline, __m128, 4, _mm_movemask_ps);
    level!(Avx2, __m256, 8, _mm256_movemask_ps);
    level!(Avx512, __m512i, 16, _mm512_movepi32_mask);
}

#[cfg(not(target_arch = "x86_64"))]
mod host {
    use super::*;

    pub fn extensions() -> impl Iterator<Item = Level> {
        std::iter::empty()
    }

    pub struct Baseline;

    impl Simd for Baseline {
        #[inline(always)]
        fn sign_mask(row: &Row) -> u32 {
            (0..LANES).fold(0, |mask, lane| mask | (row.0[lane] >> 31) << lane)
        }
    }
}
