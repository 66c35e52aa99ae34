// nvcc: -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
// Attention with an online softmax. A warpgroup takes 64 queries past tiles of keys and values that TMA double-buffers.
#include <cuda_fp16.h>

#include "../wgmma.h"
#include "workload.h"

// The head size, and the queries and keys of a tile.
constexpr int SIDE = 64;

__device__ unsigned pack(float low, float high) {
    const half2 pair = __floats2half2_rn(low, high);
    return *reinterpret_cast<const unsigned*>(&pair);
}

// `v` is transposed: a row for each head and feature.
__global__ void __launch_bounds__(128) attend(const __grid_constant__ CUtensorMap q, const __grid_constant__ CUtensorMap k,
                                              const __grid_constant__ CUtensorMap v, int length, float scale, float2* out) {
    __shared__ __align__(1024) half queries[SIDE * SIDE], keys[2][SIDE * SIDE], values[2][SIDE * SIDE];
    __shared__ uint64_t full[2];
    const int head = blockIdx.y, first_query = head * length + blockIdx.x * SIDE;
    const auto fetch = [&](unsigned tile) {
        barrier_expect(&full[tile % 2], (tile == 0 ? 3 : 2) * sizeof queries);
        load_tile(keys[tile % 2], &k, 0, head * length + tile * SIDE, &full[tile % 2]);
        load_tile(values[tile % 2], &v, tile * SIDE, head * SIDE, &full[tile % 2]);
    };
    if (threadIdx.x == 0) {
        barrier_init(&full[0], 1), barrier_init(&full[1], 1);
        fetch(0);
        load_tile(queries, &q, 0, first_query, &full[0]);
    }
    float output[32] = {}, greatest[2] = {-1e30f, -1e30f}, total[2] = {};
    for (unsigned tile = 0; tile < length / SIDE; ++tile) {
        __syncthreads();
        if (threadIdx.x == 0 && tile + 1 < length / SIDE) fetch(tile + 1);
        barrier_wait(&full[tile % 2], tile / 2 % 2);
        float scores[32] = {};
        wgmma_fence();
#pragma unroll
        for (int i = 0; i < SIDE; i += 16) wgmma(scores, tile_descriptor(queries + i), tile_descriptor(keys[tile % 2] + i));
        wgmma_commit();
        wgmma_wait<0>();
#pragma unroll
        for (int row = 0; row < 2; ++row) {
            float top = greatest[row];
#pragma unroll
            for (int i = 0; i < 16; ++i) top = fmaxf(top, scores[i / 2 * 4 + 2 * row + i % 2]);
            top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 1));
            top = fmaxf(top, __shfl_xor_sync(ALL_LANES, top, 2));
            const float decay = exp2f((greatest[row] - top) * scale);
            greatest[row] = top;
            total[row] *= decay;
#pragma unroll
            for (int i = 0; i < 16; ++i) {
                const int at = i / 2 * 4 + 2 * row + i % 2;
                scores[at] = exp2f(fmaf(scores[at], scale, -top * scale));
                total[row] += scores[at];
                output[at] *= decay;
            }
        }
        uint4 weights[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float* s = scores + 8 * i;
            weights[i] = {pack(s[0], s[1]), pack(s[2], s[3]), pack(s[4], s[5]), pack(s[6], s[7])};
        }
        wgmma_fence();
#pragma unroll
        for (int i = 0; i < 4; ++i) wgmma(output, weights[i], tile_descriptor(values[tile % 2] + 16 * i));
        wgmma_commit();
        wgmma_wait<0>();
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
        total[row] += __shfl_xor_sync(ALL_LANES, total[row], 1);
        total[row] += __shfl_xor_sync(ALL_LANES, total[row], 2);
        const float inverse = 1 / total[row];
        const int query = first_query + threadIdx.x / WARP_SIZE * 16 + threadIdx.x % WARP_SIZE / 4 + 8 * row;
#pragma unroll
        for (int i = 0; i < 8; ++i)
            out[query * SIDE / 2 + 4 * i + threadIdx.x % 4] = {output[4 * i + 2 * row] * inverse, output[4 * i + 2 * row + 1] * inverse};
    }
}

int main(int argc, char** argv) {
    const bool full = is_full_size(argc, argv);
    const int heads = full ? 33 : 8, length = full ? 1024 : 256, count = heads * length * SIDE;
    Random random(2);
    const auto matrix = [&](float low) { return device_generate<half>(count, [&](size_t) { return half(random.uniform(low, 1)); }); };
    const CUtensorMap q = tile_map(matrix(-1), heads * length, SIDE, SIDE), k = tile_map(matrix(-1), heads * length, SIDE, SIDE);
    const CUtensorMap v = tile_map(matrix(0), heads * SIDE, length, SIDE);
    float* out = device_array<float>(count);
    attend<<<dim3(length / SIDE, heads), 128>>>(q, k, v, length, 0.18f, reinterpret_cast<float2*>(out));
    print_summary("output", out, count);
}
