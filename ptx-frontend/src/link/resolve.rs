//! Picks the declaration that each name means.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Declaration, FunctionId, ModuleId, Program, Symbol, VariableId};
use crate::syntax::ast::{Linkage, Module};
use crate::{Error, ErrorKind, Result};

/// How good a claim a declaration has to its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Declared,
    Weak,
    Common { size: u64 },
    Strong,
}

/// A function or variable, seen as a claim to a name.
#[derive(Clone, Copy)]
struct Claim<'a> {
    name: &'a str,
    declaration: Declaration,
    is_function: bool,
    linkage: Linkage,
    strength: Strength,
    line: u32,
}

fn claims(id: ModuleId, module: &Module) -> impl Iterator<Item = Claim<'_>> {
    let functions = module.functions.iter().enumerate().map(move |(index, function)| Claim {
        name: &function.name,
        declaration: Declaration { module: id, index },
        is_function: true,
        linkage: function.linkage,
        strength: match function.linkage {
            _ if !function.is_defined() => Strength::Declared,
            Linkage::Weak => Strength::Weak,
            _ => Strength::Strong,
        },
        line: function.line,
    });
    let variables = module.variables.iter().enumerate().map(move |(index, variable)| Claim {
        name: &variable.name,
        declaration: Declaration { module: id, index },
        is_function: false,
        linkage: variable.linkage,
        strength: match variable.linkage {
            Linkage::Extern => Strength::Declared,
            Linkage::Weak => Strength::Weak,
            Linkage::Common => Strength::Common { size: variable.size },
            Linkage::Local | Linkage::Visible => Strength::Strong,
        },
        line: variable.line,
    });
    functions.chain(variables)
}

fn error(module: &Module, line: u32, cause: String) -> Error {
    Error::new(ErrorKind::Link, cause).at(&module.source, line)
}

/// The strongest claim to each name, in the order in which the names first appear.
#[derive(Default)]
struct Contest<'a> {
    winners: Vec<Claim<'a>>,
    places: FxHashMap<&'a str, usize>,
}

impl<'a> Contest<'a> {
    fn enter(&mut self, claim: Claim<'a>, modules: &[Module]) -> Result<()> {
        let holder = match self.places.entry(claim.name) {
            Entry::Occupied(place) => &mut self.winners[*place.get()],
            Entry::Vacant(place) => {
                place.insert(self.winners.len());
                self.winners.push(claim);
                return Ok(());
            }
        };
        let conflict = if holder.is_function != claim.is_function {
            "is both a function and a variable"
        } else if holder.strength == Strength::Strong && claim.strength == Strength::Strong {
            "is defined twice"
        } else {
            if claim.strength > holder.strength {
                *holder = claim;
            }
            return Ok(());
        };
        let first = modules[holder.declaration.module.0 as usize].source.name();
        let cause = format!("`{}` {conflict}; it first appears at {first}:{}", claim.name, holder.line);
        Err(error(&modules[claim.declaration.module.0 as usize], claim.line, cause))
    }
}

/// Hands out the numbers of functions and variables.
#[derive(Default)]
struct Numbering {
    functions: Vec<Declaration>,
    variables: Vec<Declaration>,
}

impl Numbering {
    fn add(&mut self, claim: &Claim) -> Symbol {
        if claim.is_function {
            self.functions.push(claim.declaration);
            Symbol::Function(FunctionId(self.functions.len() as u32 - 1))
        } else {
            self.variables.push(claim.declaration);
            Symbol::Variable(VariableId(self.variables.len() as u32 - 1))
        }
    }
}

/// What a module declares, one claim a name. An alias takes over the claim of its target.
fn module_claims<'a>(id: ModuleId, modules: &'a [Module]) -> Result<Vec<Claim<'a>>> {
    let module = &modules[id.0 as usize];
    let mut contest = Contest::default();
    for claim in claims(id, module) {
        contest.enter(claim, modules)?;
    }
    for alias in &module.aliases {
        let function = |name: &str, defined: bool| {
            let place = contest.places.get(name).copied();
            let fits = |claim: &Claim| claim.is_function && (claim.strength != Strength::Declared) == defined;
            place.filter(|&place| fits(&contest.winners[place])).ok_or_else(|| {
                let needed = if defined { "defined in this module" } else { "declared without a body" };
                error(module, alias.line, format!("`.alias` needs `{name}` to be a function {needed}"))
            })
        };
        let (place, target) = (function(&alias.name, false)?, contest.winners[function(&alias.target, true)?]);
        let claim = &mut contest.winners[place];
        claim.declaration = target.declaration;
        claim.strength = if claim.linkage == Linkage::Weak { Strength::Weak } else { Strength::Strong };
    }
    Ok(contest.winners)
}

pub(super) fn link(modules: Vec<Module>) -> Result<Program> {
    let is_local = |claim: &Claim| claim.linkage == Linkage::Local && claim.strength != Strength::Declared;
    let ids = (0..modules.len() as u32).map(ModuleId);
    let declared = ids.map(|id| module_claims(id, &modules)).collect::<Result<Vec<_>>>()?;

    let mut shared = Contest::default();
    for claim in declared.iter().flatten().filter(|claim| !is_local(claim)) {
        shared.enter(*claim, &modules)?;
    }

    let mut numbering = Numbering::default();
    let mut symbols = FxHashMap::default();
    let mut symbol_of = |claim: &Claim| {
        let winner = if is_local(claim) { claim } else { &shared.winners[shared.places[claim.name]] };
        let key = (winner.is_function, winner.declaration.module, winner.declaration.index);
        (claim.name.to_owned(), *symbols.entry(key).or_insert_with(|| numbering.add(winner)))
    };
    let scopes = declared.iter().map(|claims| claims.iter().map(&mut symbol_of).collect()).collect();

    let program = Program { modules, scopes, functions: numbering.functions, variables: numbering.variables };
    check_initializers(&program)?;
    Ok(program)
}

fn check_initializers(program: &Program) -> Result<()> {
    for (id, variable) in program.variables() {
        let module = program.variable_module(id);
        let mut names = variable.initializer.relocations.iter().map(|relocation| &relocation.symbol);
        if let Some(name) = names.find(|name| program.resolve(module, name).is_none()) {
            let cause = format!("the initializer of `{}` names `{name}`, which is not declared", variable.name);
            return Err(error(program.module(module), variable.line, cause));
        }
    }
    Ok(())
}
