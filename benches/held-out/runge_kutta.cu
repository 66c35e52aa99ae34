// Integrates a ring of 24 coupled oscillators in each thread, with too few registers allowed. Spills.
#include "workload.h"

constexpr int RING = 24;

__device__ void slope(const float (&x)[RING], float forcing, float (&dx)[RING]) {
#pragma unroll
    for (int i = 0; i < RING; ++i) dx[i] = (x[(i + 1) % RING] - x[(i + RING - 2) % RING]) * x[(i + RING - 1) % RING] - x[i] + forcing;
}

__global__ void __launch_bounds__(256, 4) integrate(int count, int steps, float dt, float* states) {
    const int system = blockIdx.x * blockDim.x + threadIdx.x;
    float x[RING], probe[RING], dx[RING], sum[RING];
#pragma unroll
    for (int i = 0; i < RING; ++i) x[i] = states[i * count + system];
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int stage = 0; stage < 4; ++stage) {
            slope(stage == 0 ? x : probe, 2, dx);
#pragma unroll
            for (int i = 0; i < RING; ++i) {
                sum[i] = stage == 0 ? dx[i] : sum[i] + (stage == 3 ? 1 : 2) * dx[i];
                probe[i] = x[i] + (stage == 2 ? dt : dt / 2) * dx[i];
            }
        }
#pragma unroll
        for (int i = 0; i < RING; ++i) x[i] += dt / 6 * sum[i];
    }
#pragma unroll
    for (int i = 0; i < RING; ++i) states[i * count + system] = x[i];
}

int main(int argc, char** argv) {
    const bool full = is_full_size(argc, argv);
    const int count = 256 * SM_COUNT * (full ? 4 : 1);
    Random random(15);
    float* states = device_uniform(random, RING * count, 1, 2);
    integrate<<<count / 256, 256>>>(count, full ? 10 : 1, 0.01f, states);
    print_summary("state", states, RING * count);
}
