//! Which texels a warp's samples take, and with what weights. The fixed-point rules are those measured on Hopper.

use super::{AddressMode, Image, Lanes, Sampler, Shape, cube, each, mask_of};
use crate::isa::LANES;
use crate::machine::LaneMask;

/// The weights of a sample add up to this.
pub(super) const WHOLE: i32 = 256;

/// The level that each lane samples.
pub(super) struct Levels {
    pub size: [Lanes<i32>; 3],
    pub pitch: Lanes<u32>,
    /// From the first level's address.
    pub offset: Lanes<u64>,
}

impl Levels {
    #[inline(always)]
    pub fn new(image: &Image, numbers: Option<&Lanes<i32>>) -> Self {
        let first = &image.levels[0];
        let size = first.size.map(|size| [size as i32; LANES]);
        let mut levels = Levels { size, pitch: [first.pitch as u32; LANES], offset: [0; LANES] };
        for (lane, &number) in numbers.into_iter().flatten().enumerate() {
            let level = &image.levels[(number as usize).min(image.levels.len() - 1)];
            (0..3).for_each(|axis| levels.size[axis][lane] = level.size[axis] as i32);
            (levels.pitch[lane], levels.offset[lane]) = (level.pitch as u32, level.address.wrapping_sub(first.address));
        }
        levels
    }
}

/// One texel for each lane. An index of -1 stands for the border.
#[derive(Clone, Copy)]
pub(super) struct Tap {
    pub at: [Lanes<i32>; 3],
    pub weight: Lanes<i32>,
    /// The lanes that read it. A weight that was rounded to nothing still lets an infinity or a NaN through.
    pub lanes: LaneMask,
}

/// How coordinates pick texels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pick {
    /// They are integers.
    Index,
    /// The texel that holds the point.
    Nearest,
    /// The texels around the point, weighted.
    Linear,
}

/// Where a warp samples.
pub(super) struct Points<'a> {
    pub sampler: &'a Sampler,
    pub pick: Pick,
    /// The bits of each coordinate.
    pub coordinates: [Lanes<u32>; 3],
    /// Texels added to them.
    pub offsets: Option<[Lanes<u32>; 3]>,
    /// The layer or face, if z is not a coordinate.
    pub slice: Option<Lanes<i32>>,
}

/// The texels on either side of a coordinate, and the weight of the high one.
struct Sides {
    index: [Lanes<i32>; 2],
    fraction: Lanes<i32>,
}

/// The texels that a linear filter blends.
pub(super) struct Around<'l> {
    x: Sides,
    y: Sides,
    z: Sides,
    is_volume: bool,
    /// The size of a face, if texels can lie over a cubemap's edges.
    seamless_side: Option<&'l Lanes<i32>>,
}

impl Around<'_> {
    #[inline(always)]
    pub fn planes(&self) -> usize {
        1 + usize::from(self.is_volume)
    }

    /// The texels of one plane with their shares of `weight`: low x before high, low y before high.
    #[inline(always)]
    pub fn taps(&self, plane: usize, weight: &Lanes<i32>) -> [Tap; 4] {
        let Self { x, y, z, .. } = self;
        let near = each(|lane| part(weight[lane], WHOLE - z.fraction[lane]));
        let total = if plane == 0 { near } else { each(|lane| weight[lane] - near[lane]) };
        let weights = split_weight(&total, &x.fraction, &y.fraction);
        let high = |sides: &Sides| [u32::MAX, mask_of(|lane| sides.fraction[lane] != 0)];
        let (in_plane, in_column, in_row) = (mask_of(|lane| total[lane] != 0), high(x), high(y));
        let tap = |i: usize, j: usize| Tap {
            at: [x.index[i], y.index[j], z.index[plane]],
            weight: weights[i + 2 * j],
            lanes: in_plane & in_column[i] & in_row[j],
        };
        let mut taps = [tap(0, 0), tap(1, 0), tap(0, 1), tap(1, 1)];
        if let Some(side) = self.seamless_side {
            fold_over_edges(&mut taps, side);
        }
        taps
    }
}

impl Points<'_> {
    /// The nearest texel, with all of `weight`.
    #[inline(always)]
    pub fn nearest(&self, image: &Image, levels: &Levels, weight: &Lanes<i32>) -> Tap {
        let mut tap =
            Tap { at: [self.slice.unwrap_or_default(); 3], weight: *weight, lanes: mask_of(|lane| weight[lane] != 0) };
        for axis in 0..if self.slice.is_some() { 2 } else { 3 } {
            tap.at[axis] = self.sides(image, levels, axis).index[0];
        }
        tap
    }

    /// The texels around each point.
    #[inline(always)]
    pub fn around<'l>(&self, image: &Image, levels: &'l Levels) -> Around<'l> {
        let z = match self.slice {
            Some(slice) => Sides { index: [slice; 2], fraction: [0; LANES] },
            None => self.sides(image, levels, 2),
        };
        let (x, y) = (self.sides(image, levels, 0), self.sides(image, levels, 1));
        Around {
            x,
            y,
            z,
            is_volume: self.slice.is_none(),
            seamless_side: self.is_seamless(image).then_some(&levels.size[0]),
        }
    }

    fn is_seamless(&self, image: &Image) -> bool {
        image.shape == Shape::Cubemap && self.sampler.seamless_cubemap && self.pick == Pick::Linear
    }

    #[inline(always)]
    fn sides(&self, image: &Image, levels: &Levels, axis: usize) -> Sides {
        let (size, bits) = (&levels.size[axis], &self.coordinates[axis]);
        let is_normalized = self.sampler.is_normalized_for(image);
        let mode = match self.pick {
            Pick::Index => AddressMode::Border,
            _ if self.is_seamless(image) => AddressMode::Clamp,
            _ => self.sampler.address_mode(axis, is_normalized),
        };
        let (mut low, mut fraction) = (each(|lane| (bits[lane] as i32).clamp(-FAR, FAR)), [0; LANES]);
        if self.pick != Pick::Index {
            let position = fixed_point(bits, size, is_normalized, mode, self.pick);
            (low, fraction) = (each(|lane| position[lane] >> 8), each(|lane| position[lane] & 255));
        }
        if let Some(offsets) = &self.offsets {
            low = each(|lane| low[lane] + ((offsets[axis][lane] as i32) << 28 >> 28));
        }
        if self.is_seamless(image) {
            return Sides { index: [low, each(|lane| low[lane] + 1)], fraction };
        }
        if mode == AddressMode::Clamp {
            fraction = each(|lane| if low[lane] >= 0 && low[lane] < size[lane] - 1 { fraction[lane] } else { 0 });
        }
        let high = if self.pick == Pick::Linear { address(&each(|lane| low[lane] + 1), size, mode) } else { low };
        Sides { index: [address(&low, size, mode), high], fraction }
    }
}

