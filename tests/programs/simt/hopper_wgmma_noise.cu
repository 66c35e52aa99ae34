// nvcc: -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
// wgmma: how each type rounds, every sparse form, wide transposed operands and the base offset.
#include "noise.h"

constexpr u32 kTileWords = 2048;

// Where a descriptor finds a matrix in its 8 KiB tile. Offsets are in bytes.
struct Layout {
  u32 start, leading_offset, stride_offset;
  u64 swizzle, base_offset = 0;

  __device__ u64 descriptor(const u32* tile) const {
    const u32 address = (shared_address(tile) + start) & 0x3ffff;
    return swizzle << 62 | base_offset << 49 | u64(stride_offset >> 4) << 32 | leading_offset >> 4 << 16 | address >> 4;
  }
};
constexpr Layout kPlain{0, 128, 512, 0}, kSwizzle128{0, 16, 1024, 1};

#define SUM8 " {%0, %1, %2, %3, %4, %5, %6, %7}"
#define BOTH_SHARED ", %8, %9"
#define A_IN_REGISTERS ", {%10, %11, %12, %13}, %9"

// Defines a kernel that runs one instruction on a warpgroup. `input` holds A's tile, B's tile and the initial sums.
#define DEFINE_WGMMA(kernel, instruction)                                                                       \
  __global__ void kernel(u32* sums, const u32* input, Layout layout) {                                          \
    __shared__ __align__(1024) u32 tiles[2 * kTileWords];                                                       \
    for (u32 i = threadIdx.x; i < 2 * kTileWords; i += 128) tiles[i] = input[i];                                \
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");                                                \
    __syncthreads();                                                                                            \
    const u32* a = input + threadIdx.x * 4;                                                                     \
    u32 d[8];                                                                                                   \
    for (u32 i = 0; i < 8; ++i) d[i] = input[2 * kTileWords + threadIdx.x * 8 + i];                             \
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async." instruction ";\n"                                 \
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"                            \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]) \
                 : "l"(layout.descriptor(tiles)), "l"(layout.descriptor(tiles + kTileWords)), "r"(a[0]),        \
                   "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(two_of_four(threadIdx.x)),                              \
                   "r"((mix(threadIdx.x) & 0x11111111) * 10 + 0x44444444)                                       \
                 : "memory");                                                                                   \
    for (u32 i = 0; i < 8; ++i) sums[threadIdx.x * 8 + i] = d[i];                                               \
  }

DEFINE_WGMMA(f16, "sync.aligned.m64n16k16.f32.f16.f16" SUM8 BOTH_SHARED ", 1, 1, -1, 0, 0")
DEFINE_WGMMA(f16_half_transposed, "sync.aligned.m64n32k16.f16.f16.f16" SUM8 BOTH_SHARED ", 1, 1, 1, 1, 1")
DEFINE_WGMMA(bf16, "sync.aligned.m64n16k16.f32.bf16.bf16" SUM8 BOTH_SHARED ", 1, 1, 1, 0, 1")
DEFINE_WGMMA(tf32, "sync.aligned.m64n16k8.f32.tf32.tf32" SUM8 BOTH_SHARED ", 1, -1, 1")
DEFINE_WGMMA(fp8, "sync.aligned.m64n16k32.f32.e4m3.e5m2" SUM8 BOTH_SHARED ", 1, 1, 1")
DEFINE_WGMMA(fp8_half, "sync.aligned.m64n32k32.f16.e4m3.e4m3" SUM8 A_IN_REGISTERS ", 1, -1, 1")
DEFINE_WGMMA(int8, "sync.aligned.m64n16k32.satfinite.s32.s8.s8" SUM8 A_IN_REGISTERS ", 1")
DEFINE_WGMMA(bits, "sync.aligned.m64n16k256.s32.b1.b1.and.popc" SUM8 BOTH_SHARED ", 1")
DEFINE_WGMMA(sparse_f16, "sp.sync.aligned.m64n16k32.f32.f16.f16" SUM8 A_IN_REGISTERS ", %14, 1, 1, 1, 1, 0")
DEFINE_WGMMA(sparse_transposed, "sp.sync.aligned.m64n16k32.f32.bf16.bf16" SUM8 BOTH_SHARED ", %14, 0, 1, 1, 1, 1, 1")
DEFINE_WGMMA(sparse_tf32, "sp.sync.aligned.m64n16k16.f32.tf32.tf32" SUM8 BOTH_SHARED ", %15, 1, 1, 1, 1")
DEFINE_WGMMA(sparse_fp8, "sp.sync.aligned.m64n16k64.f32.e4m3.e5m2" SUM8 BOTH_SHARED ", %14, 0, 1, 1, 1")
DEFINE_WGMMA(sparse_int8, "sp.sync.aligned.m64n16k64.s32.u8.s8" SUM8 BOTH_SHARED ", %14, 0, 1")

