// churn BLOCKS STEPS LAUNCHES MIB: each launch rewrites MIB of random data, and each thread computes for STEPS steps.
// Prints the process's resident memory after each tenth of the launches.
#include <fstream>

#include "workload.h"

__global__ void churn(uint32_t* words, size_t count, int steps, uint32_t seed) {
    const size_t first = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    uint32_t state = first + seed;
    for (int step = 0; step < steps; ++step) state = (state ^ state >> 15) * 0x2c1b3c6du;
    for (size_t i = first; i < count; i += gridDim.x * size_t{blockDim.x}) {
        state = (state ^ state >> 15) * 0x2c1b3c6du + 1;
        words[i] ^= state;
    }
    if (count == 0 && state == 0x12345678u) words[0] = state;
}

int main(int, char** argv) {
    const int blocks = std::atoi(argv[1]), steps = std::atoi(argv[2]), launches = std::atoi(argv[3]);
    const size_t count = std::atol(argv[4]) << 18;
    uint32_t* words = device_array<uint32_t>(count + 1);
    for (int launch = 1; launch <= launches; ++launch) {
        churn<<<blocks, 256>>>(words, count, steps, launch);
        check(cudaDeviceSynchronize());
        if (launches >= 10 && launch % (launches / 10) == 0) {
            size_t pages, resident;
            std::ifstream("/proc/self/statm") >> pages >> resident;
            std::printf("after %d launches: %.1f MiB\n", launch, resident / 256.0);
        }
    }
}
