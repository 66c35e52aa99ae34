//! How programs describe the sampling of a texture.

use bytemuck::{Pod, Zeroable};
use heddle_ptx::texture::{AddressMode, ChannelKind, Filter, Sampler};

use super::TexelFormat;
use crate::error::{Code, Result, require};

/// The fields of a `CUDA_TEXTURE_DESC`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Description {
    pub address_modes: [u32; 3],
    pub filter: u32,
    pub flags: u32,
    pub max_anisotropy: u32,
    pub level_filter: u32,
    pub level_bias: f32,
    pub level_clamp: [f32; 2],
    pub border: [u32; 4],
}

/// A `cudaTextureDesc`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RuntimeDescription {
    pub address_modes: [u32; 3],
    pub filter: u32,
    pub reads_fractions: u32,
    pub srgb: u32,
    pub border: [u32; 4],
    pub normalized_coordinates: u32,
    pub max_anisotropy: u32,
    pub level_filter: u32,
    pub level_bias: f32,
    pub level_clamp: [f32; 2],
    pub exact_trilinear: u32,
    pub seamless_cubemap: u32,
}

const READ_AS_INTEGER: u32 = 1;
const NORMALIZED_COORDINATES: u32 = 2;
const SRGB: u32 = 0x10;
const EXACT_TRILINEAR: u32 = 0x20;
const SEAMLESS_CUBEMAP: u32 = 0x40;

impl Description {
    pub(crate) fn sampler(&self, format: TexelFormat) -> Result<Sampler> {
        const MODES: [AddressMode; 4] =
            [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
        require(self.address_modes.iter().all(|&mode| mode < 4) && self.filter < 2 && self.level_filter < 2)?;
        let filter = |number: u32| if number == 0 { Filter::Point } else { Filter::Linear };
        let mut sampler = Sampler::default();
        sampler.address_modes = self.address_modes.map(|mode| MODES[mode as usize]);
        sampler.normalized_coordinates = self.flags & NORMALIZED_COORDINATES != 0;
        sampler.normalized_values =
            format.is_normalized || (format.has_fractions() && self.flags & READ_AS_INTEGER == 0);
        if sampler.normalized_values || format.layout.kind == ChannelKind::Float {
            (sampler.filter, sampler.level_filter) = (filter(self.filter), filter(self.level_filter));
        }
        (sampler.srgb, sampler.seamless_cubemap) = (self.flags & SRGB != 0, self.flags & SEAMLESS_CUBEMAP != 0);
        (sampler.border, sampler.level_bias, sampler.level_clamp) = (self.border, self.level_bias, self.level_clamp);
        Ok(sampler)
    }

    pub(crate) fn for_runtime(&self) -> RuntimeDescription {
        let Self { address_modes, filter, flags, max_anisotropy, level_filter, level_bias, level_clamp, border } =
            *self;
        let has = |flag: u32| u32::from(flags & flag != 0);
        RuntimeDescription {
            address_modes,
            filter,
            reads_fractions: 1 - has(READ_AS_INTEGER),
            srgb: has(SRGB),
            border,
            normalized_coordinates: has(NORMALIZED_COORDINATES),
            max_anisotropy,
            level_filter,
            level_bias,
            level_clamp,
            exact_trilinear: has(EXACT_TRILINEAR),
            seamless_cubemap: has(SEAMLESS_CUBEMAP),
        }
    }
}

impl RuntimeDescription {
    /// The runtime refuses what the driver would ignore.
    pub(crate) fn check(&self, format: TexelFormat) -> Result {
        let reads_fractions = self.reads_fractions != 0;
        Code::InvalidNormSetting.unless(if reads_fractions {
            format.has_fractions()
        } else {
            !format.is_normalized
        })?;
        Code::InvalidFilterSetting
            .unless(self.filter == 0 || reads_fractions || format.layout.kind == ChannelKind::Float)
    }

    pub(crate) fn for_driver(&self) -> Description {
        let Self { address_modes, filter, border, max_anisotropy, level_filter, level_bias, level_clamp, .. } = *self;
        let flags = [
            (self.reads_fractions == 0, READ_AS_INTEGER),
            (self.normalized_coordinates != 0, NORMALIZED_COORDINATES),
            (self.srgb != 0, SRGB),
            (self.exact_trilinear != 0, EXACT_TRILINEAR),
            (self.seamless_cubemap != 0, SEAMLESS_CUBEMAP),
        ];
        let flags = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).sum();
        Description { address_modes, filter, flags, max_anisotropy, level_filter, level_bias, level_clamp, border }
    }
}
