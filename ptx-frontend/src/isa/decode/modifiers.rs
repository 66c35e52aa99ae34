//! An instruction's modifiers, which PTX accepts in almost any order.

use smallvec::SmallVec;

use crate::isa::{Compare, Flags, Rounding};
use crate::syntax::Type;
use crate::{Error, Result};

/// The modifiers that stand for a flag. `.xorsign` needs `.abs` too.
pub(super) const FLAGS: [(&str, Flags); 8] = [
    ("ftz", Flags::FTZ),
    ("sat", Flags::SAT),
    ("relu", Flags::RELU),
    ("satfinite", Flags::SATFINITE),
    ("NaN", Flags::NAN),
    ("xorsign", Flags::XORSIGN_ABS),
    ("oob", Flags::OOB),
    ("cc", Flags::CARRY_OUT),
];

/// The roundings, and whether each is to an integer.
pub(super) const ROUNDINGS: [(&str, (Rounding, Flags)); 11] = [
    ("rn", (Rounding::Nearest, Flags::NONE)),
    ("rz", (Rounding::Zero, Flags::NONE)),
    ("rm", (Rounding::Down, Flags::NONE)),
    ("rp", (Rounding::Up, Flags::NONE)),
    ("rna", (Rounding::NearestAway, Flags::NONE)),
    ("approx", (Rounding::Approx, Flags::NONE)),
    ("full", (Rounding::Full, Flags::NONE)),
    ("rni", (Rounding::Nearest, Flags::INTEGRAL)),
    ("rzi", (Rounding::Zero, Flags::INTEGRAL)),
    ("rmi", (Rounding::Down, Flags::INTEGRAL)),
    ("rpi", (Rounding::Up, Flags::INTEGRAL)),
];

/// The six comparisons that every ordered type has come first.
pub(super) const COMPARISONS: [(&str, Compare); 14] = [
    ("eq", Compare::Eq),
    ("ne", Compare::Ne),
    ("lt", Compare::Lt),
    ("le", Compare::Le),
    ("gt", Compare::Gt),
    ("ge", Compare::Ge),
    ("equ", Compare::Equ),
    ("neu", Compare::Neu),
    ("ltu", Compare::Ltu),
    ("leu", Compare::Leu),
    ("gtu", Compare::Gtu),
    ("geu", Compare::Geu),
    ("num", Compare::Num),
    ("nan", Compare::Nan),
];

/// Types and roundings of the GPUs after the H100.
const AFTER_HOPPER: [&str; 11] =
    ["f32x2", "rs", "e2m1x2", "e2m3x2", "e3m2x2", "ue8m0x2", "e2m1x4", "e2m3x4", "e3m2x4", "e4m3x4", "e5m2x4"];

pub(super) fn after_hopper() -> Error {
    Error::unsupported("needs a GPU newer than sm_90, and is not supported")
}

fn find<T: Copy>(choices: &[(&str, T)], word: &str) -> Option<T> {
    choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value)
}

pub(super) struct Modifiers<'a> {
    pub types: SmallVec<[Type; 3]>,
    pub rounding: Rounding,
    pub flags: Flags,
    /// Those that no one has taken yet.
    others: SmallVec<[&'a str; 4]>,
}

impl<'a> Modifiers<'a> {
    pub fn new(words: &[&'a str]) -> Result<Self> {
        let mut this =
            Self { types: SmallVec::new(), rounding: Rounding::Unstated, flags: Flags::NONE, others: SmallVec::new() };
        for &word in words {
            if let Some(ty) = Type::from_name(word) {
                this.types.push(ty);
            } else if let Some(flag) = find(&FLAGS, word).filter(|&flag| !this.flags.any(flag)) {
                this.flags = this.flags | flag;
            } else if let Some((rounding, flag)) =
                find(&ROUNDINGS, word).filter(|_| this.rounding == Rounding::Unstated)
            {
                (this.rounding, this.flags) = (rounding, this.flags | flag);
            } else if AFTER_HOPPER.contains(&word) {
                return Err(after_hopper());
            } else {
                this.others.push(word);
            }
        }
        if this.flags.any(Flags::XORSIGN_ABS) {
            this.require(&[("abs", ())])?;
        }
        Ok(this)
    }

    /// Takes the first modifier that is among `choices`.
    pub fn take<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        let (index, value) =
            self.others.iter().enumerate().find_map(|(index, word)| Some((index, find(choices, word)?)))?;
        self.others.remove(index);
        Some(value)
    }

    pub fn has(&mut self, word: &str) -> bool {
        self.take(&[(word, ())]).is_some()
    }

    pub fn require<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.take(choices).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!(".{name}")).collect();
            Error::invalid(format!("needs {}{}", if names.len() > 1 { "one of " } else { "" }, names.join(", ")))
        })
    }

    /// Takes the `.clamp` or `.wrap` that must be there.
    pub fn clamp_or_wrap(&mut self) -> Result<()> {
        self.flags = self.flags | self.require(&[("clamp", Flags::CLAMP), ("wrap", Flags::NONE)])?;
        Ok(())
    }

    /// The types, of which there must be `N`.
    pub fn types<const N: usize>(&self) -> Result<[Type; N]> {
        self.types[..].try_into().map_err(|_| {
            let unknown = self.others.last().map(|word| format!(", and `.{word:.80}` is none")).unwrap_or_default();
            Error::invalid(format!("needs {N} type{}{unknown}", if N == 1 { "" } else { "s" }))
        })
    }

    /// Refuses what no one took.
    pub fn finish(self) -> Result<()> {
        self.others.first().map_or(Ok(()), |word| Err(Error::invalid(format!("cannot take `.{word:.80}`"))))
    }
}
