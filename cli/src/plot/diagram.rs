//! A machine as boxes and wires, with each array collapsed into one box.

use heddle_engine::{Channel, Graph};
use serde::{Deserialize, Serialize};

use super::svg::{CHARACTER_WIDTH, PALETTE, Svg};
use crate::text::shortened;

const MARGIN: f64 = 24.0;
const TOP: f64 = 52.0;
const BOX_WIDTH: f64 = 170.0;
const BOX_HEIGHT: f64 = 48.0;
const LINE_HEIGHT: f64 = 15.0;
/// How far a wire bulges when it goes round boxes.
const DETOUR: f64 = 44.0;

/// What a picture of a machine shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diagram {
    pub title: String,
    pub parts: Vec<Part>,
    pub wires: Vec<Wire>,
}

/// An array of components.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub name: String,
    pub kind: String,
    pub count: usize,
    pub megahertz: u64,
}

/// The connections that one link makes between two arrays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wire {
    pub link: String,
    /// Positions among the parts.
    pub from: usize,
    pub to: usize,
    pub note: String,
    /// The share of the time that it was busy, if that is known.
    pub load: Option<f64>,
}

/// The label of each pair of parts that has wires.
struct Bundle {
    from: usize,
    to: usize,
    lines: Vec<String>,
    load: Option<f64>,
}

impl Diagram {
    pub(crate) fn of(graph: &Graph) -> Self {
        let arrays = graph.arrays();
        let mut wires: Vec<Wire> = Vec::new();
        for (from, array) in arrays.iter().enumerate() {
            let connections = array.nodes.iter().flat_map(|node| node.ports()).flat_map(|(_, peers)| peers);
            for connection in connections.filter(|connection| connection.is_forward()) {
                let (link, target) = (graph.link(connection), graph.node(connection.node).array());
                if !wires
                    .iter()
                    .any(|wire| wire.from == from && wire.link == link.name && arrays[wire.to].name == target)
                {
                    let to = arrays.iter().position(|array| array.name == target).unwrap_or(from);
                    wires.push(Wire {
                        link: link.name.clone(),
                        from,
                        to,
                        note: note(graph, &link.forward),
                        load: None,
                    });
                }
            }
        }
        let part = |array: &heddle_engine::Array| Part {
            name: array.name.to_owned(),
            kind: array.nodes[0].kind().name.to_owned(),
            count: array.nodes.len(),
            megahertz: (array.nodes[0].clock().hertz() / 1e6).round() as u64,
        };
        Self { title: graph.name().to_owned(), parts: arrays.iter().map(part).collect(), wires }
    }

    fn bundles(&self) -> Vec<Bundle> {
        let mut bundles: Vec<Bundle> = Vec::new();
        for wire in self.wires.iter().filter(|wire| wire.from.max(wire.to) < self.parts.len()) {
            let busy = wire.load.map(|load| format!(", {:.0}% busy", load * 100.0)).unwrap_or_default();
            let line = format!("{}: {}{busy}", shortened(&wire.link, 32), wire.note);
            match bundles.iter_mut().find(|bundle| (bundle.from, bundle.to) == (wire.from, wire.to)) {
                Some(bundle) => {
                    bundle.lines.push(line);
                    bundle.load = bundle.load.into_iter().chain(wire.load).reduce(f64::max);
                }
                None => bundles.push(Bundle { from: wire.from, to: wire.to, lines: vec![line], load: wire.load }),
            }
        }
        bundles
    }

    /// Each part's row: parts follow those that send to them, as far as loops allow.
    fn rows(&self, bundles: &[Bundle]) -> Vec<usize> {
        let mut rows = vec![None; self.parts.len()];
        for row in 0..self.parts.len() {
            let waits = |part: &usize| {
                let senders = bundles.iter().filter(|bundle| bundle.to == *part && bundle.from != *part);
                let placed = senders.clone().filter(|bundle| rows[bundle.from].is_some()).count();
                (senders.count() > placed, placed == 0 && row > 0)
            };
            if let Some(part) = (0..rows.len()).filter(|&part| rows[part].is_none()).min_by_key(waits) {
                rows[part] = Some(row);
            }
        }
        rows.into_iter().flatten().collect()
    }

