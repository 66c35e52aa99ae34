//! Runs a launch file: fills its buffers, launches its kernels, then checks and saves the results.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::LaunchFile;
use super::elements::{Element, Number, random};
use super::format::{Argument, Buffer, Check, Fill, Place, Step};
use crate::checkpoint::pages::{self, PAGE_FILE_BYTES};
use crate::error::{Code, Error, Result};
use crate::{Launch, Module, Settings, Simulation, ron_file};

/// A launch file on its GPU.
struct Run<'a> {
    file: &'a LaunchFile,
    gpu: &'a Simulation,
    module: Module,
    buffers: BTreeMap<&'a str, (&'a Buffer, u64)>,
}

impl LaunchFile {
    /// Runs it and its parts, and says how many checks passed. What kernels print goes to `output`.
    pub fn run(&self, settings: &Settings, output: &mut dyn Write) -> Result<usize> {
        let mut checks = self.contents.checks.len();
        if !self.contents.launches.is_empty() {
            let gpu = Simulation::new(settings)?;
            let outcome = Run::prepare(self, &gpu).and_then(|run| run.execute());
            // A reader that has gone changes no result.
            let _ = output.write_all(&gpu.take_output());
            gpu.driver.enter().wind_up();
            outcome?;
        } else if self.contents.parts.is_empty() || checks > 0 {
            return Err(self.mistake("it has no launches"));
        }
        for part in self.parts() {
            checks += part?.run(settings, output)?;
        }
        Ok(checks)
    }
}

impl<'a> Run<'a> {
    fn prepare(file: &'a LaunchFile, gpu: &'a Simulation) -> Result<Self> {
        let contents = &file.contents;
        let paths = contents.ptx.iter().map(|path| file.resolve(path));
        let sources = paths.map(|path| Ok((path.display().to_string(), ron_file::read_text(&path)?)));
        let module = gpu.load_sources(sources.collect::<Result<_>>()?, &contents.variables_at)?;
        let mut run = Self { file, gpu, module, buffers: BTreeMap::new() };
        for buffer in &contents.buffers {
            let address =
                run.create(buffer).map_err(|error| file.mistake(format!("buffer `{}`: {error}", buffer.name)))?;
            if run.buffers.insert(&buffer.name, (buffer, address)).is_some() {
                return Err(file.mistake(format!("there are two buffers called `{}`", buffer.name)));
            }
        }
        Ok(run)
    }

    fn create(&self, buffer: &Buffer) -> Result<u64> {
        let bytes = buffer.count.saturating_mul(buffer.element.bytes() as u64);
        let start = match buffer.place {
            Place::Anywhere => self.gpu.allocate(bytes)?,
            Place::At { address, .. } if self.file.contents.variables_at.contains(&address) => address,
            Place::At { address, kind } => self.gpu.allocate_at(address, bytes, kind)?,
            Place::Variable => match self.gpu.symbol(&self.module, &buffer.name)? {
                range if range.end - range.start >= bytes => range.start,
                range => {
                    return Err(invalid(format!("the variable has {} bytes, not {bytes}", range.end - range.start)));
                }
            },
        };
        // New memory is zero already, and costs nothing while it stays untouched.
        if !matches!((&buffer.place, &buffer.fill), (Place::Anywhere, Fill::Zero)) {
            self.generate(&buffer.fill, buffer.element, buffer.count, |offset, piece| {
                self.gpu.write(start + offset, piece)
            })?;
        }
        Ok(start)
    }

    fn execute(&self) -> Result {
        let contents = &self.file.contents;
        // Whatever can be found wrong without simulating is found first.
        let launches = contents.launches.iter().map(|step| self.launch_of(step)).collect::<Result<Vec<_>>>()?;
        contents.checks.iter().try_for_each(|check| self.buffer(&check.buffer).map(drop))?;
        for save in &contents.save {
            let path = self.file.resolve(&save.file);
            self.buffer(&save.buffer)?;
            File::options().append(true).create(true).open(&path).map_err(failure("write", &path))?;
        }

        for (step, launch) in contents.launches.iter().zip(&launches) {
            self.gpu.set_up(&self.module, step)?;
            for _ in 0..step.repeat.unwrap_or(1) {
                self.gpu.launch(&self.module, &step.kernel, launch).map_err(|error| self.file.mistake(error))?;
                self.gpu.synchronize()?;
            }
        }
        contents.save.iter().try_for_each(|save| self.save(&save.buffer, &self.file.resolve(&save.file)))?;
        contents.checks.iter().try_for_each(|check| {
            self.check(check)
                .map_err(|error| self.file.mistake(format!("the check of `{}` fails: {error}", check.buffer)))
        })
    }

    fn buffer(&self, name: &str) -> Result<(&Buffer, u64)> {
        self.buffers.get(name).copied().ok_or_else(|| {
            let known: Vec<_> = self.buffers.keys().copied().collect();
            self.file.mistake(format!("there is no buffer `{name}`; it has: {}", known.join(", ")))
        })
    }

