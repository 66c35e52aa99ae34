// nvcc: -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
// Half-precision C = A * B^T as Hopper does it: one warp feeds tiles by TMA to two warpgroups that run wgmma.
#include <cuda_fp16.h>

#include "../wgmma.h"
#include "workload.h"

constexpr int TILE_M = 128, TILE_N = 256, TILE_K = 64, STAGES = 4, CONSUMERS = 256;

struct Stages {
    half a[STAGES][TILE_M * TILE_K], b[STAGES][TILE_N * TILE_K];
    uint64_t full[STAGES], empty[STAGES];
};

__global__ void __launch_bounds__(CONSUMERS + WARP_SIZE)
gemm_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, int n, int depth, half2* c) {
    extern __shared__ __align__(1024) char storage[];
    Stages& stages = *reinterpret_cast<Stages*>(storage);
    if (threadIdx.x < STAGES) barrier_init(&stages.full[threadIdx.x], 1), barrier_init(&stages.empty[threadIdx.x], 2);
    __syncthreads();
    const unsigned steps = depth / TILE_K;
    if (threadIdx.x >= CONSUMERS) {
        for (unsigned step = 0; threadIdx.x == CONSUMERS && step < steps; ++step) {
            const unsigned stage = step % STAGES;
            barrier_wait(&stages.empty[stage], step / STAGES % 2 ^ 1);
            barrier_expect(&stages.full[stage], sizeof stages.a[0] + sizeof stages.b[0]);
            load_tile(stages.a[stage], &a, step * TILE_K, blockIdx.y * TILE_M, &stages.full[stage]);
            load_tile(stages.b[stage], &b, step * TILE_K, blockIdx.x * TILE_N, &stages.full[stage]);
        }
        return;
    }
    float sums[TILE_N / 2] = {};
    for (unsigned step = 0; step < steps; ++step) {
        const unsigned stage = step % STAGES;
        barrier_wait(&stages.full[stage], step / STAGES % 2);
        const half* rows = stages.a[stage] + threadIdx.x / 128 * 64 * TILE_K;
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < TILE_K; k += 16) wgmma(sums, tile_descriptor(rows + k), tile_descriptor(stages.b[stage] + k));
        wgmma_commit();
        wgmma_wait<0>();
        if (threadIdx.x % 128 == 0) barrier_arrive(&stages.empty[stage]);
    }
    const int row = blockIdx.y * TILE_M + threadIdx.x / WARP_SIZE * 16 + threadIdx.x % WARP_SIZE / 4;
    half2* out = c + (size_t(row) * n + blockIdx.x * TILE_N) / 2 + threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < TILE_N / 8; ++i) {
        out[4 * i] = __floats2half2_rn(sums[4 * i], sums[4 * i + 1]);
        out[4 * i + 4 * n] = __floats2half2_rn(sums[4 * i + 2], sums[4 * i + 3]);
    }
}

int main(int argc, char** argv) {
    const bool full = is_full_size(argc, argv);
    const int m = full ? 2816 : 512, n = full ? 3072 : 1024, depth = full ? 1536 : 256;
    Random random(1);
    // Small integers keep every sum exact, whatever its order.
    const auto small_integer = [&](size_t) { return half(float(random.below(5) - 2)); };
    const CUtensorMap a = tile_map(device_generate<half>(size_t(m) * depth, small_integer), m, depth, TILE_M);
    const CUtensorMap b = tile_map(device_generate<half>(size_t(n) * depth, small_integer), n, depth, TILE_N);
    half2* c = device_array<half2>(size_t(m) * n / 2);
    check(cudaFuncSetAttribute(gemm_wgmma, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Stages)));
    gemm_wgmma<<<dim3(n / TILE_N, m / TILE_M), CONSUMERS + WARP_SIZE, sizeof(Stages)>>>(a, b, n, depth, c);
    print_hash("c", c, size_t(m) * n / 2);
}
