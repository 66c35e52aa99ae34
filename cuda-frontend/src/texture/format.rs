//! Formats of texels, and how the runtime, the driver and views each name them.

use heddle_ptx::texture::{ChannelKind, Format};

use crate::error::{Code, Error, Result};

/// The format of an array or of a texture's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TexelFormat {
    pub layout: Format,
    /// Its integers can only be read as fractions.
    pub is_normalized: bool,
}

/// A `cudaChannelFormatDesc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct ChannelDescription {
    pub bits: [i32; 4],
    pub kind: u32,
}

/// A `CUarray_format`, and a number of channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct DriverFormat {
    pub code: u32,
    pub channels: u32,
}

/// Each type of channel with the driver's code for it, in the order in which views number them.
const CHANNELS: [(ChannelKind, u8, u32); 8] = {
    use ChannelKind::*;
    [
        (Unsigned, 1, 1),
        (Signed, 1, 8),
        (Unsigned, 2, 2),
        (Signed, 2, 9),
        (Unsigned, 4, 3),
        (Signed, 4, 10),
        (Float, 2, 0x10),
        (Float, 4, 0x20),
    ]
};
const COUNTS: [u8; 3] = [1, 2, 4];
/// The normalized formats are numbered consecutively from these.
const FIRST_NORMALIZED_KIND: u32 = 5;
const FIRST_NORMALIZED_CODE: u32 = 0xc0;

fn unsupported() -> Error {
    Code::NotSupported.because("block-compressed, packed and video texture formats are not supported").fatal()
}

impl TexelFormat {
    pub(crate) const FLOAT: Self =
        Self { layout: Format { kind: ChannelKind::Float, channel_bytes: 4, channels: 1 }, is_normalized: false };

    /// The plain formats, in the order in which views number them, and then the normalized ones.
    fn all() -> impl Iterator<Item = Self> {
        let plain = CHANNELS.into_iter().map(|(kind, bytes, _)| (kind, bytes, false));
        let normalized = [ChannelKind::Unsigned, ChannelKind::Signed]
            .into_iter()
            .flat_map(|kind| [(kind, 1, true), (kind, 2, true)]);
        plain.chain(normalized).flat_map(|(kind, channel_bytes, is_normalized)| {
            COUNTS.map(|channels| Self { layout: Format { kind, channel_bytes, channels }, is_normalized })
        })
    }

    pub(crate) fn from_runtime(description: ChannelDescription) -> Result<Self> {
        let refusal = || {
            if matches!(description.kind, 4 | 17..=31) { unsupported() } else { Code::InvalidChannelDescriptor.into() }
        };
        Self::all().find(|format| format.for_runtime() == description).ok_or_else(refusal)
    }

    pub(crate) fn from_driver(named: DriverFormat) -> Result<Self> {
        let refusal = || {
            if (0x50..FIRST_NORMALIZED_CODE).contains(&named.code) { unsupported() } else { Code::InvalidValue.into() }
        };
        Self::all().find(|format| format.for_driver() == named).ok_or_else(refusal)
    }

    /// The format that a `CUresourceViewFormat` other than zero names.
    pub(crate) fn from_view(code: u32) -> Result<Self> {
        Self::all().nth(code as usize - 1).filter(|format| !format.is_normalized).ok_or_else(unsupported)
    }

    pub(crate) fn for_runtime(self) -> ChannelDescription {
        let Format { kind, channel_bytes, channels } = self.layout;
        let plain = match kind {
            ChannelKind::Signed => 0,
            ChannelKind::Unsigned => 1,
            ChannelKind::Float => 2,
        };
        ChannelDescription {
            bits: [0, 1, 2, 3].map(|channel| if channel < channels { 8 * i32::from(channel_bytes) } else { 0 }),
            kind: self.normalized_number().map_or(plain, |number| FIRST_NORMALIZED_KIND + number),
        }
    }

    pub(crate) fn for_driver(self) -> DriverFormat {
        let Format { kind, channel_bytes, channels } = self.layout;
        let plain =
            CHANNELS.iter().find(|entry| (entry.0, entry.1) == (kind, channel_bytes)).map_or(0, |entry| entry.2);
        DriverFormat {
            code: self.normalized_number().map_or(plain, |number| FIRST_NORMALIZED_CODE + number),
            channels: channels.into(),
        }
    }

    /// Whether its texels can be read as fractions.
    pub(crate) fn has_fractions(self) -> bool {
        self.layout.kind != ChannelKind::Float && self.layout.channel_bytes < 4
    }

    fn normalized_number(self) -> Option<u32> {
        let Format { kind, channel_bytes, channels } = self.layout;
        self.is_normalized
            .then(|| 6 * u32::from(kind == ChannelKind::Signed) + 3 * channel_bytes.ilog2() + channels.ilog2())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_numberings_agree() {
        // `cudaChannelFormatKindSignedNormalized16X2`, `CU_AD_FORMAT_SNORM_INT16X2`, `cudaResViewFormatHalf4`.
        let format = TexelFormat::from_runtime(ChannelDescription { bits: [16, 16, 0, 0], kind: 15 }).unwrap();
        assert_eq!(format.for_driver(), DriverFormat { code: 0xca, channels: 2 });
        assert_eq!(TexelFormat::from_view(0x15).unwrap().for_runtime(), ChannelDescription { bits: [16; 4], kind: 2 });
    }
}
