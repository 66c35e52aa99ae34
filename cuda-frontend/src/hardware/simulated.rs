//! The GPUs that a topology describes.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_components::TOPOLOGIES;
use heddle_components::gpu::{CopyKind, Gpu, GpuError, GpuEvent, GpuOptions, LaunchOptions, Mode, Properties};
use heddle_engine::{Graph, HostStatistics, Topology};
use heddle_ptx::KernelInfo;
use heddle_ptx::exec::Place;
use heddle_ptx::machine::LaunchId;
use heddle_ptx::memory::Memory;

use super::{Hardware, Launch, Report};
use crate::driver::ValueWait;
use crate::error::{Code, Error, Result};
use crate::memory::Transfer;
use crate::records::{self, Direction};
use crate::time::Time;
use crate::timeline::TaskId;
use crate::{Settings, checkpoint};

/// How far apart the clocks of busy devices may drift, and so how late one can learn of another's kernel.
const LOCKSTEP: Time = Time::microseconds(1);

pub(crate) struct Simulated {
    devices: Vec<SimulatedDevice>,
    address_space: Arc<Memory>,
}

struct SimulatedDevice {
    gpu: Gpu,
    /// The task of each running launch.
    tasks: BTreeMap<LaunchId, TaskId>,
}

/// Each device's data sheet and its view of memory.
type Views = Vec<(Properties, Arc<Memory>)>;

fn expand(settings: &Settings, topology: Option<Topology>) -> heddle_engine::Result<Graph> {
    let mut topology = topology.map_or_else(|| Topology::load(&settings.gpu, TOPOLOGIES), Ok)?;
    settings.overrides.iter().try_for_each(|assignment| topology.set(assignment))?;
    topology.expand()
}

/// Builds the devices that `settings` ask for.
pub(crate) fn build(settings: &Settings, topology: Option<Topology>) -> Result<(Box<dyn Hardware>, Views)> {
    let graph = Arc::new(expand(settings, topology).map_err(GpuError::from)?);
    let properties = Properties::of(&graph)?;
    let address_space = Arc::new(Memory::new(properties.memory_bytes));
    let mut views = vec![(properties.clone(), Arc::clone(&address_space))];
    for _ in 1..settings.gpus {
        let memory = address_space.add_device(properties.memory_bytes).map_err(|error| Error::from(error).fatal())?;
        views.push((properties.clone(), Arc::new(memory)));
    }
    let mut options = GpuOptions::default();
    (options.threads, options.cold_caches, options.strict) =
        (settings.thread_count(), settings.cold_caches, settings.strict);
    options.warm_caches = settings.selection.warm_caches || settings.selection.sample;
    options.observe = settings.observe.clone();
    let mut devices = Vec::new();
    for (_, memory) in &views {
        let gpu = Gpu::new(Arc::clone(&graph), Arc::clone(memory), options.clone())?;
        devices.push(SimulatedDevice { gpu, tasks: BTreeMap::new() });
    }
    let gpus = Simulated { devices, address_space };
    let Some(checkpoints) = &settings.checkpoints else { return Ok((Box::new(gpus), views)) };
    let memories = views.iter().map(|(_, memory)| Arc::clone(memory)).collect();
    Ok((checkpoint::with_checkpoints(gpus, memories, checkpoints, settings.records.as_deref())?, views))
}

impl From<heddle_engine::Time> for Time {
    /// Rounds up, so that the driver's clock is never behind a device's.
    fn from(time: heddle_engine::Time) -> Self {
        Self(time.0.div_ceil(heddle_engine::Time::from_nanoseconds(1).0))
    }
}

impl SimulatedDevice {
    fn now(&self) -> Time {
        self.gpu.now().into()
    }

    fn abort(&mut self) -> Vec<Report> {
        let records = self.gpu.abort().into_iter().chain(std::iter::repeat_with(Default::default));
        let ended = std::mem::take(&mut self.tasks).into_values().zip(records);
        ended.map(|(task, record)| Report::Finished(task, Box::new(record))).collect()
    }

    /// Runs until there is something to report, or until `until`.
    fn advance(&mut self, until: Time, reports: &mut Vec<Report>) {
        let events = match self.gpu.advance(heddle_engine::Time::from_nanoseconds(until.0)) {
            Ok(events) => events,
            Err(error) => {
                let error = Error::from(error);
                reports.extend(self.tasks.values().map(|&task| Report::Failed(task, error.clone())));
                return reports.extend(self.abort());
            }
        };
        for event in events {
            match event {
                GpuEvent::Finished { launch, record } => {
                    reports.extend(self.tasks.remove(&launch).map(|task| Report::Finished(task, record)));
                }
                GpuEvent::Faulted { fault, .. } => {
                    // A fault ends every kernel on the device, whichever context it is of.
                    let error = Error::from(fault);
                    reports.extend(self.tasks.values().map(|&task| Report::Failed(task, error.clone())));
                }
                GpuEvent::Printed(text) => reports.push(Report::Printed(text)),
                GpuEvent::Warning(text) => reports.push(Report::Warning(text)),
                _ => {}
            }
        }
    }
}

