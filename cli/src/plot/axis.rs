//! Axes, their ranges and their ticks.

const TICKS: f64 = 6.0;

/// One axis of a plot.
#[derive(Clone, Debug)]
pub(crate) enum Axis {
    /// Includes zero.
    Linear(String),
    /// Leaves out values that aren't above zero.
    Log(String),
    /// Named positions: 0, 1, 2 and so on.
    Categories(Vec<String>),
}

/// An axis that has been fitted to its values.
pub(super) struct Scale {
    is_log: bool,
    low: f64,
    high: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    pub(super) fn label(&self) -> &str {
        match self {
            Self::Linear(label) | Self::Log(label) => label,
            Self::Categories(_) => "",
        }
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !matches!(self, Self::Log(_)))
    }

    pub(super) fn fit(&self, values: impl Iterator<Item = f64>) -> Scale {
        let (least, most) =
            values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
        let (least, most) = if least > most { (1.0, 1.0) } else { (least, most) };
        let numbered = |value: f64| (value, short(value));
        match self {
            Self::Categories(names) => {
                let ticks = names.iter().enumerate().map(|(index, name)| (index as f64, name.clone())).collect();
                Scale { is_log: false, low: -0.5, high: names.len().max(1) as f64 - 0.5, ticks }
            }
            Self::Log(_) => {
                let low = least.log10().floor();
                let high = most.log10().ceil().max(low + 1.0);
                let powers = (low as i32..=high as i32).step_by(((high - low) / (TICKS + 2.0)).ceil() as usize);
                Scale { is_log: true, low, high, ticks: powers.map(|power| numbered(10f64.powi(power))).collect() }
            }
            Self::Linear(_) => {
                let (least, most) = (least.min(0.0), if most > 0.0 || least < 0.0 { most.max(0.0) } else { 1.0 });
                let rough = (most - least) / TICKS;
                let decade = 10f64.powf(rough.log10().floor());
                let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= rough).unwrap_or(10.0) * decade;
                let (first, last) = ((least / step).floor(), (most / step).ceil());
                let ticks = (first as i32..=last as i32).map(|tick| numbered(f64::from(tick) * step)).collect();
                Scale { is_log: false, low: first * step, high: last * step, ticks }
            }
        }
    }
}

impl Scale {
    /// How far along the axis `value` is, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        ((if self.is_log { value.log10() } else { value } - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}

/// A number in three significant digits, with a suffix from 10,000 up.
pub(crate) fn short(value: f64) -> String {
    let suffixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, suffix) =
        suffixes.into_iter().find(|suffix| value.abs() >= f64::max(suffix.0, 1e4)).unwrap_or((1.0, ""));
    format!("{}{suffix}", format!("{:.2e}", value / scale).parse().unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(axis: Axis, values: &[f64]) -> String {
        axis.fit(values.iter().copied()).ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(ticks(Axis::Linear(String::new()), &[0.05, 0.29]), "0 0.05 0.1 0.15 0.2 0.25 0.3");
        assert_eq!(ticks(Axis::Linear(String::new()), &[-9e3, 23e3]), "-10k 0 10k 20k 30k");
        assert_eq!(ticks(Axis::Log(String::new()), &[0.2, 700.0]), "0.1 1 10 100 1000");
        assert_eq!(ticks(Axis::Linear(String::new()), &[]), "0 0.2 0.4 0.6 0.8 1");
    }
}
