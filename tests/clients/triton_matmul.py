"""Runs the PTX that Triton made of a matrix product for sm_90a, and checks the result."""

import ctypes
import struct
import sys
from pathlib import Path
from typing import Any

from cuda.bindings import driver  # type: ignore[import-untyped, import-not-found, attr-defined, unused-ignore]

SIDE, DEPTH = 64, 256
# Triton gives these in the kernel's metadata, as `num_warps` and `shared`.
THREADS, SHARED_BYTES = 128, 49152


def checked(answer: tuple[Any, ...]) -> Any:
    if answer[0] != 0:
        raise RuntimeError(answer[0])
    return answer[-1]


def upload(data: bytes) -> Any:
    address = checked(driver.cuMemAlloc(len(data)))
    checked(driver.cuMemcpyHtoD(address, data, len(data)))
    return address


def main() -> None:
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    module = checked(driver.cuModuleLoadData(Path(sys.argv[1]).read_bytes() + b"\0"))
    matmul = checked(driver.cuModuleGetFunction(module, b"matmul"))

    a, b = ([index * step % 11 - 5 for index in range(SIDE * DEPTH)] for step in (7, 5))
    c = bytearray(4 * SIDE * SIDE)
    buffers = [upload(bytes(c))] + [upload(struct.pack(f"{len(matrix)}e", *matrix)) for matrix in (a, b)]
    # Triton adds two pointers to scratch memory, which this kernel does not use.
    values = (*buffers, DEPTH, SIDE, 0, 0)
    types = (None, None, None, ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    checked(driver.cuLaunchKernel(matmul, 1, 1, 1, THREADS, 1, 1, SHARED_BYTES, 0, (values, types), 0))
    checked(driver.cuMemcpyDtoH(c, buffers[0], len(c)))

    rows, columns = [a[i * DEPTH :][:DEPTH] for i in range(SIDE)], [b[j::SIDE] for j in range(SIDE)]
    expected = [sum(x * y for x, y in zip(row, column, strict=True)) for row in rows for column in columns]
    print("right" if list(memoryview(c).cast("f")) == expected else "wrong")


if __name__ == "__main__":
    main()
