//! `heddle inspect`.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use heddle_components::gpu::{BlockNeeds, Properties};
use heddle_cuda::binary::{self, BinaryError, Compression, DeviceCode, EntryKind, Ptx};
use heddle_ptx::link::Program;
use heddle_ptx::memory::{MAX_CAPACITY, Memory};
use heddle_ptx::syntax::StateSpace;
use heddle_ptx::{LoadOptions, LoadedModule, syntax};

use crate::inject::MappedFile;
use crate::options::{self, GpuOptions};
use crate::text;

const DEFAULT_BLOCK_THREADS: u32 = 256;
const NAME_WIDTH: usize = 60;

const EXAMPLES: &str = "\
Examples:
  heddle inspect ./program
  heddle inspect ./program --lowered --kernel saxpy
  heddle inspect ./program --write-ptx edited && heddle run --ptx edited -- ./program";

/// List the device code in a program, a library or a PTX file, and what its kernels need
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A program, library, object file, fat binary, cubin or PTX file
    file: PathBuf,
    /// Only kernels whose name has a match of this regular expression
    #[arg(long, value_name = "REGEX")]
    kernel: Option<regex_lite::Regex>,
    /// The block size for occupancy [default: the kernel's launch bound, or 256]
    #[arg(long, value_name = "THREADS", value_parser = clap::value_parser!(u32).range(1..=1024))]
    block: Option<u32>,
    /// Show each kernel's machine operations, which are what the SMs time
    #[arg(long)]
    lowered: bool,
    /// Write the PTX that would run into a folder, for `heddle run --ptx`
    #[arg(long, value_name = "DIR")]
    write_ptx: Option<PathBuf>,
    /// Use no embedded PTX for an architecture above this one, such as 80
    #[arg(long, value_name = "NN")]
    max_sm: Option<u32>,
    #[command(flatten)]
    gpu: GpuOptions,
}

/// What one module holds.
#[derive(Default)]
struct Contents {
    kernels: Vec<KernelRow>,
    constant_bytes: u64,
    global_bytes: u64,
}

struct KernelRow {
    name: String,
    registers: u32,
    /// Whether `registers` is heddle's estimate.
    is_estimate: bool,
    shared_bytes: u32,
    local_bytes: u32,
    max_threads: Option<[u32; 3]>,
}

impl Arguments {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let gpu = Properties::of(&options::load_topology(&self.gpu.gpu, &self.gpu.overrides)?.expand()?)?;
        let sm = (gpu.compute_capability.0 * 10 + gpu.compute_capability.1).min(self.max_sm.unwrap_or(u32::MAX));
        let name = self.file.display().to_string();
        let file = MappedFile::open(&self.file).with_context(|| format!("can't read {name}"))?;
        let modules = binary::device_code_in(&file).context(name.clone())?;
        ensure!(!modules.is_empty(), "{name} has no device code");

