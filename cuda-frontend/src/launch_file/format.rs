//! What a launch file holds. `docs/formats.md` describes it for users.

use std::collections::BTreeMap;
use std::path::PathBuf;

use heddle_ptx::Dimensions;
use heddle_ptx::memory::Kind;
use heddle_ptx::texture::Binding;
use serde::{Deserialize, Serialize};

use super::elements::{Element, Number};

/// Fields may be added within a version; none changes its meaning.
pub(super) const FORMAT: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename = "LaunchFile", default, deny_unknown_fields)]
pub(super) struct Contents {
    pub format: u32,
    /// Linked into one module.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ptx: Vec<PathBuf>,
    /// Where the module's blocks of variables lay in a recorded program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables_at: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<Buffer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub save: Vec<Save>,
    /// Other launch files, each run on a fresh GPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Buffer {
    pub name: String,
    #[serde(rename = "type")]
    pub element: Element,
    pub count: u64,
    #[serde(default)]
    pub place: Place,
    #[serde(default)]
    pub fill: Fill,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) enum Place {
    /// A new allocation.
    #[default]
    Anywhere,
    /// The module's variable of the buffer's name.
    Variable,
    /// Where a recorded program had it, since its data holds addresses and the cycles depend on them.
    At { address: u64, kind: Kind },
}

/// The elements of a buffer, before the launches or as they should be after.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) enum Fill {
    #[default]
    Zero,
    /// The values, over and over.
    Repeat(Vec<Number>),
    Ramp {
        start: Number,
        step: Number,
    },
    /// Uniform from `low` up to, but not including, `high`.
    Random {
        seed: u64,
        low: Number,
        high: Number,
    },
    /// Little-endian elements, and nothing else.
    File(PathBuf),
    /// The same, cut into page files.
    Pages(Vec<PathBuf>),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    pub kernel: String,
    pub grid: Sizes,
    pub block: Sizes,
    #[serde(default)]
    pub arguments: Vec<Argument>,
    /// Dynamic shared memory.
    #[serde(default)]
    pub shared_bytes: u32,
    #[serde(default)]
    pub cluster: Option<Sizes>,
    #[serde(default)]
    pub cooperative: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u64>,
    /// The compiler's figures, in place of heddle's estimate.
    #[serde(default)]
    pub resources: Option<Resources>,
    #[serde(default)]
    pub stack_bytes: Option<u32>,
    #[serde(default)]
    pub heap_bytes: Option<u64>,
    /// By handle.
    #[serde(default)]
    pub textures: BTreeMap<u64, Binding>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Resources {
    pub registers: u32,
    pub shared_bytes: u32,
    pub local_bytes: u32,
}

/// One to three sizes; those left out are 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<u32>", into = "Vec<u32>")]
pub(super) struct Sizes(pub Dimensions);

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Argument {
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    /// The address of the buffer of this name.
    Buffer(String),
    /// A structure, byte by byte.
    Bytes(Vec<u8>),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Check {
    pub buffer: String,
    pub equals: Fill,
    /// How many elements to look at, from the first; all, if left out.
    #[serde(default)]
    pub count: Option<u64>,
    /// The relative error that is allowed.
    #[serde(default)]
    pub tolerance: f64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Save {
    pub buffer: String,
    pub file: PathBuf,
}

impl Fill {
    pub(super) fn files(&self) -> &[PathBuf] {
        match self {
            Self::File(path) => std::slice::from_ref(path),
            Self::Pages(paths) => paths,
            _ => &[],
        }
    }
}

impl TryFrom<Vec<u32>> for Sizes {
    type Error = &'static str;

    fn try_from(sizes: Vec<u32>) -> Result<Self, Self::Error> {
        let padded = std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
        (1..=3).contains(&sizes.len()).then_some(Self(padded)).ok_or("expected one to three sizes")
    }
}

impl From<Sizes> for Vec<u32> {
    fn from(sizes: Sizes) -> Self {
        sizes.0.into()
    }
}
