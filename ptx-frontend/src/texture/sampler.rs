//! How a texture turns coordinates into values.

use serde::{Deserialize, Serialize};

use super::{Image, Shape};

/// What a coordinate outside the image means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressMode {
    /// The image repeats.
    Wrap,
    /// The nearest edge texel.
    #[default]
    Clamp,
    /// The image repeats, flipped each time.
    Mirror,
    /// The border colour.
    Border,
}

/// How neighbouring texels, or levels, combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    /// The nearest one alone.
    #[default]
    Point,
    /// Weighted by distance.
    Linear,
}

/// The sampling state of a texture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Sampler {
    /// For x, y and z.
    pub address_modes: [AddressMode; 3],
    /// Within a level.
    pub filter: Filter,
    /// Between levels.
    pub level_filter: Filter,
    /// Coordinates run from 0 to 1, not to the image's size.
    pub normalized_coordinates: bool,
    /// 8- and 16-bit integers are read as floats from 0, or -1, to 1.
    pub normalized_values: bool,
    /// Normalized 8-bit colour channels are converted from sRGB to linear.
    pub srgb: bool,
    /// Cubemaps filter across the edges of faces.
    pub seamless_cubemap: bool,
    /// The bits of each channel outside the image, under [`AddressMode::Border`].
    pub border: [u32; 4],
    /// Added to the level of detail.
    pub level_bias: f32,
    /// The least and the greatest level of detail.
    pub level_clamp: [f32; 2],
}

impl Sampler {
    /// Only normalized coordinates repeat.
    #[inline]
    pub(super) fn address_mode(&self, axis: usize, is_normalized: bool) -> AddressMode {
        match self.address_modes[axis] {
            AddressMode::Wrap | AddressMode::Mirror if !is_normalized => AddressMode::Clamp,
            mode => mode,
        }
    }

    /// Cubemaps and mipmaps have normalized coordinates, whatever the sampler says.
    #[inline]
    pub(super) fn is_normalized_for(&self, image: &Image) -> bool {
        self.normalized_coordinates || image.shape == Shape::Cubemap || image.levels.len() > 1
    }
}
