//! The topology language: from RON text to a [`Graph`]. `docs/topologies.md` describes it.

mod bindings;
mod expand;
mod files;
mod links;
mod merge;
mod overrides;
mod path;
mod pattern;

use crate::config::{self, Field, Value};
use crate::{Graph, Result};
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
        expand::expand(self)
    }
}
