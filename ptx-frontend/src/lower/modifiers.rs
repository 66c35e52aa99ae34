//! The modifiers of an instruction, each of which must be understood.

use smallvec::SmallVec;

use crate::ir::{AddressSpace, Order, Scope};
use crate::syntax::Type;
use crate::{Error, Result};

/// The modifiers that nothing has taken yet.
#[derive(Default)]
pub(super) struct Modifiers<'a>(pub SmallVec<[&'a str; 4]>);

impl Modifiers<'_> {
    /// Takes the first modifier that `meaning` knows.
    pub fn pick<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) = self.0.iter().enumerate().find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub fn take(&mut self, name: &str) -> bool {
        self.one_of(&[(name, ())]).is_some()
    }

    pub fn one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.pick(|name| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1))
    }

    /// Takes one of the table's modifiers, which must be there.
    pub fn require<T: Copy>(&mut self, table: &[(&str, T)]) -> Result<T> {
        self.one_of(table).ok_or_else(|| missing(table.iter().map(|entry| entry.0)))
    }

    /// Takes modifiers that change nothing here.
    pub fn ignore(&mut self, names: &[&str]) {
        self.0.retain(|name| !names.contains(name));
    }

    /// Takes the instruction's type, which must be one of `allowed`.
    pub fn ty(&mut self, allowed: &[Type]) -> Result<Type> {
        self.pick(|name| Type::from_name(name).filter(|ty| allowed.contains(ty)))
            .ok_or_else(|| missing(allowed.iter().map(|ty| ty.name())))
    }

    /// Takes the next state space; without one, an address is generic.
    pub fn space(&mut self) -> AddressSpace {
        let space = self.pick(|name| match name {
            "global" => Some(AddressSpace::Global),
            "const" => Some(AddressSpace::Const),
            "shared" | "shared::cta" | "shared::cluster" => Some(AddressSpace::Shared),
            "local" => Some(AddressSpace::Local),
            "param" | "param::entry" | "param::func" => Some(AddressSpace::Param),
            _ => None,
        });
        space.unwrap_or(AddressSpace::Generic)
    }

    pub fn vector(&mut self) -> u8 {
        self.one_of(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    pub fn order(&mut self) -> Option<Order> {
        use Order::*;
        self.one_of(&[
            ("weak", Weak),
            ("volatile", Relaxed),
            ("relaxed", Relaxed),
            ("acquire", Acquire),
            ("release", Release),
            ("acq_rel", AcqRel),
        ])
    }

    pub fn scope(&mut self) -> Option<Scope> {
        self.one_of(&[("cta", Scope::Cta), ("cluster", Scope::Cluster), ("gpu", Scope::Gpu), ("sys", Scope::Sys)])
    }

    /// Takes the hints for L2, and tells whether a cache policy is the last operand.
    pub fn l2_hints(&mut self) -> bool {
        self.ignore(&["L2::64B", "L2::128B", "L2::256B", "L2::evict_normal", "L2::evict_first", "L2::evict_last"]);
        self.take("L2::cache_hint")
    }
}

fn missing<'a>(names: impl Iterator<Item = &'a str>) -> Error {
    let names: Vec<_> = names.map(|name| format!(".{name}")).collect();
    let choice = if names.len() > 1 { "one of " } else { "" };
    Error::invalid(format!("the instruction needs {choice}{}", names.join(", ")))
}
