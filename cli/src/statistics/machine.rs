//! The machine of a run, as its statistics describe it, so that a report needs no topology file.

use std::collections::BTreeMap;

use anyhow::Result;
use heddle_components::gpu::Properties;
use heddle_cuda::Settings;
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
    pub(super) fn of(settings: &Settings) -> Result<Self> {
        let graph = &load_topology(&settings.gpu, &settings.overrides)?.expand()?;
        Ok(Self {
            properties: Properties::of(graph)?,
            settings: graph.settings().into_iter().collect(),
            diagram: Diagram::of(graph),
        })
    }
}
