//! What each of GPGPU-Sim's options becomes.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::{Context, Result};

use super::options::{Options, number};

const WARP_SIZE: f64 = 32.0;
const SECTOR_BYTES: f64 = 32.0;
const LINE_BYTES: f64 = 128.0;
/// heddle's bound on the ways of a cache and the queue of a DRAM scheduler.
const MOST_ENTRIES: f64 = 64.0;
/// The window of the topology that imports extend.
const BASE_WINDOW: f64 = 64.0;

/// Options whose one number is a value of ours.
const DIRECT: [(&str, &str); 10] = [
    ("gpgpu_compute_capability_major", "device.major"),
    ("gpgpu_compute_capability_minor", "device.minor"),
    ("gpgpu_max_concurrent_kernel", "device.concurrent_kernels"),
    ("gpgpu_kernel_launch_latency", "dispatcher.launch_latency"),
    ("gpgpu_shader_registers", "sm.registers"),
    ("gpgpu_shader_cta", "sm.blocks"),
    ("gpgpu_shmem_num_banks", "sm.shared.banks"),
    ("gpgpu_smem_latency", "sm.shared.latency"),
    ("gpgpu_l1_latency", "sm.l1.latency"),
    ("dram_data_command_freq_ratio", "dram.standard.transfers_per_cycle"),
];

/// Our pipe; the options for its units, latencies and initiation intervals; and the position in those lists, which
/// run add, max, mul, mad, div.
const PIPES: [(&str, &str, &str, &str, usize); 5] = [
    ("alu", "gpgpu_num_int_units", "ptx_opcode_latency_int", "ptx_opcode_initiation_int", 0),
    ("imad", "gpgpu_num_int_units", "ptx_opcode_latency_int", "ptx_opcode_initiation_int", 3),
    ("fp32", "gpgpu_num_sp_units", "ptx_opcode_latency_fp", "ptx_opcode_initiation_fp", 3),
    ("fp64", "gpgpu_num_dp_units", "ptx_opcode_latency_dp", "ptx_opcode_initiation_dp", 3),
    ("special", "gpgpu_num_sfu_units", "ptx_opcode_latency_sfu", "ptx_opcode_initiation_sfu", 0),
];

/// Our DRAM timings, and those of theirs that add up to each.
const TIMINGS: [(&str, &[&str]); 8] = [
    ("read_latency", &["CL"]),
    ("activate_to_column", &["RCD"]),
    ("precharge", &["RP"]),
    ("activate_to_precharge", &["RAS"]),
    ("read_to_precharge", &["RTPL"]),
    ("write_to_precharge", &["WL", "WR"]),
    ("activate_to_activate", &["RRD"]),
    ("write_to_read", &["CDLR", "CL"]),
];

/// `[kind:]sets:line:ways,replacement:write:allocation:write allocation..,MSHR kind:entries:merges,queue..`
struct Cache {
    bytes: f64,
    ways: f64,
    replacement: &'static str,
    allocates_writes: bool,
    mshrs: f64,
}

impl Cache {
    fn parse(text: &str) -> Option<Self> {
        let parts: Vec<Vec<&str>> = text.split(',').map(|part| part.split(':').collect()).collect();
        let [shape, policies, mshrs, ..] = &parts[..] else { return None };
        let [.., sets, line, ways] = shape[..] else { return None };
        let bytes = number(sets)? * number(line)? * number(ways)?;
        Some(Self {
            bytes,
            ways: number(ways)?,
            replacement: if policies[0] == "F" { "Fifo" } else { "Lru" },
            allocates_writes: *policies.get(3)? != "N",
            mshrs: number(mshrs.get(1)?)?,
        })
    }

    /// The most ways, up to the original's, into which `bytes` divide.
    fn ways_for(&self, bytes: f64) -> u32 {
        (1..=self.ways.min(MOST_ENTRIES) as u32)
            .rev()
            .find(|&ways| bytes % (f64::from(ways) * LINE_BYTES) == 0.0)
            .unwrap_or(1)
    }
}

/// The lines of a topology's `set`, and what they only approximate.
pub(super) struct Mapping {
    pub options: Options,
    pub lines: Vec<String>,
    pub notes: Vec<String>,
}

impl Mapping {
    pub fn of(options: Options) -> Result<Self> {
        let mut mapping = Self { options, lines: Vec::new(), notes: Vec::new() };
        mapping.counts()?;
        for (option, path) in DIRECT {
            mapping.options.number(option)?.into_iter().for_each(|value| mapping.set(path, value));
        }
        mapping.core()?;
        mapping.l1()?;
        mapping.l2()?;
        mapping.links()?;
        mapping.dram()?;
        Ok(mapping)
    }

