// Sorts tiles in shared memory, then takes the first steps of merging them. Barriers and predicated swaps.
#include "workload.h"

constexpr int TILE = 1024;

__device__ void order(unsigned& a, unsigned& b, bool ascending) {
    if ((a > b) != ascending) return;
    const unsigned swapped = a;
    a = b, b = swapped;
}

__global__ void sort_tiles(unsigned* keys) {
    __shared__ unsigned tile[TILE];
    keys += blockIdx.x * TILE + threadIdx.x;
    tile[threadIdx.x] = keys[0], tile[threadIdx.x + TILE / 2] = keys[TILE / 2];
    for (unsigned size = 2; size <= TILE; size *= 2) {
        const bool ascending = ((blockIdx.x * TILE / 2 + threadIdx.x) & size / 2) == 0;
        for (unsigned stride = size / 2; stride > 0; stride /= 2) {
            __syncthreads();
            const unsigned at = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
            order(tile[at], tile[at + stride], ascending);
        }
    }
    __syncthreads();
    keys[0] = tile[threadIdx.x], keys[TILE / 2] = tile[threadIdx.x + TILE / 2];
}

__global__ void merge_step(unsigned* keys, unsigned size, unsigned stride) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x, at = 2 * i - (i & (stride - 1));
    order(keys[at], keys[at + stride], (i & size / 2) == 0);
}

int main(int argc, char** argv) {
    const int count = is_full_size(argc, argv) ? 1 << 20 : 1 << 16;
    Random random(5);
    unsigned* keys = device_generate<unsigned>(count, [&](size_t) { return random.bits(); });
    sort_tiles<<<count / TILE, TILE / 2>>>(keys);
    for (unsigned stride : {TILE, TILE / 2}) merge_step<<<count / 512, 256>>>(keys, 2 * TILE, stride);
    print_hash("keys", keys, count);
}
