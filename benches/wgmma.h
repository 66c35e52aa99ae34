// Hopper's warpgroup matrix multiply on half-precision operands, and the barriers and copies that feed it.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdlib>

#define OPERANDS_0_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define OPERANDS_32_64 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define OPERANDS_64_128 "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define TIE_4(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define TIE_16(d, i) TIE_4(d, i), TIE_4(d, i + 4), TIE_4(d, i + 8), TIE_4(d, i + 12)
#define TIE_32(d, i) TIE_16(d, i), TIE_16(d, i + 16)
#define WGMMA(n) "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 "

// d += a * b for a 64 x N tile, where d has N / 2 values a thread and both operands are in shared memory.
__device__ inline void wgmma(float (&d)[32], uint64_t a, uint64_t b) {
    asm volatile(WGMMA(64) "{" OPERANDS_0_32 "}, %32, %33, 1, 1, 1, 0, 0;" : TIE_32(d, 0) : "l"(a), "l"(b));
}

__device__ inline void wgmma(float (&d)[64], uint64_t a, uint64_t b) {
    asm volatile(WGMMA(128) "{" OPERANDS_0_32 ", " OPERANDS_32_64 "}, %64, %65, 1, 1, 1, 0, 0;"
                 : TIE_32(d, 0), TIE_32(d, 32)
                 : "l"(a), "l"(b));
}

__device__ inline void wgmma(float (&d)[128], uint64_t a, uint64_t b) {
    asm volatile(WGMMA(256) "{" OPERANDS_0_32 ", " OPERANDS_32_64 ", " OPERANDS_64_128 "}, %128, %129, 1, 1, 1, 0, 0;"
                 : TIE_32(d, 0), TIE_32(d, 32), TIE_32(d, 64), TIE_32(d, 96)
                 : "l"(a), "l"(b));
}

// The same with a in registers.
__device__ inline void wgmma(float (&d)[32], uint4 a, uint64_t b) {
    asm volatile(WGMMA(64) "{" OPERANDS_0_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 0;"
                 : TIE_32(d, 0)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b));
}

__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
__device__ inline void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Describes a tile whose rows are 64 halves along K, swizzled in 128 bytes.
__device__ inline uint64_t tile_descriptor(const void* tile) {
    return (shared_address(tile) & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

__device__ inline void barrier_init(uint64_t* barrier, unsigned arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void barrier_arrive(uint64_t* barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}

__device__ inline void barrier_expect(uint64_t* barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes) : "memory");
}

__device__ inline void barrier_wait(uint64_t* barrier, unsigned parity) {
    unsigned done = 0;
    while (!done) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(shared_address(barrier)), "r"(parity)
                     : "memory");
    }
}

__device__ inline void load_tile(void* tile, const CUtensorMap* map, int column, int row, uint64_t* barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(shared_address(tile)), "l"(map), "r"(column), "r"(row), "r"(shared_address(barrier))
                 : "memory");
}

// Maps a row-major matrix of halves, to be loaded in swizzled tiles of `tile_rows` x 64.
inline CUtensorMap tile_map(const void* matrix, uint64_t rows, uint64_t columns, unsigned tile_rows) {
    void* encode = nullptr;
    if (cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault) != cudaSuccess) std::abort();
    const cuuint64_t sizes[] = {columns, rows}, strides[] = {2 * columns};
    const cuuint32_t box[] = {64, tile_rows}, steps[] = {1, 1};
    CUtensorMap map;
    const CUresult status = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
        &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, const_cast<void*>(matrix), sizes, strides, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status != CUDA_SUCCESS) std::abort();
    return map;
}
