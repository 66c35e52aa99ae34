//! The 128 bytes that describe a tensor to the copy engine, and the rows that one copy moves.

use bytemuck::{Pod, Zeroable};

use crate::syntax::Type;

const MAX_RANK: usize = 5;

/// The type of a tensor's elements, numbered as `tensormap.replace` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "PTX's own names")]
pub enum ElementType {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    Bf16,
    Tf32,
    Tf32Ftz,
}

impl ElementType {
    const ALL: [Self; 13] = {
        use ElementType::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, Bf16, Tf32, Tf32Ftz]
    };

    /// The type of a reduction, in which `.f32` flushes subnormals and `.tf32` keeps them.
    pub(super) fn reduced_as(self) -> Type {
        if matches!(self, Self::F32 | Self::Tf32) { Type::TF32 } else { self.scalar() }
    }

    pub(super) fn scalar(self) -> Type {
        match self {
            Self::U8 => Type::U8,
            Self::U16 => Type::U16,
            Self::U32 => Type::U32,
            Self::S32 => Type::S32,
            Self::U64 => Type::U64,
            Self::S64 => Type::S64,
            Self::F16 => Type::F16,
            Self::Bf16 => Type::BF16,
            Self::F32 | Self::F32Ftz | Self::Tf32 | Self::Tf32Ftz => Type::F32,
            Self::F64 => Type::F64,
        }
    }
}

