//! The functions that CUDA's driver and device runtime give a kernel.
//!
//! Arguments and results are 32-bit words, low word first.

use super::printf::{self, Arguments};
use super::{Builtin, ORDERED};
use crate::exec::context::Pause;
use crate::exec::outbox::Request;
use crate::exec::services::{Configuration, INVALID_DEVICE_FUNCTION, MAX_BLOCK, MAX_GRID, Service, kernel_at};
use crate::exec::{DeviceStream, FaultKind, Trap, WarpView};
use crate::ir::{AddressSpace, Effects};
use crate::isa::{Row, lanes};
use crate::machine::{Unit, WARP_SIZE};

/// The longest string that is read from a kernel's memory.
const MAX_STRING_BYTES: usize = 1 << 20;
/// The handles of `cudaStreamTailLaunch` and `cudaStreamFireAndForget`. Lower ones are the block's default stream.
const TAIL_STREAM: u64 = 3;
const FIRE_AND_FORGET_STREAM: u64 = 4;

/// How the device runtime's calls are named: by the compiler, by older ones, and within the runtime's own PTX, which
/// provides the rest of its calls in terms of these.
const RUNTIME_PREFIXES: [&str; 3] = ["__cudaCDP2", "cuda", "__cuda_syscall_cnpv2"];

/// One thread's call.
struct Call<'w, 'a, 'b> {
    warp: &'w mut WarpView<'a, 'b>,
    lane: usize,
    /// Where `printf`'s next argument is.
    cursor: u64,
}

/// Gives the result, or `None` if the commit brings it.
type Body = fn(&mut Call<'_, '_, '_>) -> Result<Option<u64>, Trap>;

/// A function that heddle provides.
pub struct RuntimeFunction {
    /// The words that it takes and returns.
    pub shape: [usize; 2],
    /// Whether it makes one stream wait for another.
    pub joins_streams: bool,
    body: Body,
}

/// The function called `name`. The program's own definition wins, unless that is NVIDIA's device runtime.
pub fn find(name: &str, is_defined: bool) -> Option<RuntimeFunction> {
    let stem =
        RUNTIME_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).map(|stem| stem.trim_end_matches("_ptsz"));
    let (shape, body): (_, Body) = match (name, stem) {
        ("__cuda_syscall_cnpv2GetLastError", _) | (_, Some("PeekAtLastError")) => {
            ([0, 1], |call| Ok(Some((*call.last_error()).into())))
        }
        ("__cuda_syscall_cnpv2SetLastError", _) => ([1, 1], |call| {
            *call.last_error() = call.word(0);
            Ok(Some(0))
        }),
        (_, Some("DeviceGetAttribute")) => ([4, 1], |call| call.device_attribute()),
        (_, Some("FuncGetAttributes")) => ([4, 1], |call| call.function_attributes()),
        (_, Some("DeviceGetLimit")) => ([3, 1], |call| call.limit()),
        (_, Some("GetParameterBufferV2")) => {
            ([9, 2], |call| call.ask(Service::ArgumentBuffer(0, Some(call.configuration(2)))))
        }
        (_, Some("GetParameterBuffer")) => ([4, 2], |call| call.ask(Service::ArgumentBuffer(call.long(2), None))),
        (_, Some("LaunchDeviceV2")) => ([4, 1], |call| {
            call.ask(Service::Launch { buffer: call.long(0), configuration: None, stream: call.stream(2) })
        }),
        (_, Some("LaunchDevice")) => ([13, 1], |call| {
            call.ask(Service::Launch {
                buffer: call.long(2),
                configuration: Some(call.configuration(4)),
                stream: call.stream(11),
            })
        }),
        (_, Some("StreamCreateWithFlags" | "EventCreateWithFlags")) => ([3, 1], |call| {
            call.warp.context.block.streams += 1;
            call.put(&(call.default_stream() + u64::from(call.warp.context.block.streams)).to_le_bytes())
        }),
        (_, Some("StreamDestroy" | "EventDestroy")) => ([2, 1], |_| Ok(Some(0))),
        (_, Some("EventRecord")) => ([4, 1], |_| Ok(Some(0))),
        (_, Some("EventRecordWithFlags" | "StreamWaitEvent")) => ([5, 1], |_| Ok(Some(0))),
        (_, Some("GetLastError")) => ([0, 1], |call| Ok(Some(std::mem::take(call.last_error()).into()))),
        (_, Some("GetDevice")) => ([2, 1], |call| call.put(&(call.warp.memory().device() as u32).to_le_bytes())),
        (_, Some("GetDeviceCount")) => ([2, 1], |call| call.put(&1u32.to_le_bytes())),
        // A condition's handle is the address of its value.
        (_, Some("GraphSetConditional")) => ([3, 0], |call| call.put(&call.word(2).to_le_bytes()).map(|_| None)),
        _ if is_defined => return None,
        ("vprintf", _) => ([4, 1], |call| call.print()),
        ("__assertfail", _) => ([9, 0], |call| call.fail_assertion()),
        ("malloc", _) => ([2, 2], |call| call.ask(Service::Allocate { bytes: call.long(0), alignment: 0 })),
        ("__nv_aligned_device_malloc" | "__cuda_syscall_aligned_malloc", _) => {
            ([4, 2], |call| call.ask(Service::Allocate { bytes: call.long(0), alignment: call.long(2) }))
        }
        ("free", _) => {
            ([2, 0], |call| if call.long(0) == 0 { Ok(None) } else { call.ask(Service::Free(call.long(0))) })
        }
        _ => return None,
    };
    Some(RuntimeFunction { shape, joins_streams: stem == Some("StreamWaitEvent"), body })
}