    fn launch_of(&self, step: &Step) -> Result<Launch> {
        let mut launch = Launch::new(step.grid.0, step.block.0).shared_bytes(step.shared_bytes);
        if let Some(cluster) = step.cluster {
            launch = launch.cluster(cluster.0);
        }
        if step.cooperative {
            launch = launch.cooperative();
        }
        step.arguments.iter().try_fold(launch, |launch, argument| {
            Ok(match argument {
                Argument::U8(value) => launch.argument(&value.to_le_bytes()),
                Argument::U16(value) => launch.argument(&value.to_le_bytes()),
                Argument::U32(value) => launch.argument(&value.to_le_bytes()),
                Argument::U64(value) => launch.argument(&value.to_le_bytes()),
                Argument::I8(value) => launch.argument(&value.to_le_bytes()),
                Argument::I16(value) => launch.argument(&value.to_le_bytes()),
                Argument::I32(value) => launch.argument(&value.to_le_bytes()),
                Argument::I64(value) => launch.argument(&value.to_le_bytes()),
                Argument::F32(value) => launch.argument(&value.to_le_bytes()),
                Argument::F64(value) => launch.argument(&value.to_le_bytes()),
                Argument::Buffer(name) => launch.argument(&self.buffer(name)?.1.to_le_bytes()),
                Argument::Bytes(bytes) => launch.argument(bytes),
            })
        })
    }

    fn check(&self, check: &Check) -> Result {
        let (&Buffer { element, count, .. }, start) = self.buffer(&check.buffer)?;
        if check.count > Some(count) {
            return Err(invalid(format!("the buffer has only {count} elements")));
        }
        self.generate(&check.equals, element, check.count.unwrap_or(count), |offset, expected| {
            let mut found = vec![0; expected.len()];
            self.gpu.read(start + offset, &mut found)?;
            let pairs = expected.chunks(element.bytes()).zip(found.chunks(element.bytes()));
            for (index, (expected, found)) in
                (offset / element.bytes() as u64..).zip(pairs).filter(|(_, it)| it.0 != it.1)
            {
                let (expected, found) = (element.decode(expected), element.decode(found));
                if !agree(expected, found, check.tolerance) {
                    return Err(invalid(format!("element {index} is {found}, not {expected}")));
                }
            }
            Ok(())
        })
    }

    fn save(&self, name: &str, path: &Path) -> Result {
        let (buffer, start) = self.buffer(name)?;
        let mut file = File::create(path).map_err(failure("write", path))?;
        pages::pieces(start, buffer.count * buffer.element.bytes() as u64).try_for_each(|(address, bytes)| {
            let mut piece = vec![0; bytes as usize];
            self.gpu.read(address, &mut piece)?;
            file.write_all(&piece).map_err(failure("write", path))
        })
    }

    /// Hands `take` the bytes of `count` elements, piece by piece, each with its offset.
    fn generate(
        &self,
        fill: &Fill,
        element: Element,
        count: u64,
        mut take: impl FnMut(u64, &[u8]) -> Result,
    ) -> Result {
        let total = count * element.bytes() as u64;
        let wrong_size = |bytes| invalid(format!("{count} elements take {total} bytes, but the data has {bytes}"));
        let zero = Number::Signed(0);
        let bits_at: &dyn Fn(u64) -> Option<u64> = match *fill {
            Fill::Zero => &|_| Some(0),
            Fill::Repeat(ref values) => {
                &|index| element.ramp(values[index.checked_rem(values.len() as u64)? as usize], zero, 0)
            }
            Fill::Ramp { start, step } => &move |index| element.ramp(start, step, index),
            Fill::Random { seed, low, high } => &move |index| element.between(low, high, random(seed, index)),
            Fill::File(ref path) => {
                let path = self.file.resolve(path);
                let mut file = File::open(&path).map_err(failure("read", &path))?;
                let size = file.metadata().map_err(failure("read", &path))?.len();
                if size != total {
                    return Err(wrong_size(size));
                }
                return pages::pieces(0, total).try_for_each(|(offset, bytes)| {
                    let mut piece = vec![0; bytes as usize];
                    file.read_exact(&mut piece).map_err(failure("read", &path))?;
                    take(offset, &piece)
                });
            }
            Fill::Pages(ref paths) => {
                let mut size = 0;
                for path in paths {
                    let piece = pages::read(&self.file.resolve(path))?;
                    size += piece.len() as u64;
                    if size <= total {
                        take(size - piece.len() as u64, &piece)?;
                    }
                }
                return if size == total { Ok(()) } else { Err(wrong_size(size)) };
            }
        };
        let mut piece = Vec::with_capacity(total.min(PAGE_FILE_BYTES) as usize);
        pages::pieces(0, total).try_for_each(|(offset, bytes)| {
            piece.clear();
            for index in offset / element.bytes() as u64..(offset + bytes) / element.bytes() as u64 {
                let bits =
                    bits_at(index).ok_or_else(|| invalid(format!("element {index} is not a value of {element:?}")))?;
                piece.extend_from_slice(&bits.to_le_bytes()[..element.bytes()]);
            }
            take(offset, &piece)
        })
    }
}

/// Whether two elements with different bits are close enough.
fn agree(expected: Number, found: Number, tolerance: f64) -> bool {
    let (wanted, value) = (expected.float(), found.float());
    let is_close = tolerance > 0.0 && wanted.is_finite() && (wanted - value).abs() <= tolerance * wanted.abs();
    expected == found || is_close || (wanted.is_nan() && value.is_nan())
}

fn invalid(cause: String) -> Error {
    Code::InvalidValue.because(cause)
}

fn failure(verb: &'static str, path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Code::OperatingSystem.because(format!("can't {verb} {}: {error}", path.display()))
}
