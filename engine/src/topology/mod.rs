//! The topology language: from RON text to a [`Graph`]. `docs/topologies.md` describes it.

mod bindings;
mod expand;
mod files;
mod links;
mod merge;
mod overrides;
mod path;
mod pattern;

use crate::config::{self, Field, Kind, Value};
use crate::{Graph, PortInfo, Result};
use files::Location;

/// The deepest chain of files that extend each other, or of groups within groups.
const MAX_DEPTH: usize = 16;

/// A machine's description, with what it extends merged in.
///
/// ```
/// let mut topology = heddle_engine::Topology::parse("example", "(format: 1, parameters: (cores: 4))")?;
/// topology.set("cores=2 * 8")?;
/// assert_eq!(topology.expand()?.parameters(), [("cores".into(), "16".into())]);
/// # Ok::<(), heddle_engine::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Topology {
    name: String,
    document: Value,
    /// Each parameter as it was first declared, which fixes its unit.
    declared: Vec<Field>,
    /// Paths and their new values, in order.
    assignments: Vec<Field>,
    /// How many of the first assignments were for components that are gone, and may match nothing.
    stale_assignments: usize,
}

impl Topology {
    /// Reads the topology in `text`, which errors call `name`. It may extend a file, but no built-in topology.
    pub fn parse(name: &str, text: &str) -> Result<Topology> {
        Topology::parse_with(name, text, &[])
    }

    /// Like [`parse`](Self::parse), with the names and texts of the `built_in` topologies that it may extend.
    pub fn parse_with(name: &str, text: &str, built_in: &[(&str, &str)]) -> Result<Topology> {
        files::load(Location::Text { name, text }, built_in)
    }

    /// Reads one of the `built_in` topologies, given by name and text, or else a file.
    pub fn load(name_or_path: &str, built_in: &[(&str, &str)]) -> Result<Topology> {
        files::load(Location::find(name_or_path, None, built_in)?, built_in)
    }

    /// Changes one value, given as `PATH=VALUE`. The path is checked by [`expand`](Self::expand).
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        self.assignments.push(config::parse_assignment(assignment)?);
        Ok(())
    }

    /// Makes every component and connection, and checks them.
    pub fn expand(&self) -> Result<Graph> {
        let graph = expand::expand(self)?;
        graph.check_linked()?;
        Ok(graph)
    }

    /// Lays `text` over this topology, as if it were a file called `name` that extends it.
    pub fn extend(&mut self, name: &str, text: &str) -> Result<()> {
        files::extend(self, &files::checked(config::parse(name, text, 0)?)?)
    }

    /// Removes the components and links, and keeps the parameters, clocks, groups and sections to build on.
    #[doc(hidden)]
    pub fn clear(&mut self) {
        if let Kind::Record(_, fields) = &mut self.document.kind {
            fields.retain(|field| field.name != "components" && field.name != "links");
        }
        self.stale_assignments = self.assignments.len();
    }

    /// The names of its groups.
    #[doc(hidden)]
    pub fn groups(&self) -> Vec<&str> {
        self.document.fields_of("groups").unwrap_or_default().iter().map(|group| &*group.name).collect()
    }

    /// The ports that no link reaches yet, each with the path of its component.
    #[doc(hidden)]
    pub fn open_ports(&self) -> Result<Vec<(String, PortInfo)>> {
        Ok(expand::expand(self)?.open_ports().map(|(node, port)| (node.path().to_owned(), port.clone())).collect())
    }
}