impl RuntimeFunction {
    pub fn builtin(self) -> Builtin {
        Builtin::new("CALL", Unit::Branch, Effects { reads: true, writes: true, ..ORDERED }, move |warp| {
            for lane in lanes(warp.lanes) {
                let Some(result) = (self.body)(&mut Call { warp, lane, cursor: 0 })? else { continue };
                for (word, &to) in warp.operands.dsts.iter().enumerate() {
                    warp.registers.set_row(to, &Row::splat((result >> (32 * word)) as u32), 1 << lane);
                }
            }
            Ok(())
        })
    }
}

impl Call<'_, '_, '_> {
    fn word(&self, index: usize) -> u32 {
        self.warp.source(index).0[self.lane]
    }

    fn long(&self, index: usize) -> u64 {
        u64::from(self.word(index)) | u64::from(self.word(index + 1)) << 32
    }

    /// Succeeds, with a value stored through the first argument.
    fn put(&mut self, bytes: &[u8]) -> Result<Option<u64>, Trap> {
        self.warp.write(self.lane, AddressSpace::Generic, self.long(0), bytes).map(|()| Some(0))
    }

    fn ask(&mut self, service: Service) -> Result<Option<u64>, Trap> {
        self.warp.context.request(self.lane, Request::Service(service));
        self.warp.context.pause(Pause::Reply(self.warp.lanes));
        Ok(None)
    }

    /// The kernel in the first argument, and the sizes from word `first` on.
    fn configuration(&self, first: usize) -> Configuration {
        let [grid, block] = [first, first + 3].map(|start| std::array::from_fn(|axis| self.word(start + axis)));
        Configuration { function: self.long(0), grid, block, shared_bytes: self.word(first + 6) }
    }

    /// The handles of the streams that the block makes follow this one.
    fn default_stream(&self) -> u64 {
        (self.warp.context.block.index + 1) << 24
    }

    fn stream(&self, index: usize) -> DeviceStream {
        match self.long(index) {
            ..TAIL_STREAM => DeviceStream::Ordered(self.default_stream()),
            TAIL_STREAM => DeviceStream::Tail,
            FIRE_AND_FORGET_STREAM => DeviceStream::FireAndForget,
            handle => DeviceStream::Ordered(handle),
        }
    }

    fn last_error(&mut self) -> &mut u32 {
        &mut self.warp.context.warp.last_errors.get_or_insert_default().0[self.lane]
    }

    fn device_attribute(&mut self) -> Result<Option<u64>, Trap> {
        let device = self.warp.context.device;
        let value = match self.word(2) as usize {
            1 => MAX_BLOCK[0],
            attribute @ 2..=4 => MAX_BLOCK[attribute - 2],
            attribute @ 5..=7 => MAX_GRID[attribute - 5],
            10 => WARP_SIZE as u32,
            16 => device.sms as u32,
            39 => (device.warp_slots * WARP_SIZE) as u32,
            other => return Err(self.unsupported(format!("device attribute {other}"))),
        };
        self.put(&value.to_le_bytes())
    }

    /// Fills the part of `cudaFuncAttributes` that the device runtime does.
    fn function_attributes(&mut self) -> Result<Option<u64>, Trap> {
        let kernel = kernel_at(self.warp.info().kernel.module(), self.long(2));
        let Some((Ok(used), kernel)) = kernel.map(|kernel| (kernel.resources(), kernel)) else {
            return Ok(Some(INVALID_DEVICE_FUNCTION.into()));
        };
        let bound = kernel.directives().max_threads.into_iter().flatten().reduce(u32::saturating_mul);
        let sizes = [used.shared_bytes, used.constant_bytes, used.local_bytes].map(u64::from);
        let target = kernel.ptx().target;
        let numbers = [bound.unwrap_or(u32::MAX).min(MAX_BLOCK[0]), used.registers, target, target];
        self.put(&[bytemuck::bytes_of(&sizes), bytemuck::bytes_of(&numbers)].concat())
    }

    fn limit(&mut self) -> Result<Option<u64>, Trap> {
        let value = match self.word(2) {
            0 => self.warp.info().stack_bytes.into(),
            2 => self.warp.info().heap_bytes,
            other => return Err(self.unsupported(format!("limit {other}"))),
        };
        self.put(&value.to_le_bytes())
    }

    fn unsupported(&self, what: String) -> Trap {
        Trap::new(FaultKind::Unsupported, self.lane, format!("heddle tells {what} only to the host, not to a kernel"))
    }

    fn print(&mut self) -> Result<Option<u64>, Trap> {
        if self.long(0) == 0 {
            return Ok(Some(u64::MAX));
        }
        let (format, mut text) = (self.string(self.long(0))?, Vec::new());
        self.cursor = self.long(2);
        let used = printf::format(&format, self, &mut text)?;
        self.warp.context.request(self.lane, Request::Print(text));
        Ok(Some(used.into()))
    }

    fn fail_assertion(&mut self) -> Result<Option<u64>, Trap> {
        let mut text = |index| self.string(self.long(index)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (condition, file, function) = (text(0)?, text(2)?, text(5)?);
        let cause = format!("{file}:{}: {function}: Assertion `{condition}` failed", self.word(4));
        Err(Trap::new(FaultKind::Assertion, self.lane, cause))
    }
}

impl Arguments for Call<'_, '_, '_> {
    fn next(&mut self, bytes: usize) -> Result<u64, Trap> {
        let (address, mut value) = (self.cursor.wrapping_add(bytes as u64 - 1) & !(bytes as u64 - 1), [0; 8]);
        self.warp.read(self.lane, AddressSpace::Generic, address, &mut value[..bytes])?;
        self.cursor = address + bytes as u64;
        Ok(u64::from_le_bytes(value))
    }

    fn string(&mut self, address: u64) -> Result<Vec<u8>, Trap> {
        let (mut text, mut byte) = (Vec::new(), [0]);
        while address != 0 && text.len() < MAX_STRING_BYTES {
            self.warp.read(self.lane, AddressSpace::Generic, address + text.len() as u64, &mut byte)?;
            match byte {
                [0] => break,
                _ => text.extend(byte),
            }
        }
        Ok(text)
    }
}
