// How every floating-point form of mma.sync rounds, on ordinary, tiny, huge and special values; and the rarer
// integer and sparse shapes.
#include "noise.h"

#define MMA "mma.sync.aligned."
#define SPARSE "mma.sp::ordered_metadata.sync.aligned."
#define ONE_OF_TWO ".reg .b32 m; and.b32 m, %16, 0x11111111; mad.lo.u32 m, m, 10, 0x44444444;"

DEFINE_MMA(f16, MMA "m16n8k16.row.col.f32.f16.f16.f32" D4 A4 B2 C4)
DEFINE_MMA(f16_half, MMA "m16n8k16.row.col.f16.f16.f16.f16" D2 A4 B2 C2)
DEFINE_MMA(f16_k8, MMA "m16n8k8.row.col.f32.f16.f16.f32" D4 A2 B1 C4)
DEFINE_MMA(bf16, MMA "m16n8k16.row.col.f32.bf16.bf16.f32" D4 A4 B2 C4)
DEFINE_MMA(tf32, MMA "m16n8k8.row.col.f32.tf32.tf32.f32" D4 A4 B2 C4)
DEFINE_MMA(tf32_k4, MMA "m16n8k4.row.col.f32.tf32.tf32.f32" D4 A2 B1 C4)
DEFINE_MMA(fp8, MMA "m16n8k32.row.col.f32.e4m3.e5m2.f32" D4 A4 B2 C4)
DEFINE_MMA(fp8_k16, MMA "m16n8k16.row.col.f32.e4m3.e5m2.f32" D4 A2 B1 C4)
DEFINE_MMA(fp8_half, MMA "m16n8k32.row.col.f16.e4m3.e5m2.f16" D2 A4 B2 C2)
DEFINE_MMA(quads, MMA "m8n8k4.row.row.f16.f16.f16.f16" D4 A2 B2 C4)
DEFINE_MMA(s4_m8, MMA "m8n8k32.row.col.s32.s4.s4.s32" D2 A1 B1 C2)
DEFINE_MMA(u4_k32, MMA "m16n8k32.row.col.s32.u4.s4.s32" D4 A2 B1 C4)
DEFINE_MMA(s4_saturating, MMA "m16n8k64.row.col.satfinite.s32.s4.s4.s32" D4 A4 B2 C4)
DEFINE_MMA(s8_saturating, MMA "m16n8k32.row.col.satfinite.s32.s8.s8.s32" D4 A4 B2 C4)
DEFINE_MMA(b1_m8, MMA "m8n8k128.row.col.s32.b1.b1.s32.xor.popc" D2 A1 B1 C2)
DEFINE_MMA(b1_k128, MMA "m16n8k128.row.col.s32.b1.b1.s32.and.popc" D4 A2 B1 C4)
DEFINE_MMA(sparse_f16, SPARSE "m16n8k32.row.col.f32.f16.f16.f32" D4 A4 B4 C4 METADATA ", 1")
DEFINE_MMA(sparse_f16_k16, SPARSE "m16n8k16.row.col.f32.f16.f16.f32" D4 A2 B2 C4 METADATA ", 2")
DEFINE_MMA(sparse_tf32, ONE_OF_TWO SPARSE "m16n8k16.row.col.f32.tf32.tf32.f32" D4 A4 B4 C4 ", m, 1")
DEFINE_MMA(sparse_tf32_k8, ONE_OF_TWO SPARSE "m16n8k8.row.col.f32.tf32.tf32.f32" D4 A2 B2 C4 ", m, 2")
DEFINE_MMA(sparse_fp8, SPARSE "m16n8k64.row.col.f32.e4m3.e5m2.f32" D4 A4 B4 C4 METADATA ", 0")
DEFINE_MMA(sparse_s4_k64, SPARSE "m16n8k64.row.col.s32.s4.u4.s32" D4 A2 B2 C4 METADATA ", 1")
DEFINE_MMA(sparse_s4_k128, SPARSE "m16n8k128.row.col.s32.u4.s4.s32" D4 A4 B4 C4 METADATA ", 0")
DEFINE_MMA(sparse_unordered, ".reg .b32 m, n; shl.b32 m, %16, 2; shr.b32 n, %16, 2;"
           "lop3.b32 m, m, n, 0xcccccccc, 0xe4; mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"
           D4 A4 B4 C4 ", m, 0")

struct NearOverflow {
  static u32 word(u32 seed) { return 0x7fffffff - mix(seed) % 64 + (seed & 4) * 16; }
};

#define DEFINE_QUADS(kernel, layouts, sum, addends)                                                          \
  __global__ void kernel(u32* sums, const u32* input) {                                                      \
    const u32* x = input + 12 * threadIdx.x;                                                                 \
    u32* d = sums + 8 * threadIdx.x;                                                                         \
    asm(MMA "m8n8k4." layouts ".f32.f16.f16." sum " {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, {%10, %11}," \
        addends ";"                                                                                          \
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3]), "=r"(d[4]), "=r"(d[5]), "=r"(d[6]), "=r"(d[7])     \
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(x[4]), "r"(x[5]), "r"(x[6]), "r"(x[7]), "r"(x[8]), \
          "r"(x[9]), "r"(x[10]), "r"(x[11]));                                                                \
  }
DEFINE_QUADS(quads_f32, "row.col", "f32", "{%12, %13, %14, %15, %16, %17, %18, %19}")
DEFINE_QUADS(quads_mixed, "col.col", "f16", "{%12, %13, %14, %15}")

