"""Compiles a kernel with NVRTC and runs it through NVIDIA's cuda-bindings."""

import ctypes
from array import array
from typing import Any

from cuda.bindings import driver, nvrtc  # type: ignore[import-untyped, import-not-found, attr-defined, unused-ignore]

SOURCE = b"""
extern "C" __global__ void saxpy(float a, const float* x, float* y) { y[threadIdx.x] += a * x[threadIdx.x]; }
"""


def checked(answer: tuple[Any, ...]) -> Any:
    """Every call returns its status first, and then its result if it has one."""
    if answer[0] != 0:
        raise RuntimeError(answer[0])
    return answer[-1]


def compile_to_ptx(source: bytes) -> bytes:
    program = checked(nvrtc.nvrtcCreateProgram(source, b"saxpy.cu", 0, [], []))
    # A virtual architecture gives PTX, which heddle runs; a real one would give machine code.
    checked(nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_90"]))
    ptx = b" " * int(checked(nvrtc.nvrtcGetPTXSize(program)))
    checked(nvrtc.nvrtcGetPTX(program, ptx))
    return ptx


def upload(values: "array[float]") -> Any:
    address = checked(driver.cuMemAlloc(len(values) * values.itemsize))
    checked(driver.cuMemcpyHtoD(address, values, len(values) * values.itemsize))
    return address


def main() -> None:
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    module = checked(driver.cuModuleLoadData(compile_to_ptx(SOURCE)))
    saxpy = checked(driver.cuModuleGetFunction(module, b"saxpy"))
    y = array("f", [10, 20, 30, 40])
    device_x, device_y = upload(array("f", [1, 2, 3, 4])), upload(y)
    arguments = ((0.5, device_x, device_y), (ctypes.c_float, None, None))
    checked(driver.cuLaunchKernel(saxpy, 1, 1, 1, len(y), 1, 1, 0, 0, arguments, 0))
    checked(driver.cuMemcpyDtoH(y, device_y, len(y) * y.itemsize))
    print(y.tolist())


if __name__ == "__main__":
    main()
