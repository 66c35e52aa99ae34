//! Barriers, fences and exchanges between lanes.

use super::Builder;
use super::operands::exactly;
use crate::exec::FaultKind;
use crate::exec::builtin::{Builtin, ordering};
use crate::ir::{AtomicOp, BarrierOp, Collective, Opcode, Operand, Scope, ShuffleMode, Special, VoteMode};
use crate::syntax::Type::*;
use crate::syntax::ast;
use crate::{Error, Result};

impl<'a> Builder<'a> {
    /// `bar` and `barrier`.
    pub(super) fn barrier(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.ignore(&["aligned", "cta"]);
        if self.modifiers.take("warp") {
            self.modifiers.require(&[("sync", ())])?;
            let members = self.source(&exactly::<1>(operands)?[0], B32)?;
            self.emit(Opcode::Collective(Collective::Sync), [], [members]);
            return Ok(());
        }
        if self.modifiers.take("cluster") {
            let (arrives, []) = (self.modifiers.require(&[("arrive", true), ("wait", false)])?, exactly(operands)?);
            self.modifiers.order();
            self.builtin(if arrives { ordering::cluster_arrive() } else { ordering::cluster_wait() }, &[], &[]);
            return Ok(());
        }
        let plain = [("sync", Some(BarrierOp::Sync)), ("arrive", Some(BarrierOp::Arrive)), ("red", None)];
        let (op, dst, operands, predicate) = match (self.modifiers.require(&plain)?, operands) {
            (Some(op), _) => (op, None, operands, None),
            (None, [to, operands @ .., predicate]) => {
                let op = self.modifiers.require(&[
                    ("popc", BarrierOp::Count),
                    ("and", BarrierOp::All),
                    ("or", BarrierOp::Any),
                ])?;
                let ty = self.modifiers.ty(&[if op == BarrierOp::Count { U32 } else { Pred }])?;
                (op, Some(self.destination(to, ty)?), operands, Some(self.source(predicate, Pred)?))
            }
            (None, _) => return Err(Error::invalid("expected a destination, a barrier and a predicate")),
        };
        let srcs = match operands {
            [barrier] if op != BarrierOp::Arrive => [self.source(barrier, U32)?, Operand::word(0)],
            [barrier, threads] => [self.source(barrier, U32)?, self.source(threads, U32)?],
            _ => return Err(Error::invalid("expected a barrier and its number of threads")),
        };
        self.emit(Opcode::Barrier(op), dst, srcs.into_iter().chain(predicate));
        Ok(())
    }