void run_quads(const char* name, void (*kernel)(u32*, const u32*)) {
  DeviceArray<u32> input(12 * 32, NoisyF16::word), sums(8 * 32);
  kernel<<<1, 32>>>(sums, input);
  report(name, sums);
}

#define DEFINE_F64(kernel, instruction)                                                                      \
  __global__ void kernel(double* sums, const double* input) {                                                \
    const double* x = input + 12 * threadIdx.x;                                                              \
    double* d = sums + 4 * threadIdx.x;                                                                      \
    asm(MMA instruction ";"                                                                                  \
        : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])                                                     \
        : "d"(x[0]), "d"(x[1]), "d"(x[2]), "d"(x[3]), "d"(x[4]), "d"(x[5]), "d"(x[6]), "d"(x[7]), "d"(x[8]), \
          "d"(x[9]), "d"(x[10]), "d"(x[11]));                                                                \
  }
DEFINE_F64(f64_m8, "m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%12}, {%0, %1}")
DEFINE_F64(f64_down, "m8n8k4.row.col.rm.f64.f64.f64.f64 {%0, %1}, {%4}, {%12}, {%0, %1}")
DEFINE_F64(f64_k16, "m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11},"
                    "{%12, %13, %14, %15}, {%0, %1, %2, %3}")

void run_f64(const char* name, void (*kernel)(double*, const double*)) {
  const auto fraction = [](u32 i) { return int(mix(i)) / 3e8; };
  DeviceArray<double> input(12 * 32, fraction), sums(4 * 32, fraction);
  kernel<<<1, 32>>>(sums, input);
  report(name, sums);
}

int main() {
  run_mma<Holes<NoisyF16, 16>, Holes<NoisyF16, 16>, Holes<NoisyF32, 32>>("f16_with_zeros", f16);
  run_mma<Holes<TinyF16, 16>, Noise<0, 0xf7fff7ff>, Zeros>("f16_subnormal", f16);
  run_mma<AnyBits, AnyBits, AnyBits>("f16_any_bits", f16);
  run_mma<AnyBits, NoisyF16, AnyBits>("f16_sum_any_bits", f16_half);
  run_mma<TinyF16, NoisyF16, TinyF16>("f16_sum_subnormal", f16_half);
  run_mma<TinyF16, TinyF16, Zeros>("f16_sum_underflow", f16_half);
  run_mma<NoisyF16, NoisyF16, NoisyF32>("f16_k8", f16_k8);
  run_mma<AnyBits, AnyBits, AnyBits>("bf16_any_bits", bf16);
  run_mma<TinyBf16, NoisyBf16, TinyF32>("bf16_subnormal", bf16);
  run_mma<TinyBf16, Noise<0x34003400, 0x83ff83ff>, Zeros>("bf16_underflow", bf16);
  run_mma<HugeBf16, HugeBf16, Zeros>("bf16_overflow", bf16);
  run_mma<AnyBits, AnyBits, AnyBits>("tf32_any_bits", tf32);
  run_mma<TinyF32, NoisyF32, TinyF32>("tf32_subnormal", tf32);
  run_mma<NoisyF32, NoisyF32, NoisyF32>("tf32_k4", tf32_k4);
  run_mma<NoisyE4m3, NoisyE5m2, NoisyF32>("fp8", fp8);
  run_mma<AnyBits, AnyBits, NoisyF32>("fp8_any_bits", fp8);
  run_mma<NoisyE4m3, NoisyE5m2, NoisyF32>("fp8_k16", fp8_k16);
  run_mma<NoisyE4m3, NoisyE5m2, NoisyF16>("fp8_f16_sum", fp8_half);
  run_mma<NoisyF16, NoisyF16, NoisyF16>("m8n8k4_f16_sum", quads);
  run_quads("m8n8k4_f32_sum", quads_f32);
  run_quads("m8n8k4_f16_to_f32", quads_mixed);
  run_mma<AnyBits, AnyBits, AnyBits>("s4_m8n8k32", s4_m8);
  run_mma<AnyBits, AnyBits, AnyBits>("u4_s4_m16n8k32", u4_k32);
  run_mma<AnyBits, AnyBits, NearOverflow>("s4_satfinite", s4_saturating);
  run_mma<AnyBits, AnyBits, NearOverflow>("s8_satfinite", s8_saturating);
  run_mma<AnyBits, AnyBits, AnyBits>("b1_m8n8k128_xor", b1_m8);
  run_mma<AnyBits, AnyBits, AnyBits>("b1_m16n8k128", b1_k128);
  run_mma<NoisyF16, NoisyF16, NoisyF32>("sparse_f16", sparse_f16);
  run_mma<NoisyF16, AnyBits, NoisyF32>("sparse_f16_any_bits", sparse_f16);
  run_mma<NoisyF16, NoisyF16, NoisyF32>("sparse_f16_k16", sparse_f16_k16);
  run_mma<NoisyF32, NoisyF32, NoisyF32>("sparse_tf32", sparse_tf32);
  run_mma<NoisyF32, NoisyF32, NoisyF32>("sparse_tf32_k8", sparse_tf32_k8);
  run_mma<NoisyE4m3, NoisyE5m2, NoisyF32>("sparse_fp8", sparse_fp8);
  run_mma<AnyBits, AnyBits, AnyBits>("sparse_s4_k64", sparse_s4_k64);
  run_mma<AnyBits, AnyBits, AnyBits>("sparse_s4_k128", sparse_s4_k128);
  run_f64("f64_m8n8k4", f64_m8);
  run_f64("f64_m8n8k4_rounded_down", f64_down);
  run_f64("f64_m16n8k16", f64_k16);
  run_mma<F16, F16, F32>("sparse_unordered_metadata", sparse_unordered);
}