    /// Adds a line, with the options that were read for it as its comment.
    fn set(&mut self, path: &str, value: impl Display) {
        let sources: String = self.options.sources().iter().map(|option| format!(" -{option}")).collect();
        self.lines.push(format!("\"{path}\": {value},{}{sources}", if sources.is_empty() { "" } else { " //" }));
    }

    fn counts(&mut self) -> Result<()> {
        let clusters = self.options.number("gpgpu_n_clusters")?;
        let clusters = clusters.context("it has no `-gpgpu_n_clusters`, so it isn't a configuration of GPGPU-Sim")?;
        let sms = clusters * self.options.number("gpgpu_n_cores_per_cluster")?.unwrap_or(3.0);
        self.set("sms", sms);
        let channels = self.options.number("gpgpu_n_mem")?.unwrap_or(8.0);
        self.set("channels", channels);
        self.set("memory_size", format_args!("\"{channels} GiB\""));
        let slices = channels * self.options.number("gpgpu_n_sub_partition_per_mchannel")?.unwrap_or(1.0);
        self.set("slices", slices);
        if let Some(clocks) = self.options.numbers("gpgpu_clock_domains", 4)? {
            for (name, megahertz) in [("core", clocks[0]), ("l2", clocks[2]), ("memory", clocks[3])] {
                self.set(&format!("clocks.{name}"), format_args!("\"{megahertz} MHz\""));
            }
        }
        Ok(())
    }

    fn core(&mut self) -> Result<()> {
        if let Some(pipeline) = self.options.numbers("gpgpu_shader_core_pipeline", 2)? {
            self.set("sm.warps", (pipeline[0] / WARP_SIZE).floor());
        }
        let sub_cores = self.options.number("gpgpu_num_sched_per_core")?.unwrap_or(1.0);
        self.set("sm.sub_cores", sub_cores);
        match self.options.text("gpgpu_scheduler").as_deref().and_then(|text| text.split(':').next()) {
            Some("lrr") => self.set("sm.scheduler", "RoundRobin"),
            Some("gto") => self.set("sm.scheduler", "GreedyThenOldest"),
            Some("two_level_active") => self.set("sm.scheduler", "TwoLevel"),
            _ => self.options.leave("gpgpu_scheduler"),
        }
        for (pipe, units, latencies, intervals, position) in PIPES {
            if let Some(latencies) = self.options.numbers(latencies, position + 1)? {
                self.set(&format!("sm.pipes.{pipe}.latency"), latencies[position]);
            }
            if let Some(intervals) = self.options.numbers(intervals, position + 1)? {
                // With no units of its own, an operation runs on the single-precision ones.
                let own = self.options.number(units)?.filter(|&units| units > 0.0);
                let units = if own.is_some() { own } else { self.options.number("gpgpu_num_sp_units")? }.unwrap_or(1.0);
                let lanes = units * WARP_SIZE / intervals[position].max(1.0) / sub_cores.max(1.0);
                self.set(&format!("sm.pipes.{pipe}.lanes"), lanes.round().clamp(1.0, WARP_SIZE));
            }
        }
        match self.options.number("gpgpu_tensor_core_avail")? {
            Some(0.0) | None => self.set("sm.pipes.tensor.f16", 0),
            Some(_) => self.options.leave("gpgpu_tensor_core_avail"),
        }
        Ok(())
    }

    fn cache(&mut self, option: &'static str) -> Result<Option<Cache>> {
        if self.options.text(option).is_some_and(|text| text == "none") {
            self.options.leave(option);
            return Ok(None);
        }
        self.options.sources();
        let cache =
            self.options.parsed(option, "a cache such as `S:32:128:24,L:B:m:L:P,A:192:4,32:0,32`", Cache::parse)?;
        if cache.is_some() {
            self.notes.push(format!(
                "-{option}: lines are 128 bytes in sectors; its indexing, queues and merge limit are heddle's"
            ));
        }
        Ok(cache)
    }

    fn l1(&mut self) -> Result<()> {
        let Some(cache) = self.cache("gpgpu_cache:dl1")? else { return Ok(()) };
        self.set("sm.l1.mshrs", cache.mshrs);
        self.set("sm.l1.policies.replacement", cache.replacement);
        self.set("sm.l1.write_allocate", cache.allocates_writes);
        let shared = self.options.number("gpgpu_shmem_size")?.unwrap_or(16384.0);
        let is_unified = self.options.number("gpgpu_adaptive_cache_config")?.is_some_and(|on| on != 0.0);
        let (mut size, mut carve_outs) = (cache.bytes + shared, vec![shared]);
        if is_unified {
            size = self.options.number("gpgpu_unified_l1d_size")?.map_or(size, |kib| kib * 1024.0);
            let options = self.options.numbers("gpgpu_shmem_option", 1)?;
            carve_outs = options.map_or(carve_outs, |sizes| sizes.iter().map(|kib| kib * 1024.0).collect());
        }
        self.set("sm.l1.size", size);
        self.set("sm.l1.ways", cache.ways_for(size));
        self.set(
            "sm.shared.carve_outs",
            format_args!("{:?}", carve_outs.iter().map(|&bytes| bytes as u64).collect::<Vec<_>>()),
        );
        Ok(())
    }

