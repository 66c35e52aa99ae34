//! Streams that wait for a word of memory, or write one.

use crate::driver::{Command, Comparison, StreamId, ValueWait};
use crate::error::{Code, Result};
use crate::ffi::arguments::{Array, Word};
use crate::ffi::call::Call;
use crate::memory::{FillRequest, Place};

/// A `CUstreamBatchMemOpParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Operation {
    kind: u32,
    address: Word,
    value: u64,
    flags: u32,
    rest: [u64; 2],
}

fn wait(address: Word, bytes: usize, operand: u64, flags: u32) -> Command {
    let comparison = [Comparison::AtLeast, Comparison::Equal, Comparison::And, Comparison::Nor][flags as usize % 4];
    Command::AwaitValue(ValueWait { address: address.bits(), bytes, comparison, operand })
}

fn write(address: Word, element_bytes: u64, value: u64) -> Command {
    Command::Fill(FillRequest { to: Place::Device(address.bits()).linear(), value, element_bytes, extent: [1; 3] })
}

impl Operation {
    fn command(self) -> Result<Command> {
        Ok(match self.kind {
            1 => wait(self.address, 4, self.value, self.flags),
            2 => write(self.address, 4, self.value),
            4 => wait(self.address, 8, self.value, self.flags),
            5 => write(self.address, 8, self.value),
            // A flush or a barrier: the stream's writes are in order already.
            3 | 6 => Command::Empty,
            _ => return Err(Code::InvalidValue.into()),
        })
    }
}

impl Call {
    fn submit_to(&mut self, stream: StreamId, command: Command) -> Result {
        let stream = self.stream(stream)?;
        self.submit(stream, command)
    }
}

entry_points! {
    fn cuStreamWaitValue32/ptsz | cuStreamWaitValue32_v2/ptsz(
        call, stream: StreamId, address: Word, value: u32, flags: u32,
    ) {
        call.submit_to(stream, wait(address, 4, value.into(), flags))
    }
    fn cuStreamWaitValue64/ptsz | cuStreamWaitValue64_v2/ptsz(
        call, stream: StreamId, address: Word, value: u64, flags: u32,
    ) {
        call.submit_to(stream, wait(address, 8, value, flags))
    }
    fn cuStreamWriteValue32/ptsz | cuStreamWriteValue32_v2/ptsz(
        call, stream: StreamId, address: Word, value: u32, _flags: u32,
    ) {
        call.submit_to(stream, write(address, 4, value.into()))
    }
    fn cuStreamWriteValue64/ptsz | cuStreamWriteValue64_v2/ptsz(
        call, stream: StreamId, address: Word, value: u64, _flags: u32,
    ) {
        call.submit_to(stream, write(address, 8, value))
    }
    fn cuStreamBatchMemOp/ptsz | cuStreamBatchMemOp_v2/ptsz(
        call, stream: StreamId, count: u32, operations: Array<Operation>, _flags: u32,
    ) {
        operations
            .read(count as usize)?
            .into_iter()
            .try_for_each(|operation| call.submit_to(stream, operation.command()?))
    }
}