        let mut totals = Contents::default();
        for (number, code) in (1..).zip(&modules) {
            let mut page = format!("{name}, module {number} of {}\n{}", modules.len(), versions(code));
            let contents = self.describe(code, sm, &gpu, &mut page);
            text::print(page + "\n")?;
            let contents = contents?;
            totals.kernels.extend(contents.kernels);
            totals.constant_bytes += contents.constant_bytes;
            totals.global_bytes += contents.global_bytes;
        }
        let [constant, global] = [totals.constant_bytes, totals.global_bytes].map(text::grouped);
        let kernels = totals.kernels.len();
        text::print(format_args!(
            "total: modules {}, kernels {kernels}, constant bytes {constant}, global bytes {global}\n",
            modules.len()
        ))?;
        if totals.kernels.iter().any(|kernel| kernel.is_estimate) {
            text::print("~ is an estimate, since there is no machine code to take the figure from\n")?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn describe(&self, code: &DeviceCode, sm: u32, gpu: &Properties, page: &mut String) -> Result<Contents> {
        let name = self.file.display().to_string();
        let sources = match code.ptx(sm) {
            Err(error @ BinaryError::NoPtx) => writeln!(page, "  {error}").map(|()| Vec::new())?,
            sources => sources.context(name.clone())?,
        };
        if let Some(folder) = &self.write_ptx {
            sources
                .iter()
                .try_for_each(|ptx| anyhow::Ok(writeln!(page, "  wrote {}", write_ptx(folder, ptx)?.display())?))?;
        }
        let cubin = code.cubin(sm).context(name.clone())?;
        let needs_ptx = !sources.is_empty() && (cubin.is_none() || self.lowered);
        let module = needs_ptx.then(|| load(&name, matches!(code, DeviceCode::Ptx(_)), sources)).transpose()?;
        // Scheduling and spills follow the real compiler's figures.
        for (name, compiled) in cubin.iter().flat_map(|cubin| &cubin.kernels) {
            if let Some(kernel) = module.as_ref().and_then(|module| module.kernel(name)) {
                kernel.set_resources(compiled.registers, compiled.shared_bytes, compiled.local_bytes);
            }
        }
        let contents = match (cubin, &module) {
            (Some(cubin), _) => self.compiled(cubin),
            (None, Some(module)) => self.estimated(module)?,
            (None, None) => Contents::default(),
        };
        if !contents.kernels.is_empty() {
            write!(page, "\n{}", self.table(&contents, gpu))?;
        }
        for kernel in
            module.iter().filter(|_| self.lowered).flat_map(LoadedModule::kernels).filter(|it| self.wants(it.name()))
        {
            write!(page, "\n{}", kernel.listing()?)?;
        }
        Ok(contents)
    }

    fn wants(&self, kernel: &str) -> bool {
        self.kernel
            .as_ref()
            .is_none_or(|pattern| pattern.is_match(kernel) || pattern.is_match(&text::demangled(kernel)))
    }

    fn compiled(&self, cubin: binary::Cubin) -> Contents {
        let row = |(name, kernel): (String, binary::KernelResources)| KernelRow {
            name,
            registers: kernel.registers,
            is_estimate: false,
            shared_bytes: kernel.shared_bytes,
            local_bytes: kernel.local_bytes,
            max_threads: kernel.max_threads,
        };
        let kernels = cubin.kernels.into_iter().filter(|(name, _)| self.wants(name)).map(row).collect();
        Contents { kernels, constant_bytes: cubin.constant_bytes, global_bytes: cubin.global_bytes }
    }

    fn estimated(&self, module: &LoadedModule) -> Result<Contents> {
        let bytes_in =
            |space| module.program().variables().filter(|(_, it)| it.space == space).map(|(_, it)| it.size).sum();
        let mut contents = Contents {
            kernels: Vec::new(),
            constant_bytes: bytes_in(StateSpace::Const),
            global_bytes: bytes_in(StateSpace::Global),
        };
        for kernel in module.kernels().filter(|kernel| self.wants(kernel.name())) {
            let (resources, directives) = (kernel.resources()?, kernel.directives());
            contents.kernels.push(KernelRow {
                name: kernel.name().to_owned(),
                registers: resources.registers,
                is_estimate: true,
                shared_bytes: resources.shared_bytes,
                local_bytes: resources.local_bytes,
                max_threads: directives.required_threads.or(directives.max_threads),
            });
        }
        Ok(contents)
    }

    fn table(&self, contents: &Contents, gpu: &Properties) -> String {
        let row = |kernel: &KernelRow| {
            let bound = kernel.max_threads.map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul));
            let threads = self.block.or(bound).unwrap_or(DEFAULT_BLOCK_THREADS);
            let needs = BlockNeeds::new(threads, kernel.registers, kernel.shared_bytes);
            let occupancy = gpu.sm.occupancy(&needs);
            vec![
                text::shortened(&text::demangled(&kernel.name), NAME_WIDTH),
                format!("{}{}", if kernel.is_estimate { "~" } else { "" }, kernel.registers),
                kernel.shared_bytes.to_string(),
                kernel.local_bytes.to_string(),
                contents.constant_bytes.to_string(),
                threads.to_string(),
                occupancy.blocks_per_sm.to_string(),
                format!("{}%", 100 * occupancy.blocks_per_sm * needs.warps() / gpu.sm.warps),
                format!("{:?}", occupancy.limit),
            ]
        };
        let headings =
            ["kernel", "registers", "shared", "local", "constant", "threads", "blocks/SM", "occupancy", "limit"];
        text::table(
            &[headings.map(String::from).to_vec()]
                .into_iter()
                .chain(contents.kernels.iter().map(row))
                .collect::<Vec<_>>(),
        )
    }
}

/// A line for each entry of the module's fat binaries.
fn versions(code: &DeviceCode) -> String {
    let row = |entry: &binary::Entry| {
        let kind = match entry.kind {
            EntryKind::Ptx => format!("PTX {}.{}", entry.version.0, entry.version.1),
            EntryKind::Cubin => "machine code".into(),
            EntryKind::Other => "other".into(),
        };
        let stored = match entry.compression {
            Compression::None => "",
            Compression::Lz4 => "LZ4",
            Compression::Zstd => "zstd",
        };
        let size = format!("{} bytes", text::grouped(entry.size));
        vec![format!("  {kind}"), entry.target(), size, stored.into(), entry.source_name().unwrap_or_default()]
    };
    text::left_aligned_table(&code.fat_binaries().iter().flat_map(|fat| fat.entries()).map(row).collect::<Vec<_>>())
}

fn write_ptx(folder: &Path, ptx: &Ptx) -> Result<PathBuf> {
    let path = folder.join(ptx.file_name());
    ensure!(
        !fs::read(&path).is_ok_and(|old| old != ptx.text.as_bytes()),
        "{} has been edited; delete it first",
        path.display()
    );
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&path, &ptx.text))
        .with_context(|| format!("can't write {}", path.display()))?;
    Ok(path)
}

fn load(file: &str, is_text: bool, sources: Vec<Ptx>) -> Result<LoadedModule> {
    ensure!(
        !is_text || sources[0].text.contains(".version"),
        "{file} is not a program, a library, a fat binary, a cubin or PTX"
    );
    let parse = |ptx: Ptx| {
        syntax::parse(if is_text { file.to_owned() } else { format!("{file}({})", ptx.file_name()) }, ptx.text)
    };
    let program = Program::link(sources.into_iter().map(parse).collect::<Result<_, _>>()?)?;
    Ok(LoadedModule::load(program, Arc::new(Memory::new(MAX_CAPACITY)), LoadOptions::default())?)
}
