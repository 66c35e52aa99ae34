//! `tex` and `tld4`.

use super::filter::{Blend, Encoding};
use super::footprint::{Levels, Pick, Points, Tap, WHOLE};
use super::geometry::{Geometry, HANDLE, LAYER, SAMPLER, X, leading};
use super::texel::{Channels, Texels};
use super::{Binding, Filter, Image, Lanes, Sampler, Shape, binding, cube, each, mask_of, plain};
use crate::exec::{Trap, WarpView};
use crate::ir::{Effects, Extension, Opcode, Operand};
use crate::isa::{Form, LANES, Op, Rounding, Row, SimdLevel};
use crate::lower::Builder;
use crate::machine::{LaneMask, MachineOp, MachineReg, Unit};
use crate::syntax::Type;
use crate::syntax::ast::{self, Instruction};
use crate::{Error, Result};

/// Where the level of detail comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Detail {
    Base,
    Level,
    Gradients,
}

impl Detail {
    fn operands(self) -> usize {
        match self {
            Detail::Base => 0,
            Detail::Level => 1,
            Detail::Gradients => 6,
        }
    }
}

/// Reads a place, the operands of its [`Detail`] and any three offsets. Writes four channels.
#[derive(Debug)]
struct Fetch {
    geometry: Geometry,
    is_indexed: bool,
    detail: Detail,
    has_offsets: bool,
    /// Whether the sampler is another than the texture's own.
    has_sampler: bool,
    /// The channel that `tld4` takes from each of four texels.
    gathered: Option<usize>,
}

const DETAIL: usize = X + 3;

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let wrong = || Error::invalid(format!("the operands do not fit `{}`", instruction.mnemonic()));
    let (geometry, types) = (Geometry::of(instruction)?, instruction.types().collect::<Vec<_>>());
    let (&[result, coordinate], [to, place, rest @ ..]) = (&types[..], &instruction.operands[..]) else {
        return Err(wrong());
    };
    let (mut srcs, mut rest) = (geometry.place(builder, place)?, rest.iter());
    let mut push_vector = |srcs: &mut Vec<Operand>, vector, count, padded| -> Result<()> {
        srcs.extend(leading(builder, vector, count)?.into_iter().chain([Operand::word(0); 2]).take(padded));
        Ok(())
    };
    let detail = if instruction.has("grad") {
        Detail::Gradients
    } else if instruction.has("level") {
        Detail::Level
    } else {
        Detail::Base
    };
    match detail {
        Detail::Base => {}
        Detail::Level => push_vector(&mut srcs, rest.next().ok_or_else(wrong)?, 1, 1)?,
        Detail::Gradients => {
            (0..2).try_for_each(|_| push_vector(&mut srcs, rest.next().ok_or_else(wrong)?, geometry.dimensions, 3))?
        }
    }
    // A last scalar is a depth to compare with, which does nothing to CUDA's formats.
    let offsets = rest.next().filter(|operand| matches!(operand, ast::Operand::Vector(_)));
    offsets.map(|offsets| push_vector(&mut srcs, offsets, geometry.dimensions, 3)).transpose()?;
    let gathered = ["r", "g", "b", "a"].iter().position(|channel| instruction.has(channel));
    let fetch = Fetch {
        geometry,
        is_indexed: coordinate != Type::F32,
        detail,
        has_offsets: offsets.is_some(),
        has_sampler: srcs[HANDLE] != srcs[SAMPLER],
        gathered,
    };

    let to = match to {
        ast::Operand::Pair(to, is_resident) => {
            let is_resident = builder.destination(is_resident, Type::Pred)?;
            builder.compute(Op::Mov, Type::Pred, is_resident, &[Operand::Imm(Type::Pred, 1)]);
            to
        }
        _ => to,
    };
    let dsts = builder.destinations(to, if result == Type::F16 { Type::B16 } else { Type::B32 })?;
    if dsts.len() != if result == Type::F16x2 { 2 } else { 4 } {
        return Err(wrong());
    }
    if result.element() != Type::F16 {
        builder.extension(fetch, dsts, srcs);
        return Ok(());
    }
    let channels = [(); 4].map(|()| builder.temporary(Type::F32));
    builder.extension(fetch, channels, srcs);
    let narrow = Form { rounding: Rounding::Nearest, ..Form::new(Op::Cvt(Type::F32), result) };
    for (&dst, channels) in dsts.iter().zip(channels.chunks(4 / dsts.len())) {
        builder.emit(Opcode::Compute(narrow), [dst], channels.iter().rev().map(|&channel| channel.into()));
    }
    Ok(())
}

