//! The machine of a run, as its statistics describe it, so that a report needs no topology file.

use std::collections::BTreeMap;
use std::io;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use heddle_components::gpu::Properties;
use heddle_cuda::Settings;
use heddle_engine::Graph;
use serde::{Deserialize, Serialize};

use crate::options::load_topology;
use crate::plot::diagram::Diagram;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub properties: Properties,
    /// Every value of the topology, by its `--set` path.
    pub settings: BTreeMap<String, String>,
    pub diagram: Diagram,
}

impl Machine {
    /// Reads the topology at once, so that an edit during the run doesn't show, and describes it beside the run.
    pub(super) fn describe(settings: &Settings) -> io::Result<JoinHandle<Result<Self>>> {
        let topology = load_topology(&settings.gpu, &settings.overrides);
        thread::Builder::new().spawn(move || Self::of(&topology?.expand()?))
    }

    fn of(graph: &Graph) -> Result<Self> {
        Ok(Self {
            properties: Properties::of(graph)?,
            settings: graph.settings().into_iter().collect(),
            diagram: Diagram::of(graph),
        })
    }
}
