//! The structures in which programs describe copies and fills, and the requests that they stand for.

use crate::driver::ContextId;
use crate::error::{Code, Result, require};
use crate::ffi::call::Call;
use crate::memory::{CopyRequest, End, FillRequest, Place, Pointer};

/// A `cudaMemcpyKind`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct CopyKind(u32);

impl CopyKind {
    const HOST_TO_HOST: u32 = 0;
    const HOST_TO_DEVICE: u32 = 1;
    const DEVICE_TO_HOST: u32 = 2;
    const DEVICE_TO_DEVICE: u32 = 3;
    const INFERRED: u32 = 4;

    /// What it says of the two ends of a copy.
    pub(crate) fn places(self, to: Pointer, from: Pointer) -> Result<(Place, Place)> {
        let device = |pointer: Pointer| Place::Device(pointer.address());
        Ok(match self.0 {
            Self::HOST_TO_HOST => (Place::Host(to), Place::Host(from)),
            Self::HOST_TO_DEVICE => (device(to), Place::Host(from)),
            Self::DEVICE_TO_HOST => (Place::Host(to), device(from)),
            Self::DEVICE_TO_DEVICE => (device(to), device(from)),
            Self::INFERRED => (Place::Any(to), Place::Any(from)),
            _ => return Err(Code::InvalidCopyDirection.into()),
        })
    }

    /// The source of a copy whose target is known to be on the device.
    pub(crate) fn source_for_device(self, from: Pointer) -> Result<Place> {
        let (to, from) = self.places(Pointer::default(), from)?;
        Code::InvalidCopyDirection.unless(!matches!(to, Place::Host(_))).map(|()| from)
    }

    /// The target of a copy whose source is known to be on the device.
    pub(crate) fn target_for_device(self, to: Pointer) -> Result<Place> {
        let (to, from) = self.places(to, Pointer::default())?;
        Code::InvalidCopyDirection.unless(!matches!(from, Place::Host(_))).map(|()| to)
    }

    /// Checks it for a copy whose ends are both known to be on the device.
    pub(super) fn check_within_device(self) -> Result {
        Code::InvalidCopyDirection.unless(matches!(self.0, Self::DEVICE_TO_DEVICE | Self::INFERRED))
    }

    pub(super) fn linear(self, to: Pointer, from: Pointer, bytes: u64) -> Result<CopyRequest> {
        self.places(to, from).map(|(to, from)| CopyRequest::linear(to, from, bytes))
    }

    fn between(to: Place, from: Place) -> Self {
        Self(match (to, from) {
            (Place::Any(_), _) | (_, Place::Any(_)) => Self::INFERRED,
            (Place::Host(_), Place::Host(_)) => Self::HOST_TO_HOST,
            (_, Place::Host(_)) => Self::HOST_TO_DEVICE,
            (Place::Host(_), _) => Self::DEVICE_TO_HOST,
            _ => Self::DEVICE_TO_DEVICE,
        })
    }
}

/// A `cudaExtent`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Extent(pub [u64; 3]);

/// A `cudaPitchedPtr`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct PitchedPointer {
    pub pointer: Pointer,
    pub pitch: u64,
    pub width: u64,
    pub rows: u64,
}

/// One end of a `cudaMemcpy3DParms`. An array's position counts elements, and a pointer's bytes.
#[derive(Clone, Copy)]
#[repr(C)]
struct RuntimeEnd {
    array: u64,
    position: [u64; 3],
    memory: PitchedPointer,
}

/// A `cudaMemcpy3DParms`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct RuntimeCopy {
    from: RuntimeEnd,
    to: RuntimeEnd,
    extent: [u64; 3],
    kind: CopyKind,
}

/// A `cudaMemcpy3DPeerParms`. Addresses say which devices they are on.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct RuntimePeerCopy {
    from: RuntimeEnd,
    from_device: i32,
    to: RuntimeEnd,
    to_device: i32,
    extent: [u64; 3],
}

