// What a kernel costs before it does any work: launch latency, block dispatch, and cold instruction and constant
// caches. A kernel can't time these itself, so each launch prints `name - cycles`, and the value is the launch's
// cycles with cold caches as the profiler or the simulator reports them.
#include "micro.h"

__constant__ unsigned table[4096];

__global__ void empty() {}
__global__ void store(unsigned* data) { data[threadIdx.x] = 0; }

__global__ void chase_global(unsigned* data, int steps) {
    unsigned at = 0;
#pragma unroll 1
    for (int i = 0; i < steps; ++i) at += data[at] + 4096;
    if (at == 1) data[0] = at;
}

__global__ void chase_constant(unsigned* data, int steps, unsigned stride) {
    unsigned at = 0;
#pragma unroll 1
    for (int i = 0; i < steps; ++i) at += table[at] + stride;
    if (at == 1) data[0] = at;
}

// Four chains, so that a warm cache would give an instruction a cycle.
template <int Instructions>
__global__ void straight_line(float* data, float k) {
    float x[4] = {float(threadIdx.x), k, 2 * k, 3 * k};
#pragma unroll
    for (int i = 0; i < Instructions; ++i) x[i % 4] = fmaf(x[i % 4], x[i % 4], k);
    if (x[0] + x[1] + x[2] + x[3] == 1) data[0] = k;
}

template <typename... Parameters, typename... Arguments>
void launch(const std::string& name, void (*kernel)(Parameters...), int blocks, int threads, size_t shared, Arguments... arguments) {
    kernel<<<blocks, threads, shared>>>(arguments...);
    check(cudaDeviceSynchronize());
    std::printf("%s - cycles\n", name.c_str());
}

int main() {
    unsigned* data = device_zeros<unsigned>(MIB);
    float* floats = reinterpret_cast<float*>(data);
    launch("empty", empty, 1, 32, 0);
    for (int blocks : {132, 2048, 16384}) {
        for (int threads : {32, 256, 1024})
            launch("dispatch_" + std::to_string(blocks) + "x" + std::to_string(threads), empty, blocks, threads, 0);
    }
    launch("dispatch_16384x128_shared48kib", empty, 16384, 128, 48 * KIB);
    launch("one_store", store, 1, 32, 0, data);
    for (int steps : {0, 1, 8}) launch("global_misses" + std::to_string(steps), chase_global, 1, 32, 0, data, steps);
    launch("constant_misses1", chase_constant, 1, 32, 0, data, 1, 0);
    launch("constant_misses16_stride64", chase_constant, 1, 32, 0, data, 16, 16);
    launch("constant_misses16_stride1024", chase_constant, 1, 32, 0, data, 16, 256);
    for (int blocks : {1, 132}) {
        const std::string suffix = "_blocks" + std::to_string(blocks);
        launch("instructions128" + suffix, straight_line<128>, blocks, 32, 0, floats, 0.125f);
        launch("instructions512" + suffix, straight_line<512>, blocks, 32, 0, floats, 0.125f);
        launch("instructions2048" + suffix, straight_line<2048>, blocks, 32, 0, floats, 0.125f);
        launch("instructions8192" + suffix, straight_line<8192>, blocks, 32, 0, floats, 0.125f);
    }
}
