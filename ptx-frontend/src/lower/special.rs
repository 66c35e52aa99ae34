//! Special registers.

use super::Builder;
use super::operands::component_index;
use crate::exec::window::RESERVED_SHARED_BYTES;
use crate::ir::{Axis, Opcode, Operand, Special, Uniform};
use crate::isa::{Compare, Op};
use crate::syntax::Type;
use crate::{Error, Result};

/// Where a special register's value comes from.
#[derive(Clone, Copy)]
enum Source {
    Varying(Special),
    /// The high word of a clock.
    High(Special),
    Uniform(Uniform),
    Constant(u32),
}

fn vector_source(name: &str, axis: Axis) -> Option<Source> {
    let source = match name {
        "%tid" => Source::Varying(Special::Thread(axis)),
        "%ctaid" => Source::Varying(Special::Block(axis)),
        "%clusterid" => Source::Varying(Special::Cluster(axis)),
        "%cluster_ctaid" => Source::Varying(Special::BlockInCluster(axis)),
        "%ntid" => Source::Uniform(Uniform::BlockSize(axis)),
        "%nctaid" => Source::Uniform(Uniform::GridSize(axis)),
        "%nclusterid" => Source::Uniform(Uniform::Clusters(axis)),
        "%cluster_nctaid" => Source::Uniform(Uniform::ClusterSize(axis)),
        _ => return None,
    };
    Some(if axis < 3 { source } else { Source::Constant(0) })
}

fn scalar_source(name: &str) -> Option<Source> {
    let numbered =
        |prefix, count| name.strip_prefix(prefix)?.trim_end_matches("_64").parse().ok().filter(|n| *n < count);
    Some(match name {
        "%laneid" => Source::Varying(Special::Lane),
        "%warpid" => Source::Varying(Special::WarpSlot),
        "%smid" => Source::Varying(Special::Sm),
        "%cluster_ctarank" => Source::Varying(Special::ClusterRank),
        "%lanemask_eq" => Source::Varying(Special::LaneMask(Compare::Eq)),
        "%lanemask_lt" => Source::Varying(Special::LaneMask(Compare::Lt)),
        "%lanemask_le" => Source::Varying(Special::LaneMask(Compare::Le)),
        "%lanemask_gt" => Source::Varying(Special::LaneMask(Compare::Gt)),
        "%lanemask_ge" => Source::Varying(Special::LaneMask(Compare::Ge)),
        "%clock" | "%clock64" => Source::Varying(Special::Clock),
        "%clock_hi" => Source::High(Special::Clock),
        "%globaltimer" | "%globaltimer_lo" => Source::Varying(Special::GlobalTimer),
        "%globaltimer_hi" => Source::High(Special::GlobalTimer),
        "%nwarpid" => Source::Uniform(Uniform::WarpSlots),
        "%nsmid" => Source::Uniform(Uniform::Sms),
        "%gridid" => Source::Uniform(Uniform::GridId),
        "%cluster_nctarank" => Source::Uniform(Uniform::ClusterBlocks),
        "%is_explicit_cluster" => Source::Uniform(Uniform::IsExplicitCluster),
        "%dynamic_smem_size" => Source::Uniform(Uniform::DynamicSharedBytes),
        "%total_smem_size" | "%aggr_smem_size" => Source::Uniform(Uniform::TotalSharedBytes),
        "%reserved_smem_offset_end" | "%reserved_smem_offset_cap" => Source::Constant(RESERVED_SHARED_BYTES),
        "%reserved_smem_offset_begin" | "%reserved_smem_offset_0" | "%reserved_smem_offset_1" => Source::Constant(0),
        "%current_graph_exec" => Source::Constant(0),
        // Performance counters read zero unless a profiler has set them up.
        _ if numbered("%pm", 8u8).is_some() => Source::Constant(0),
        _ => Source::Uniform(Uniform::Environment(numbered("%envreg", 32u8)?)),
    })
}

/// Whether `name` is a special register with components.
pub(super) fn is_vector(name: &str) -> bool {
    vector_source(name, 0).is_some()
}

impl Builder<'_> {
    /// Reads a special register as a `ty`, if `name` is one.
    pub(super) fn special_register(
        &mut self,
        name: &str,
        component: Option<&str>,
        ty: Type,
    ) -> Result<Option<Operand>> {
        let source = match component {
            Some(component) => component_index(component).and_then(|axis| vector_source(name, axis as Axis)),
            None => scalar_source(name),
        };
        let Some(source) = source else { return Ok(None) };
        if ty.is_float() || ty.bits() > 64 || (ty == Type::Pred) != (name == "%is_explicit_cluster") {
            return Err(Error::invalid(format!("`{name}` cannot be read as {ty}")));
        }
        Ok(Some(match source {
            Source::Varying(clock @ (Special::Clock | Special::GlobalTimer)) => {
                self.derive(Opcode::Special(clock), Type::U64, &[])
            }
            Source::Varying(special) => {
                let value = self.derive(Opcode::Special(special), Type::U32, &[]);
                self.widened(value, ty)
            }
            Source::High(clock) => {
                let time = self.derive(Opcode::Special(clock), Type::U64, &[]);
                self.value(Op::Shr, Type::U64, &[time, Operand::word(32)])
            }
            Source::Uniform(uniform) if ty == Type::Pred => {
                self.compare(Compare::Ne, Type::U32, Operand::Uniform(uniform), Operand::word(0))
            }
            Source::Uniform(uniform) => Operand::Uniform(uniform),
            Source::Constant(value) => Operand::Imm(ty, value.into()),
        }))
    }

    pub(super) fn compare(&mut self, compare: Compare, ty: Type, a: Operand, b: Operand) -> Operand {
        self.value(Op::Setp { compare, combine: None, pair: false }, ty, &[a, b])
    }
}