    pub(super) fn collective(&mut self, opcode: &str, operands: &[ast::Operand<'a>]) -> Result<()> {
        if opcode == "activemask" {
            let ty = self.modifiers.ty(&[B32])?;
            let dst = self.destination(&exactly::<1>(operands)?[0], ty)?;
            self.emit(Opcode::Special(Special::ActiveMask), [dst], []);
            return Ok(());
        }
        // Before Volta, a shuffle or a vote was among whichever lanes ran it together.
        let (members, operands) = match operands.split_last() {
            Some((members, rest)) if self.modifiers.take("sync") => (self.source(members, B32)?, rest),
            _ if matches!(opcode, "shfl" | "vote") => {
                let active = self.function.new_register(B32);
                self.emit(Opcode::Special(Special::ActiveMask), [active], []);
                (active.into(), operands)
            }
            _ => return Err(Error::invalid("the instruction needs .sync and a member mask")),
        };
        let (collective, dsts, mut srcs) = match opcode {
            "shfl" => {
                use ShuffleMode::*;
                let mode =
                    self.modifiers.require(&[("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)])?;
                let (ty, [to, a, b, c]) = (self.modifiers.ty(&[B32])?, exactly(operands)?);
                let srcs = vec![self.source(a, ty)?, self.source(b, ty)?, self.source(c, ty)?];
                (Collective::Shuffle(mode), self.destination_pair(to, ty)?.to_vec(), srcs)
            }
            "vote" => {
                use VoteMode::*;
                let mode =
                    self.modifiers.require(&[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)])?;
                let (ty, [to, a]) =
                    (self.modifiers.ty(&[if mode == Ballot { B32 } else { Pred }])?, exactly(operands)?);
                (Collective::Vote(mode), vec![self.destination(to, ty)?], vec![self.source(a, Pred)?])
            }
            "match" => {
                let (ty, [to, a]) = (self.modifiers.ty(&[B32, B64])?, exactly(operands)?);
                let srcs = vec![self.source(a, ty)?];
                if self.modifiers.require(&[("all", true), ("any", false)])? {
                    (Collective::MatchAll(ty), self.destination_pair(to, B32)?.to_vec(), srcs)
                } else {
                    (Collective::MatchAny(ty), vec![self.destination(to, B32)?], srcs)
                }
            }
            "redux" => {
                use AtomicOp::*;
                let op = self.modifiers.require(&[
                    ("add", Add),
                    ("min", Min),
                    ("max", Max),
                    ("and", And),
                    ("or", Or),
                    ("xor", Xor),
                ])?;
                let ty = self.modifiers.ty(if matches!(op, Add | Min | Max) { &[U32, S32] } else { &[B32] })?;
                let [to, a] = exactly(operands)?;
                (Collective::Reduce(op, ty), vec![self.destination(to, ty)?], vec![self.source(a, ty)?])
            }
            _ => (Collective::Elect, self.destination_pair(&exactly::<1>(operands)?[0], B32)?.to_vec(), Vec::new()),
        };
        srcs.push(members);
        self.emit(Opcode::Collective(collective), dsts, srcs);
        Ok(())
    }

    /// `fence`, or the older `membar`.
    pub(super) fn fence(&mut self, is_membar: bool, operands: &[ast::Operand<'a>]) -> Result<()> {
        let modifiers = &mut self.modifiers;
        modifiers.order();
        modifiers.ignore(&["sc", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
        let stated = modifiers.scope().or_else(|| (is_membar && modifiers.take("gl")).then_some(Scope::Gpu));
        // All proxies see one memory, so only two addresses for the same bytes need the stores committed.
        let scope = if modifiers.take("proxy") {
            modifiers.space();
            let proxies = ["async", "async::generic", "tensormap::generic"].map(|name| (name, Scope::Cta));
            if modifiers.take("alias") { Scope::Gpu } else { modifiers.require(&proxies)? }
        } else if modifiers.take("mbarrier_init") {
            Scope::Cta
        } else {
            let [] = exactly(operands)?;
            stated.ok_or_else(|| Error::invalid("the instruction needs a scope"))?
        };
        self.builtin(ordering::fence(scope), &[], &[]);
        Ok(())
    }

    pub(super) fn miscellaneous(&mut self, opcode: &str, operands: &[ast::Operand<'a>]) -> Result<()> {
        let (builtin, count) = match opcode {
            "trap" => (Builtin::fault(FaultKind::Trap, "the kernel ran `trap`".into()), 0),
            "brkpt" => (Builtin::fault(FaultKind::Trap, "the kernel reached a breakpoint".into()), 0),
            "nanosleep" => (self.modifiers.ty(&[U32]).map(|_| ordering::sleep())?, 1),
            "pmevent" => {
                self.modifiers.take("mask");
                (Builtin::inert("PMTRIG"), 1)
            }
            // Rows are not rationed, so there are no registers to hand over.
            "setmaxnreg" => {
                self.modifiers.ignore(&["sync", "aligned", "u32"]);
                (self.modifiers.require(&[("inc", ()), ("dec", ())]).map(|()| Builtin::inert("USETMAXREG"))?, 1)
            }
            // A kernel starts only when those that it depends on are complete.
            "griddepcontrol" => {
                (Builtin::inert(self.modifiers.require(&[("launch_dependents", "PREEXIT"), ("wait", "ACQBULK")])?), 0)
            }
            _ => return Err(Error::invalid(format!("`{opcode}` is not an instruction"))),
        };
        if operands.len() != count {
            return Err(Error::invalid(format!("expected {count} operand(s), found {}", operands.len())));
        }
        let srcs = operands.iter().map(|operand| self.source(operand, U32)).collect::<Result<Vec<_>>>()?;
        self.builtin(builtin, &[], &srcs);
        Ok(())
    }
}
