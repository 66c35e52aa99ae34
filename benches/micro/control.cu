// Taken branches, divergence, calls, barriers and fences, in cycles for one trip of a loop that holds one of each.
#include "micro.h"

constexpr int ITERATIONS = 256;

// The two sides of the branch are too long to be predicated, and differ so that they are not merged.
template <bool Fused>
__device__ float chain(float x, float k) {
#pragma unroll
    for (int i = 0; i < 16; ++i) x = Fused ? fmaf(x, k, k) : __fadd_rn(x, k);
    return x;
}

__device__ __noinline__ float called(float x, float k) { return fmaf(x, k, k); }

enum class Body { Empty, Branch, Call, Barrier, BarrierCount, BlockFence, DeviceFence };

// `mask` picks the lanes that take the other side of the branch.
template <Body Kind>
__global__ void run_loop(Span* spans, float k, unsigned mask, int iterations) {
    float x = threadIdx.x;
    const long long begin = start_timing();
#pragma unroll 1
    for (int i = 0; i < iterations; ++i) {
        if (Kind == Body::Branch) x = (threadIdx.x + i) & mask ? chain<true>(x, k) : chain<false>(x, k);
        if (Kind == Body::Call) x = called(x, k);
        if (Kind == Body::Barrier) __syncthreads();
        if (Kind == Body::BarrierCount) x = __int_as_float(__syncthreads_count(x != k));
        if (Kind == Body::BlockFence) __threadfence_block();
        if (Kind == Body::DeviceFence) __threadfence();
        x = fmaf(x, k, k);
    }
    stop_timing(spans, begin, __float_as_uint(x));
}

template <Body Kind>
void measure(const std::string& name, int warps, unsigned mask = 0) {
    const double total = cycles(run_loop<Kind>, 1, 32 * warps, 0.5f, mask, ITERATIONS);
    report(name + ".warps" + std::to_string(warps), total / ITERATIONS, "cycles");
}

int main() {
    for (int warps : {1, 32}) {
        measure<Body::Empty>("loop", warps);
        measure<Body::Branch>("branch_uniform", warps, 0);
        measure<Body::Branch>("branch_divergent", warps, 1);
        measure<Body::Call>("call", warps);
    }
    for (int warps : {1, 4, 8, 16, 32}) measure<Body::Barrier>("barrier", warps);
    measure<Body::BarrierCount>("barrier_count", 8);
    measure<Body::BlockFence>("fence_block", 1);
    measure<Body::DeviceFence>("fence_device", 1);
}
