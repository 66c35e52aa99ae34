//! A kernel's source and PTX, with what each line cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;

use heddle_components::gpu::{KernelRecord, LineRecord};

use super::bottleneck::Blame;
use super::html::{bar, folded, note, percent, table, text};
use crate::text::{grouped, shortened};

/// A longer listing keeps the lines at fault, then the costliest.
const MOST_LINES: usize = 400;
const LONGEST_LINE: usize = 140;
/// A larger file is not a program's source, whatever the statistics say.
const LARGEST_SOURCE_BYTES: u64 = 16 << 20;

/// The listings for the launches of one kernel, or nothing if lines were not profiled.
pub(super) fn html(launches: &[&KernelRecord], blame: Blame) -> String {
    let lines = || launches.iter().flat_map(|launch| &launch.lines);
    let by_ptx = summed(lines().map(|line| (line.line, line)));
    if by_ptx.is_empty() {
        return String::new();
    }
    let ptx = listing(by_ptx.into_iter().map(|(number, line)| (number.to_string(), line)).collect(), blame);
    let (mut files, mut by_source) = (BTreeMap::new(), Vec::new());
    for ((path, number), line) in summed(lines().filter_map(|line| Some((line.source.as_ref()?, line)))) {
        let file = files.entry(path).or_insert_with(|| read(path));
        let text = (*number as usize).checked_sub(1).and_then(|index| file.get(index)).cloned().unwrap_or_default();
        let mut line = line;
        line.text = text;
        by_source.push((format!("{}:{number}", path.rsplit('/').next().unwrap_or(path)), line));
    }
    if files.values().all(Vec::is_empty) {
        let missing = files.keys().next().map(|path| note(&format!("The source, {path}, can't be read.")));
        return format!("<h4>By line of PTX</h4>{}{ptx}", missing.unwrap_or_default());
    }
    format!("<h4>By line of source</h4>{}{}", listing(by_source, blame), folded("By line of PTX", &ptx))
}

/// The lines of a source file, or none if it can't be read.
fn read(path: &str) -> Vec<String> {
    let is_source = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE_BYTES);
    let bytes = is_source.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
}

fn summed<'a, K: Ord>(lines: impl Iterator<Item = (K, &'a LineRecord)>) -> BTreeMap<K, LineRecord> {
    let mut sums: BTreeMap<K, LineRecord> = BTreeMap::new();
    for (key, line) in lines {
        sums.entry(key).and_modify(|sum| sum.add(line)).or_insert_with(|| line.clone());
    }
    sums
}

/// Names and marks the line that is most to `blame`.
fn listing(lines: Vec<(String, LineRecord)>, blame: Blame) -> String {
    let blamed = || lines.iter().map(|(_, line)| blame.of(line));
    let (most, all_blame) = (blamed().max().unwrap_or(0).max(1), blamed().sum::<u64>());
    let is_at_fault = |line: &LineRecord| blame.of(line) == most;
    let at_fault: Vec<_> = lines.iter().filter(|(_, line)| is_at_fault(line)).map(|(place, _)| place).collect();
    let (share, figure) = (percent(most as f64 / all_blame as f64), blame.figure());
    let pointer = match at_fault[..] {
        [] => String::new(),
        [place] => note(&format!("Line {place} has {share} of the {figure}.")),
        _ => note(&format!("Each of {} lines has {share} of the {figure}.", at_fault.len())),
    };
    let all = lines.iter().map(|(_, line)| line.warp_cycles()).sum::<u64>().max(1) as f64;
    let mut shown: Vec<_> = lines.into_iter().enumerate().collect();
    shown.sort_by_cached_key(|(_, (_, line))| Reverse((is_at_fault(line), line.warp_cycles())));
    shown.truncate(MOST_LINES);
    shown.sort_by_key(|&(position, _)| position);
    let count = |count: u64| if count == 0 { String::new() } else { grouped(count) };
    let row = |(_, (place, line)): (usize, (String, LineRecord))| {
        let share = line.warp_cycles() as f64 / all;
        let stall = line.stall_cycles.iter().max_by_key(|(_, cycles)| **cycles).filter(|_| share >= 0.01);
        vec![
            if is_at_fault(&line) { format!("<mark>{}</mark>", text(&place)) } else { text(&place) },
            format!("<code>{}</code>", text(&shortened(line.text.trim(), LONGEST_LINE))),
            format!("{} {}", bar(share, if is_at_fault(&line) { "top" } else { "" }), percent(share)),
            stall.map(|(reason, _)| text(&reason.replace('_', " "))).unwrap_or_default(),
            count(line.warp_instructions),
            format!("{:.0}", line.thread_instructions as f64 / line.warp_instructions.max(1) as f64),
            count(line.sectors),
            count(line.bank_conflicts),
        ]
    };
    let headings = ["Line ", " ", "Warps' time ", "Mostly ", "Instructions", "Lanes", "Sectors", "Conflicts"];
    pointer + &table(&headings, shown.into_iter().map(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_listing_of_equal_lines_is_cut_and_keeps_the_cheap_one_at_fault() {
        let line = |number: u64| {
            let mut line = LineRecord::default();
            (line.warp_instructions, line.bank_conflicts) = if number == 900 { (1, 31) } else { (8, 0) };
            (number.to_string(), line)
        };
        let page = listing((0..1000).map(line).collect(), Blame::BankConflicts);
        assert!(page.contains("Line 900 has 100% of the bank conflicts.") && page.contains("<mark>900</mark>"));
        assert_eq!(page.matches("<code>").count(), MOST_LINES);
    }
}
