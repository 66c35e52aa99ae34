//! One kernel's part of the page.

use heddle_components::gpu::{KernelRecord, METRICS, Mode};

use super::bottleneck::{self, metric};
use super::html::{self, bars, folded, grid, note, panel, percent, table, text};
use super::{figures, source};
use crate::plot::short;
use crate::statistics::Machine;
use crate::text::{demangled, duration, grouped, shortened};

const BARS_SHOWN: usize = 7;
const LONGEST_NAME: usize = 120;

/// The launches of one kernel.
pub(super) struct Kernel<'a> {
    pub launches: Vec<&'a KernelRecord>,
    /// The one that the details are of: the longest that was timed.
    pub longest: &'a KernelRecord,
    pub cycles: u64,
    pub nanoseconds: f64,
    pub warp_instructions: u64,
}

impl<'a> Kernel<'a> {
    pub fn new(launches: Vec<&'a KernelRecord>) -> Option<Self> {
        Some(Self {
            longest: launches.iter().rev().max_by_key(|launch| (!launch.components.is_empty(), launch.cycles))?,
            cycles: launches.iter().map(|launch| launch.cycles).sum(),
            nanoseconds: launches.iter().filter(|launch| launch.cycles > 0).map(|launch| launch.nanoseconds).sum(),
            warp_instructions: launches.iter().map(|launch| launch.warp_instructions).sum(),
            launches,
        })
    }

    pub fn is_estimated(&self) -> bool {
        self.launches.iter().any(|launch| is_estimated(launch))
    }

    pub fn name(&self) -> String {
        shortened(&demangled(&self.longest.name), LONGEST_NAME)
    }

    pub fn html(&self, machine: &Machine, anchor: &str) -> String {
        let (launch, gpu) = (self.longest, &machine.properties);
        let bottleneck = bottleneck::find(launch, gpu);
        let mut page = format!(
            "<section id=\"{anchor}\"><h3><code>{}</code></h3>\n<p class=\"verdict\">{}</p>\n",
            text(&self.name()),
            text(&bottleneck.sentence)
        );
        page += &html::figures(&[
            (grouped(launch.cycles), "cycles"),
            (duration(launch.nanoseconds), "time"),
            (format!("{:.2}", metric(launch, "ipc")), "IPC of an SM"),
            (percent(metric(launch, "achieved_occupancy")), "occupancy"),
            (percent(metric(launch, "l1_hit_rate")), "L1 hits"),
            (format!("{:.0} GB/s", metric(launch, "dram_bytes_per_second") / 1e9), "DRAM"),
        ]);
        page += &note(&self.shape());
        page += &grid(&[
            panel(
                "How busy each resource is",
                &bars(bottleneck::utilisations(launch, gpu).into_iter().take(BARS_SHOWN).map(without_article)),
            ),
            panel("Where warps spend their time", &bars(bottleneck::stalls(launch).into_iter().take(BARS_SHOWN))),
            panel("Load on the links", &figures::loaded_machine(machine, launch)),
            panel("Activity", &(figures::activity(launch, gpu) + &figures::latencies(launch))),
        ]);
        page += &source::html(&self.launches, bottleneck.blame);
        page += &folded("All figures", &all_figures(launch));
        if self.launches.len() > 1 {
            page += &folded(&format!("All {} launches", grouped(self.launches.len() as u64)), &self.launch_table());
        }
        page + "</section>\n"
    }

    fn shape(&self) -> String {
        let launch = self.longest;
        let which = if self.launches.len() > 1 {
            format!("The longest of {} launches: ", self.launches.len())
        } else {
            String::new()
        };
        format!(
            "{which}{} blocks of {} threads, {}{} registers and {} bytes of shared memory each. {} blocks fit on an SM; occupancy is {}.",
            size(launch.grid),
            size(launch.block),
            if launch.registers_estimated { "an estimated " } else { "" },
            launch.registers,
            grouped(launch.shared_bytes.into()),
            launch.occupancy.blocks_per_sm,
            bottleneck::occupancy_cause(launch).replace("as the", "low, as the"),
        )
    }

    fn launch_table(&self) -> String {
        let row = |launch: &&KernelRecord| {
            vec![
                launch.launch.to_string(),
                size(launch.grid),
                duration(launch.start_nanoseconds),
                marked(launch.cycles, is_estimated(launch)),
                grouped(launch.warp_instructions),
            ]
        };
        table(&["Launch", "Grid", "Start", "Cycles", "Warp instructions"], self.launches.iter().map(row))
    }
}

/// Only sampling gives cycles to a functional launch.
fn is_estimated(launch: &KernelRecord) -> bool {
    launch.mode == Mode::Functional && launch.cycles > 0
}

pub(super) fn marked(cycles: u64, is_estimated: bool) -> String {
    format!("{}{}", if is_estimated { "~" } else { "" }, grouped(cycles))
}

fn without_article((name, share): (String, f64)) -> (String, f64) {
    (name.strip_prefix("the ").unwrap_or(&name).to_owned(), share)
}

fn size(sides: [u32; 3]) -> String {
    let used = sides.iter().rposition(|&side| side != 1).map_or(1, |last| last + 1);
    sides[..used].iter().map(u32::to_string).collect::<Vec<_>>().join("×")
}

fn all_figures(launch: &KernelRecord) -> String {
    let metrics = METRICS
        .iter()
        .filter_map(|info| Some(vec![text(info.name), short(*launch.metrics.get(info.name)?), text(info.meaning)]));
    let counters = launch.components.iter().flat_map(|(path, component)| {
        let counted = component.counters.iter().filter(|(_, count)| **count > 0);
        counted.map(move |(name, count)| vec![text(&format!("{path}.{name}")), grouped(*count), String::new()])
    });
    table(&["Figure ", "Value", "Meaning "], metrics.chain(counters))
}
