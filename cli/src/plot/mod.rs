//! Line, scatter and bar plots and diagrams of machines, as SVG.

mod axis;
pub(crate) mod diagram;
pub(crate) mod svg;

pub(crate) use axis::{Axis, short};

use self::axis::Scale;
use self::svg::{CHARACTER_WIDTH, PALETTE, Svg};
use crate::text::shortened;

const LEFT: f64 = 68.0;
const TOP: f64 = 40.0;
const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 320.0;
const LONGEST_LABEL: usize = 40;
/// The share of a category's width that its bars fill.
const BARS_SHARE: f64 = 0.8;

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// Dots, joined in order.
    Line,
    /// Dots.
    Dots,
    /// Bars, side by side with those of other series. The x axis is one of categories.
    Bars,
    /// A dashed line to compare with.
    Guide,
}

/// Points of one colour. With a name, it is in the legend.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    pub name: String,
    pub mark: Mark,
    pub points: Vec<(f64, f64)>,
    /// The tooltip of each point, or none.
    pub labels: Vec<String>,
}

impl Series {
    pub(crate) fn new(name: impl Into<String>, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { name: name.into(), mark, points: points.into_iter().collect(), labels: Vec::new() }
    }
}

/// A plot. All of its text may be the user's.
#[derive(Clone, Debug)]
pub(crate) struct Plot {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

/// Maps values to the picture.
struct Frame {
    x: Scale,
    y: Scale,
}

impl Frame {
    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (LEFT + WIDTH * self.x.fraction(x), TOP + HEIGHT * (1.0 - self.y.fraction(y)))
    }
}

fn width_of<'a>(labels: impl Iterator<Item = &'a String>) -> f64 {
    labels.map(|label| label.chars().count().min(LONGEST_LABEL)).max().unwrap_or(0) as f64 * CHARACTER_WIDTH
}

impl Plot {
    pub(crate) fn svg(&self) -> String {
        let points = || self.series.iter().flat_map(|series| self.visible(series)).map(|(_, point)| point);
        let frame =
            Frame { x: self.x.fit(points().map(|point| point.0)), y: self.y.fit(points().map(|point| point.1)) };
        let tick_width = width_of(frame.x.ticks.iter().map(|tick| &tick.1));
        let slanted = tick_width * frame.x.ticks.len() as f64 > WIDTH;
        let width = LEFT + WIDTH + 44.0 + width_of(self.series.iter().map(|series| &series.name));
        let height = TOP + HEIGHT + 48.0 + if slanted { tick_width * 0.85 } else { 0.0 };
        let mut svg = Svg::new(width, height.max(TOP + 20.0 * self.series.len() as f64), &self.title);
        svg.text("heading", (LEFT, TOP - 16.0), &self.title);
        self.draw_axes(&mut svg, &frame, slanted);
        let (mut colours, mut legend_row) = (PALETTE.iter().cycle(), 0.0);
        for (index, series) in self.series.iter().enumerate() {
            let colour = colours.by_ref().take(usize::from(series.mark != Mark::Guide)).next().unwrap_or(&"#888");
            self.draw_series(&mut svg, &frame, index, colour);
            if !series.name.is_empty() {
                let (x, y) = (LEFT + WIDTH + 16.0, TOP + 20.0 * legend_row);
                svg.shape("rect", format_args!("x=\"{x}\" y=\"{y}\" width=\"10\" height=\"10\" fill=\"{colour}\""), "");
                svg.text("", (x + 16.0, y + 9.0), &shortened(&series.name, LONGEST_LABEL));
                legend_row += 1.0;
            }
        }
        svg.finish()
    }

    fn visible<'a>(&'a self, series: &'a Series) -> impl Iterator<Item = (usize, (f64, f64))> {
        series.points.iter().copied().enumerate().filter(|(_, (x, y))| self.x.can_show(*x) && self.y.can_show(*y))
    }

    fn draw_axes(&self, svg: &mut Svg, frame: &Frame, slanted: bool) {
        let bottom = TOP + HEIGHT;
        for (value, label) in &frame.y.ticks {
            let y = frame.place((1.0, *value)).1;
            svg.line("rule", (LEFT, y), (LEFT + WIDTH, y));
            svg.text("faint end", (LEFT - 8.0, y + 4.0), label);
        }
        for (value, label) in &frame.x.ticks {
            let x = frame.place((*value, 1.0)).0;
            if !matches!(self.x, Axis::Categories(_)) {
                svg.line("rule", (x, TOP), (x, bottom));
            }
            let (class, degrees) = if slanted { ("faint end", 60) } else { ("faint middle", 0) };
            svg.turned_text(class, (x, bottom + 17.0), degrees, &shortened(label, LONGEST_LABEL));
        }
        svg.text("middle", (LEFT + WIDTH / 2.0, bottom + 38.0), self.x.label());
        svg.turned_text("middle", (18.0, TOP + HEIGHT / 2.0), 90, self.y.label());
    }

    fn draw_series(&self, svg: &mut Svg, frame: &Frame, index: usize, colour: &str) {
        let series = &self.series[index];
        if matches!(series.mark, Mark::Line | Mark::Guide) {
            let places = self.visible(series).map(|(_, point)| frame.place(point));
            let points: String = places.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
            let style = if series.mark == Mark::Guide { "stroke-dasharray=\"5 4\"" } else { "stroke-width=\"2\"" };
            svg.shape("polyline", format_args!("points=\"{points}\" fill=\"none\" stroke=\"{colour}\" {style}"), "");
        }
        let bars = |series: &[Series]| series.iter().filter(|series| series.mark == Mark::Bars).count() as f64;
        let bar_width = BARS_SHARE * WIDTH / frame.x.ticks.len().max(1) as f64 / bars(&self.series).max(1.0);
        let bar_offset = (bars(&self.series[..index]) - bars(&self.series) / 2.0) * bar_width;
        for (position, point) in self.visible(series) {
            let (x, y) = frame.place(point);
            let tooltip =
                series.labels.get(position).cloned().unwrap_or_else(|| format!("{} {}", series.name, short(point.1)));
            match series.mark {
                Mark::Line | Mark::Dots => {
                    svg.shape(
                        "circle",
                        format_args!("cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3.5\" fill=\"{colour}\""),
                        &tooltip,
                    );
                }
                Mark::Bars => {
                    let (left, base) = (x + bar_offset, frame.place((point.0, 0.0)).1);
                    let outline = format!("M{left:.1} {base:.1}V{y:.1}h{:.1}V{base:.1}z", bar_width * 0.92);
                    svg.shape("path", format_args!("d=\"{outline}\" fill=\"{colour}\""), &tooltip);
                }
                Mark::Guide => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_impossible_points_are_left_out() {
        let name = "k<a & b></svg>";
        let series = vec![Series::new(name, Mark::Dots, [(1.0, 10.0), (2.0, 0.0), (f64::NAN, 1.0)])];
        let svg = Plot { title: name.into(), x: Axis::Linear(name.into()), y: Axis::Log(name.into()), series }.svg();
        assert_eq!((svg.matches("</svg>").count(), svg.matches("<circle").count()), (1, 1));
        assert!(svg.contains("k&lt;a &amp; b&gt;") && !svg.contains("NaN"));
    }
}
