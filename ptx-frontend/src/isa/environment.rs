//! Shields the simulation from the floating-point modes of the program that hosts it.

use std::marker::PhantomData;

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing.
///
/// A thread inherits the modes of the one that starts it, and a program may have called `fesetround` or been linked
/// with `-ffast-math`. So whatever executes instructions holds one of these; it costs a few nanoseconds.
#[must_use = "the modes go back when this is dropped"]
pub struct FloatEnvironment {
    /// The thread's own modes, if they had to be changed.
    saved: Option<control::Word>,
    /// The modes belong to a thread.
    _not_send: PhantomData<*const ()>,
}

impl FloatEnvironment {
    /// Sets the default modes.
    #[inline]
    pub fn enter() -> Self {
        Self::with_modes(control::DEFAULT)
    }

    #[inline]
    fn with_modes(modes: control::Word) -> Self {
        let saved = Some(control::read()).filter(|own| own & control::MODES != modes);
        if saved.is_some() {
            control::write(modes);
        }
        Self { saved, _not_send: PhantomData }
    }
}

impl Drop for FloatEnvironment {
    #[inline]
    fn drop(&mut self) {
        if let Some(saved) = self.saved {
            control::write(saved);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    /// MXCSR.
    pub type Word = u32;
    pub const DEFAULT: Word = 0x1f80;
    /// All but the sticky exception flags.
    pub const MODES: Word = !0x3f;

    #[inline]
    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: stores four bytes into `word`, and changes nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: `word` has no reserved bit set. It holds the modes that Rust assumes, or those that the caller had.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    /// FPCR.
    pub type Word = u64;
    pub const DEFAULT: Word = 0;
    pub const MODES: Word = !0;

    #[inline]
    pub fn read() -> Word {
        let word;
        // SAFETY: reads a control register, and changes nothing.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: `word` holds the modes that Rust assumes, or those that the caller had.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::isa::{Form, Op, Operation, Registers, Row, SimdLevel, Slot};
    use crate::syntax::Type;

    /// Rounds up, and takes subnormals for zeros.
    const HOSTILE: control::Word = control::DEFAULT | 0x4000 | 0x8040;

    #[test]
    fn the_hosts_modes_change_no_result_and_are_put_back() {
        let add = Form::new(Op::Add, Type::F32);
        let one = 1f32.to_bits();
        let _host = FloatEnvironment::with_modes(HOSTILE);
        for (a, b, sum) in [(one, 0x3000_0000, one), (1, 2, 3)] {
            assert_eq!(add.evaluate(&[a.into(), b.into()]).unwrap()[0], sum.into());
            for level in SimdLevel::available() {
                let _environment = FloatEnvironment::enter();
                let mut rows = [Row::splat(a), Row::splat(b)];
                let operation = Operation::at_level(level, add, &[Slot::row(0)], &[Slot::row(0), Slot::row(1)]);
                operation.execute(&mut Registers { rows: &mut rows, predicates: &mut [], pool: &[] }, u32::MAX);
                assert_eq!(rows[0], Row::splat(sum));
            }
        }
        assert_eq!(control::read() & control::MODES, HOSTILE);
    }
}