type SavedDevice = (BTreeMap<LaunchId, TaskId>, Vec<u8>);

impl Simulated {
    /// All the GPUs' state but memory and kernels. Only this build can restore it.
    pub(crate) fn save(&self) -> Result<Vec<u8>> {
        let devices = self.devices.iter().map(|device| Ok((device.tasks.clone(), device.gpu.save()?)));
        Ok(postcard::to_stdvec(&devices.collect::<Result<Vec<SavedDevice>>>()?).map_err(GpuError::from)?)
    }

    pub(crate) fn restore(&mut self, state: &[u8], kernel_of: &dyn Fn(TaskId) -> Option<Arc<KernelInfo>>) -> Result {
        let saved: Vec<SavedDevice> = postcard::from_bytes(state).map_err(GpuError::from)?;
        for (device, (tasks, gpu)) in self.devices.iter_mut().zip(saved) {
            device.gpu.restore(&gpu, &|launch| kernel_of(*tasks.get(&launch)?))?;
            device.tasks = tasks;
        }
        Ok(())
    }
}

impl Hardware for Simulated {
    fn start(&mut self, task: TaskId, device: usize, now: Time, launch: &Launch, mode: Mode) -> Result {
        let device = &mut self.devices[device];
        if device.tasks.is_empty() {
            device.gpu.advance(heddle_engine::Time::from_nanoseconds(now.0))?;
        }
        let mut options = LaunchOptions::default();
        (options.mode, options.priority) = (mode, launch.priority);
        device.tasks.insert(device.gpu.launch(Arc::clone(&launch.info), options)?, task);
        Ok(())
    }

    fn advance(&mut self, until: Time) -> (Time, Vec<Report>) {
        let mut busy: Vec<_> = self.devices.iter_mut().filter(|device| !device.tasks.is_empty()).collect();
        let slowest = |busy: &[&mut SimulatedDevice]| busy.iter().map(|device| device.now()).min().unwrap_or(until);
        let until = if busy.len() > 1 { until.min(slowest(&busy) + LOCKSTEP) } else { until };
        let (mut reports, mut last_report) = (Vec::new(), Time::default());
        for device in &mut busy {
            let before = reports.len();
            device.advance(until, &mut reports);
            if reports.len() > before {
                last_report = last_report.max(device.now());
            }
        }
        (slowest(&busy).max(last_report), reports)
    }

    fn transfer_time(&self, device: usize, transfer: &Transfer) -> Time {
        let kind = match transfer.direction {
            Direction::HostToHost => CopyKind::Pageable,
            _ if transfer.is_pageable() => CopyKind::Pageable,
            Direction::HostToDevice => CopyKind::HostToDevice,
            Direction::DeviceToHost => CopyKind::DeviceToHost,
            Direction::DeviceToDevice => CopyKind::OnDevice,
            Direction::PeerToPeer => CopyKind::Peer,
            Direction::Fill => CopyKind::Fill,
        };
        self.devices[device].gpu.copy_time(transfer.bytes(), kind).into()
    }

    fn transfer(&mut self, _: TaskId, transfer: &Transfer) -> Result {
        transfer
            .perform(&self.address_space)
            .map_err(|error| Code::IllegalAddress.because(format!("a copy failed: {error}")))
    }

    fn peek(&mut self, _: TaskId, wait: &ValueWait) -> Result<u64> {
        let mut word = [0; 8];
        self.address_space.read(wait.address, &mut word[..wait.bytes])?;
        Ok(u64::from_le_bytes(word))
    }

    fn blocks_done(&self, task: TaskId) -> u64 {
        let progress = self.devices.iter().flat_map(|device| {
            device.gpu.progress().into_iter().filter(|progress| device.tasks.get(&progress.id) == Some(&task))
        });
        progress.map(|progress| progress.blocks_done).sum()
    }

    fn instructions_under_way(&self) -> u64 {
        self.devices.iter().flat_map(|device| device.gpu.progress()).map(|progress| progress.warp_instructions).sum()
    }

    fn describe(&self) -> String {
        let busy = self.devices.iter().filter(|device| !device.tasks.is_empty());
        busy.map(|device| device.gpu.describe()).collect::<Vec<_>>().join("\n  ")
    }

    fn look_for_spins(&self) -> Vec<Place> {
        self.devices.iter().flat_map(|device| device.gpu.look_for_spins()).collect()
    }

    fn abort(&mut self) -> Vec<Report> {
        self.devices.iter_mut().flat_map(SimulatedDevice::abort).collect()
    }

    fn totals(&mut self) -> Vec<records::Device> {
        let totals = |(ordinal, device): (usize, &mut SimulatedDevice)| records::Device {
            device: ordinal,
            name: device.gpu.properties().name.clone(),
            time_nanoseconds: device.now().0,
            statistics: device.gpu.statistics(),
        };
        self.devices.iter_mut().enumerate().map(totals).collect()
    }

    fn host_statistics(&self) -> Vec<HostStatistics> {
        self.devices.iter().map(|device| device.gpu.host_statistics()).collect()
    }
}
