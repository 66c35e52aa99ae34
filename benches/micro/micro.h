// What the microbenchmarks share: timing by the SMs' own clocks, and the `name value unit` lines that they print.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr size_t KIB = 1 << 10, MIB = 1 << 20;

inline void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

inline void report(const std::string& name, double value, const char* unit) {
    std::printf("%s %.3f %s\n", name.c_str(), value, unit);
}

inline int sm_count() {
    int count = 0;
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
    return count;
}

template <typename T>
T* device_zeros(size_t count) {
    void* array = nullptr;
    check(cudaMalloc(&array, count * sizeof(T)));
    check(cudaMemset(array, 0, count * sizeof(T)));
    return static_cast<T*>(array);
}

template <typename T>
std::vector<T> host_copy(const T* array, size_t count) {
    std::vector<T> values(count);
    check(cudaGetLastError());
    check(cudaMemcpy(values.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
}

// When one block began and ended its timed part, by the clock of the SM that ran it.
struct Span {
    long long begin, end;
    unsigned sm, sink;
};

__device__ inline long long start_timing() {
    __syncthreads();
    return clock64();
}

// `result` depends on all the timed work, which keeps the compiler from dropping it.
__device__ inline void stop_timing(Span* spans, long long begin, unsigned result) {
    Span& span = spans[blockIdx.x];
    if (result == 0x5eed1e55) span.sink = result;
    __syncthreads();
    const long long end = clock64();
    if (threadIdx.x != 0) return;
    span.begin = begin;
    span.end = end;
    asm("mov.u32 %0, %%smid;" : "=r"(span.sm));
}

// Launches a kernel once, and returns the cycles for which the busiest SM ran timed code.
template <typename... Parameters, typename... Arguments>
double cycles_once(void (*kernel)(Span*, Parameters...), int blocks, int threads, Arguments... arguments) {
    static Span* spans = device_zeros<Span>(4096);
    kernel<<<blocks, threads>>>(spans, arguments...);
    std::map<unsigned, Span> by_sm;
    for (const Span& span : host_copy(spans, blocks)) {
        Span& whole = by_sm.emplace(span.sm, span).first->second;
        whole.begin = std::min(whole.begin, span.begin);
        whole.end = std::max(whole.end, span.end);
    }
    long long longest = 0;
    for (const auto& [sm, span] : by_sm) longest = std::max(longest, span.end - span.begin);
    return longest;
}

// The same, after a launch that warms the instruction cache and the L2.
template <typename Kernel, typename... Arguments>
double cycles(Kernel kernel, int blocks, int threads, Arguments... arguments) {
    cycles_once(kernel, blocks, threads, arguments...);
    return cycles_once(kernel, blocks, threads, arguments...);
}
