//! The names that a function's body declares, in nested scopes.

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Reg};
use crate::link::VariableId;
use crate::syntax::Type;
use crate::syntax::ast::Signature;
use crate::{Error, Result};

/// What a name means.
#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning<'a> {
    Register(RegisterName),
    Label(BlockId),
    /// A variable at this shared address.
    Shared(u32),
    /// A variable, or a parameter whose address is taken, at this offset in the frame.
    Local(u32),
    /// A kernel's parameter, at this offset in its argument bytes.
    Argument(u32),
    /// A parameter that lives in consecutive 32-bit registers.
    Words {
        first: Reg,
        count: u32,
    },
    /// A variable that outlives the function, and so is among the module's.
    Hoisted(VariableId),
    Prototype(&'a Signature),
    BranchTargets(&'a [String]),
    CallTargets(&'a [String]),
}

/// A declared register, which gets a virtual register for each element on first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RegisterName {
    /// Tells apart the declarations of one function.
    pub declaration: u32,
    /// Its number within `name<count>`.
    pub number: u32,
    pub ty: Type,
    pub vector: u32,
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    meaning: Meaning<'a>,
    /// The `count` of `name<count>`.
    count: u32,
    depth: usize,
}

/// A name, and whether it is the prefix of numbered names.
type Key<'a> = (&'a str, bool);

#[derive(Default)]
pub(super) struct Names<'a> {
    entries: FxHashMap<Key<'a>, Entry<'a>>,
    /// For each open scope, what its declarations hide.
    hidden: Vec<Vec<(Key<'a>, Option<Entry<'a>>)>>,
}

impl<'a> Names<'a> {
    pub fn open(&mut self) {
        self.hidden.push(Vec::new());
    }

    pub fn close(&mut self) {
        for (key, outer) in self.hidden.pop().into_iter().flatten() {
            match outer {
                Some(outer) => self.entries.insert(key, outer),
                None => self.entries.remove(&key),
            };
        }
    }

    /// Declares `name`, or with a `count` the names from `name0` on.
    pub fn declare(&mut self, name: &'a str, count: Option<u32>, meaning: Meaning<'a>) -> Result<()> {
        let (key, depth) = ((name, count.is_some()), self.hidden.len());
        let outer = self.entries.insert(key, Entry { meaning, count: count.unwrap_or(0), depth });
        if outer.is_some_and(|outer| outer.depth == depth) {
            return Err(Error::invalid(format!("`{name}` is declared twice")));
        }
        if let Some(hidden) = self.hidden.last_mut() {
            hidden.push((key, outer));
        }
        Ok(())
    }

    pub fn find(&self, name: &'a str) -> Option<Meaning<'a>> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).take(10).count();
        let numbered = (1..=digits).filter_map(|digits| {
            let (prefix, number) = name.split_at(name.len() - digits);
            let entry = self.entries.get(&(prefix, true)).filter(|_| digits == 1 || !number.starts_with('0'))?;
            let number = number.parse().ok().filter(|&number| number < entry.count)?;
            let Meaning::Register(register) = entry.meaning else { return None };
            Some(Entry { meaning: Meaning::Register(RegisterName { number, ..register }), ..*entry })
        });
        let candidates = numbered.chain(self.entries.get(&(name, false)).copied());
        candidates.max_by_key(|entry| entry.depth).map(|entry| entry.meaning)
    }
}
