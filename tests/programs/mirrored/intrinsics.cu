// nvcc: --extended-lambda
// CUDA's intrinsics and maths library, against the host's.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>

#include "mirror.h"

__host__ __device__ float real(u32 t) { return small_int(t, 4000) / 512.f; }
__host__ __device__ float positive(u32 t) { return (mix(t) % 4000 + 1) / 512.f; }

template <class Function>
u32 per_byte(u32 a, u32 b, Function function) {
  u32 word = 0;
  for (int shift = 0; shift < 32; shift += 8) word |= (function(int(a >> shift & 255), int(b >> shift & 255)) & 255) << shift;
  return word;
}

#define SAME(T, ...) MIRROR(T, (__VA_ARGS__), (__VA_ARGS__))
#define CLOSE(name, ...) \
  MIRROR(float, name##f(__VA_ARGS__), name##l(__VA_ARGS__), 1e-5); \
  MIRROR(double, name(1.0 * __VA_ARGS__), name##l(__VA_ARGS__), 1e-13)

int main() {
  MIRROR(u64, __umul64hi(mix64(t), mix64(t + 1)), (unsigned __int128)mix64(t) * mix64(t + 1) >> 64);
  MIRROR(int, __ffsll(mix64(t) << t % 64), __builtin_ffsll(mix64(t) << t % 64));
  MIRROR(u32, __byte_perm(mix(t), 0, 0x0123), __builtin_bswap32(mix(t)));
  MIRROR(int, __rhadd(mix(t), mix(~t)), (i64(int(mix(t))) + int(mix(~t)) + 1) >> 1);
  MIRROR(u32, __vaddus4(mix(t), mix(~t)), per_byte(mix(t), mix(~t), [](int a, int b) { return std::min(a + b, 255); }));
  MIRROR(u32, __vabsdiffu4(mix(t), mix(~t)), per_byte(mix(t), mix(~t), [](int a, int b) { return std::abs(a - b); }));
  MIRROR(u32, __vcmpgtu4(mix(t), mix(~t)), per_byte(mix(t), mix(~t), [](int a, int b) { return -(a > b); }));
  SAME(u32, __vimax3_s16x2_relu(mix(t), mix(t + 1), mix(t + 2)) + __viaddmin_s32(t, mix(t) / 2, 99999));
  SAME(u64, (unsigned __int128)mix64(t) * mix64(~t) / (mix64(t + 1) | 1) % 1000000007);
  SAME(double, double(__int128(mix64(t)) << 40));

  SAME(u32, __half_as_ushort(__float2half(small_int(t, 30)) * __float2half(0.25f) + __float2half(real(t))));
  SAME(float, __half2float(__hmax(__float2half_rz(real(t) / 3), __int2half_ru(mix(t) % 9000 - 4500u))));
  SAME(float, __bfloat162float(__float2bfloat16(real(t)) * __double2bfloat16(positive(t) / 3.0)));
  SAME(float, __high2float(__hsub2(__floats2half2_rn(real(t), real(~t)), __float2half2_rn(positive(t)))));
  SAME(float, float(__nv_fp8_e4m3(real(t) * 70)) + float(__nv_fp8_e5m2(real(t) / 9)));
  SAME(int, __half2int_rz(__float2half(real(t))) + __bfloat162short_rz(__float2bfloat16(real(t) * 9000)));
  MIRROR(float, __half2float(hexp(__float2half(real(t) / 4))), std::exp(real(t) / 4), 3e-3);
  MIRROR(float, __bfloat162float(hsqrt(__float2bfloat16(t))), std::sqrt(t), 1e-2);

  SAME(float, roundf(real(t) * 4) + 64 * ceilf(real(t)) + fmodf(real(t) * 99, positive(t)));
  SAME(double, remainder(1e9 * real(t), 1.0 * positive(t)) + ldexp(1.0 * real(t), int(t) - 1100) + llrint(real(t) * 2.0));
  CLOSE(exp, real(t));
  CLOSE(log1p, positive(t));
  CLOSE(pow, positive(t), 1.0 * real(t));
  CLOSE(sin, real(t) * 1048576);
  CLOSE(tanh, real(t));
  CLOSE(atan2, real(t), 1.0 * real(~t));
  CLOSE(cbrt, real(t));
  CLOSE(erfc, real(t));
  CLOSE(tgamma, positive(t));
  CLOSE(lgamma, positive(t));
  CLOSE(hypot, real(t), 1.0 * real(~t));
  CLOSE(j1, real(t));
  MIRROR(float, __sinf(real(t)) + __logf(positive(t)) + __powf(positive(t), 1.5f), sinf(real(t)) + logf(positive(t)) + powf(positive(t), 1.5f), 1e-5);
  MIRROR(float, __fdiv_ru(1, 3 + 6 * t) - __fdiv_rd(1, 3 + 6 * t), std::ldexp(1.f, std::ilogb(1.f / (3 + 6 * t)) - 23));
  MIRROR(double, __dadd_ru(t + 1, 1e-30) - __dadd_rd(t + 1, 1e-30), std::ldexp(1.0, std::ilogb(t + 1.0) - 52));
  return failures;
}
