//! Texels in device memory.

use serde::{Deserialize, Serialize};

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChannelKind {
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
    /// A half or a float.
    Float,
}

/// The layout of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    /// What each channel holds.
    pub kind: ChannelKind,
    /// 1, 2 or 4.
    pub channel_bytes: u8,
    /// 1, 2 or 4.
    pub channels: u8,
}

impl Format {
    /// The size of a texel.
    #[inline]
    pub fn bytes(self) -> u32 {
        u32::from(self.channel_bytes) * u32::from(self.channels)
    }
}

/// How an image is organised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// Linear memory, fetched by index.
    Buffer,
    /// Rows of linear memory.
    Pitched,
    /// An array of one, two or three dimensions.
    Array,
    /// An array whose depth counts layers.
    Layered,
    /// An array whose depth counts faces, six to a layer.
    Cubemap,
}

/// One level of detail: slices of rows of texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Level {
    /// The first texel's address.
    pub address: u64,
    /// Width, height and depth, each at least 1.
    pub size: [u32; 3],
    /// The bytes from one row to the next. Slices follow each other with no gap.
    pub pitch: u64,
}

/// The texels of a texture or a surface.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredImage")]
pub struct Image {
    /// The layout of a texel.
    pub format: Format,
    /// What the dimensions mean.
    pub shape: Shape,
    /// The levels of detail, largest first. There is at least one.
    pub levels: Vec<Level>,
}

/// An image from a file, not yet checked.
#[derive(Deserialize)]
#[serde(rename = "Image")]
struct StoredImage {
    format: Format,
    shape: Shape,
    levels: Vec<Level>,
}

impl TryFrom<StoredImage> for Image {
    type Error = &'static str;

    fn try_from(StoredImage { format, shape, levels }: StoredImage) -> Result<Self, Self::Error> {
        let least_bytes = if format.kind == ChannelKind::Float { 2 } else { 1 };
        if ![format.channels, format.channel_bytes].iter().all(|count| [1, 2, 4].contains(count))
            || format.channel_bytes < least_bytes
        {
            return Err("a texel has 1, 2 or 4 channels of 1, 2 or 4 bytes, and a float at least 2");
        }
        let is_valid = |Level { address, size, pitch }: &Level| {
            let sizes = if shape == Shape::Buffer { 0..=1 << 28 } else { 1..=1 << 17 };
            sizes.contains(&size[0])
                && size[1..].iter().all(|size| (1..=1 << 16).contains(size))
                && *pitch <= 1 << 21
                && *address < 1 << 60
        };
        if !(1..=18).contains(&levels.len()) || !levels.iter().all(is_valid) {
            return Err("an image has 1 to 18 levels, of sizes that CUDA allows");
        }
        Ok(Image { format, shape, levels })
    }
}

/// The hardware keeps arrays in tiles of so many bytes by so many rows.
const TILE_WIDTH: u64 = 64;
const TILE_ROWS: u64 = 8;

impl Image {
    /// Lays out an array from `address` on, and gives the bytes that it needs.
    pub fn array(format: Format, shape: Shape, mut size: [u32; 3], levels: u32, address: u64) -> (Image, u64) {
        let (mut image, mut bytes) = (Image { format, shape, levels: Vec::new() }, 0);
        for _ in 0..levels.max(1) {
            let pitch = (u64::from(size[0]) * u64::from(format.bytes())).next_multiple_of(TILE_WIDTH);
            image.levels.push(Level { address: address + bytes, size, pitch });
            bytes += pitch * (u64::from(size[1]) * u64::from(size[2])).next_multiple_of(TILE_ROWS);
            size.iter_mut().take(if shape == Shape::Array { 3 } else { 2 }).for_each(|size| *size = (*size / 2).max(1));
        }
        (image, bytes)
    }

    /// The bytes from its first texel to the end of its last.
    #[inline]
    pub(super) fn span(&self) -> u64 {
        let Level { address, size: [width, height, depth], pitch } = self.levels[self.levels.len() - 1];
        let in_level =
            (u64::from(height) * u64::from(depth) - 1) * pitch + u64::from(width) * u64::from(self.format.bytes());
        address.wrapping_sub(self.levels[0].address).saturating_add(in_level)
    }

    /// Where timing sees a byte of a level. Arrays are stored by rows here, but caches must meet the hardware's
    /// tiles, in which a 32-byte sector spans two rows.
    #[inline(always)]
    pub(super) fn timing_offset(&self, pitch: u32, column: u32, row: u32) -> u32 {
        let in_tile = (column & 32) << 3 | (row & 6) << 5 | (column & 16) << 1 | (row & 1) << 4 | column & 15;
        match self.shape {
            Shape::Buffer | Shape::Pitched => row.wrapping_mul(pitch).wrapping_add(column),
            _ => (row & !7).wrapping_mul(pitch).wrapping_add((column & !63) << 3).wrapping_add(in_tile),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLOAT: Format = Format { kind: ChannelKind::Float, channel_bytes: 4, channels: 1 };

    #[test]
    fn timing_sees_each_texel_of_an_array_once_and_inside_it() {
        let (image, bytes) = Image::array(FLOAT, Shape::Array, [37, 11, 1], 1, 0);
        let offset = |x: u32, y: u32| image.timing_offset(image.levels[0].pitch as u32, 4 * x, y);
        let offsets: std::collections::BTreeSet<u32> =
            (0..37 * 11).map(|index| offset(index % 37, index / 37)).collect();
        assert_eq!(offsets.len(), 37 * 11);
        assert!(offsets.iter().all(|&offset| u64::from(offset) < bytes));
        assert_eq!(offset(0, 0) / 32, offset(3, 1) / 32);
    }

    #[test]
    fn a_stored_image_is_checked() {
        let (mut image, _) = Image::array(FLOAT, Shape::Layered, [8, 8, 3], 4, 512);
        let reread = |image: &Image| postcard::from_bytes::<Image>(&postcard::to_stdvec(image).unwrap());
        assert_eq!(reread(&image).unwrap(), image);
        image.levels[1].size[2] = 0;
        assert!(reread(&image).is_err());
    }
}
