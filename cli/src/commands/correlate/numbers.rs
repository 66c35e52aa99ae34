//! Numbers and units as Nsight Compute prints them, in the user's locale.

/// The marks in a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Notation {
    decimal: char,
    thousands: char,
}

impl Notation {
    pub const POINT: Self = Self { decimal: '.', thousands: ',' };
    pub const COMMA: Self = Self { decimal: ',', thousands: '.' };

    /// `None` unless `text` is a number with its marks in their places.
    pub fn parse(self, text: &str) -> Option<f64> {
        let text = text.trim().replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "");
        let (whole, fraction) = text.split_once(self.decimal).unwrap_or((&text, ""));
        let groups: Vec<&str> = whole.split(self.thousands).collect();
        let is_grouped = matches!(groups.as_slice(), [first, .., last] if first.len() <= 3 && !first.starts_with('0') && last.len() == 3);
        let number = if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) };
        number.parse().ok().filter(|value: &f64| value.is_finite() && (groups.len() == 1 || is_grouped))
    }
}

/// What takes a figure in `unit` to plain counts, bytes, bytes a second or nanoseconds.
pub(super) fn scale(unit: &str) -> f64 {
    let nanoseconds = |unit| match unit {
        "ns" | "nsecond" => Some(1.0),
        "us" | "usecond" => Some(1e3),
        "ms" | "msecond" => Some(1e6),
        "s" | "second" => Some(1e9),
        _ => None,
    };
    let (counted, per) = unit.split_once('/').unwrap_or((unit, ""));
    let prefixes = [('K', 1e3), ('M', 1e6), ('G', 1e9), ('T', 1e12)];
    let prefix = prefixes.into_iter().find(|(prefix, _)| counted.starts_with(*prefix)).map_or(1.0, |(_, scale)| scale);
    nanoseconds(counted).unwrap_or(prefix) * nanoseconds(per).map_or(1.0, |period| 1e9 / period)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_must_be_in_their_places() {
        let both = |text| [Notation::POINT, Notation::COMMA].map(|notation| notation.parse(text));
        assert_eq!(both("1,086,720"), [Some(1_086_720.0), None]);
        assert_eq!(both("7.066,42"), [None, Some(7066.42)]);
        assert_eq!(both("49,90"), [None, Some(49.9)]);
        assert_eq!(both("11,124"), [Some(11124.0), Some(11.124)]);
        assert_eq!(both("1\u{202f}024"), [Some(1024.0); 2]);
        assert_eq!(both("1.2E+07"), [Some(1.2e7), None]);
        assert_eq!([both("n/a"), both("nan"), both("")], [[None; 2]; 3]);
    }

    #[test]
    fn units_scale_to_the_base_ones() {
        assert_eq!(["cycle", "%", "Mbyte", "us", "Gbyte/s", "Kbyte/block"].map(scale), [1.0, 1.0, 1e6, 1e3, 1e9, 1e3]);
    }
}
