//! Says in a sentence what limits a kernel: the busiest resource, or else what its warps wait for.

use heddle_components::gpu::{KernelRecord, LineRecord, OccupancyLimit, Properties};

use super::html::percent;

/// A resource that is busy for this share of the launch limits it.
const SATURATED: f64 = 0.5;
/// A resource may be the real limit if it is at least this busy, relative to the busiest.
const CLOSE: f64 = 0.7;
/// A second resource is worth naming if it is at least this busy, relative to the busiest.
const NOTABLE: f64 = 0.5;
/// Below this occupancy, too few warps are resident to hide the memory's latency.
const LOW_OCCUPANCY: f64 = 0.35;
/// Sectors of a request beyond which its lanes can't be neighbours: 32 lanes of 16 bytes take 16.
const SCATTERED_SECTORS: f64 = 16.5;

const PIPES: [(&str, &str); 7] = [
    ("fp32", "the FP32 pipe"),
    ("alu", "the integer pipe"),
    ("imad", "the integer multiplier"),
    ("fp16", "the FP16 pipe"),
    ("fp64", "the FP64 pipe"),
    ("special", "the special-function pipe"),
    ("tensor", "the tensor cores"),
];

/// The sum of a counter over the components of one kind.
pub(super) fn total(kernel: &KernelRecord, kind: &str, counter: &str) -> f64 {
    let of_kind = kernel.components.values().filter(|component| component.kind == kind);
    of_kind.filter_map(|component| component.counters.get(counter)).sum::<u64>() as f64
}

pub(super) fn metric(kernel: &KernelRecord, name: &str) -> f64 {
    kernel.metrics.get(name).copied().unwrap_or(0.0)
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn largest_first(mut shares: Vec<(String, f64)>) -> Vec<(String, f64)> {
    shares.retain(|(_, share)| *share >= 0.005);
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}

/// The share of the launch for which each resource was busy, busiest first.
pub(super) fn utilisations(kernel: &KernelRecord, gpu: &Properties) -> Vec<(String, f64)> {
    let sub_core_cycles = kernel.cycles as f64 * f64::from(gpu.sms * gpu.sm.sub_cores);
    let pipes = PIPES.map(|(key, name)| {
        (name.to_owned(), ratio(total(kernel, "Sm", &format!("pipe_cycles.{key}")), sub_core_cycles))
    });
    let others = [
        ("dram_utilisation", "DRAM bandwidth"),
        ("bank_utilisation", "shared memory and L1 bandwidth"),
        ("texture_utilisation", "the texture units"),
        ("issue_utilisation", "instruction issue"),
    ];
    let others = others.map(|(key, name)| (name.to_owned(), metric(kernel, key)));
    let links = kernel.links.iter().map(|(name, link)| (format!("the link {name}"), link.utilisation));
    largest_first(pipes.into_iter().chain(others).chain(links).collect())
}

/// The share of their time that warps spent on each kind of stall, and issuing, largest first.
pub(super) fn stalls(kernel: &KernelRecord) -> Vec<(String, f64)> {
    let sms = kernel.components.values().filter(|component| component.kind == "Sm");
    let reasons: std::collections::BTreeSet<_> =
        sms.flat_map(|sm| sm.counters.keys()).filter_map(|key| Some((key.strip_prefix("stall.")?, key))).collect();
    let share = |counter: &str| ratio(total(kernel, "Sm", counter), total(kernel, "Sm", "warp_cycles"));
    let stalls = reasons.into_iter().map(|(reason, key)| (reason.replace('_', " "), share(key)));
    largest_first(stalls.chain([("issuing".to_owned(), share("warp_instructions"))]).collect())
}

/// What limits a kernel.
pub(super) struct Bottleneck {
    pub sentence: String,
    pub blame: Blame,
}

/// The figure of which the line at fault has most. Time won't always do: once a line has filled a queue, warps wait
/// at whichever lines use that queue.
#[derive(Clone, Copy)]
pub(super) enum Blame {
    Time,
    Sectors,
    BankConflicts,
}

impl Blame {
    pub fn of(self, line: &LineRecord) -> u64 {
        match self {
            Blame::Time => line.warp_cycles(),
            Blame::Sectors => line.sectors,
            Blame::BankConflicts => line.bank_conflicts,
        }
    }

    pub fn figure(self) -> &'static str {
        match self {
            Blame::Time => "warps' time",
            Blame::Sectors => "sectors",
            Blame::BankConflicts => "bank conflicts",
        }
    }
}

pub(super) fn find(kernel: &KernelRecord, gpu: &Properties) -> Bottleneck {
    if kernel.components.is_empty() {
        return Bottleneck { sentence: "Not timed.".into(), blame: Blame::Time };
    }
    let launch = ratio(total(kernel, "Dispatcher", "launch_cycles"), kernel.cycles as f64);
    if launch >= SATURATED {
        let sentence =
            format!("Bound by launch latency: {} of its cycles pass before its first block starts.", percent(launch));
        return Bottleneck { sentence, blame: Blame::Time };
    }
    let lanes = metric(kernel, "active_lanes");
    let divergence =
        if lanes < 24.0 { format!(" Divergence leaves {lanes:.0} of 32 lanes active.") } else { String::new() };
    let cause = scattered(kernel).or_else(|| saturated(kernel, gpu, 1.0 - launch));
    let (cause, blame) = cause.unwrap_or_else(|| (waiting(kernel), Blame::Time));
    Bottleneck { sentence: format!("Bound by {cause}.{divergence}"), blame }
}