    fn l2(&mut self) -> Result<()> {
        let Some(cache) = self.cache("gpgpu_cache:dl2")? else { return Ok(()) };
        self.set("l2_size", format_args!("\"slices * {} KiB\"", cache.bytes / 1024.0));
        self.set("l2.ways", cache.ways_for(cache.bytes));
        self.set("l2.mshrs", cache.mshrs);
        self.set("l2.replacement", cache.replacement);
        self.set("l2.allocate_writes", cache.allocates_writes);
        self.set("l2.fetch", 32);
        Ok(())
    }

    /// GPGPU-Sim delays a request on its way in. A link takes half of that each way.
    fn links(&mut self) -> Result<()> {
        let mut window = BASE_WINDOW;
        for (option, link) in [("gpgpu_l2_rop_latency", "crossbar"), ("dram_latency", "channels")] {
            if let Some(latency) = self.options.number(option)?.map(|cycles| (cycles / 2.0).ceil().max(1.0)) {
                self.set(&format!("links.{link}.latency"), latency);
                window = window.min(latency);
            }
        }
        self.set("window", window);
        if let Some(flit) = self.options.number("icnt_flit_size")?
            && let Some(clocks) = self.options.numbers("gpgpu_clock_domains", 4)?
        {
            for side in ["from_width", "to_width", "back.from_width", "back.to_width"] {
                self.set(&format!("links.crossbar.{side}"), format_args!("\"{flit} B/cycle * {} MHz\"", clocks[1]));
            }
        }
        Ok(())
    }

    fn dram(&mut self) -> Result<()> {
        if let Some(width) = self.options.number("gpgpu_dram_buswidth")? {
            let bytes = width * self.options.number("gpgpu_n_mem_per_ctrlr")?.unwrap_or(1.0);
            self.set("dram.standard.bus_bits", bytes * 8.0);
            let burst = bytes * self.options.number("gpgpu_dram_burst_length")?.unwrap_or(4.0);
            let possible = burst.clamp(SECTOR_BYTES, LINE_BYTES);
            self.set("dram.standard.burst_bytes", possible);
            if possible != burst {
                self.notes.push(format!("-gpgpu_dram_burst_length: a burst has {possible} bytes, not {burst}"));
            }
        }
        if let Some(scheduler) = self.options.number("gpgpu_dram_scheduler")? {
            self.set("dram.scheduler", if scheduler == 0.0 { "Fcfs" } else { "FrFcfs" });
        }
        // Zero means no limit.
        if let Some(size) = self.options.number("gpgpu_frfcfs_dram_sched_queue_size")? {
            self.set("dram.read_queue", if size == 0.0 { MOST_ENTRIES } else { size.min(MOST_ENTRIES) });
        }
        self.dram_timings();
        Ok(())
    }

    fn dram_timings(&mut self) {
        const OPTION: &str = "gpgpu_dram_timing_opt";
        let text = self.options.text(OPTION).unwrap_or_default();
        let named = |pair| str::split_once(pair, '=').and_then(|(name, value)| Some((name, number(value)?)));
        let timings: BTreeMap<&str, f64> = text.split(':').filter_map(named).collect();
        let Some(banks) = timings.get("nbk") else { return self.options.leave(OPTION) };
        let groups = timings.get("nbkgrp").map_or(1.0, |groups| groups.max(1.0));
        self.set("dram.standard.bank_groups", groups);
        self.set("dram.standard.banks_per_group", (banks / groups).ceil());
        let ratio = timings.get("CCDL").zip(timings.get("CCD")).map_or(1.0, |(long, short)| long / short.max(1.0));
        self.set("dram.standard.same_group_bursts", ratio.round().max(1.0));
        for (field, parts) in TIMINGS {
            if let Some(cycles) = parts.iter().map(|part| timings.get(part)).sum::<Option<f64>>() {
                self.set(&format!("dram.standard.{field}"), format_args!("\"{cycles} cycles\""));
            }
        }
        self.notes.push(format!("-{OPTION}: RC follows from RAS and RP; refresh and the activation window are HBM2's"));
    }
}
