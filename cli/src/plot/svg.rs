//! Writes SVG that is legible on light and dark pages.

use std::fmt::{Display, Write};

/// The Okabe-Ito colours, which colour-blind readers can tell apart.
pub(crate) const PALETTE: [&str; 7] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933"];
/// A generous width for one character, since SVG can't measure text.
pub(crate) const CHARACTER_WIDTH: f64 = 6.8;

/// Rules are scoped, because the style of an inline SVG applies to its whole page.
const STYLE: &str = "\
.figure{--ink:#1f2328;--faint:#59636e;--rule:#d8dee4;--paper:#fff;font:12px system-ui,sans-serif}\
@media(prefers-color-scheme:dark){.figure{--ink:#e6edf3;--faint:#9198a1;--rule:#30363d;--paper:#0d1117}}\
.figure text{fill:var(--ink,#1f2328)}.figure .faint{fill:var(--faint,#59636e)}\
.figure .heading{font-size:14px;font-weight:600}.figure .middle{text-anchor:middle}.figure .end{text-anchor:end}\
.figure .paper{fill:var(--paper,#fff)}.figure .rule{stroke:var(--rule,#d8dee4);fill:none}\
.figure .wire{stroke:var(--faint,#59636e);fill:none}";

/// `text` as XML shows it. Control characters, which XML can't hold, become spaces.
pub(crate) fn escaped(text: &str) -> String {
    let text = text.replace(char::is_control, " ").replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}

/// A picture that is being drawn.
pub(crate) struct Svg(String);

impl Svg {
    pub(crate) fn new(width: f64, height: f64, title: &str) -> Self {
        Self(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"figure\" viewBox=\"0 0 {width:.0} {height:.0}\" \
             width=\"{width:.0}\" height=\"{height:.0}\" role=\"img\" aria-label=\"{}\">\n<style>{STYLE}</style>\n\
             <rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n",
            escaped(title)
        ))
    }

    /// Adds an element. Its `attributes` are trusted; its `tooltip` is any text, or nothing.
    pub(crate) fn shape(&mut self, element: &str, attributes: impl Display, tooltip: &str) {
        let _ = match tooltip {
            "" => writeln!(self.0, "<{element} {attributes}/>"),
            _ => writeln!(self.0, "<{element} {attributes}><title>{}</title></{element}>", escaped(tooltip)),
        };
    }

    pub(crate) fn line(&mut self, class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        self.shape("path", format_args!("class=\"{class}\" d=\"M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}\""), "");
    }

    pub(crate) fn text(&mut self, class: &str, position: (f64, f64), text: &str) {
        self.turned_text(class, position, 0, text);
    }

    /// Text that is turned anticlockwise by `degrees`.
    pub(crate) fn turned_text(&mut self, class: &str, (x, y): (f64, f64), degrees: i32, text: &str) {
        let turn =
            if degrees == 0 { String::new() } else { format!(" transform=\"rotate({} {x:.1} {y:.1})\"", -degrees) };
        let _ = writeln!(self.0, "<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\"{turn}>{}</text>", escaped(text));
    }

    pub(crate) fn finish(self) -> String {
        self.0 + "</svg>\n"
    }
}
