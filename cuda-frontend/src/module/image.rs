//! Device code that has been chosen for the simulated GPU and parsed, but belongs to no context.

use std::path::Path;
use std::sync::Arc;

use heddle_ptx::syntax::{self, ast};

use crate::binary::{BinaryError, Cubin, DeviceCode, Ptx};
use crate::driver::{State, say};
use crate::error::{Code, Error, Result};
use crate::ron_file;

/// The newest PTX that the driver version which heddle reports would take.
const NEWEST_PTX: (u32, u32) = (9, 0);
/// Embedded PTX for up to this architecture is tried on older GPUs too, so that one binary serves to compare them.
const NEWEST_TARGET: u32 = 90;
/// The product of a link is its PTX sources as one text, with this line between them.
pub(super) const SOURCE_SEPARATOR: &str = "\n// heddle: the next linked source\n";

/// The sources of one module.
pub(crate) struct Image {
    pub(super) sources: Vec<ast::Module>,
    /// The compiler's figures for its kernels.
    pub(super) cubin: Option<Cubin>,
    /// Whether the program handed over bare PTX, which may well be wrong.
    pub(super) is_text: bool,
}

impl Image {
    /// PTX texts with their names, for any architecture.
    pub(crate) fn of_texts(texts: Vec<(String, String)>) -> Result<Self> {
        let sources = texts.into_iter().map(|(name, text)| parse(&name, text, true)).collect::<Result<_>>()?;
        Ok(Self { sources, cubin: None, is_text: true })
    }

    pub(crate) fn kernel_names(&self) -> impl Iterator<Item = &str> {
        let functions = self.sources.iter().flat_map(|source| &source.functions);
        functions.filter(|function| function.is_kernel && function.is_defined()).map(|function| function.name.as_str())
    }

    pub(super) fn refusal(&self, error: &heddle_ptx::Error) -> Error {
        refusal(error, self.is_text)
    }
}

/// The error for PTX that cannot be used. It is heddle's failing unless the program wrote that PTX, and wrote it wrong.
pub(super) fn refusal(error: &heddle_ptx::Error, is_text: bool) -> Error {
    let refusal = Code::InvalidPtx.because(error);
    if is_text && error.kind() != heddle_ptx::ErrorKind::Unsupported { refusal } else { refusal.fatal() }
}

pub(super) fn unreadable(origin: &str, error: BinaryError) -> Error {
    let explanation = format!("{origin}: {error}");
    match error {
        BinaryError::Damaged { .. } => Code::InvalidImage.because(explanation),
        BinaryError::NoPtx => Code::NoImageForDevice.because(explanation),
        BinaryError::TooLarge(_) | BinaryError::TooMuchText => Code::InvalidImage.because(explanation).fatal(),
    }
}

fn declared_version(text: &str) -> Option<(u32, u32)> {
    let number = text.lines().find_map(|line| line.trim_start().strip_prefix(".version"))?.split_whitespace().next()?;
    let (major, minor) = number.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn parse(name: &str, text: String, is_text: bool) -> Result<ast::Module> {
    let version = declared_version(&text);
    if is_text && !text.contains(".version") {
        return Err(Code::InvalidImage.because(format!("{name} is neither PTX, a cubin nor a fat binary")));
    }
    // A later minor version mostly adds instructions, so it is worth a try.
    if let Some((major, minor)) = version.filter(|version| version.0 > NEWEST_PTX.0) {
        let newest = format!("{}.{}", NEWEST_PTX.0, NEWEST_PTX.1);
        return Err(
            Code::UnsupportedPtxVersion.because(format!("{name} is PTX {major}.{minor}; heddle reads {newest}"))
        );
    }
    syntax::parse(name, text).map_err(|error| refusal(&error, is_text))
}

/// The text in `folder` that stands in for an embedded one, and its path.
fn edited_copy(folder: &Path, ptx: &Ptx) -> Result<Option<(String, String)>> {
    let path = folder.join(ptx.file_name());
    path.exists()
        .then(|| Ok((path.display().to_string(), ron_file::read_text(&path).map_err(Error::fatal)?)))
        .transpose()
}

impl State {
    /// The architecture of the devices, such as 90.
    pub(crate) fn architecture(&self) -> u32 {
        let (major, minor) = self.devices[0].properties.compute_capability;
        major * 10 + minor
    }

    /// The newest architecture whose embedded code is used.
    fn wanted_architecture(&self) -> u32 {
        self.architecture().min(self.settings.max_sm.unwrap_or(u32::MAX))
    }

    /// Makes a refusal of `code` heddle's failing if the hardware would have run its machine code.
    fn blame(&self, code: &DeviceCode, refusal: Error) -> Error {
        let device = self.architecture();
        let cubin = code.cubin(device).ok().flatten();
        if cubin.is_some_and(|cubin| cubin.sm / 10 == device / 10 && cubin.sm <= device) {
            refusal.fatal()
        } else {
            refusal
        }
    }

    pub(super) fn ptx_of(&self, origin: &str, code: &DeviceCode) -> Result<Vec<Ptx>> {
        let whole =
            code.ptx(self.wanted_architecture()).map_err(|error| self.blame(code, unreadable(origin, error)))?;
        if !matches!(code, DeviceCode::Ptx(_)) {
            return Ok(whole);
        }
        let texts = whole.iter().flat_map(|ptx| ptx.text.split(SOURCE_SEPARATOR));
        Ok(texts.map(|text| Ptx { text: text.to_owned(), source_name: None }).collect())
    }

    /// Chooses and parses the PTX of `code`, which came from the file or call named `origin`.
    pub(crate) fn read_image(&self, origin: &str, code: Result<DeviceCode, BinaryError>) -> Result<Arc<Image>> {
        let code = code.map_err(|error| unreadable(origin, error))?;
        let is_text = matches!(code, DeviceCode::Ptx(_));
        let mut cubin = code.cubin(self.wanted_architecture()).map_err(|error| unreadable(origin, error))?;
        let mut sources = Vec::new();
        for ptx in self.ptx_of(origin, &code)? {
            let edited = self.settings.ptx.as_deref().map(|folder| edited_copy(folder, &ptx)).transpose()?.flatten();
            if edited.as_ref().is_some_and(|(_, text)| *text != ptx.text) {
                // The compiler's figures are those of the text before it was edited.
                cubin = None;
            }
            let (name, text) = edited.unwrap_or_else(|| (format!("{origin}({})", ptx.file_name()), ptx.text));
            let source = parse(&name, text, is_text)?;
            let (target, device) = (source.target, self.architecture());
            // NVIDIA's device runtime, which is linked in as one more object, has PTX for the newest GPU only.
            let is_linked = matches!(code, DeviceCode::Relocatable { .. });
            if target > device && !is_linked && (is_text || target > NEWEST_TARGET) {
                let refusal = if is_text { Code::InvalidPtx } else { Code::NoImageForDevice };
                return Err(self
                    .blame(&code, refusal.because(format!("{name} is for sm_{target}, and the GPU is sm_{device}"))));
            }
            sources.push(source);
        }
        if let Some(target) =
            sources.iter().map(|source| source.target).min().filter(|&target| target > self.architecture())
        {
            say(&format!(
                "note: {origin} has PTX for sm_{target}, which a real sm_{} would refuse; it runs all the same",
                self.architecture()
            ));
        }
        Ok(Arc::new(Image { sources, cubin, is_text }))
    }
}
