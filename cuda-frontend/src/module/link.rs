//! `cuLink*`: gathers the PTX of several inputs into one image.

use super::image::{SOURCE_SEPARATOR, unreadable};
use crate::binary::{DeviceCode, Ptx, device_code_in};
use crate::driver::{ContextId, State};
use crate::error::{Code, Result};
use crate::handle::{Handle, Kind, Resource};

pub(crate) type LinkId = Handle<Link>;

/// The inputs of `cuLink*`, and then its product.
pub(crate) struct Link {
    sources: Vec<Ptx>,
    product: Vec<u8>,
    pub error_log: ErrorLog,
}

/// Tells the program what was wrong with its code, if it has asked to know.
pub(crate) type ErrorLog = Box<dyn Fn(&str) + Send>;

impl Link {
    pub(crate) fn new(error_log: ErrorLog) -> Self {
        Self { sources: Vec::new(), product: Vec::new(), error_log }
    }
}

impl Resource for Link {
    const KIND: Kind = Kind::Link;
}

impl State {
    /// Adds PTX, a cubin, a fat binary or an object file to a link.
    pub(crate) fn add_to_link(&mut self, link: LinkId, origin: &str, input: &[u8]) -> Result {
        for code in device_code_in(input).map_err(|error| unreadable(origin, error))? {
            let sources = self.ptx_of(origin, &code)?;
            self.read_image(origin, Ok(code))?;
            self.modules.links.get_mut(link)?.sources.extend(sources);
        }
        Ok(())
    }

    /// Checks that the inputs fit together, and gives an image of them that lives as long as the link.
    pub(crate) fn complete_link(&mut self, context: ContextId, link: LinkId) -> Result<&[u8]> {
        let texts: Vec<_> = self.modules.links.get(link)?.sources.iter().map(|ptx| ptx.text.as_str()).collect();
        let product = (texts.join(SOURCE_SEPARATOR) + "\0").into_bytes();
        let image = self.read_image("cuLinkComplete", DeviceCode::parse(&product))?;
        let trial =
            self.load_module(context, image).map_err(|error| error.renamed(Code::InvalidPtx, Code::InvalidSource))?;
        self.unload_module(trial)?;
        let link = self.modules.links.get_mut(link)?;
        link.product = product;
        Ok(&link.product)
    }
}
