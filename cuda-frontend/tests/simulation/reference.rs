//! `docs/cuda-api.md` is the table of entry points, as a page.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use heddle_cuda::ffi::entry_points;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cuda-api.md");
const INTRODUCTION: &str = "\
# CUDA entry points

Every symbol of `libcudart` 12 and 13 and of `libcuda` resolves, by name and through `cuGetProcAddress`. One that is not
supported returns `NotSupported`, and says so once on stderr. [CUDA programs](cuda.md) says how the others behave.

A `*` stands for the name itself and its `_ptsz` or `_ptds` twin, in which stream 0 is the thread's own.

This page is generated from the table of entry points: `HEDDLE_UPDATE_DOCS=1 cargo test -p heddle-cuda --test simulation`.
";

/// Each area, and the words that put a name in it. The first that matches counts.
const AREAS: [(&str, &[&str]); 13] = [
    ("Graphics and other APIs", &["Graphics", "GL", "VDPAU", "External", "NvSci", "Ipc"]),
    ("Graphs", &["Graph", "UserObject", "Capture", "Capturing"]),
    ("Arrays, textures and tensor maps", &["Array", "Tex", "Surf", "Channel", "TensorMap", "Ato", "toA"]),
    ("Copies and fills", &["Memcpy", "Memset"]),
    ("Memory pools", &["Pool", "AllocAsync", "allocAsync", "FreeAsync"]),
    ("Launches", &["Launch", "CallConfiguration", "ConfigureCall", "SetupArgument", "ParamSet"]),
    ("Functions and occupancy", &["Func", "Kernel", "Occupancy"]),
    ("Modules, libraries and linking", &["Module", "Library", "Link", "__cuda"]),
    ("Streams and events", &["Stream", "Event"]),
    ("Contexts", &["Ctx"]),
    ("Devices", &["Device", "Thread"]),
    ("Memory", &["Mem", "alloc", "Free", "Host", "Pointer", "Symbol", "Multicast"]),
    ("Errors, versions and the rest", &[""]),
];

fn page() -> String {
    let all: BTreeSet<_> = entry_points().map(|entry| entry.name).collect();
    let mut lists: BTreeMap<(usize, bool, bool), BTreeSet<String>> = BTreeMap::new();
    for entry in entry_points().filter(|entry| !entry.name.ends_with("_ptsz") && !entry.name.ends_with("_ptds")) {
        let name = entry.name;
        let area = AREAS.iter().position(|(_, words)| words.iter().any(|word| name.contains(word))).unwrap();
        let is_driver = !name.trim_start_matches('_').starts_with("cuda");
        let has_twin = ["_ptsz", "_ptds"].iter().any(|suffix| all.contains(&*format!("{name}{suffix}")));
        let shown = format!("`{name}{}`", if has_twin { "*" } else { "" });
        lists.entry((area, !entry.implemented, is_driver)).or_default().insert(shown);
    }
    let supported = entry_points().filter(|entry| entry.implemented).count();
    let mut page = format!("{INTRODUCTION}\n{supported} of the {} symbols are supported.\n", all.len());
    let mut current_area = None;
    for ((area, is_refused, is_driver), names) in lists {
        if current_area.replace(area) != Some(area) {
            write!(page, "\n## {}\n\n", AREAS[area].0).unwrap();
        }
        let (face, state) =
            (if is_driver { "Driver" } else { "Runtime" }, if is_refused { ", not supported" } else { "" });
        writeln!(page, "- **{face}{state}:** {}", Vec::from_iter(names).join(" ")).unwrap();
    }
    page
}

#[test]
fn the_page_is_fresh() {
    if std::env::var_os("HEDDLE_UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == page(), "docs/cuda-api.md is stale; it says how to update it");
}
