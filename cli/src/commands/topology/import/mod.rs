//! Turns a configuration of GPGPU-Sim into a topology.

mod mapping;
mod options;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use heddle_components::TOPOLOGIES;
use heddle_components::gpu::Gpu;
use heddle_engine::Topology;

use self::mapping::Mapping;
use self::options::Options;
use crate::text::tell;

const MAX_BYTES: u64 = 1 << 20;

pub(super) fn import(path: &Path, output: Option<&Path>) -> Result<()> {
    let (file, mut bytes) = (path.display().to_string(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    ensure!(
        read.with_context(|| format!("can't read {file}"))? as u64 <= MAX_BYTES,
        "{file} is larger than the limit of 1 MiB"
    );
    let options = Options::parse(&file, &String::from_utf8_lossy(&bytes))?;
    let mapping = Mapping::of(options).with_context(|| format!("can't import {file}"))?;
    let (unused, text) = (mapping.options.unused(), topology_text(&file, &mapping));
    super::write(output, &text)?;
    if !unused.is_empty() {
        tell(format_args!("these options were not carried over:\n  {}", unused.join("\n  ")));
    }
    mapping.notes.iter().for_each(|note| tell(format_args!("carried over in part: {note}")));
    let name = output.map_or("the output".to_owned(), |path| path.display().to_string());
    let check = || anyhow::Ok(Gpu::check(Topology::parse_with(&name, &text, TOPOLOGIES)?.expand()?)?);
    check().map(drop).context("the topology was written, but needs a change before it runs")
}

fn topology_text(file: &str, mapping: &Mapping) -> String {
    let comment = |title: &str, lines: &[String]| {
        let body: String = lines.iter().map(|line| format!("//   {line}\n")).collect();
        if lines.is_empty() { body } else { format!("\n// {title}\n{body}") }
    };
    let description = format!("Imported from {file}");
    let lines: String = mapping.lines.iter().map(|line| format!("        {line}\n")).collect();
    format!(
        "// A configuration of GPGPU-Sim. What it doesn't say is the V100's.\n\
         (\n    format: 1,\n    extends: \"v100\",\n    description: {description:?},\n    set: {{\n{lines}    }},\n)\n{}{}",
        comment("Carried over in part:", &mapping.notes),
        comment("Not carried over:", &mapping.options.unused()),
    )
}
