//! The code that CUDA gives for each way in which a simulated GPU can fail.

use heddle_components::gpu::GpuError;
use heddle_ptx::exec::{Fault, FaultKind};

use crate::error::{Code, Error};

impl From<GpuError> for Error {
    fn from(error: GpuError) -> Self {
        let code = match error {
            GpuError::Topology(_) => Code::NotInitialized,
            GpuError::Ptx(_) => Code::InvalidPtx,
            GpuError::DoesNotFit(_) => Code::LaunchOutOfResources,
            GpuError::MissingUnit(_) => Code::IllegalInstruction,
            _ => Code::LaunchFailure,
        };
        code.because(error).fatal()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let code = match fault.kind {
            FaultKind::IllegalAddress => Code::IllegalAddress,
            FaultKind::MisalignedAddress => Code::MisalignedAddress,
            FaultKind::InvalidAddressSpace => Code::InvalidAddressSpace,
            FaultKind::InvalidTarget => Code::InvalidProgramCounter,
            FaultKind::IllegalInstruction => Code::IllegalInstruction,
            FaultKind::StackOverflow => Code::StackOverflow,
            FaultKind::Assertion => Code::Assert,
            FaultKind::Unsupported => return Code::IllegalInstruction.because(fault).fatal(),
            _ => Code::LaunchFailure,
        };
        code.because(fault)
    }
}
