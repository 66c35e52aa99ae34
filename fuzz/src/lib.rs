//! What each fuzz target does with its bytes. Any error is a fine outcome; a panic, a hang or runaway memory is not.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io, panic, str};

use heddle_components::TOPOLOGIES;
use heddle_components::gpu::Gpu;
use heddle_cuda::binary::{Cubin, DeviceCode, device_code_in};
use heddle_cuda::launch_file::LaunchFile;
use heddle_cuda::{CheckpointSettings, Settings};
use heddle_engine::Topology;
use heddle_ptx::link::Program;
use heddle_ptx::memory::Memory;
use heddle_ptx::{LoadOptions, LoadedModule, syntax};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const DEVICE_BYTES: u64 = 1 << 30;
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/checkpoint-1");
/// The page of the fixture that the seed's manifest lists.
const PAGE: &str = "pages/6541ef3bbee58fa6";

/// Parses, links and lowers. A form feed starts another module.
pub fn ptx(bytes: &[u8]) -> Outcome {
    let modules = str::from_utf8(bytes)?.split('\x0c').map(|text| syntax::parse("fuzz.ptx", text));
    let program = Program::link(modules.collect::<Result<_, _>>()?)?;
    let module = LoadedModule::load(program, Arc::new(Memory::new(DEVICE_BYTES)), LoadOptions::default())?;
    module.kernels().for_each(|kernel| drop(kernel.prepare()));
    Ok(module.validate()?)
}

/// Reads the bytes as a cubin, as a fat binary and as a host program.
pub fn binary(bytes: &[u8]) -> Outcome {
    drop(Cubin::parse(bytes));
    for code in DeviceCode::parse(bytes).into_iter().chain(device_code_in(bytes).unwrap_or_default()) {
        drop((code.ptx(90), code.cubin(90)));
    }
    Ok(())
}

/// Parses and expands a topology, and builds its GPU.
pub fn topology(bytes: &[u8]) -> Outcome {
    Gpu::check(Topology::parse_with("fuzz.ron", str::from_utf8(bytes)?, TOPOLOGIES)?.expand()?)?;
    Ok(())
}

/// Runs a launch file in a scratch folder that also holds `sums.ptx`.
pub fn launch_file(bytes: &[u8]) -> Outcome {
    // A launch file saves buffers to the paths that it names, and with no slash or escape those stay in the folder.
    if bytes.contains(&b'/') || bytes.contains(&b'\\') {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fuzz.ron");
    fs::copy(Path::new(FIXTURE).join("sums.ptx"), folder.path().join("sums.ptx"))?;
    fs::write(&path, bytes)?;
    run(&path, None)
}

/// Resumes `sums.ron` from a checkpoint whose manifest is the first line, and whose journal has a frame for each other
/// line. All checksums are right, so that damage gets past them. `END` in the manifest is the journal's length.
pub fn checkpoint(bytes: &[u8]) -> Outcome {
    let folder = tempfile::tempdir()?;
    write_checkpoint(bytes, &folder.path().join("process-0"))?;

    let mut checkpoints = CheckpointSettings::new(folder.path().into());
    // Each run leaves a thread behind for one interval.
    (checkpoints.resume, checkpoints.every_seconds) = (true, 2.0);
    checkpoints.verify()?;
    // A refusal in the middle of a run ends the process. When fuzzing, it unwinds with the exit status.
    match panic::catch_unwind(|| run(&Path::new(FIXTURE).join("sums.ron"), Some(checkpoints))) {
        Ok(outcome) => outcome,
        Err(payload) if payload.is::<i32>() => Err("refused".into()),
        Err(payload) => panic::resume_unwind(payload),
    }
}

/// Makes the folder of one process from the input of [`checkpoint`].
pub fn write_checkpoint(bytes: &[u8], process: &Path) -> Outcome {
    let (manifest, entries) = str::from_utf8(bytes)?.split_once('\n').ok_or("no journal")?;
    let journal = frames("journal", entries);
    fs::create_dir_all(process.join("pages"))?;
    fs::copy(Path::new(FIXTURE).join("saved/process-0").join(PAGE), process.join(PAGE))?;
    fs::write(process.join("checkpoint"), frames("checkpoint", &manifest.replace("END", &journal.len().to_string())))?;
    Ok(fs::write(process.join("journal"), journal)?)
}

/// A file of a checkpoint, with an uncompressed frame for each line.
fn frames(kind: &str, lines: &str) -> Vec<u8> {
    let mut file = format!("heddle {kind} 1\n").into_bytes();
    for stored in lines.lines().map(|line| [b"\0", line.as_bytes()].concat()) {
        file.extend([stored.len() as u32, crc32fast::hash(&stored)].into_iter().flat_map(u32::to_le_bytes));
        file.extend(stored);
    }
    file
}

fn run(launch_file: &Path, checkpoints: Option<CheckpointSettings>) -> Outcome {
    let mut settings = Settings::default();
    (settings.gpu, settings.functional, settings.threads) = ("tiny".into(), true, Some(1));
    settings.checkpoints = checkpoints;
    LaunchFile::open(launch_file)?.run(&settings, &mut io::sink())?;
    Ok(())
}
