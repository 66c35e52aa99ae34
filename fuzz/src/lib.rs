//! What each fuzz target does with its bytes. Any error is a fine outcome; a panic, a hang or runaway memory is not.

use std::sync::Arc;
use std::{fs, io, str};

use heddle_components::TOPOLOGIES;
use heddle_components::gpu::{Gpu, GpuOptions};
use heddle_cuda::binary::{Cubin, DeviceCode, device_code_in};
use heddle_cuda::launch_file::LaunchFile;
use heddle_cuda::{CheckpointSettings, Settings};
use heddle_engine::Topology;
use heddle_ptx::link::Program;
use heddle_ptx::memory::Memory;
use heddle_ptx::{LoadOptions, LoadedModule, syntax};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const DEVICE_BYTES: u64 = 1 << 30;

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
    fs::write(folder.path().join("sums.ptx"), include_str!("../../tests/fixtures/checkpoint-1/sums.ptx"))?;
    fs::write(&path, bytes)?;
    let mut settings = Settings::default();
    (settings.gpu, settings.functional, settings.threads) = ("tiny".into(), true, Some(1));
    LaunchFile::open(&path)?.run(&settings, &mut io::sink())?;
    Ok(())
}

/// Reads the bytes as a checkpoint's first frame, behind a right checksum, and as a GPU's saved state.
pub fn checkpoint(bytes: &[u8]) -> Outcome {
    let folder = tempfile::tempdir()?;
    let process = folder.path().join("process-0");
    let (length, checksum) = (u32::try_from(bytes.len())?.to_le_bytes(), crc32fast::hash(bytes).to_le_bytes());
    fs::create_dir(&process)?;
    fs::write(process.join("checkpoint"), [b"heddle checkpoint 1\n", &length[..], &checksum, bytes].concat())?;
    drop(CheckpointSettings::new(folder.path().into()).verify());

    let graph = Topology::load("tiny", TOPOLOGIES)?.expand()?;
    Ok(Gpu::new(graph, Arc::new(Memory::new(DEVICE_BYTES)), GpuOptions::default())?.restore(bytes, &|_| None)?)
}
