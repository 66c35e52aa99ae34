// Tensor cores. Latency is one dependent chain; cost is the cycles that one SM spends on each instruction when
// kept busy, by 16 warps for mma and by two warpgroups for wgmma (where an instruction is a whole warpgroup's).
#include "../wgmma.h"
#include "micro.h"

constexpr int ITERATIONS = 16, UNROLL = 8, WARPS = 16, CHAINS = 4;

#define MMA(name, type, constraint, text)                                                              \
    struct name {                                                                                      \
        using Value = type;                                                                            \
        static __device__ void step(Value (&d)[4], Value a) {                                          \
            asm volatile("mma.sync.aligned." text                                                      \
                         : "+" constraint(d[0]), "+" constraint(d[1]), "+" constraint(d[2]), "+" constraint(d[3]) \
                         : constraint(a));                                                             \
        }                                                                                              \
    }
#define D4 "{%0, %1, %2, %3}"

MMA(mma_m16n8k16_f16, unsigned, "r", "m16n8k16.row.col.f32.f16.f16.f32 " D4 ", {%4, %4, %4, %4}, {%4, %4}, " D4 ";");
MMA(mma_m16n8k8_f16, unsigned, "r", "m16n8k8.row.col.f32.f16.f16.f32 " D4 ", {%4, %4}, {%4}, " D4 ";");
MMA(mma_m16n8k16_f16_to_f16, unsigned, "r", "m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1};");
MMA(mma_m16n8k8_tf32, unsigned, "r", "m16n8k8.row.col.f32.tf32.tf32.f32 " D4 ", {%4, %4, %4, %4}, {%4, %4}, " D4 ";");
MMA(mma_m16n8k32_s8, unsigned, "r", "m16n8k32.row.col.s32.s8.s8.s32 " D4 ", {%4, %4, %4, %4}, {%4, %4}, " D4 ";");
MMA(mma_m8n8k4_f64, double, "d", "m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%4}, {%0, %1};");

template <typename Op, int Chains>
__global__ void run_mma(Span* spans, typename Op::Value zero, int iterations) {
    typename Op::Value d[Chains][4];
    for (int i = 0; i < 4 * Chains; ++i) d[i / 4][i % 4] = zero * (threadIdx.x + i);
    const long long begin = start_timing();
#pragma unroll 1
    for (int i = 0; i < iterations; ++i) {
#pragma unroll
        for (int u = 0; u < UNROLL * Chains; ++u) Op::step(d[u % Chains], zero);
    }
    unsigned result = 0;
    for (int i = 0; i < 4 * Chains; ++i) result += d[i / 4][i % 4];
    stop_timing(spans, begin, result);
}

template <typename Op>
void measure_mma(const std::string& name) {
    const double steps = ITERATIONS * UNROLL;
    report(name + ".latency", cycles(run_mma<Op, 1>, 1, 32, 0, 4 * ITERATIONS) / (4 * steps), "cycles");
    const double busy = cycles(run_mma<Op, CHAINS>, 1, 32 * WARPS, 0, ITERATIONS);
    report(name + ".cost", busy / (steps * CHAINS * WARPS), "cycles/instruction/SM");
}

// Waits after every `Batch` instructions.
template <int N, int Batch, bool FromRegisters>
__global__ void __launch_bounds__(256) run_wgmma(Span* spans, unsigned zero, int iterations) {
    __shared__ __align__(1024) uint4 tiles[(64 + 256) * 8];
    for (int i = threadIdx.x; i < (64 + 256) * 8; i += blockDim.x) tiles[i] = uint4{};
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    // Passing them through a shuffle keeps ptxas from computing them again inside the loop.
    const uint64_t a = __shfl_sync(~0u, tile_descriptor(tiles), 0), b = __shfl_sync(~0u, tile_descriptor(tiles + 64 * 8), 0);
    const uint4 fragment{zero, zero * threadIdx.x, zero, zero};
    float d[N / 2] = {};
    const long long begin = start_timing();
#pragma unroll 1
    for (int i = 0; i < iterations; ++i) {
        wgmma_fence();
#pragma unroll
        for (int u = 0; u < Batch; ++u) {
            if constexpr (FromRegisters) wgmma(d, fragment, b);
            else wgmma(d, a, b);
        }
        wgmma_commit();
        wgmma_wait<0>();
    }
    stop_timing(spans, begin, __float_as_uint(d[0]));
}

template <int N, bool FromRegisters = false>
void measure_wgmma(const std::string& name) {
    report(name + ".latency", cycles(run_wgmma<N, 1, FromRegisters>, 1, 128, 0, 4 * ITERATIONS) / (4 * ITERATIONS), "cycles");
    const double busy = cycles(run_wgmma<N, UNROLL, FromRegisters>, 1, 256, 0, ITERATIONS);
    report(name + ".cost", busy / (2 * ITERATIONS * UNROLL), "cycles/instruction/SM");
}

#define MEASURE(name) measure_mma<name>(#name)

int main() {
    MEASURE(mma_m16n8k16_f16), MEASURE(mma_m16n8k8_f16), MEASURE(mma_m16n8k16_f16_to_f16);
    MEASURE(mma_m16n8k8_tf32), MEASURE(mma_m16n8k32_s8), MEASURE(mma_m8n8k4_f64);
    measure_wgmma<64>("wgmma_n64");
    measure_wgmma<64, true>("wgmma_n64_from_registers");
    measure_wgmma<128>("wgmma_n128");
    measure_wgmma<256>("wgmma_n256");
}