impl Extension for Fetch {
    /// Textures don't see a kernel's own stores, so a fetch can move past them.
    fn effects(&self) -> Effects {
        Effects::NONE
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let mnemonic = match self {
            Fetch { gathered: Some(_), .. } => "TLD4",
            Fetch { is_indexed: true, .. } => "TLD",
            Fetch { detail: Detail::Gradients, .. } => "TXD",
            _ => "TEX",
        };
        vec![MachineOp::new(mnemonic, Unit::Memory, writes.iter().copied(), reads.iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let is_flat = self.geometry.dimensions < 3 && !self.geometry.is_layered;
        let is_plain = is_flat && self.detail == Detail::Base && !self.has_offsets && self.gathered.is_none();
        let level = SimdLevel::best();
        if is_plain
            && level
                .run(
                    #[inline(always)]
                    || self.execute_plainly(warp),
                )
                .is_some()
        {
            return Ok(());
        }
        level.run(
            #[inline(always)]
            || self.execute_generally(warp),
        )
    }
}

/// The lanes in which a 64-bit source is the same as in `lane`.
#[inline(always)]
fn agreeing(warp: &WarpView<'_, '_>, source: usize, lane: usize) -> LaneMask {
    let (Row(low), Row(high)) = (warp.source_word(source, 0), warp.source_word(source, 1));
    mask_of(|other| (low[other] == low[lane]) & (high[other] == high[lane]))
}

impl Fetch {
    #[inline(always)]
    fn execute_plainly(&self, warp: &mut WarpView<'_, '_>) -> Option<()> {
        let first = warp.lanes().trailing_zeros() as usize;
        let handle = warp.source_u64(HANDLE, first);
        if self.has_sampler || warp.lanes() & !agreeing(warp, HANDLE, first) != 0 {
            return None;
        }
        let Binding { image, sampler } = warp.info().textures.get(handle)?;
        let texels = Texels::new(warp.memory(), image, sampler.as_ref()?, warp.lanes());
        plain::fetch(warp, &texels, X, self.pick(image, texels.sampler))
    }

    #[inline(always)]
    fn execute_generally(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let (mut results, mut left) = ([Row::default(); 4], warp.lanes());
        // Lanes nearly always agree on the texture, and then this runs once.
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let lanes = left & agreeing(warp, HANDLE, first) & agreeing(warp, SAMPLER, first);
            let (image, mut sampler) =
                (&binding(warp, HANDLE, first)?.image, binding(warp, SAMPLER, first)?.sampler.unwrap_or_default());
            if self.pick(image, &sampler) == Pick::Index {
                sampler.border = [0; 4];
            }
            let texels = Texels::new(warp.memory(), image, &sampler, lanes);
            for (result, values) in results.iter_mut().zip(&self.sample(warp, &texels)?) {
                result.merge(&Row(*values), if lanes == warp.lanes() { u32::MAX } else { lanes });
            }
            left &= !lanes;
        }
        results.iter().enumerate().for_each(|(index, result)| warp.set(index, result));
        Ok(())
    }

    #[inline(always)]
    fn pick(&self, image: &Image, sampler: &Sampler) -> Pick {
        match sampler.filter {
            _ if self.is_indexed || image.shape == Shape::Buffer => Pick::Index,
            Filter::Point if self.gathered.is_none() => Pick::Nearest,
            _ => Pick::Linear,
        }
    }

    #[inline(always)]
    fn sample(&self, warp: &mut WarpView<'_, '_>, texels: &Texels<'_>) -> Result<Channels, Trap> {
        let Texels { image, sampler, .. } = *texels;
        let (points, channels) = (self.points(warp, image, sampler), usize::from(image.format.channels));
        let encoding = |channel| Encoding::of(image.format, sampler, channel);
        let detail =
            (self.detail != Detail::Base && image.levels.len() > 1).then(|| self.level_of_detail(warp, image, sampler));
        let blends_levels = detail.is_some() && sampler.level_filter == Filter::Linear && !self.is_indexed;
        let (mut results, mut blends) = ([[0; LANES]; 4], [Blend::EMPTY; 4]);

        for upper in 0..=i32::from(blends_levels) {
            let numbers = detail
                .map(|detail| each(|lane| (detail[lane] + if blends_levels { upper * WHOLE } else { WHOLE / 2 }) >> 8));
            let levels = Levels::new(image, numbers.as_ref());
            let weight = match detail.filter(|_| blends_levels) {
                Some(detail) => each(|lane| if upper == 1 { detail[lane] & 255 } else { WHOLE - (detail[lane] & 255) }),
                None => [WHOLE; LANES],
            };
            if points.pick != Pick::Linear {
                let tap = points.nearest(image, &levels, &weight);
                let texel = texels.read(warp, &levels, &tap)?;
                if !blends_levels {
                    (0..channels).for_each(|channel| results[channel] = encoding(channel).values(&texel[channel]));
                    return Ok(results);
                }
                (0..channels).for_each(|channel| blends[channel].add(encoding(channel), &[tap], &[texel], channel));
                continue;
            }
            let around = points.around(image, &levels);
            for plane in 0..around.planes() {
                let mut taps: [Tap; 4] = around.taps(plane, &weight);
                let mut quad = [[[0; LANES]; 4]; 4];
                for (tap, texel) in taps.iter_mut().zip(&mut quad) {
                    if self.gathered.is_some() {
                        tap.lanes = u32::MAX;
                    }
                    *texel = texels.read(warp, &levels, tap)?;
                }
                if let Some(channel) = self.gathered {
                    return Ok([2, 3, 1, 0].map(|tap| encoding(channel).values(&quad[tap][channel])));
                }
                for (channel, blend) in blends.iter_mut().enumerate().take(channels) {
                    blend.add(encoding(channel), &taps, &quad, channel);
                }
            }
        }
        for (channel, result) in results.iter_mut().enumerate().take(channels) {
            *result = blends[channel].finish(encoding(channel));
        }
        Ok(results)
    }

    #[inline(always)]
    fn points<'s>(&self, warp: &WarpView<'_, '_>, image: &Image, sampler: &'s Sampler) -> Points<'s> {
        let three = |first: usize| [warp.source(first).0, warp.source(first + 1).0, warp.source(first + 2).0];
        let (mut coordinates, Row(layer)) = (three(X), warp.source(LAYER));
        let faces = if self.geometry.is_cube { 6 } else { 1 };
        let last_slice = image.levels[0].size[2] - 1;
        let mut slice = each(|lane| (layer[lane].min(last_slice / faces) * faces) as i32);
        for lane in 0..if self.geometry.is_cube { LANES } else { 0 } {
            let direction = coordinates.each_ref().map(|bits| f32::from_bits(bits[lane]));
            let face = cube::face_of(direction);
            let [across, down, out] = cube::on_face(face, direction);
            let scaled = |value: f32| (value * out.recip()).mul_add(0.5, 0.5).to_bits();
            (coordinates[0][lane], coordinates[1][lane]) = (scaled(across), scaled(down));
            slice[lane] = (slice[lane] + face as i32).min(last_slice as i32);
        }
        let is_volume = self.geometry.dimensions == 3 && !self.geometry.is_cube && image.shape == Shape::Array;
        let offsets = self.has_offsets.then(|| three(DETAIL + self.detail.operands()));
        Points { sampler, pick: self.pick(image, sampler), coordinates, offsets, slice: (!is_volume).then_some(slice) }
    }

    /// In 256ths of a level.
    fn level_of_detail(&self, warp: &WarpView<'_, '_>, image: &Image, sampler: &Sampler) -> Lanes<i32> {
        let fixed = |level: f32| (level.clamp(-64.0, 64.0) * WHOLE as f32) as i32;
        let ([least, most], last) = (sampler.level_clamp.map(fixed), (image.levels.len() as i32 - 1) * WHOLE);
        each(|lane| {
            let float = |source: usize| f32::from_bits(warp.source(source).0[lane]);
            let vector = |first: usize| [first, first + 1, first + 2].map(float);
            let level = match self.detail {
                Detail::Gradients => self.level_of_gradients(vector(X), [vector(DETAIL), vector(DETAIL + 3)], image),
                _ if self.is_indexed => return (warp.source(DETAIL).0[lane].min(64) as i32 * WHOLE).min(last),
                _ => float(DETAIL),
            };
            (fixed(level) + fixed(sampler.level_bias)).min(most).max(least).clamp(0, last)
        })
    }

    /// The hardware estimates the longest axis of the footprint from its sides and its diagonals.
    fn level_of_gradients(&self, point: [f32; 3], gradients: [[f32; 3]; 2], image: &Image) -> f32 {
        let [dx, dy] = gradients.map(|mut gradient| {
            if self.geometry.is_cube {
                let [point, change] = [point, gradient].map(|vector| cube::on_face(cube::face_of(point), vector));
                gradient = [0, 1, 2].map(|axis| 0.5 * (change[axis] - point[axis] * change[2] / point[2]) / point[2]);
            }
            [0, 1, 2].map(|axis| gradient[axis] * image.levels[0].size[axis] as f32)
        });
        let length = |vector: [f32; 3]| {
            let mut sizes = vector.map(f32::abs);
            sizes.sort_by(f32::total_cmp);
            sizes[2] + sizes[1] * (11.0 / 32.0) + sizes[0] * 0.25
        };
        let diagonal = |sign: f32| length([0, 1, 2].map(|axis| dx[axis] + sign * dy[axis])) * (11.0 / 16.0);
        length(dx).max(length(dy)).max(diagonal(1.0)).max(diagonal(-1.0)).log2()
    }
}