/// Where one end of a driver's copy is: a `CUmemorytype`, and the field for each.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DriverPlace {
    memory_type: u32,
    host: Pointer,
    device: Pointer,
    array: u64,
}

/// One end of a `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct DriverEnd2D {
    position: [u64; 2],
    place: DriverPlace,
    pitch: u64,
}

/// A `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverCopy2D {
    from: DriverEnd2D,
    to: DriverEnd2D,
    extent: [u64; 2],
}

/// One end of a `CUDA_MEMCPY3D`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DriverEnd {
    position: [u64; 3],
    level: u64,
    place: DriverPlace,
    context: ContextId,
    pitch: u64,
    rows: u64,
}

/// A `CUDA_MEMCPY3D` or a `CUDA_MEMCPY3D_PEER`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverCopy {
    from: DriverEnd,
    to: DriverEnd,
    extent: [u64; 3],
}

/// A `cudaMemsetParams` or a `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Fill {
    pub to: u64,
    pub pitch: u64,
    pub value: u32,
    pub element_bytes: u32,
    pub width: u64,
    pub rows: u64,
}

impl RuntimeEnd {
    fn end(&self, call: &Call, place: Place, extent: [u64; 3]) -> Result<End> {
        require(extent.contains(&0) || (self.array == 0) != self.memory.pointer.is_null())?;
        if self.array == 0 {
            return Ok(End { place, position: self.position, pitch: self.memory.pitch, rows: self.memory.rows });
        }
        let (layout, [x, y, z]) = (call.array_layout(self.array)?, self.position);
        layout.end(self.array, [x.saturating_mul(layout.element_bytes), y, z], extent)
    }

    fn of(end: End, element_bytes: u64, width: u64) -> Self {
        let [x, y, z] = end.position;
        if let Place::Array { handle, .. } = end.place {
            return Self { array: handle, position: [x / element_bytes, y, z], memory: PitchedPointer::default() };
        }
        let (pitch, rows) = (end.pitch.max(width), end.rows.max(1));
        Self {
            array: 0,
            position: end.position,
            memory: PitchedPointer { pointer: end.place.pointer(), pitch, width, rows },
        }
    }
}

/// The unit of a runtime copy's width: an element of its array if it has one, else a byte.
fn element_bytes(call: &Call, arrays: [u64; 2]) -> Result<u64> {
    arrays.into_iter().find(|&array| array != 0).map_or(Ok(1), |array| Ok(call.array_layout(array)?.element_bytes))
}

impl RuntimeCopy {
    pub(super) fn request(&self, call: &Call) -> Result<CopyRequest> {
        let [width, rows, slices] = self.extent;
        let extent = [width.saturating_mul(element_bytes(call, [self.to.array, self.from.array])?), rows, slices];
        let (to, from) = self.kind.places(self.to.memory.pointer, self.from.memory.pointer)?;
        Ok(CopyRequest { to: self.to.end(call, to, extent)?, from: self.from.end(call, from, extent)?, extent })
    }

    pub(super) fn of(
        call: &Call,
        CopyRequest { to, from, extent: [width, rows, slices] }: CopyRequest,
    ) -> Result<Self> {
        let array_of = |end: End| if let Place::Array { handle, .. } = end.place { handle } else { 0 };
        let unit = element_bytes(call, [array_of(to), array_of(from)])?;
        Ok(Self {
            from: RuntimeEnd::of(from, unit, width),
            to: RuntimeEnd::of(to, unit, width),
            extent: [width / unit, rows, slices],
            kind: CopyKind::between(to.place, from.place),
        })
    }
}

impl RuntimePeerCopy {
    pub(super) fn request(&self, call: &Call) -> Result<CopyRequest> {
        call.ordinal(self.from_device).and(call.ordinal(self.to_device))?;
        RuntimeCopy { from: self.from, to: self.to, extent: self.extent, kind: CopyKind(CopyKind::DEVICE_TO_DEVICE) }
            .request(call)
    }
}

impl DriverEnd {
    const HOST: u32 = 1;
    const DEVICE: u32 = 2;
    const ARRAY: u32 = 3;
    const UNIFIED: u32 = 4;