template <class A, class B, class Sum>
void run_wgmma(const char* name, void (*kernel)(u32*, const u32*, Layout), Layout layout) {
  DeviceArray<u32> input(2 * kTileWords + 1024, [](u32 i) {
    return i < kTileWords ? A::word(i) : i < 2 * kTileWords ? B::word(i) : Sum::word(i);
  });
  DeviceArray<std::conditional_t<std::is_same_v<Sum, F32>, float, u32>> sums(1024);
  kernel<<<1, 128>>>(reinterpret_cast<u32*>(sums.data()), input, layout);
  report(name, sums);
}

int main() {
  run_wgmma<NoisyF16, NoisyF16, NoisyF32>("f16", f16, kPlain);
  run_wgmma<NoisyF16, NoisyF16, NoisyF16>("f16_sum_transposed", f16_half_transposed, kPlain);
  run_wgmma<F16, F16, F16>("transposed_swizzle_32B", f16_half_transposed, {0, 1024, 256, 3});
  run_wgmma<F16, F16, F16>("transposed_swizzle_64B", f16_half_transposed, {0, 2048, 512, 2});
  run_wgmma<F16, F16, F32>("base_offset_128B", f16, {384, 16, 0, 1, 3});
  run_wgmma<F16, F16, F32>("no_base_offset_128B", f16, {384, 16, 0, 1, 0});
  run_wgmma<F16, F16, F32>("base_offset_64B", f16, {128, 16, 512, 2, 1});
  run_wgmma<F16, F16, F32>("past_the_swizzle_row", f16, {112, 16, 0, 1});
  run_wgmma<NoisyBf16, NoisyBf16, NoisyF32>("bf16", bf16, kPlain);
  run_wgmma<NoisyF32, NoisyF32, NoisyF32>("tf32", tf32, kSwizzle128);
  run_wgmma<NoisyE4m3, NoisyE5m2, NoisyF32>("fp8", fp8, kPlain);
  run_wgmma<NoisyE4m3, NoisyE5m2, Noise<0x44000000, 0x83ffffff>>("fp8_large_sum", fp8, kPlain);
  run_wgmma<Zeros, Zeros, NoisyF32>("fp8_sum_alone", fp8, kPlain);
  run_wgmma<AnyBits, AnyBits, Zeros>("fp8_any_bits", fp8, kPlain);
  run_wgmma<Noise<0, 0xbfbfbfbf>, Noise<0, 0xbfbfbfbf>, NoisyF16>("fp8_f16_sum", fp8_half, kPlain);
  run_wgmma<AnyBits, AnyBits, Noise<0x7fff0000, 0xffff>>("s8_satfinite", int8, kPlain);
  run_wgmma<AnyBits, AnyBits, AnyBits>("b1", bits, kPlain);
  run_wgmma<NoisyF16, NoisyF16, NoisyF32>("sparse_f16", sparse_f16, kPlain);
  run_wgmma<F16, F16, F32>("sparse_swizzle_32B", sparse_f16, {0, 2048, 256, 3});
  run_wgmma<F16, F16, F32>("sparse_swizzle_64B", sparse_f16, {0, 16, 512, 2});
  run_wgmma<Bf16, Bf16, F32>("sparse_transposed", sparse_transposed, kPlain);
  run_wgmma<Bf16, Bf16, F32>("sparse_transposed_128B", sparse_transposed, kSwizzle128);
  run_wgmma<NoisyF32, NoisyF32, NoisyF32>("sparse_tf32", sparse_tf32, kPlain);
  run_wgmma<NoisyE4m3, NoisyE5m2, NoisyF32>("sparse_fp8", sparse_fp8, kPlain);
  run_wgmma<AnyBits, AnyBits, AnyBits>("sparse_u8_s8", sparse_int8, kSwizzle128);
}