    /// One column of boxes. Wires between neighbours are straight, and the rest go round: down on the left, up and to
    /// the part itself on the right.
    pub(crate) fn svg(&self) -> String {
        let bundles = self.bundles();
        let rows = self.rows(&bundles);
        let skips = |bundle: &Bundle| rows[bundle.to] > rows[bundle.from] + 1;
        let label_width = |left: bool| {
            let lines = bundles.iter().filter(|bundle| skips(bundle) == left).flat_map(|bundle| &bundle.lines);
            lines.map(|line| line.chars().count() as f64 * CHARACTER_WIDTH + DETOUR + 12.0).fold(0.0, f64::max)
        };
        let most_lines = bundles.iter().map(|bundle| bundle.lines.len()).max().unwrap_or(1) as f64;
        let (left, pitch) = (MARGIN + label_width(true), BOX_HEIGHT + 36.0 + most_lines * LINE_HEIGHT * 1.5);
        let (middle, right) = (left + BOX_WIDTH / 2.0, left + BOX_WIDTH);
        let centre = |part: usize| TOP + BOX_HEIGHT / 2.0 + pitch * rows[part] as f64;
        let height = TOP + pitch * self.parts.len().saturating_sub(1) as f64 + BOX_HEIGHT + MARGIN;
        let mut svg = Svg::new(right + label_width(false) + MARGIN, height, &self.title);
        svg.text("heading", (MARGIN, 26.0), &self.title);
        for bundle in &bundles {
            let (start, end) = (centre(bundle.from), centre(bundle.to));
            let round = |x: f64, bulge: f64, start: f64, end: f64| {
                format!("M{x} {start}C{0} {start} {0} {end} {x} {end}", x + bulge)
            };
            let (outline, class, x, y) = if rows[bundle.to] == rows[bundle.from] + 1 {
                (format!("M{middle} {start}V{end}"), "", middle + 12.0, (start + end) / 2.0)
            } else if skips(bundle) {
                (round(left, -DETOUR, start, end), "end", left - DETOUR, start + pitch / 2.0)
            } else if bundle.from == bundle.to {
                (round(right, DETOUR, start - 14.0, end + 14.0), "", right + DETOUR, start)
            } else {
                (round(right, DETOUR, start + 20.0, end + 20.0), "", right + DETOUR, start - BOX_HEIGHT * 0.6)
            };
            svg.shape("path", format_args!("d=\"{outline}\" fill=\"none\" {}", stroke(bundle.load)), "");
            for (index, line) in bundle.lines.iter().enumerate() {
                svg.text(
                    class,
                    (x, y + 4.0 + LINE_HEIGHT * (index as f64 - (bundle.lines.len() - 1) as f64 / 2.0)),
                    line,
                );
            }
        }
        for (index, part) in self.parts.iter().enumerate() {
            draw_part(&mut svg, part, (left, centre(index) - BOX_HEIGHT / 2.0), PALETTE[index % PALETTE.len()]);
        }
        svg.finish()
    }
}

fn note(graph: &Graph, channel: &Channel) -> String {
    let rate = channel.send_rate.into_iter().chain(channel.receive_rate).reduce(f64::min);
    graph.show_time(channel.latency) + &rate.map(|rate| format!(", {:.0} GB/s a port", rate / 1e9)).unwrap_or_default()
}

/// A loaded wire is thicker, and goes from blue to red.
fn stroke(load: Option<f64>) -> String {
    match load.map(|load| load.clamp(0.0, 1.0)) {
        Some(load) => {
            format!("stroke=\"hsl({:.0} 75% 50%)\" stroke-width=\"{:.1}\"", 210.0 * (1.0 - load), 2.0 + 8.0 * load)
        }
        None => "class=\"wire\" stroke-width=\"2\"".to_owned(),
    }
}

fn draw_part(svg: &mut Svg, part: &Part, (x, y): (f64, f64), colour: &str) {
    for layer in (0..part.count.min(3)).rev() {
        let (x, y) = (x + 4.0 * layer as f64, y - 4.0 * layer as f64);
        let shape = format!("x=\"{x}\" y=\"{y}\" width=\"{BOX_WIDTH}\" height=\"{BOX_HEIGHT}\" rx=\"6\"");
        svg.shape("rect", format_args!("{shape} class=\"paper\" stroke=\"{colour}\" stroke-width=\"1.5\""), &part.name);
    }
    let count = if part.count > 1 { format!(" × {}", part.count) } else { String::new() };
    let middle = x + BOX_WIDTH / 2.0;
    svg.text("heading middle", (middle, y + 21.0), &(shortened(&part.name, 16) + &count));
    svg.text("faint middle", (middle, y + 38.0), &format!("{}, {} MHz", shortened(&part.kind, 16), part.megahertz));
}
