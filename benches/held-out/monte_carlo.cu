// Prices an Asian option along random paths. 64-bit integer hashing, logarithms, roots and cosines.
#include "workload.h"

__device__ float next_uniform(uint64_t& state) {
    uint64_t z = state += 0x9e3779b97f4a7c15ull;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ z >> 27) * 0x94d049bb133111ebull;
    return (unsigned(z >> 40) + 1) * (1.0f / (1 << 24));
}

__global__ void simulate_paths(int steps, float drift, float volatility, float* payoffs) {
    const int path = blockIdx.x * blockDim.x + threadIdx.x;
    uint64_t state = uint64_t(path) << 20;
    float price = 100, total = 0;
    for (int step = 0; step < steps; ++step) {
        const float radius = sqrtf(-2 * logf(next_uniform(state)));
        price *= expf(drift + volatility * radius * cosf(6.2831853f * next_uniform(state)));
        total += price;
    }
    payoffs[path] = fmaxf(total / steps - 80, 0);
}

int main(int argc, char** argv) {
    const bool full = is_full_size(argc, argv);
    const int blocks = SM_COUNT * (full ? 6 : 1);
    float* payoffs = device_array<float>(256 * blocks);
    simulate_paths<<<blocks, 256>>>(full ? 32 : 4, 0.001f, 0.02f, payoffs);
    print_summary("payoff", payoffs, 256 * blocks);
}
