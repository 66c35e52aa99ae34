// Latency and throughput of each arithmetic pipe, and of the sequences that stand for one PTX instruction.
// Latency is one warp's dependent chain; throughput is 16 warps of one SM with four chains each.
#include "micro.h"

constexpr int ITERATIONS = 32, UNROLL = 8, WARPS = 16, CHAINS = 4;

// Two values feed each other, so that the compiler can't merge steps.
template <typename Op, int Chains>
__global__ void run_chains(Span* spans, typename Op::Value seed, typename Op::Value k, int iterations) {
    typename Op::Value x[Chains], y[Chains];
    for (int c = 0; c < Chains; ++c) x[c] = seed + threadIdx.x + c, y[c] = seed + 2 * threadIdx.x + 3 * c;
    const long long begin = start_timing();
#pragma unroll 1
    for (int i = 0; i < iterations; ++i) {
#pragma unroll
        for (int u = 0; u < UNROLL; ++u) {
#pragma unroll
            for (int c = 0; c < Chains; ++c) x[c] = Op::step(y[c], x[c], k);
#pragma unroll
            for (int c = 0; c < Chains; ++c) y[c] = Op::step(x[c], y[c], k);
        }
    }
    typename Op::Value total = 0;
    for (int c = 0; c < Chains; ++c) total += x[c] + y[c];
    stop_timing(spans, begin, total == k ? 0x5eed1e55 : 0);
}

template <typename Op>
void measure(const std::string& name) {
    using Value = typename Op::Value;
    const double steps = 2.0 * ITERATIONS * UNROLL;
    const Value seed = 3, k = 1000003;
    report(name + ".latency", cycles(run_chains<Op, 1>, 1, 32, seed, k, ITERATIONS) / steps, "cycles");
    const double busy = cycles(run_chains<Op, CHAINS>, 1, 32 * WARPS, seed, k, ITERATIONS);
    report(name + ".throughput", steps * CHAINS * WARPS * 32 / busy, "lanes/cycle/SM");
}

// In `text`, %1 is the newest value, %2 the one before it and %3 a constant.
#define OPERATION(name, type, constraint, text)                                                        \
    struct name {                                                                                      \
        using Value = type;                                                                            \
        static __device__ Value step(Value x, Value y, Value k) {                                      \
            Value d;                                                                                   \
            asm volatile(text : "=" constraint(d) : constraint(x), constraint(y), constraint(k));      \
            return d;                                                                                  \
        }                                                                                              \
    }

OPERATION(fp32_fma, float, "f", "fma.rn.f32 %0, %1, %2, %3;");
OPERATION(fp32_add, float, "f", "add.rn.f32 %0, %1, %2;");
OPERATION(fp32_select, float, "f", "{ .reg .pred p; setp.lt.f32 p, %1, %3; selp.f32 %0, %2, %3, p; }");
OPERATION(fp32_divide, float, "f", "div.rn.f32 %0, %3, %1;");
OPERATION(fp32_sqrt, float, "f", "sqrt.rn.f32 %0, %1;");
OPERATION(fp16_fma, unsigned, "r", "fma.rn.f16x2 %0, %1, %2, %3;");
OPERATION(fp64_fma, double, "d", "fma.rn.f64 %0, %1, %2, %3;");
OPERATION(fp64_divide, double, "d", "div.rn.f64 %0, %3, %1;");
OPERATION(fp64_sqrt, double, "d", "sqrt.rn.f64 %0, %1;");
OPERATION(int_shift, unsigned, "r", "shf.l.wrap.b32 %0, %1, %2, 7;");
OPERATION(int_add, unsigned, "r", "add.u32 %0, %1, %2;");
OPERATION(int_mad, unsigned, "r", "mad.lo.u32 %0, %1, %2, %3;");
OPERATION(int_mad_then_shift, unsigned, "r", "{ .reg .u32 t; mad.lo.u32 t, %1, %2, %3; shf.l.wrap.b32 %0, t, %2, 7; }");
OPERATION(int_mad_wide, uint64_t, "l", "{ .reg .u32 a, b; mov.b64 {a, b}, %1; mad.wide.u32 %0, a, b, %2; }");
OPERATION(int_mul_high, unsigned, "r", "mul.hi.u32 %0, %1, %2;");
OPERATION(int_divide, unsigned, "r", "div.u32 %0, %3, %1;");
OPERATION(int64_add, uint64_t, "l", "add.u64 %0, %1, %2;");
OPERATION(int64_mul, uint64_t, "l", "mul.lo.u64 %0, %1, %2;");
OPERATION(int_dp4a, unsigned, "r", "dp4a.u32.u32 %0, %1, %2, %3;");
OPERATION(int_popc, unsigned, "r", "popc.b32 %0, %1;");
OPERATION(mufu_ex2, float, "f", "ex2.approx.ftz.f32 %0, %1;");
OPERATION(mufu_rsqrt, float, "f", "rsqrt.approx.ftz.f32 %0, %1;");
OPERATION(convert_float_to_int, unsigned, "r", "cvt.rzi.s32.f32 %0, %1;");
OPERATION(convert_int_to_float, unsigned, "r", "cvt.rn.f32.s32 %0, %1;");
OPERATION(convert_pack_half, unsigned, "r", "cvt.rn.f16x2.f32 %0, %1, %2;");
OPERATION(convert_double_and_back, float, "f",
          "{ .reg .f64 t; cvt.f64.f32 t, %1; add.rn.f64 t, t, t; cvt.rn.f32.f64 %0, t; }");
OPERATION(warp_shuffle, unsigned, "r", "shfl.sync.bfly.b32 %0, %1, 1, 31, -1;");
OPERATION(warp_ballot, unsigned, "r", "{ .reg .pred p; setp.lt.u32 p, %1, %2; vote.sync.ballot.b32 %0, p, -1; }");
OPERATION(warp_redux, unsigned, "r", "{ .reg .u32 t; mov.u32 t, %%laneid; xor.b32 t, t, %1; redux.sync.add.u32 %0, t, -1; }");

#define MEASURE(name) measure<name>(#name)

int main() {
    MEASURE(fp32_fma), MEASURE(fp32_add), MEASURE(fp32_select), MEASURE(fp32_divide), MEASURE(fp32_sqrt);
    MEASURE(fp16_fma), MEASURE(fp64_fma), MEASURE(fp64_divide), MEASURE(fp64_sqrt);
    MEASURE(int_shift), MEASURE(int_add), MEASURE(int_mad), MEASURE(int_mad_then_shift), MEASURE(int_mad_wide);
    MEASURE(int_mul_high), MEASURE(int_divide), MEASURE(int64_add), MEASURE(int64_mul), MEASURE(int_dp4a);
    MEASURE(int_popc), MEASURE(mufu_ex2), MEASURE(mufu_rsqrt);
    MEASURE(convert_float_to_int), MEASURE(convert_int_to_float), MEASURE(convert_pack_half);
    MEASURE(convert_double_and_back), MEASURE(warp_shuffle), MEASURE(warp_ballot), MEASURE(warp_redux);
}
