//! Arrays and mipmapped arrays.

use heddle_ptx::texture::{Image, Level, Shape};

use super::TexelFormat;
use crate::driver::{ContextId, Host, State};
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource};
use crate::memory::{ArrayLayout, Source};

pub(crate) type ArrayId = Handle<Array>;

pub(crate) struct Array {
    pub context: ContextId,
    pub shape: ArrayShape,
    pub role: Role,
    pub image: Image,
    /// What it takes of the device's memory.
    pub bytes: u64,
    /// The array that stands for each level, if it is mipmapped.
    pub levels: Vec<ArrayId>,
}

impl Resource for Array {
    const KIND: Kind = Kind::Array;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    Mipmapped,
    /// One level of a mipmapped array, which owns its memory.
    Level,
}

/// An array as the program described it.
#[derive(Clone, Copy)]
pub(crate) struct ArrayShape {
    /// Zero for the dimensions that it lacks.
    pub extent: [u64; 3],
    pub format: TexelFormat,
    pub flags: u32,
}

const LAYERED: u32 = 1;
const CUBEMAP: u32 = 4;
const GATHER: u32 = 8;
/// Sparse, and with deferred mapping.
const WITHOUT_MEMORY: u32 = 0xc0;
const ALL_FLAGS: u32 = 0x1ff;

impl ArrayShape {
    /// Checks the extent against the flags and the H100's limits.
    fn checked(&self) -> Result<(Shape, [u32; 3])> {
        let [width, height, depth] = self.extent;
        let has = |flag: u32| self.flags & flag != 0;
        let within = |limits: [u64; 3]| self.extent.iter().zip(limits).all(|(&size, limit)| size <= limit);
        let (shape, fits) = match (has(CUBEMAP), has(LAYERED)) {
            (true, is_layered) => {
                let has_faces = if is_layered { depth > 0 && depth.is_multiple_of(6) } else { depth == 6 };
                (Shape::Cubemap, has_faces && width == height && within([32768, 32768, 6 * 2046]))
            }
            (false, true) => (Shape::Layered, depth > 0 && within([32768, 32768, 2048])),
            _ if depth > 0 => (Shape::Array, height > 0 && (within([16384; 3]) || within([8192, 8192, 32768]))),
            _ => (Shape::Array, within([131_072, 65536, 0])),
        };
        require(
            fits && width > 0 && self.flags <= ALL_FLAGS && (!has(GATHER) || (height > 0 && within([32768, 32768, 0]))),
        )?;
        if has(WITHOUT_MEMORY) {
            return Err(Code::NotSupported.because("sparse arrays and deferred mapping are not supported").fatal());
        }
        Ok((shape, self.extent.map(|size| size.max(1) as u32)))
    }

    fn of_level(self, level: &Level) -> Self {
        Self { extent: [0, 1, 2].map(|axis| self.extent[axis].min(level.size[axis].into())), ..self }
    }
}

impl State {
    /// Makes an array, which is mipmapped if it is given `levels`. Too many or too few become the nearest possible.
    pub(crate) fn create_array(
        &mut self,
        context: ContextId,
        shape: ArrayShape,
        levels: Option<u32>,
    ) -> Result<ArrayId> {
        let (kind, size) = shape.checked()?;
        let longest = size[0].max(size[1]).max(if kind == Shape::Array { size[2] } else { 1 });
        let count = levels.unwrap_or(1).clamp(1, longest.ilog2() + 1);
        let lay_out = |address| Image::array(shape.format.layout, kind, size, count, address);
        let (image, bytes) = lay_out(self.allocate(context, Source::Device, lay_out(0).1)?);
        let role = if levels.is_some() { Role::Mipmapped } else { Role::Plain };
        let levels = image.levels.iter().filter(|_| role == Role::Mipmapped).map(|level| {
            let (shape, image) = (shape.of_level(level), Image { levels: vec![*level], ..image });
            self.textures.arrays.insert(Array {
                context,
                shape,
                role: Role::Level,
                image,
                bytes: 0,
                levels: Vec::new(),
            })
        });
        let levels = levels.collect();
        Ok(self.textures.arrays.insert(Array { context, shape, role, image, bytes, levels }))
    }

    /// An array that is mipmapped, or not, as expected.
    pub(crate) fn array(&self, id: ArrayId, is_mipmapped: bool) -> Result<&Array> {
        let array = self.textures.arrays.get(id)?;
        Code::InvalidHandle.unless((array.role == Role::Mipmapped) == is_mipmapped).map(|()| array)
    }

    /// How the array with this handle lies in memory.
    pub(crate) fn array_layout(&self, handle: u64) -> Result<ArrayLayout> {
        let image = &self.array(ArrayId::from_bits(handle), false)?.image;
        let Level { address, size, pitch } = image.levels[0];
        Ok(ArrayLayout { address, element_bytes: image.format.bytes().into(), size: size.map(u64::from), pitch })
    }
}

impl Host<'_> {
    /// Waits for the work that could use an array, and frees it.
    pub(crate) fn destroy_array(&mut self, id: ArrayId, role: Role) -> Result {
        let array = self.textures.arrays.get(id)?;
        let address = Code::InvalidHandle.unless(array.role == role).map(|()| array.image.levels[0].address)?;
        self.free(address, |source| source == Source::Device)?;
        let levels = self.textures.arrays.remove(id)?.levels;
        levels.into_iter().try_for_each(|level| self.textures.arrays.remove(level).map(drop))
    }
}