/// What one copy takes from a tensor.
#[derive(Clone, Copy, Debug)]
pub enum Traversal<'a> {
    /// A box of this size.
    Tiled(&'a [u32]),
    /// The same channels of consecutive pixels.
    Im2col {
        /// For each spatial dimension, the first pixel.
        lower_corner: &'a [i32],
        /// For each spatial dimension, the last pixel, counted from the tensor's last.
        upper_corner: &'a [i32],
        /// The elements of each pixel.
        channels: u32,
        /// The pixels.
        pixels: u32,
    },
}

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`. Dimensions are innermost first.
#[derive(Clone, Copy, Debug)]
pub struct TensorShape<'a> {
    /// The first element's address.
    pub address: u64,
    /// The type of the elements.
    pub element: ElementType,
    /// The size of each dimension.
    pub sizes: &'a [u64],
    /// The bytes from one index to the next, for each dimension but the first.
    pub strides: &'a [u64],
    /// The step of a copy along each dimension.
    pub steps: &'a [u32],
    /// What a copy takes.
    pub traversal: Traversal<'a>,
    /// 0, or 1 or 2 for channels interleaved in groups of 16 or 32 bytes.
    pub interleave: u32,
    /// 0, or 1 to 3 for a swizzle over 32, 64 or 128 bytes.
    pub swizzle: u32,
    /// Whether what lies outside reads as NaN, not zero.
    pub nan_fill: bool,
}

/// A tensor map as it lies in memory. Programs treat it as opaque, so the layout is heddle's own. Counts are stored
/// less one, as a map that a kernel builds from zeros needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct TensorMap {
    /// The first element's address.
    pub address: u64,
    pub(super) strides: [u64; MAX_RANK - 1],
    pub(super) last_index: [u32; MAX_RANK],
    pub(super) last_in_box: [u8; MAX_RANK],
    pub(super) skipped: [u8; MAX_RANK],
    pub(super) last_dimension: u8,
    pub(super) element: u8,
    pub(super) interleave: u8,
    pub(super) swizzle: u8,
    pub(super) nan_fill: u8,
    is_im2col: u8,
    last_pixel: u16,
    lower_corner: [i16; MAX_RANK - 2],
    upper_corner: [i16; MAX_RANK - 2],
    unused: [u8; 38],
}

fn require(condition: bool, rule: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(rule) }
}

impl TensorMap {
    /// Encodes a shape, or gives the rule that it breaks.
    pub fn new(shape: &TensorShape<'_>) -> Result<Self, &'static str> {
        let TensorShape { address, element, sizes, strides, steps, interleave, swizzle, .. } = *shape;
        let is_im2col = matches!(shape.traversal, Traversal::Im2col { .. });
        let (least_rank, alignment) =
            (if is_im2col || interleave != 0 { 3 } else { 1 }, if interleave == 2 { 32 } else { 16 });
        require((least_rank..=MAX_RANK).contains(&sizes.len()), "the rank is out of range")?;
        require(strides.len() + 1 == sizes.len() && steps.len() == sizes.len(), "the dimensions don't agree")?;
        require(interleave <= 2 && swizzle <= 3 && (interleave != 2 || swizzle == 1), "no such layout")?;
        require(address.is_multiple_of(alignment), "the address is misaligned")?;
        require(sizes.iter().all(|size| (1..=1 << 32).contains(size)), "a size is out of range")?;
        require(
            strides.iter().all(|stride| stride.is_multiple_of(alignment) && *stride < 1 << 40),
            "a stride is invalid",
        )?;
        require(steps.iter().all(|step| (1..=8).contains(step)), "an element stride is out of range")?;
        require(!shape.nan_fill || element.scalar().is_float(), "only floats can be filled with NaN")?;

        let mut map = Self { address, last_dimension: strides.len() as u8, ..Self::zeroed() };
        (map.element, map.interleave, map.swizzle) = (element as u8, interleave as u8, swizzle as u8);
        (map.nan_fill, map.is_im2col) = (shape.nan_fill.into(), is_im2col.into());
        map.strides[..strides.len()].copy_from_slice(strides);
        for (axis, (size, step)) in sizes.iter().zip(steps).enumerate() {
            (map.last_index[axis], map.skipped[axis]) = ((size - 1) as u32, (step - 1) as u8);
        }
        map.set_traversal(shape.traversal, sizes)?;
        let row_bytes = (u32::from(map.last_in_box[0]) + 1) * element.scalar().bytes();
        require(row_bytes.is_multiple_of(16), "a row of the box is not a multiple of 16 bytes")?;
        require(interleave != 0 || swizzle == 0 || row_bytes <= 16 << swizzle, "a row is wider than the swizzle")?;
        require(u64::from(row_bytes) * map.row_count() <= 228 << 10, "the box is larger than shared memory")?;
        Ok(map)
    }

    fn set_traversal(&mut self, traversal: Traversal<'_>, sizes: &[u64]) -> Result<(), &'static str> {
        let last = |count: u32| u8::try_from(count.wrapping_sub(1)).map_err(|_| "the box's size is out of range");
        match traversal {
            Traversal::Tiled(counts) => {
                require(counts.len() == sizes.len(), "the dimensions don't agree")?;
                for (field, &count) in self.last_in_box.iter_mut().zip(counts) {
                    *field = last(count)?;
                }
            }
            Traversal::Im2col { lower_corner, upper_corner, channels, pixels } => {
                require((1..=1024).contains(&pixels), "the number of pixels is out of range")?;
                (self.last_in_box[0], self.last_pixel) = (last(channels)?, (pixels - 1) as u16);
                let limit = 1 << (16 / (sizes.len() - 2) - 1);
                for (axis, (&lower, &upper)) in lower_corner.iter().zip(upper_corner).enumerate().take(sizes.len() - 2)
                {
                    require(
                        [lower, upper].iter().all(|corner| (-limit..limit).contains(corner)),
                        "a corner is out of range",
                    )?;
                    require(sizes[axis + 1] as i64 + i64::from(upper - lower) > 0, "the corners enclose nothing")?;
                    (self.lower_corner[axis], self.upper_corner[axis]) = (lower as i16, upper as i16);
                }
            }
        }
        Ok(())
    }

    /// The type of the elements, if the map is one for a copy of this rank and mode.
    pub(super) fn check(&self, rank: usize, is_im2col: bool) -> Result<ElementType, &'static str> {
        require(usize::from(self.last_dimension) + 1 == rank, "the tensor map has another rank")?;
        require(self.is_im2col == u8::from(is_im2col), "the tensor map is for another mode")?;
        require(self.swizzle <= 3 && self.interleave <= 2 && self.row_count() < 1 << 14, "the tensor map is invalid")?;
        ElementType::ALL.get(usize::from(self.element)).copied().ok_or("the tensor map has an unknown type")
    }

    fn step(&self, axis: usize) -> i64 {
        i64::from(self.skipped[axis]) + 1
    }

    /// How many indices a box has along an outer dimension. An interleaved box takes one group of channels.
    fn extent(&self, axis: usize) -> i64 {
        let is_channel_groups = self.interleave != 0 && axis + 1 == usize::from(self.last_dimension);
        if is_channel_groups { 1 } else { i64::from(self.last_in_box[axis]) / self.step(axis) + 1 }
    }

    pub(super) fn row_count(&self) -> u64 {
        match self.is_im2col {
            0 => (1..=self.last_dimension.into()).map(|axis| self.extent(axis) as u64).product(),
            _ => u64::from(self.last_pixel) + 1,
        }
    }

    /// For each row of a copy that starts at `origin`, the address of its index 0; `None` if it is outside.
    pub(super) fn rows(&self, origin: [i64; MAX_RANK], offsets: [i64; MAX_RANK]) -> impl Iterator<Item = Option<u64>> {
        let outer = 1..=usize::from(self.last_dimension);
        // The first and last index along each dimension, between which it wraps around.
        let bounds = move |axis: usize| match self.is_im2col {
            0 => (origin[axis], origin[axis] + (self.extent(axis) - 1) * self.step(axis)),
            _ if axis == usize::from(self.last_dimension) => (0, i64::MAX),
            _ => (
                self.lower_corner[axis - 1].into(),
                i64::from(self.last_index[axis]) + i64::from(self.upper_corner[axis - 1]),
            ),
        };
        let mut at = origin;
        (0..self.row_count()).map(move |_| {
            let address = outer.clone().try_fold(self.address, |address, axis| {
                let index =
                    u32::try_from(at[axis] + offsets[axis]).ok().filter(|&index| index <= self.last_index[axis])?;
                Some(address.wrapping_add(self.strides[axis - 1].wrapping_mul(index.into())))
            });
            for axis in outer.clone() {
                let (first, last) = bounds(axis);
                at[axis] += self.step(axis);
                if at[axis] <= last {
                    break;
                }
                at[axis] = first;
            }
            address
        })
    }
}
