//! Texture and surface references: a module's variables, which programs bind and rebind.

use heddle_ptx::syntax::Type;
use heddle_ptx::texture::reference_handle;

use super::{ALIGNMENT, Description, Object, TexelFormat, Texels};
use crate::driver::{ContextId, State};
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource};
use crate::module::ModuleId;

/// `CU_TR_ADDRESS_MODE_CLAMP`
const CLAMP: u32 = 1;

pub(crate) type ReferenceId = Handle<Reference>;

#[derive(Clone, Copy)]
pub(crate) struct Reference {
    pub context: ContextId,
    /// Its module and its handle in that module's code. One that a program created is in none.
    home: Option<(ModuleId, u64)>,
    is_surface: bool,
    pub texels: Option<Texels>,
    /// The format of linear memory.
    pub format: TexelFormat,
    pub description: Description,
    /// How far before the program's address the texture had to start.
    pub offset: u64,
    /// The address of the runtime's structure that describes it, if the runtime has bound it.
    pub declaration: Option<u64>,
}

impl Resource for Reference {
    const KIND: Kind = Kind::TextureReference;
    const INVALID: Code = Code::InvalidValue;
}

impl Reference {
    pub(crate) fn new(context: ContextId) -> Self {
        let (format, description) =
            (TexelFormat::FLOAT, Description { address_modes: [CLAMP; 3], ..Description::default() });
        Self { context, home: None, is_surface: false, texels: None, format, description, offset: 0, declaration: None }
    }

    /// Binds `bytes` of linear memory, from the aligned address below. Address zero unbinds.
    pub(crate) fn bind_linear(&mut self, address: u64, bytes: u64) {
        self.offset = address % ALIGNMENT;
        let (format, bytes) = (self.format, bytes.saturating_add(self.offset));
        self.texels = (address != 0).then_some(Texels::Linear { address: address - self.offset, format, bytes });
    }
}

impl State {
    /// The `.texref` or `.surfref` of a module that has this name.
    pub(crate) fn reference_named(&mut self, id: ModuleId, name: &str, ty: Type) -> Result<ReferenceId> {
        let (module, home) = (self.modules.loaded.get(id)?, Some((id, reference_handle(name))));
        Code::NotFound.unless(
            module.code.program().variables().any(|(_, variable)| variable.ty == ty && variable.name == name),
        )?;
        let (references, loaded) = (&mut self.textures.references, &self.modules.loaded);
        references.retain(|reference| reference.home.is_none_or(|(module, _)| loaded.contains(module)));
        let known = references.select(|reference| reference.home == home).pop();
        Ok(known.unwrap_or_else(|| {
            references.insert(Reference { home, is_surface: ty == Type::SurfRef, ..Reference::new(module.context) })
        }))
    }

    /// Changes a reference for later launches, unless the result would be invalid.
    pub(crate) fn change_reference(&mut self, id: ReferenceId, change: impl FnOnce(&mut Reference)) -> Result {
        let mut reference = *self.textures.references.get(id)?;
        // An array that was freed leaves its references unbound.
        reference.texels = reference.texels.filter(|&texels| self.image_of(texels).is_ok());
        change(&mut reference);
        if let Some(Texels::Linear { format, .. }) = &mut reference.texels {
            *format = reference.format;
        }
        require(reference.description.sampler(reference.format).is_ok())?;
        let description = (!reference.is_surface).then_some(reference.description);
        let object =
            reference.texels.map(|texels| Object { context: reference.context, texels, description, view: None });
        let binding = object.map(|object| self.binding_of(&object)).transpose()?;
        if let Some((module, handle)) = reference.home {
            let bindings = &mut self.modules.loaded.get_mut(module)?.references;
            match binding {
                Some((binding, format)) => {
                    reference.format = format;
                    bindings.bind(handle, binding);
                }
                None => bindings.unbind(handle),
            }
        }
        *self.textures.references.get_mut(id)? = reference;
        Ok(())
    }
}