/// Accesses whose lanes touch many sectors, if warps mostly wait to hand those to the memory system.
fn scattered(kernel: &KernelRecord) -> Option<(String, Blame)> {
    let sm = |counter| total(kernel, "Sm", counter);
    if ratio(sm("stall.global_queue") + sm("stall.long_scoreboard"), sm("warp_cycles")) < SATURATED {
        return None;
    }
    let (per_store, per_request) =
        (ratio(sm("l1_sectors_written"), sm("l1_store_requests")), metric(kernel, "sectors_per_request"));
    let spread = |accesses: &str, sectors: f64| {
        (
            format!("{accesses}: each touches {sectors:.0} sectors, where neighbouring words would take 4"),
            Blame::Sectors,
        )
    };
    if sm("l1_sectors_updated") > sm("l1_sectors_fetched") + sm("l1_sectors_written") {
        Some(("global atomics, which take turns in the L2".into(), Blame::Time))
    } else if per_store > SCATTERED_SECTORS && sm("l1_sectors_written") > sm("l1_sectors_fetched") {
        Some(spread("strided stores", per_store))
    } else if per_request > SCATTERED_SECTORS && metric(kernel, "achieved_occupancy") >= LOW_OCCUPANCY {
        Some(spread("uncoalesced loads", per_request))
    } else {
        None
    }
}

/// The busiest resources, if they are busy for most of the `running` share of the launch.
fn saturated(kernel: &KernelRecord, gpu: &Properties, running: f64) -> Option<(String, Blame)> {
    let mut busiest = utilisations(kernel, gpu);
    let most = busiest.first().filter(|(_, share)| share / running >= SATURATED)?.1;
    let sm = |counter| total(kernel, "Sm", counter);
    if busiest[0].0.starts_with("shared") && sm("shared_bank_conflicts") > SATURATED * sm("bank_passes") {
        let share = percent(ratio(sm("shared_bank_conflicts"), sm("bank_passes")));
        let cause = format!(
            "bank conflicts in shared memory: they make {share} of the passes through banks that are {} busy",
            percent(most)
        );
        return Some((cause, Blame::BankConflicts));
    }
    // A busy pipe or a busy DRAM explains busy issue slots and links, and says more.
    let is_general = |name: &str| name.starts_with("instruction") || name.starts_with("the link");
    busiest.retain(|(_, share)| *share >= NOTABLE * most);
    if busiest.iter().any(|(name, share)| !is_general(name) && *share >= CLOSE * most) {
        busiest.retain(|(name, _)| !is_general(name));
    }
    let named: Vec<_> =
        busiest.iter().take(2).map(|(name, share)| format!("{name} ({} of its peak)", percent(*share))).collect();
    Some((named.join(" and "), Blame::Time))
}

fn waiting(kernel: &KernelRecord) -> String {
    let Some((stall, share)) = stalls(kernel).into_iter().next() else { return "nothing that was counted".into() };
    let from_dram = total(kernel, "Dram", "bytes_read") > SATURATED * 32.0 * total(kernel, "Sm", "l1_sectors_fetched");
    let cause = match stall.as_str() {
        "long scoreboard" if from_dram => "DRAM latency",
        "long scoreboard" => "the latency of the caches",
        "short scoreboard" => "the latency of shared memory and special functions",
        "dependence" => "chains of dependent instructions",
        "math pipe" => "its arithmetic pipes",
        "barrier" => "barriers",
        "fence" => "fences and ordered accesses",
        "branch" => "branches",
        "fetch" => "the start of its blocks",
        "global queue" => "the memory system's queues",
        other => other,
    };
    let (occupancy, activity) = (metric(kernel, "achieved_occupancy"), metric(kernel, "sm_activity"));
    let scarcity = if occupancy < LOW_OCCUPANCY {
        format!(" at low occupancy ({}, {})", percent(occupancy), occupancy_cause(kernel))
    } else if activity < SATURATED {
        format!(", with SMs idle for {} of the time", percent(1.0 - activity))
    } else {
        String::new()
    };
    format!("{cause}{scarcity}: that takes {} of its warps' time", percent(share))
}

/// Why no more warps are resident.
pub(super) fn occupancy_cause(kernel: &KernelRecord) -> &'static str {
    let sms = kernel
        .components
        .values()
        .filter(|component| component.kind == "Sm")
        .map(|sm| u64::from(sm.count))
        .sum::<u64>();
    let blocks: u64 = kernel.grid.iter().fold(1, |blocks, &side| blocks.saturating_mul(side.into()));
    match kernel.occupancy.limit {
        _ if blocks < sms * u64::from(kernel.occupancy.blocks_per_sm) => "as the grid is too small to fill the GPU",
        OccupancyLimit::Registers => "limited by registers",
        OccupancyLimit::SharedMemory => "limited by shared memory",
        OccupancyLimit::Blocks => "limited by block slots",
        _ => "limited by warp slots",
    }
}