/// An index beyond every image.
const FAR: i32 = 1 << 30;

#[inline(always)]
fn part(weight: i32, fraction: i32) -> i32 {
    (weight * fraction + WHOLE / 2) >> 8
}

/// Shares out a weight among four texels: low x before high, low y before high.
#[inline(always)]
pub(super) fn split_weight(total: &Lanes<i32>, across: &Lanes<i32>, down: &Lanes<i32>) -> [Lanes<i32>; 4] {
    let right = each(|lane| part(total[lane], across[lane]));
    let top_left = each(|lane| part(total[lane] - right[lane], WHOLE - down[lane]));
    let bottom_right = each(|lane| part(right[lane], down[lane]));
    [
        top_left,
        each(|lane| right[lane] - bottom_right[lane]),
        each(|lane| total[lane] - right[lane] - top_left[lane]),
        bottom_right,
    ]
}

/// Coordinates in 256ths of a texel: rounded, from the first texel's centre if they are to be filtered, and else
/// rounded down, from its edge.
#[inline(always)]
pub(super) fn fixed_point(
    bits: &Lanes<u32>,
    size: &Lanes<i32>,
    is_normalized: bool,
    mode: AddressMode,
    pick: Pick,
) -> Lanes<i32> {
    const LIMIT: f32 = (1 << 22) as f32;
    let mut texels = each(|lane| {
        let value = f32::from_bits(bits[lane]);
        f64::from(if value.is_nan() { 0.0 } else { value.clamp(-LIMIT, LIMIT) })
    });
    if is_normalized {
        texels = match mode {
            AddressMode::Wrap | AddressMode::Mirror => each(|lane| texels[lane] - 2.0 * (texels[lane] * 0.5).floor()),
            _ => each(|lane| texels[lane].clamp(-16.0, 16.0)),
        };
        // A fraction is cut to 21 bits, or to as many more as tell the 256ths of a texel apart.
        texels = each(|lane| {
            let size = f64::from(size[lane]);
            let steps = f64::from_bits((size.max(8192.0).to_bits() - 1) >> 52 << 52) * 512.0;
            (texels[lane] * steps).floor() * (size / steps)
        });
    }
    let shift = if pick == Pick::Linear { -127.5 } else { 0.0 };
    each(|lane| to_integer((texels[lane] * 256.0 + shift).floor()))
}

/// The low 32 bits of a whole number, by an addition that leaves them in the mantissa. A cast isn't vectorised.
#[inline(always)]
fn to_integer(whole: f64) -> i32 {
    (whole + 1.5 * (1u64 << 52) as f64).to_bits() as i32
}

#[inline(always)]
fn address(index: &Lanes<i32>, size: &Lanes<i32>, mode: AddressMode) -> Lanes<i32> {
    let modulo = |index: i32, period: i32| index - period * to_integer((f64::from(index) / f64::from(period)).floor());
    match mode {
        AddressMode::Clamp => each(|lane| index[lane].min(size[lane] - 1).max(0)),
        AddressMode::Border => each(|lane| if (index[lane] as u32) < size[lane] as u32 { index[lane] } else { -1 }),
        AddressMode::Wrap => each(|lane| modulo(index[lane], size[lane])),
        AddressMode::Mirror => each(|lane| {
            let folded = modulo(index[lane], 2 * size[lane]);
            folded.min(2 * size[lane] - 1 - folded)
        }),
    }
}

/// Moves the texels that lie off a cubemap's face to its neighbours. Off a corner there is no texel, and the other
/// three share its weight.
fn fold_over_edges(taps: &mut [Tap; 4], sides: &Lanes<i32>) {
    for (lane, &side) in sides.iter().enumerate() {
        for index in 0..4 {
            let [x, y, slice] = [0, 1, 2].map(|axis| taps[index].at[axis][lane]);
            let off = [x, y].iter().filter(|index| !(0..side).contains(index)).count();
            if off == 2 {
                let weight = std::mem::take(&mut taps[index].weight[lane]);
                let third = (weight + 1) / 3;
                taps.iter_mut().for_each(|tap| tap.lanes |= 1 << lane);
                (1..4).for_each(|other| {
                    taps[index ^ other].weight[lane] += if other == 3 { weight - 2 * third } else { third }
                });
            }
            if off > 0 {
                let (face, x, y) = cube::over_the_edge(slice as u32 % 6, x, y, side);
                let at = &mut taps[index].at;
                (at[0][lane], at[1][lane], at[2][lane]) = (x, y, slice / 6 * 6 + face as i32);
            }
        }
    }
}
