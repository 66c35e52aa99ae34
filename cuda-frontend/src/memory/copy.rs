//! Copies and fills as programs describe them, their checks, and when the host waits for one.

use heddle_ptx::memory::{Allocation, Kind, Memory};

use super::Pointer;
use super::transfer::{Contents, Side, Start, Transfer};
use crate::driver::{Command, Host, State, StreamId, Work};
use crate::error::{Code, Result, require};
use crate::records::Direction;

/// An asynchronous copy from ordinary host memory is staged up to this size. A larger one makes the host wait.
const MAX_STAGED_BYTES: u64 = 1 << 20;

/// A copy of slices of rows.
#[derive(Clone, Copy)]
pub(crate) struct CopyRequest {
    pub to: End,
    pub from: End,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
}

/// A fill of slices of rows.
#[derive(Clone, Copy)]
pub(crate) struct FillRequest {
    pub to: End,
    pub value: u64,
    /// How many low bytes of `value` repeat: 1, 2, 4 or 8.
    pub element_bytes: u64,
    /// Elements in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) struct End {
    pub place: Place,
    /// The byte, row and slice at which the box begins.
    pub position: [u64; 3],
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// The rows from one slice to the next.
    pub rows: u64,
}

/// What the program says that an end is.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// Memory that CUDA knows.
    Device(u64),
    /// Host memory, as far as the program knows.
    Host(Pointer),
    /// Either: the address decides.
    Any(Pointer),
    /// The storage of the array with this handle.
    Array { handle: u64, address: u64 },
}

/// How an array lies in device memory.
#[derive(Clone, Copy)]
pub(crate) struct ArrayLayout {
    pub address: u64,
    pub element_bytes: u64,
    /// Elements in a row, rows in a slice, and slices, each at least 1.
    pub size: [u64; 3],
    pub pitch: u64,
}

/// Which family of calls asks for a copy or a fill. Neither always does as its name says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blocking {
    Synchronous,
    Asynchronous,
}

impl Place {
    pub(crate) fn address(self) -> u64 {
        match self {
            Self::Device(address) | Self::Array { address, .. } => address,
            Self::Host(pointer) | Self::Any(pointer) => pointer.address(),
        }
    }

    /// The address, to hand back to the program.
    pub(crate) fn pointer(self) -> Pointer {
        Pointer::default().offset(self.address())
    }

    /// As the start of one row.
    pub(crate) fn linear(self) -> End {
        self.pitched(0)
    }

    /// As the start of rows that are `pitch` bytes apart.
    pub(crate) fn pitched(self, pitch: u64) -> End {
        End { place: self, position: [0; 3], pitch, rows: 0 }
    }
}

impl ArrayLayout {
    /// The end of a copy of `extent` at `position` in the array, both with widths in bytes.
    pub(crate) fn end(&self, handle: u64, position: [u64; 3], extent: [u64; 3]) -> Result<End> {
        let size = [self.size[0] * self.element_bytes, self.size[1], self.size[2]];
        require((0..3).all(|axis| position[axis].saturating_add(extent[axis]) <= size[axis]))?;
        Ok(End { place: Place::Array { handle, address: self.address }, position, pitch: self.pitch, rows: size[1] })
    }
}

impl CopyRequest {
    pub(crate) fn linear(to: Place, from: Place, bytes: u64) -> Self {
        Self { to: to.linear(), from: from.linear(), extent: [bytes, 1, 1] }
    }
}

impl End {
    /// Checks a box of `extent` here, and finds its allocation unless it is in ordinary host memory.
    fn resolve(&self, memory: &Memory, extent: [u64; 3]) -> Result<(Side, Option<Allocation>)> {
        let (row_pitch, [x, y, z]) = (self.pitch, self.position);
        let slice_pitch = row_pitch.saturating_mul(self.rows);
        let mut side = Side { start: Start::Unified(0), row_pitch, slice_pitch };
        if extent.contains(&0) {
            return Ok((side, None));
        }
        if extent[1] == 1 && extent[2] == 1 {
            require(row_pitch == 0 || extent[0] <= row_pitch)?;
        } else {
            Code::InvalidPitch.unless(extent[0] <= row_pitch && (extent[2] == 1 || extent[1] <= self.rows))?;
        }
        let offset = z.saturating_mul(slice_pitch).saturating_add(y.saturating_mul(row_pitch)).saturating_add(x);
        let address = self.place.address().checked_add(offset).ok_or(Code::InvalidValue)?;
        let span = side.span(extent).filter(|&span| isize::try_from(span).is_ok()).ok_or(Code::InvalidValue)?;
        let allocation = memory.allocation(address);
        side.start = match (self.place, allocation) {
            (_, Some(_)) => memory.check_range(address, span).map(|()| Start::Unified(address))?,
            (Place::Host(pointer) | Place::Any(pointer), None) => {
                require(
                    !pointer.is_null() && !Memory::is_device_address(address) && pointer.offset(offset).is_mapped(span),
                )?;
                Start::Pageable(pointer.offset(offset))
            }
            (_, None) => return Err(Code::InvalidValue.into()),
        };
        Ok((side, allocation))
    }
}