    fn end(&self, call: &Call, extent: [u64; 3]) -> Result<End> {
        let DriverPlace { memory_type, host, device, array } = self.place;
        let place = match memory_type {
            Self::HOST => Place::Host(host),
            Self::DEVICE => Place::Device(device.address()),
            Self::ARRAY => return call.array_layout(array)?.end(array, self.position, extent),
            Self::UNIFIED => Place::Any(device),
            _ => return Err(Code::InvalidValue.into()),
        };
        Ok(End { place, position: self.position, pitch: self.pitch, rows: self.rows })
    }

    fn of(End { place, position, pitch, rows }: End) -> Self {
        let none = DriverPlace::default();
        let place = match place {
            Place::Host(host) => DriverPlace { memory_type: Self::HOST, host, ..none },
            Place::Device(_) => DriverPlace { memory_type: Self::DEVICE, device: place.pointer(), ..none },
            Place::Array { handle, .. } => DriverPlace { memory_type: Self::ARRAY, array: handle, ..none },
            Place::Any(device) => DriverPlace { memory_type: Self::UNIFIED, device, ..none },
        };
        Self { position, place, pitch, rows, ..Self::default() }
    }
}

impl DriverCopy {
    pub(super) fn request(&self, call: &Call) -> Result<CopyRequest> {
        let extent = self.extent;
        Ok(CopyRequest { to: self.to.end(call, extent)?, from: self.from.end(call, extent)?, extent })
    }

    pub(super) fn of(CopyRequest { to, from, extent }: CopyRequest) -> Self {
        Self { from: DriverEnd::of(from), to: DriverEnd::of(to), extent }
    }
}

impl DriverCopy2D {
    pub(super) fn request(&self, call: &Call) -> Result<CopyRequest> {
        let deepen = |DriverEnd2D { position: [x, y], place, pitch }| DriverEnd {
            position: [x, y, 0],
            place,
            pitch,
            ..DriverEnd::default()
        };
        DriverCopy { from: deepen(self.from), to: deepen(self.to), extent: [self.extent[0], self.extent[1], 1] }
            .request(call)
    }
}

impl Fill {
    pub(super) fn request(&self) -> FillRequest {
        FillRequest {
            // The pitch of a single row means nothing, and programs leave anything there.
            to: Place::Device(self.to).pitched(if self.rows > 1 { self.pitch } else { 0 }),
            value: self.value.into(),
            element_bytes: self.element_bytes.into(),
            extent: [self.width, self.rows, 1],
        }
    }

    pub(super) fn of(FillRequest { to, value, element_bytes, extent: [width, rows, _] }: FillRequest) -> Self {
        Self {
            to: to.place.address(),
            pitch: to.pitch,
            value: value as u32,
            element_bytes: element_bytes as u32,
            width,
            rows,
        }
    }
}

impl Call {
    /// The `bytes` at `offset` in the variable that the program knows as `symbol`.
    fn within_symbol(&mut self, symbol: u64, offset: u64, bytes: u64) -> Result<Place> {
        let (address, size) = self.symbol(symbol)?;
        require(offset.saturating_add(bytes) <= size).map(|()| Place::Device(address + offset))
    }

    pub(super) fn copy_to_symbol(
        &mut self,
        symbol: u64,
        from: Pointer,
        bytes: u64,
        offset: u64,
        kind: CopyKind,
    ) -> Result<CopyRequest> {
        Ok(CopyRequest::linear(self.within_symbol(symbol, offset, bytes)?, kind.source_for_device(from)?, bytes))
    }

    pub(super) fn copy_from_symbol(
        &mut self,
        to: Pointer,
        symbol: u64,
        bytes: u64,
        offset: u64,
        kind: CopyKind,
    ) -> Result<CopyRequest> {
        let from = self.within_symbol(symbol, offset, bytes)?;
        Ok(CopyRequest::linear(kind.target_for_device(to)?, from, bytes))
    }
}
