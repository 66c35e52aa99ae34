//! Reads texels from memory, and tells timing of it.

use super::footprint::{Levels, Tap};
use super::{ChannelKind, Format, Image, Lanes, Sampler, each, mask_of};
use crate::exec::{Trap, WarpView};
use crate::ir::AddressSpace;
use crate::isa::{LANES, lanes};
use crate::machine::{Access, AccessKind, Addresses, CacheHint, LaneMask, Space};
use crate::memory::Region;

/// The bits of each channel, extended to 32 with zeros or, if signed, with the sign.
pub(super) type Channels = [Lanes<u32>; 4];

/// A texture as the lanes of a warp read it.
pub(super) struct Texels<'a> {
    pub image: &'a Image,
    pub sampler: &'a Sampler,
    pub lanes: LaneMask,
    pub region: Option<Region<'a>>,
}

impl Texels<'_> {
    /// Lanes that aren't the tap's read nothing, and get any value.
    #[inline(always)]
    pub fn read(&self, warp: &mut WarpView<'_, '_>, levels: &Levels, tap: &Tap) -> Result<Channels, Trap> {
        let (format, base, [x, y, z]) = (self.image.format, self.image.levels[0].address, &tap.at);
        let border = mask_of(|lane| (x[lane] | y[lane] | z[lane]) < 0);
        let reading = self.lanes & !border & tap.lanes;
        let column = each(|lane| (x[lane] as u32).wrapping_mul(format.bytes()));
        let row = each(|lane| z[lane].wrapping_mul(levels.size[1][lane]).wrapping_add(y[lane]) as u32);
        let offsets = each(|lane| {
            let offset = levels.offset[lane]
                .wrapping_add(u64::from(row[lane]) * u64::from(levels.pitch[lane]) + u64::from(column[lane]));
            if reading >> lane & 1 != 0 { offset } else { 0 }
        });

        let mut words = [[0; LANES]; 4];
        let last = offsets.iter().fold(0, |last, &offset| last.max(offset));
        match self.region.filter(|region| region.contains(base, last.saturating_add(format.bytes().into()))) {
            Some(region) => gather(&region, base, &offsets, format.bytes(), &mut words),
            None => gather_checked(warp, reading, base, &offsets, format.bytes(), &mut words)?,
        }
        if reading != 0 && warp.is_observed() {
            let tiled = |lane: usize| self.image.timing_offset(levels.pitch[lane], column[lane], row[lane]);
            let offsets = each(|lane| tiled(lane).wrapping_add(levels.offset[lane] as u32));
            let base = self.region.map_or(base, |region| region.timing_address(base));
            let (kind, hint, addresses) =
                (AccessKind::Load, CacheHint::All, Addresses::Offsets { base, offsets: &offsets });
            warp.report(Access {
                op: 0,
                kind,
                space: Space::Texture,
                hint,
                lanes: reading,
                lane_bytes: format.bytes(),
                addresses,
            });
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

/// Every offset is that of a texel inside `region`.
#[inline(always)]
fn gather(region: &Region<'_>, base: u64, offsets: &Lanes<u64>, bytes: u32, words: &mut Channels) {
    match bytes {
        1 => words[0] = region.gather::<u8, LANES>(base, offsets).map(u32::from),
        2 => words[0] = region.gather::<u16, LANES>(base, offsets).map(u32::from),
        _ => (0..)
            .step_by(4)
            .zip(&mut words[..bytes as usize / 4])
            .for_each(|(word, words)| *words = region.gather(base + word, offsets)),
    }
}

/// For a texture that reaches past its allocation.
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
