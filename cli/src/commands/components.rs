//! `heddle components`: what the registry says of everything that a topology can name.

use std::process::ExitCode;

use anyhow::Result;
use heddle_components::gpu::{METRICS, MetricInfo};
use heddle_engine::{ComponentType, CounterInfo, Error, ParameterInfo, PolicyType, PortInfo, SectionType};

use crate::text::{left_aligned_table, print};

const EXAMPLES: &str = "\
Examples:
  heddle components                 Everything, with ports, parameters and counters
  heddle components Cache Srrip     Just these
  heddle components replacement     The policies of one slot
  heddle components --markdown      The reference page";

const INTRODUCTION: &str = "\
# Components, policies and sections

Everything that a [topology](topologies.md) can name, and every counter in the statistics. A twin is the metric of
Nsight Compute that measures the same thing. `heddle components --markdown` writes this page from the registry.
";

/// Describe the components, policies and sections that a topology can use
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// Components, policies, slots or sections [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Write Markdown
    #[arg(long)]
    markdown: bool,
}

struct Entry {
    name: &'static str,
    /// The slot of a policy.
    slot: Option<&'static str>,
    heading: String,
    summary: &'static str,
    /// Each starts with its header. The first column is a name, and the last is prose.
    tables: Vec<Vec<Vec<String>>>,
}

fn rows<T, const N: usize>(header: [&str; N], items: Vec<T>, row: impl Fn(T) -> [String; N]) -> Vec<Vec<String>> {
    [header.map(String::from)].into_iter().chain(items.into_iter().map(row)).map(Vec::from).collect()
}

fn ports(ports: Vec<PortInfo>) -> Vec<Vec<String>> {
    rows(["Port", "Messages", "Meaning"], ports, |port| {
        [port.name.into(), port.signature() + if port.optional { " (optional)" } else { "" }, port.meaning]
    })
}

fn parameters(parameters: Vec<ParameterInfo>) -> Vec<Vec<String>> {
    rows(["Parameter", "Type", "Default", "Meaning"], parameters, |parameter| {
        let unit =
            if parameter.unit.is_empty() { String::new() } else { format!(" ({})", parameter.unit.replace('_', " ")) };
        [parameter.name, parameter.type_name + &unit, parameter.value, parameter.meaning]
    })
}

fn counters(counters: Vec<CounterInfo>) -> Vec<Vec<String>> {
    rows(["Counter", "Unit", "Twin", "Meaning"], counters, |counter| {
        let unit = counter.unit.replace('_', " ") + if counter.histogram { " (histogram)" } else { "" };
        [counter.name, unit, counter.twin.into(), counter.meaning]
    })
}

fn entries() -> Vec<Entry> {
    let components = ComponentType::all().into_iter().map(|kind| Entry {
        name: kind.name,
        slot: None,
        heading: format!("{} (component)", kind.name),
        summary: kind.summary,
        tables: vec![ports(kind.ports()), parameters(kind.parameters()), counters(kind.counters())],
    });
    let policies = PolicyType::all().into_iter().map(|policy| Entry {
        name: policy.name,
        slot: Some(policy.slot),
        heading: format!("{} ({} policy)", policy.name, policy.slot),
        summary: policy.summary,
        tables: vec![parameters(policy.parameters()), counters(policy.counters())],
    });
    let sections = SectionType::all().into_iter().map(|section| Entry {
        name: section.name,
        slot: None,
        heading: format!("{} (section)", section.name),
        summary: section.summary,
        tables: vec![parameters(section.parameters())],
    });
    let row = |metric: &MetricInfo| [metric.name, metric.unit, metric.twin, metric.meaning].map(String::from);
    let metrics = Entry {
        name: "metrics",
        slot: None,
        heading: "metrics (of a kernel)".into(),
        summary: "Ratios that are derived from the counters.",
        tables: vec![rows(["Metric", "Unit", "Twin", "Meaning"], METRICS.iter().collect(), row)],
    };
    components.chain(policies).chain(sections).chain([metrics]).collect()
}

impl Entry {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.slot)
    }

    fn tables(&self) -> impl Iterator<Item = &Vec<Vec<String>>> {
        self.tables.iter().filter(|rows| rows.len() > 1)
    }

    fn text(&self) -> String {
        let indented = |rows: &Vec<Vec<String>>| {
            left_aligned_table(rows).lines().map(|line| format!("\n  {line}")).collect::<String>() + "\n"
        };
        format!("{}: {}\n{}\n", self.heading, self.summary, self.tables().map(indented).collect::<String>())
    }

    fn markdown(&self) -> String {
        let mut page = format!("\n## {}\n\n{}\n", self.heading, self.summary);
        for rows in self.tables() {
            let header = &rows[0];
            page += &format!("\n| {} |\n|{}\n", header.join(" | "), "---|".repeat(header.len()));
            for row in &rows[1..] {
                let cell = |(column, text): (usize, &String)| {
                    let is_code = !text.is_empty() && (column == 0 || matches!(&*header[column], "Default" | "Twin"));
                    if is_code { format!("`{text}`") } else { text.clone() }.replace('|', "\\|")
                };
                page += &format!("| {} |\n", row.iter().enumerate().map(cell).collect::<Vec<_>>().join(" | "));
            }
        }
        page
    }
}

impl Arguments {
    fn page(&self) -> Result<String> {
        let mut entries = entries();
        let valid = || entries.iter().flat_map(Entry::names);
        if let Some(name) = self.names.iter().find(|name| !valid().any(|valid| valid == *name)) {
            return Err(Error::unknown("component, policy, slot or section", name, valid()).into());
        }
        entries.retain(|entry| {
            self.names.is_empty() || entry.names().any(|name| self.names.iter().any(|wanted| wanted == name))
        });
        Ok(match self.markdown {
            true => INTRODUCTION.to_owned() + &entries.iter().map(Entry::markdown).collect::<String>(),
            false => entries.iter().map(Entry::text).collect(),
        })
    }

    pub(super) fn execute(self) -> Result<ExitCode> {
        print(self.page()?)?;
        Ok(ExitCode::SUCCESS)
    }
}
