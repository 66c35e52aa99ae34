//! Saves launches of a running program as launch files, each with the memory that it can reach.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use heddle_ptx::KernelInfo;
use heddle_ptx::memory::{Allocation, Kind, Memory};

use super::LaunchFile;
use super::elements::Element;
use super::format::{Argument, Buffer, Contents, FORMAT, Fill, Place, Resources, Sizes, Step};
use crate::checkpoint::pages::{self, PageName, PageStore};
use crate::error::{Code, Result};
use crate::ron_file;

const INDEX: &str = "launches.ron";
const DATA: &str = "data";

/// Writes into one folder, which other processes may share. Data that launches have in common is stored once.
pub(crate) struct Recorder {
    folder: PathBuf,
    store: PageStore,
    next_number: u64,
}

fn part_name(number: u64) -> PathBuf {
    format!("launch-{number}.ron").into()
}

impl LaunchFile {
    /// Lists the launches that were recorded in `folder` in one launch file, and gives its path and their number.
    pub fn index_recording(folder: &Path) -> io::Result<(PathBuf, usize)> {
        let parts: Vec<_> = (0..).map(part_name).take_while(|name| folder.join(name).exists()).collect();
        let count = parts.len();
        if count > 0 {
            fs::write(folder.join(INDEX), text_of(&Contents { format: FORMAT, parts, ..Contents::default() })?)?;
        }
        Ok((folder.join(INDEX), count))
    }
}

impl Recorder {
    pub(crate) fn new(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.to_owned(), store: PageStore::open(folder.join(DATA))?, next_number: 0 })
    }

    /// Saves a launch that is about to start.
    pub(crate) fn save(&mut self, info: &KernelInfo, memory: &Memory) -> Result {
        self.contents(info, memory).and_then(|contents| self.write(&text_of(&contents)?)).map_err(|error| {
            let (kernel, folder) = (info.kernel.name(), self.folder.display());
            Code::OperatingSystem.because(format!("can't record {kernel} in {folder}: {error}")).fatal()
        })
    }

    fn contents(&mut self, info: &KernelInfo, memory: &Memory) -> io::Result<Contents> {
        let module = info.kernel.module();
        let mut ptx = Vec::new();
        for text in module.program().modules().iter().map(|source| source.source.text()) {
            let path = Path::new(DATA).join(format!("{}.ptx", PageName::of(text.as_bytes())));
            if !self.folder.join(&path).exists() {
                pages::write_whole(&self.folder.join(&path), &[text.as_bytes()])?;
            }
            ptx.push(path);
        }
        let variables_at = module.variable_blocks().to_vec();
        let texels = info.textures.iter().flat_map(|(_, binding)| &binding.image.levels).map(|level| level.address);
        // A packed structure may hold a pointer at any offset.
        let arguments = info.arguments.array_windows().map(|word| u64::from_le_bytes(*word));
        let buffers = self.reachable(arguments.chain(texels).chain(variables_at.iter().copied()), memory)?;
        Ok(Contents {
            format: FORMAT,
            ptx,
            variables_at,
            buffers,
            launches: vec![step_of(info)],
            ..Contents::default()
        })
    }

    /// Stores every allocation that `roots` point into, and every one that a word of those points into.
    fn reachable(&mut self, roots: impl Iterator<Item = u64>, memory: &Memory) -> io::Result<Vec<Buffer>> {
        let mut unseen = Unseen(memory.allocations().into_iter().map(|it| (it.start, it)).collect());
        let mut waiting: Vec<Allocation> = roots.flat_map(|word| unseen.take_at(word)).flatten().collect();
        let mut buffers = BTreeMap::new();
        while let Some(Allocation { start, bytes, kind, .. }) = waiting.pop() {
            if kind == Kind::Registered {
                return Err(io::Error::other("it uses registered host memory, whose address is the program's own"));
            }
            let mut files = Vec::new();
            for (address, length) in pages::pieces(start, bytes) {
                let mut piece = vec![0; length as usize];
                memory.read(address, &mut piece).map_err(io::Error::other)?;
                let words = piece.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
                waiting.extend(
                    words
                        .filter(|&word| word >> 40 != 0 && word >> 47 == 0)
                        .flat_map(|word| unseen.take_at(word))
                        .flatten(),
                );
                files.push(Path::new(DATA).join(self.store.put(&piece)?.to_string()));
            }
            let (name, place) = (format!("{start:#x}"), Place::At { address: start, kind });
            buffers.insert(start, Buffer { name, element: Element::U8, count: bytes, place, fill: Fill::Pages(files) });
        }
        Ok(buffers.into_values().collect())
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        loop {
            let created = File::create_new(self.folder.join(part_name(self.next_number)));
            self.next_number += 1;
            match created {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => return created?.write_all(text.as_bytes()),
            }
        }
    }
}

/// The allocations that nothing has been seen to point into, by address.
struct Unseen(BTreeMap<u64, Allocation>);

impl Unseen {
    /// Those that `word` points into or just past, if it is a pointer.
    fn take_at(&mut self, word: u64) -> [Option<Allocation>; 2] {
        [(); 2].map(|()| {
            let (&start, _) = self.0.range(..=word).next_back().filter(|(_, allocation)| word <= allocation.end())?;
            self.0.remove(&start)
        })
    }
}

fn step_of(info: &KernelInfo) -> Step {
    let bytes = info.kernel.parameters().iter().map(|it| &info.arguments[it.offset..][..it.bytes]);
    let argument = |bytes: &[u8]| match *bytes {
        [a, b, c, d] => Argument::U32(u32::from_le_bytes([a, b, c, d])),
        _ => bytes
            .try_into()
            .map_or_else(|_| Argument::Bytes(bytes.into()), |word| Argument::U64(u64::from_le_bytes(word))),
    };
    let compiled = info.kernel.resources().ok().filter(|resources| !resources.estimated);
    Step {
        kernel: info.kernel.name().to_owned(),
        grid: Sizes(info.grid),
        block: Sizes(info.block),
        arguments: bytes.map(argument).collect(),
        shared_bytes: info.dynamic_shared_bytes,
        cluster: info.cluster.map(Sizes),
        cooperative: info.cooperative,
        repeat: None,
        resources: compiled.map(|it| Resources {
            registers: it.registers,
            shared_bytes: it.shared_bytes,
            local_bytes: it.local_bytes,
        }),
        stack_bytes: Some(info.stack_bytes),
        heap_bytes: Some(info.heap_bytes),
        textures: info.textures.iter().map(|(handle, binding)| (handle, binding.clone())).collect(),
    }
}

fn text_of(contents: &Contents) -> io::Result<String> {
    let style = ron::ser::PrettyConfig::new().depth_limit(3);
    ron_file::dialect().to_string_pretty(contents, style).map(|text| text + "\n").map_err(io::Error::other)
}