/// The device that holds an allocation, as far as the time of a copy goes.
fn home(allocation: Option<Allocation>) -> Option<usize> {
    allocation.filter(|known| !matches!(known.kind, Kind::Pinned | Kind::Registered)).map(|known| known.device)
}

impl State {
    pub(crate) fn resolve_copy(&self, request: &CopyRequest) -> Result<Transfer> {
        let (to, target) = request.to.resolve(self.address_space(), request.extent)?;
        let (from, source) = request.from.resolve(self.address_space(), request.extent)?;
        let direction = match (home(source), home(target)) {
            (None, None) => Direction::HostToHost,
            (None, Some(_)) => Direction::HostToDevice,
            (Some(_), None) => Direction::DeviceToHost,
            (source, target) if source == target => Direction::DeviceToDevice,
            _ => Direction::PeerToPeer,
        };
        Ok(Transfer { direction, to, from: Contents::Memory(from), extent: request.extent })
    }

    pub(crate) fn resolve_fill(&self, request: &FillRequest) -> Result<Transfer> {
        let &FillRequest { to, value, element_bytes, extent: [width, rows, slices] } = request;
        require(
            matches!(element_bytes, 1 | 2 | 4 | 8) && (to.place.address() | to.pitch).is_multiple_of(element_bytes),
        )?;
        let extent = [width.saturating_mul(element_bytes), rows, slices];
        let (to, _) = to.resolve(self.address_space(), extent).map_err(|_| Code::InvalidValue)?;
        let from = Contents::Pattern { value: value.to_le_bytes(), bytes: element_bytes as usize };
        Ok(Transfer { direction: Direction::Fill, to, from, extent })
    }

    /// Whether the host can reach the memory at an end without a call.
    fn host_sees(&self, end: &End) -> bool {
        self.address_space().allocation(end.place.address()).is_none_or(|known| known.kind.is_host_visible())
    }
}

impl Host<'_> {
    /// Queues a copy, and waits for it where CUDA does.
    pub(crate) fn copy(&mut self, stream: StreamId, request: CopyRequest, blocking: Blocking) -> Result {
        if request.extent.contains(&0) {
            return Ok(());
        }
        let mut transfer = self.resolve_copy(&request)?;
        let must_wait = match (blocking, transfer.direction) {
            (Blocking::Synchronous, _) => self.host_sees(&request.to) || self.host_sees(&request.from),
            _ if self.live_frontier(stream)?.is_some() => return self.submit(stream, Command::Copy(request)),
            (_, Direction::HostToDevice) if transfer.is_pageable() && transfer.bytes() <= MAX_STAGED_BYTES => {
                transfer.stage();
                false
            }
            (_, direction) => transfer.is_pageable() || direction == Direction::HostToHost,
        };
        self.run_transfer(stream, transfer, must_wait)
    }

    /// Queues a fill, and waits for it where CUDA does.
    pub(crate) fn fill(&mut self, stream: StreamId, request: FillRequest, blocking: Blocking) -> Result {
        if request.extent.contains(&0) {
            return Ok(());
        }
        let transfer = self.resolve_fill(&request)?;
        if blocking == Blocking::Asynchronous && self.live_frontier(stream)?.is_some() {
            return self.submit(stream, Command::Fill(request));
        }
        let must_wait = blocking == Blocking::Synchronous && self.host_sees(&request.to);
        self.run_transfer(stream, transfer, must_wait)
    }

    fn run_transfer(&mut self, stream: StreamId, transfer: Transfer, must_wait: bool) -> Result {
        if self.live_frontier(stream)?.is_some() {
            return Err(self.break_capture(stream, Code::CaptureUnsupported));
        }
        let context = self.streams.get(stream)?.context;
        let work = Work::Transfer(transfer);
        let ticket = self.enqueue(stream, |state, origin, after| Ok(state.add_task(origin, work, after)))?;
        if must_wait {
            self.wait(&ticket);
        }
        self.status_of(context)
    }
}
