//! Tensor maps.

use heddle_ptx::tensor::{ElementType, TensorMap, TensorShape, Traversal};

use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Word};

/// In the order of `CUtensorMapDataType`.
const ELEMENTS: [ElementType; 13] = {
    use ElementType::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz]
};
const MAP_ALIGNMENT: u64 = 64;

/// The arguments that both kinds of map take.
struct Tensor {
    element: u32,
    rank: u32,
    address: u64,
    sizes: Array<u64>,
    strides: Array<u64>,
    steps: Array<u32>,
    /// The interleave, the swizzle, the L2 promotion and the fill.
    options: [u32; 4],
}

impl Tensor {
    fn rank(&self) -> Result<usize> {
        require((1..=5).contains(&self.rank)).map(|()| self.rank as usize)
    }

    fn encode(&self, map: Word, traversal: Traversal<'_>) -> Result {
        let (rank, [interleave, swizzle, promotion, fill]) = (self.rank()?, self.options);
        require(map.bits().is_multiple_of(MAP_ALIGNMENT) && promotion <= 3 && fill <= 1)?;
        let shape = TensorShape {
            address: self.address,
            element: *ELEMENTS.get(self.element as usize).ok_or(Code::InvalidValue)?,
            sizes: &self.sizes.read(rank)?,
            strides: &self.strides.read(rank - 1)?,
            steps: &self.steps.read(rank)?,
            traversal,
            interleave,
            swizzle,
            nan_fill: fill == 1,
        };
        map.output().set(
            TensorMap::new(&shape)
                .map_err(|rule| Code::InvalidValue.because(format!("a tensor map was refused: {rule}")))?,
        )
    }
}

entry_points! {
    fn cuTensorMapEncodeTiled(
        _call, map: Word, element: u32, rank: u32, address: u64, sizes: Array<u64>, strides: Array<u64>,
        box_sizes: Array<u32>, steps: Array<u32>, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
    ) {
        let tensor =
            Tensor { element, rank, address, sizes, strides, steps, options: [interleave, swizzle, promotion, fill] };
        tensor.encode(map, Traversal::Tiled(&box_sizes.read(tensor.rank()?)?))
    }
    fn cuTensorMapEncodeIm2col(
        _call, map: Word, element: u32, rank: u32, address: u64, sizes: Array<u64>, strides: Array<u64>,
        lower: Array<i32>, upper: Array<i32>, channels: u32, pixels: u32, steps: Array<u32>, interleave: u32,
        swizzle: u32, promotion: u32, fill: u32,
    ) {
        let tensor =
            Tensor { element, rank, address, sizes, strides, steps, options: [interleave, swizzle, promotion, fill] };
        let spatial = tensor.rank()?.saturating_sub(2);
        let (lower_corner, upper_corner) = (&lower.read(spatial)?, &upper.read(spatial)?);
        tensor.encode(map, Traversal::Im2col { lower_corner, upper_corner, channels, pixels })
    }
    fn cuTensorMapReplaceAddress(_call, map: Word, address: u64) {
        require(map.bits().is_multiple_of(MAP_ALIGNMENT) && address.is_multiple_of(16))?;
        let mut changed: TensorMap = map.input().get()?;
        changed.address = address;
        map.output().set(changed)
    }
}
