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
pub struct Image {
    /// The layout of a texel.
    pub format: Format,
    /// What the dimensions mean.
    pub shape: Shape,
    /// The levels of detail, largest first. There is at least one.
    pub levels: Vec<Level>,
}
