// Keeps the values below a threshold, with one atomic for each warp. Votes, an atomic's latency and ragged stores.
#include "workload.h"

__global__ void keep_below(int count, unsigned threshold, const unsigned* in, unsigned* kept, unsigned* out) {
    const int lane = threadIdx.x % WARP_SIZE, part = blockIdx.x % 8;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        const unsigned value = in[i], keepers = __ballot_sync(ALL_LANES, value < threshold);
        unsigned first = 0;
        if (lane == 0) first = atomicAdd(&kept[32 * part], __popc(keepers));
        first = __shfl_sync(ALL_LANES, first, 0);
        if (value < threshold) out[part * (count / 8) + first + __popc(keepers & ((1u << lane) - 1))] = value;
    }
}

int main(int argc, char** argv) {
    const int count = is_full_size(argc, argv) ? 6 << 20 : 1 << 18;
    Random random(12);
    const unsigned* in = device_generate<unsigned>(count, [&](size_t) { return random.bits(); });
    unsigned *kept = device_zeros<unsigned>(256), *out = device_zeros<unsigned>(count);
    keep_below<<<1024, 256>>>(count, 0x60000000, in, kept, out);
    unsigned long long total = 0;
    read_back(out, count, [&](size_t, unsigned value) { total += value; });
    std::printf("result total %llu\n", total);
    print_hash("kept", kept, 256);
}
