//! Reads texels from memory, and tells timing of it.

use super::footprint::{Levels, Tap};
use super::{ChannelKind, Format, Image, Lanes, Sampler, each, mask_of};
use crate::exec::{Trap, WarpView};
use crate::ir::AddressSpace;
use crate::isa::{LANES, lanes};
use crate::machine::{Access, AccessKind, Addresses, CacheHint, LaneMask, Space};
use crate::memory::{Memory, Region};

/// The bits of each channel, extended to 32 with zeros or, if signed, with the sign.
pub(super) type Channels = [Lanes<u32>; 4];

/// A texture as the lanes of a warp read it.
pub(super) struct Texels<'a> {
    pub image: &'a Image,
    pub sampler: &'a Sampler,
    pub lanes: LaneMask,
    /// Holds the whole image, which is then within reach of 32-bit offsets.
    pub region: Option<Region<'a>>,
}

impl<'a> Texels<'a> {
    #[inline(always)]
    pub fn new(memory: &'a Memory, image: &'a Image, sampler: &'a Sampler, lanes: LaneMask) -> Self {
        let (base, span) = (image.levels[0].address, image.span());
        let region = memory.region(base).filter(|region| (1..1 << 31).contains(&span) && region.contains(base, span));
        Self { image, sampler, lanes, region }
    }

    /// Tells timing that `lanes` read at these offsets from the image's start.
    #[inline(always)]
    pub fn report(&self, warp: &mut WarpView<'_, '_>, lanes: LaneMask, offsets: &Lanes<u32>) {
        let (base, lanes, lane_bytes) = (self.image.levels[0].address, lanes & self.lanes, self.image.format.bytes());
        let base = self
            .region
            .map_or_else(|| warp.resolve(AddressSpace::Global, base).1, |region| region.timing_address(base));
        let (kind, hint, addresses) = (AccessKind::Load, CacheHint::All, Addresses::Offsets { base, offsets });
        if lanes != 0 {
            warp.report(Access { op: 0, kind, space: Space::Texture, hint, lanes, lane_bytes, addresses });
        }
    }

    /// Lanes that aren't the tap's read nothing, and get any value.
    #[inline(always)]
    pub fn read(&self, warp: &mut WarpView<'_, '_>, levels: &Levels, tap: &Tap) -> Result<Channels, Trap> {
        let (format, base, [x, y, z]) = (self.image.format, self.image.levels[0].address, &tap.at);
        let border = mask_of(|lane| (x[lane] | y[lane] | z[lane]) < 0);
        let reading = self.lanes & !border & tap.lanes;
        let column = each(|lane| (x[lane] as u32).wrapping_mul(format.bytes()));
        let row = each(|lane| z[lane].wrapping_mul(levels.size[1][lane]).wrapping_add(y[lane]) as u32);
        let offset = |lane: usize| {
            levels.offset[lane]
                .wrapping_add(u64::from(row[lane]) * u64::from(levels.pitch[lane]) + u64::from(column[lane]))
        };

        let mut words = [[0; LANES]; 4];
        match &self.region {
            Some(region) => gather(region, base, &each(|lane| offset(lane) as u32), format.bytes(), &mut words),
            None => gather_checked(warp, reading, base, &each(offset), format.bytes(), &mut words)?,
        }
        if warp.is_observed() {
            let tiled = |lane: usize| self.image.timing_offset(levels.pitch[lane], column[lane], row[lane]);
            self.report(warp, reading, &each(|lane| tiled(lane).wrapping_add(levels.offset[lane] as u32)));
        }

        let mut channels = unpack(format, words);
        for (channel, &colour) in channels.iter_mut().zip(&self.sampler.border).take(format.channels.into()) {
            if border != 0 {
                let colour = border_bits(format, self.sampler, colour);
                *channel = each(|lane| if border >> lane & 1 != 0 { colour } else { channel[lane] });
            }
        }
        Ok(channels)
    }
}

#[inline(always)]
fn gather(region: &Region<'_>, base: u64, offsets: &Lanes<u32>, bytes: u32, words: &mut Channels) {
    match bytes {
        1 => words[0] = region.gather::<u8, LANES>(base, offsets).map(u32::from),
        2 => words[0] = region.gather::<u16, LANES>(base, offsets).map(u32::from),
        _ => {
            for (index, words) in words[..bytes as usize / 4].iter_mut().enumerate() {
                *words = region.gather(base + 4 * index as u64, offsets);
            }
        }
    }
}

/// For a texture that is huge, or reaches past its allocation.
#[cold]
fn gather_checked(
    warp: &mut WarpView<'_, '_>,
    reading: LaneMask,
    base: u64,
    offsets: &Lanes<u64>,
    bytes: u32,
    words: &mut Channels,
) -> Result<(), Trap> {
    for lane in lanes(reading) {
        let mut texel = [0u32; 4];
        let into = &mut bytemuck::bytes_of_mut(&mut texel)[..bytes as usize];
        warp.read(lane, AddressSpace::Global, base.wrapping_add(offsets[lane]), into)?;
        words.iter_mut().zip(texel).for_each(|(words, word)| words[lane] = word);
    }
    Ok(())
}

#[inline(always)]
fn unpack(format: Format, words: Channels) -> Channels {
    let bits = 8 * usize::from(format.channel_bytes);
    if bits == 32 {
        return words;
    }
    let mut channels = [[0; LANES]; 4];
    for (index, channel) in channels.iter_mut().enumerate().take(format.channels.into()) {
        *channel = each(|lane| extend(format, words[index * bits / 32][lane] >> (index * bits % 32)));
    }
    channels
}

#[inline(always)]
fn extend(format: Format, word: u32) -> u32 {
    let unused = 32 - 8 * u32::from(format.channel_bytes);
    if format.kind == ChannelKind::Signed {
        ((word << unused) as i32 >> unused) as u32
    } else {
        word << unused >> unused
    }
}

/// The border colour, cut down to a channel of the image's own format.
fn border_bits(format: Format, sampler: &Sampler, colour: u32) -> u32 {
    let (value, unused) = (f32::from_bits(colour), 16 - 8 * u32::from(format.channel_bytes.min(2)));
    match format.kind {
        ChannelKind::Float if format.channel_bytes == 2 => {
            let nearest = half::f16::from_f32(value);
            u32::from(nearest.to_bits()) - u32::from(nearest.to_f32().abs() > value.abs())
        }
        ChannelKind::Unsigned if sampler.normalized_values => {
            (value.clamp(0.0, 1.0) * 65535.0).round() as u32 >> unused
        }
        ChannelKind::Signed if sampler.normalized_values => {
            ((value.clamp(-1.0, 1.0) * 32767.0).round() as i32 >> unused) as u32
        }
        _ => extend(format, colour),
    }
}
