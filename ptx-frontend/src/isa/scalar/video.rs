//! The video instructions.
//!
//! The H100 has no unit for the scalar ones. ptxas expands them into integer code that departs from the manual in the
//! corners, and so does this.

use super::compare;
use super::integer::{element, range, saturate};
use crate::isa::video::{Secondary, Video, VideoOp};
use crate::isa::{Flags, Form};

pub fn compute(form: &Form, video: &Video, a: u32, b: u32, c: u32) -> u32 {
    if video.elements > 1 {
        return simd(form, video, a, b, c);
    }
    let x = part(a, video.signed[0], video.selectors[0] as u8);
    let y = part(b, video.signed[1], video.selectors[1] as u8);
    match primary(form, video.op, x, y) {
        Some(result) => secondary(form, video, result, c),
        None => multiply_add(form, video, x, y, c),
    }
}

/// The byte, half or whole of `word` that a mask of bytes picks.
fn part(word: u32, signed: bool, bytes: u8) -> i128 {
    let bits = element(word >> (8 * bytes.trailing_zeros()), signed, 8 * bytes.count_ones(), 0);
    if signed { bits.into() } else { (bits as u32).into() }
}

/// The exact result of anything but a `vmad`.
fn primary(form: &Form, op: VideoOp, x: i128, y: i128) -> Option<i128> {
    let shift = if form.has(Flags::CLAMP) { y.min(32) } else { y & 31 };
    Some(match op {
        VideoOp::Add => x + y,
        VideoOp::Sub => x - y,
        VideoOp::Average => (x + y + i128::from(x + y >= 0)) >> 1,
        VideoOp::AbsDiff => (x - y).abs(),
        VideoOp::Min => x.min(y),
        VideoOp::Max => x.max(y),
        VideoOp::Shl => x << shift,
        VideoOp::Shr => x >> shift,
        VideoOp::Set(compare) => compare::holds(compare, Some(x.cmp(&y))).into(),
        VideoOp::Mad | VideoOp::MadPlusOne | VideoOp::MadNegateProduct | VideoOp::MadNegateAddend => return None,
    })
}

fn saturated(video: &Video, signed: bool, result: i128) -> i128 {
    match video.op {
        // The shifter keeps 34 bits, and shifts saturate to a word even when a part is written.
        VideoOp::Shl | VideoOp::Shr => saturate(signed, 32, result << (128 - 34) >> (128 - 34)),
        // A part's limit is compared without sign, so what is negative counts as too great.
        _ if video.written != Video::WORD => {
            (result as u64).min(range(signed, 8 * video.written.count_ones()).1 as u64).into()
        }
        _ if signed => saturate(true, 32, result),
        _ => result.max(0),
    }
}

fn secondary(form: &Form, video: &Video, result: i128, c: u32) -> u32 {
    let signed = if let VideoOp::Set(_) = video.op { video.signed[0] } else { form.ty.is_signed() };
    let result = if form.has(Flags::SAT) { saturated(video, signed, result) } else { result };
    // Some results reach the comparison as a signed word; all compare as 64 bits of the result's kind.
    let narrowed = match video.op {
        VideoOp::Shl | VideoOp::Shr => form.has(Flags::SAT),
        op => matches!(op, VideoOp::Add | VideoOp::Sub),
    };
    let wide = if narrowed { (result as i32).into() } else { result as i64 };
    let (x, z) = (if signed { wide.into() } else { i128::from(wide as u64) }, part(c, signed, Video::WORD));
    match video.then {
        Secondary::Add => (x + z) as u32,
        Secondary::Min => x.min(z) as u32,
        Secondary::Max => x.max(z) as u32,
        // The upper half is merged from where it stands.
        _ if video.written == 0b1100 => merge(video.written, x as u32, c),
        _ => merge(video.written, (x as u32) << (8 * video.written.trailing_zeros()), c),
    }
}

/// All three sources count as signed words, whatever their types.
fn multiply_add(form: &Form, video: &Video, x: i128, y: i128, c: u32) -> u32 {
    let (product, z) = (i64::from(x as i32) * i64::from(y as i32), i64::from(c as i32));
    let (sum, negates) = match video.op {
        VideoOp::MadPlusOne => (product + z + 1, false),
        VideoOp::MadNegateProduct => (z - product, true),
        VideoOp::MadNegateAddend => (product - z, true),
        _ => (product + z, false),
    };
    let signed = video.signed.contains(&true) || negates;
    let scaled = match video.then {
        Secondary::Shr7 if !signed => (sum as u64 >> 7) as i64,
        Secondary::Shr15 if !signed => (sum as u64 >> 15) as i64,
        Secondary::Shr7 => sum >> 7,
        Secondary::Shr15 => sum >> 15,
        _ => sum,
    };
    if form.has(Flags::SAT) { saturate(signed, 32, scaled.into()) as u32 } else { scaled as u32 }
}

/// The `written` bytes of `new`, and the others of `old`.
fn merge(written: u8, new: u32, old: u32) -> u32 {
    let mask = u32::from_le_bytes([0, 1, 2, 3].map(|byte| (written >> byte & 1) * 0xff));
    (new & mask) | (old & !mask)
}

fn simd(form: &Form, video: &Video, a: u32, b: u32, c: u32) -> u32 {
    let count = video.elements();
    let width = 32 / count;
    let (mut packed, mut sum) = (0, c);
    for index in (0..count).filter(|index| video.written >> (index * width / 8) & 1 != 0) {
        let [x, y] = [0, 1].map(|side| {
            let pick = u32::from(video.selectors[side] >> (4 * index) & 0xf);
            element(if pick < count { a } else { b }, video.signed[side], width, pick % count).into()
        });
        let exact = primary(form, video.op, x, y).unwrap_or_default();
        let result = if form.has(Flags::SAT) { saturate(form.ty.is_signed(), width, exact) } else { exact } as u32;
        packed |= (result & !(u32::MAX << width)) << (index * width);
        sum = sum.wrapping_add(result);
    }
    if video.then == Secondary::Add { sum } else { merge(video.written, packed, c) }
}
