//! What a launch file needs of a simulation beyond its public interface: to make it what a recorded program made it.

use std::sync::Arc;

use heddle_ptx::memory::Kind;
use heddle_ptx::texture::TextureBindings;

use super::format::Step;
use crate::driver::Limit;
use crate::error::Result;
use crate::module::Image;
use crate::{Module, Simulation};

impl Simulation {
    /// Links and loads `sources`, each a name and a text, with the blocks of variables at `addresses` if any are given.
    pub(super) fn load_sources(&self, sources: Vec<(String, String)>, addresses: &[u64]) -> Result<Module> {
        self.driver.enter().load_module_at(self.context, Arc::new(Image::of_texts(sources)?), addresses).map(Module)
    }

    pub(super) fn allocate_at(&self, address: u64, bytes: u64, kind: Kind) -> Result<u64> {
        self.driver.enter().address_space().allocate_at(address, bytes, kind)?;
        Ok(address)
    }

    /// Gives the next launches the step's resources, limits and textures.
    pub(super) fn set_up(&self, module: &Module, step: &Step) -> Result {
        let mut host = self.driver.enter();
        if let Some((kernel, given)) = host.modules.loaded.get(module.0)?.code.kernel(&step.kernel).zip(step.resources)
        {
            kernel.set_resources(given.registers, given.shared_bytes, given.local_bytes);
        }
        let context = host.contexts.get_mut(self.context)?;
        for (limit, value) in
            [(Limit::STACK_BYTES, step.stack_bytes.map(u64::from)), (Limit::HEAP_BYTES, step.heap_bytes)]
        {
            value.map_or(Ok(()), |value| context.set_limit(limit, value))?;
        }
        context.textures = TextureBindings::default();
        step.textures.iter().for_each(|(&handle, binding)| context.textures.bind(handle, binding.clone()));
        Ok(())
    }
}
