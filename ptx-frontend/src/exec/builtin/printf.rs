//! Device `printf`. As in CUDA, the host's C library formats each conversion.

use std::ffi::{CString, c_char, c_int};

use crate::exec::Trap;

/// The most arguments that CUDA formats. Later conversions are printed as they are written.
const MAX_ARGUMENTS: u32 = 32;
/// The most bytes of one conversion's text, and so the largest width or precision.
const MAX_FIELD: usize = 1 << 16;

/// The memory of the thread that prints.
pub trait Arguments {
    /// The next argument, which has so many bytes and is aligned to them.
    fn next(&mut self, bytes: usize) -> Result<u64, Trap>;
    fn string(&mut self, address: u64) -> Result<Vec<u8>, Trap>;
}

enum Value {
    Integer(c_int),
    Long(u64),
    Double(f64),
    Text(CString),
}

/// Appends the text to `out`, and gives the number of arguments used.
pub fn format(mut format: &[u8], arguments: &mut impl Arguments, out: &mut Vec<u8>) -> Result<u32, Trap> {
    let mut used = 0;
    while let Some(percent) = memchr::memchr(b'%', format) {
        out.extend(&format[..percent]);
        let rest = &format[percent + 1..];
        let options = rest.iter().take_while(|byte| b"-+ #0123456789.*".contains(byte)).count();
        let sizes = rest[options..].iter().take_while(|byte| b"hlLzjt".contains(byte)).count();
        let (size, conversion) = (&rest[options..][..sizes], rest.get(options + sizes).copied().unwrap_or(0));
        let written;
        (written, format) = format[percent..].split_at((options + sizes + 2).min(rest.len() + 1));
        if conversion == b'%' || !b"diouxXcpeEfFgGaAs".contains(&conversion) || used >= MAX_ARGUMENTS {
            out.extend(if conversion == b'%' { b"%" } else { written });
            continue;
        }

        let mut specification = vec![b'%'];
        for &byte in &rest[..options] {
            if byte != b'*' {
                specification.push(byte);
                continue;
            }
            used += 1;
            match arguments.next(4)? as i32 {
                ..0 if specification.last() == Some(&b'.') => drop(specification.pop()),
                number => specification.extend(number.to_string().bytes()),
            }
        }
        let is_long = size.iter().any(|&size| size != b'h');
        let (size, value): (&[u8], _) = match conversion {
            b's' => match arguments.next(8)? {
                0 => (b"", Value::Text(c"(null)".to_owned())),
                address => (b"", Value::Text(CString::new(arguments.string(address)?).unwrap_or_default())),
            },
            b'p' => (b"", Value::Long(arguments.next(8)?)),
            b'c' => (b"", Value::Integer(arguments.next(4)? as c_int)),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if is_long => (b"ll", Value::Long(arguments.next(8)?)),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                (&size[..size.len().min(2)], Value::Integer(arguments.next(4)? as c_int))
            }
            _ => (b"", Value::Double(f64::from_bits(arguments.next(8)?))),
        };
        used += 1;
        if is_well_formed(&specification[1..]) {
            specification.extend(size.iter().chain(&[conversion, 0]));
            convert(&specification, &value, out);
        } else {
            out.extend(written);
        }
    }
    out.extend(format);
    Ok(used)
}

/// Whether the options are flags, a width and a precision, in that order and within the limit.
fn is_well_formed(options: &[u8]) -> bool {
    let flags = options.iter().take_while(|byte| b"-+ #0".contains(byte)).count();
    let fits = |digits: &[u8]| {
        digits.iter().all(u8::is_ascii_digit)
            && digits.iter().fold(0usize, |number, digit| (number * 10 + usize::from(digit - b'0')).min(MAX_FIELD + 1))
                <= MAX_FIELD
    };
    options[flags..].splitn(2, |&byte| byte == b'.').all(fits)
}

/// `specification` is one conversion, which takes just a `value` of this kind, and ends in a zero byte.
fn convert(specification: &[u8], value: &Value, out: &mut Vec<u8>) {
    let specification = specification.as_ptr().cast::<c_char>();
    // SAFETY: the conversion matches its one argument, and the buffer has `room` bytes, or is null with none.
    let print = |buffer: *mut c_char, room: usize| unsafe {
        match value {
            Value::Integer(value) => libc::snprintf(buffer, room, specification, *value),
            Value::Long(value) => libc::snprintf(buffer, room, specification, *value),
            Value::Double(value) => libc::snprintf(buffer, room, specification, *value),
            Value::Text(value) => libc::snprintf(buffer, room, specification, value.as_ptr()),
        }
    };
    let (start, length) = (out.len(), print(std::ptr::null_mut(), 0).max(0) as usize);
    out.resize(start + length + 1, 0);
    print(out[start..].as_mut_ptr().cast(), length + 1);
    out.pop();
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Arguments for std::slice::Iter<'_, u64> {
        fn next(&mut self, _: usize) -> Result<u64, Trap> {
            Ok(*Iterator::next(self).unwrap())
        }

        fn string(&mut self, address: u64) -> Result<Vec<u8>, Trap> {
            Ok(vec![b'a'; address as usize])
        }
    }

    fn formatted(text: &str, arguments: &[u64]) -> (String, u32) {
        let mut out = Vec::new();
        let used = format(text.as_bytes(), &mut arguments.iter(), &mut out).unwrap();
        (String::from_utf8(out).unwrap(), used)
    }

    #[test]
    fn conversions_are_c_s() {
        let arguments = [-7i64 as u64, 1 << 40, 1.5f64.to_bits(), 4, 3, 0];
        assert_eq!(
            formatted("%+04d %llx %.2e [%-*s] %s 100%%", &arguments),
            ("-007 10000000000 1.50e+00 [aaa ] (null) 100%".into(), 6)
        );
    }

    #[test]
    fn what_is_no_conversion_stays_text() {
        assert_eq!(formatted("%n %1$s %999999999d %5-d %", &[1, 2]).0, "%n %1$s %999999999d %5-d %");
    }
}
