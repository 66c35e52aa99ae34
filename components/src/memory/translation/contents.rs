//! The bytes behind a physical address, for studies in which time depends on data.

use heddle_engine::{Build, Result, Service, Slot};
use heddle_ptx::memory::Memory;
use serde::{Deserialize, Serialize};

use super::{Translation, build_policy, fold};
use crate::memory::{LINE_BYTES, PHYSICAL_BITS};

/// The bits of an address that a program can hold.
const VIRTUAL_BITS: u32 = 48;

/// A view of device memory as of the epoch's start. It can't change anything.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    /// None under synthetic traffic.
    memory: Option<Service<Memory>>,
    policy: Option<Slot<dyn Translation>>,
    /// The starts of the zones in which device memory can lie, each of which folds onto all physical addresses.
    zones: Vec<u64>,
}

impl Contents {
    /// The view for the component that is being built.
    pub fn new(build: &Build) -> Result<Self> {
        let zones = (0..1 << (VIRTUAL_BITS - PHYSICAL_BITS)).map(|zone| zone << PHYSICAL_BITS);
        let zones = zones.filter(|&zone| Memory::is_device_address(zone)).collect();
        Ok(Self { memory: build.services.get().ok(), policy: build_policy(build)?, zones })
    }

    /// The line at the physical `address`, unless no device allocation holds it. Stacks and host memory are not shown.
    pub fn line(&self, address: u64) -> Option<[u8; LINE_BYTES as usize]> {
        let memory = self.memory.as_ref()?;
        let unfold = |folded: u64| {
            let mut addresses =
                self.zones.iter().map(|&zone| zone | folded.wrapping_sub(fold(zone)) & ((1 << PHYSICAL_BITS) - 1));
            addresses.find_map(|address| Some((memory.region(address)?, address)))
        };
        let physical = address & !(LINE_BYTES - 1);
        let folded = match &self.policy {
            Some(policy) => policy.address_at(physical, &|folded| unfold(folded).is_some())?,
            None => physical,
        };
        let (region, address) = unfold(folded)?;
        let mut line = [0; LINE_BYTES as usize];
        region.read(address, &mut line[..(region.end() - address).min(LINE_BYTES) as usize]);
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use heddle_engine::{Component, Context, Services, Simulation, Threads, Time, Topology, ports, register_component};

    use super::*;
    use crate::memory::{Downstream, Origin, Translator};

    ports! {
        struct PeekPorts {
            /// Only there to be wired to the memories.
            memory: Downstream,
        }
    }

    /// Translates an address, and reads the line there.
    #[derive(Serialize, Deserialize)]
    struct Peek {
        translator: Translator,
        contents: Contents,
        address: u64,
        first_byte: Option<u8>,
    }

    register_component!(Peek, "For a test.");

    impl Component for Peek {
        type Parameters = ();
        type Ports = PeekPorts;

        fn build(_: &(), _: PeekPorts, build: &Build) -> Result<Self> {
            Ok(Self {
                translator: Translator::new(build)?,
                contents: Contents::new(build)?,
                address: 0,
                first_byte: None,
            })
        }

        fn wake(&mut self, context: &mut Context) {
            let (physical, _) = self.translator.translate(self.address, &Origin::default(), context);
            self.first_byte = self.contents.line(physical).map(|line| line[0]);
        }
    }

    #[test]
    fn every_built_in_translation_leads_back_to_the_programs_bytes() {
        let memory = Arc::new(Memory::new(1 << 30));
        let start = memory.allocate(1 << 20).unwrap();
        memory.write(start + 0x3_0080, &[42]).unwrap();
        for (translation, others) in [("Interleaved", 0), ("Interleaved", 1), ("FirstTouch", 1)] {
            let text = format!(
                r#"(format: 1, addresses: (translation: {translation}),
                components: (peek: Peek, a: IdealMemory, b: IdealMemory(count: {others}), c: IdealMemory(count: {others})),
                links: (bus: (from: "peek.memory", to: ["a.upstream", "b.upstream", "c.upstream"])))"#
            );
            let (graph, services) = (Topology::parse("test", &text).unwrap().expand().unwrap(), Services::default());
            let peek = graph.nodes()[0].id();
            services.insert(memory.clone());
            let mut simulation = Simulation::new(graph, services, Threads::exactly(1)).unwrap();
            for (address, byte) in [(start + 0x3_0080, Some(42)), (start, Some(0)), (start + (64 << 20), None)] {
                simulation.component_mut::<Peek>(peek).unwrap().address = address;
                simulation.run(Time::from_seconds(1.0)).unwrap();
                assert_eq!(simulation.component::<Peek>(peek).unwrap().first_byte, byte, "{translation}");
            }
        }
    }
}
