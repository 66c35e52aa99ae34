//! The forms of the video instructions, whose operands carry selectors and signs.

use super::Operands;
use super::modifiers::{COMPARISONS, Modifiers};
use crate::isa::video::{Secondary, Video, VideoOp};
use crate::isa::{Form, Op};
use crate::syntax::Type;
use crate::syntax::ast::{Immediate, Operand};
use crate::{Error, Result};

/// Leaves three plain sources in `operands`.
pub(super) fn form(opcode: &str, modifiers: &mut Modifiers, operands: &mut Operands) -> Result<Form> {
    let stem = opcode.trim_end_matches(['2', '4']);
    let elements = opcode[stem.len()..].parse().unwrap_or(1);
    let [result_type, a_type, b_type] =
        if stem == "vset" { modifiers.types().map(|[a, b]| [Type::U32, a, b])? } else { modifiers.types()? };
    let shifts = matches!(stem, "vshl" | "vshr");
    if modifiers.types.iter().any(|ty| !matches!(ty, Type::U32 | Type::S32)) || (shifts && b_type != Type::U32) {
        return Err(Error::invalid("does not exist for these types"));
    }
    if shifts {
        modifiers.clamp_or_wrap()?;
    }
    let op = match stem {
        "vadd" => VideoOp::Add,
        "vsub" => VideoOp::Sub,
        "vavrg" => VideoOp::Average,
        "vabsdiff" => VideoOp::AbsDiff,
        "vmin" => VideoOp::Min,
        "vmax" => VideoOp::Max,
        "vshl" => VideoOp::Shl,
        "vshr" => VideoOp::Shr,
        "vset" => VideoOp::Set(modifiers.require(&COMPARISONS[..6])?),
        _ => multiply_add(modifiers, operands)?,
    };
    let secondaries: &[_] = match stem {
        "vmad" => &[("shr7", Secondary::Shr7), ("shr15", Secondary::Shr15)],
        _ if elements > 1 => &[("add", Secondary::Add)],
        _ => &[("add", Secondary::Add), ("min", Secondary::Min), ("max", Secondary::Max)],
    };
    let then = modifiers.take(secondaries).unwrap_or(Secondary::None);

    let written =
        take_selector(operands.destinations.first_mut()).map_or(Ok(Video::WORD), |text| bytes(text, elements))?;
    let mut selectors = match elements {
        1 => [Video::WORD.into(); 2],
        2 => [0x10, 0x32],
        _ => [0x3210, 0x7654],
    };
    for (side, selector) in selectors.iter_mut().enumerate() {
        if let Some(text) = take_selector(operands.sources.get_mut(side)) {
            *selector = if elements == 1 { bytes(text, 1)?.into() } else { picks(text, elements)? };
        }
    }
    if elements == 1
        && stem != "vmad"
        && then == Secondary::None
        && written == Video::WORD
        && operands.sources.len() == 2
    {
        operands.sources.push(Operand::Immediate(Immediate::Integer(0)));
    }
    let video = Video { op, elements, signed: [a_type.is_signed(), b_type.is_signed()], then, written, selectors };
    Ok(Form { rounding: modifiers.rounding, ..Form::new(Op::Video(video), result_type) }.with(modifiers.flags))
}

fn multiply_add(modifiers: &mut Modifiers, operands: &mut Operands) -> Result<VideoOp> {
    let mut negated = [false; 3];
    for (source, negated) in operands.sources.iter_mut().zip(&mut negated) {
        if let Operand::Minus(inner) = source {
            (*source, *negated) = ((**inner).clone(), true);
        }
    }
    match (modifiers.has("po"), negated[0] != negated[1], negated[2]) {
        (false, false, false) => Ok(VideoOp::Mad),
        (true, false, false) => Ok(VideoOp::MadPlusOne),
        (false, true, false) => Ok(VideoOp::MadNegateProduct),
        (false, false, true) => Ok(VideoOp::MadNegateAddend),
        _ => Err(Error::invalid("takes only one of `.po`, a negated product and a negated addend")),
    }
}

/// Takes the `.b0` or `.h10` off a register.
fn take_selector<'a>(operand: Option<&mut Operand<'a>>) -> Option<&'a str> {
    let operand = operand?;
    let Operand::Component(name, selector) = *operand else { return None };
    (selector.len() > 1).then(|| {
        *operand = Operand::Name(name);
        selector
    })
}

/// The size in bytes of a selector's parts, and their numbers.
fn parts(text: &str, elements: u8) -> Option<(u8, Vec<u8>)> {
    let (size, digits) = match (text.as_bytes(), elements) {
        ([b'b', digits @ ..], 1 | 4) => (1, digits),
        ([b'h', digits @ ..], 1 | 2) => (2, digits),
        _ => return None,
    };
    let numbers: Vec<_> = digits.iter().map(|digit| digit.wrapping_sub(b'0')).collect();
    (numbers.len() <= elements.into()).then_some((size, numbers))
}

fn bad_selector(text: &str) -> Error {
    Error::invalid(format!("cannot take the selector `.{text:.80}`"))
}

/// The mask of the bytes of one word that a selector names.
fn bytes(text: &str, elements: u8) -> Result<u8> {
    let in_word = |(size, numbers): &(u8, Vec<u8>)| numbers.iter().all(|&number| number < 4 / size);
    let (size, numbers) = parts(text, elements).filter(in_word).ok_or_else(|| bad_selector(text))?;
    Ok(numbers.iter().fold(0, |mask, number| mask | ((1 << size) - 1) << (number * size)))
}

/// A nibble for each element.
fn picks(text: &str, elements: u8) -> Result<u16> {
    let complete = |(_, numbers): &(u8, Vec<u8>)| {
        numbers.len() == elements.into() && numbers.iter().all(|&number| number < 2 * elements)
    };
    let (_, numbers) = parts(text, elements).filter(complete).ok_or_else(|| bad_selector(text))?;
    Ok(numbers.iter().fold(0, |nibbles, &number| nibbles << 4 | u16::from(number)))
}
