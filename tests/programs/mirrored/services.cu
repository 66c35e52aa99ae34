// nvcc: --extended-lambda
// What a kernel gets from its surroundings: parameters, stacks, the heap, symbols, address spaces and atomics.
#include <alloca.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/annotated_ptr>
#include <cuda/std/chrono>
#include <cuda/std/complex>

#include "mirror.h"

struct Big {
  u8 bytes[9001];
  double tail;
};

__device__ __noinline__ u32 read_through(const u8* pointer, u32 index) { return pointer[index] + 256 * __isGridConstant(pointer); }
__global__ void by_reference(u32* out, const __grid_constant__ Big big) { out[threadIdx.x] = read_through(big.bytes, threadIdx.x * 70); }
__global__ void by_copy(u32* out, char pad, Big big) { out[threadIdx.x] = big.bytes[threadIdx.x * 70] + pad + u32(big.tail); }

__host__ __device__ __noinline__ u32 growing_frames(u32 depth, u32 seed) {
  u32 sum = 0;
  for (u32 round = 0; round < 2; ++round) {
    const u32 count = (seed + depth + round) % 5 + 1;
    u16* words = static_cast<u16*>(alloca(count * sizeof(u16)));
    for (u32 i = 0; i < count; ++i) words[i] = mix(seed + i);
    sum = fold(sum, depth == 0 ? 0 : growing_frames(depth - 1, words[count - 1])) + words[seed % count];
  }
  return sum;
}

struct Node {
  Node* next;
  u32 value;
  __host__ __device__ Node(Node* next, u32 value) : next(next), value(value) {}
  __host__ __device__ virtual ~Node() { delete next; }
  __host__ __device__ virtual u32 total() const { return value + (next ? next->total() : 0); }
};
struct Twice : Node {
  using Node::Node;
  __host__ __device__ u32 total() const override { return 2 * Node::total(); }
};
__host__ __device__ u32 heap_list(u32 t) {
  Node* head = nullptr;
  for (u32 i = 0; i <= t % 4; ++i) head = mix(t + i) % 2 ? new Twice(head, t) : new Node(head, i);
  const u32 total = head->total();
  delete head;
  return total;
}

__device__ u32 aligned_heap(u32 t) {
  const size_t alignment = size_t(16) << t % 7;
  void* block = __nv_aligned_device_malloc(t + 1, alignment);
  memset(block, t, t + 1);
  const u32 result = size_t(block) % alignment + static_cast<u8*>(block)[t];
  free(block);
  return result + (malloc(size_t(1) << 40) != nullptr);
}

using Step = u32 (*)(u32);
__device__ u32 triple(u32 x) { return 3 * x; }
__device__ u32 warp_total(u32 x) { return __reduce_add_sync(__activemask(), x) != 0; }
__constant__ u32 primes[4] = {2, 3, 5, 7};
__device__ u32 counts[4] = {10, 20, 30, 40};
struct Links {
  char tag;
  const u32* pointers[2];
  Step steps[2];
  const char* text;
};
__constant__ Links links = {'x', {&primes[1], counts + 2}, {triple, warp_total}, "heddle"};

__device__ __noinline__ u32 space_of(const void* pointer) {
  return __isGlobal(pointer) + 2 * __isShared(pointer) + 4 * __isLocal(pointer) + 8 * __isConstant(pointer);
}
// One load reaches a different space in each lane.
__device__ u32 mixed_spaces(u32 t) {
  __shared__ u32 tile[128];
  u32 mine[2] = {t, t + 1};
  tile[t] = 2 * t;
  const u32* pointers[] = {counts + 1, tile + t, mine + t / 64, primes + 3};
  const u32* volatile pointer = pointers[t % 4];
  return *pointer * 16 + space_of(pointer);
}

__device__ __noinline__ u32 shared_in_callee(u32 t, u32 depth) {
  __shared__ u32 ring[128];
  ring[t] = t + depth;
  __syncthreads();
  const u32 next = ring[(t + 1) % 128];
  __syncthreads();
  return depth == 0 ? next : next + 2 * shared_in_callee(t, depth - 1);
}

struct alignas(16) Wide {
  u64 low, high;
};
struct Totals {
  Wide wide;
  float4 four;
  __half2 halves;
  __nv_bfloat16 brain;
  u32 wrapped;
};
__device__ Totals totals;
__device__ double rare_atomics(u32 t) {
  __shared__ double shared_sum;
  if (t == 0) shared_sum = 0;
  __syncthreads();
  for (Wide seen{}, old; old = atomicCAS(&totals.wide, seen, Wide{seen.low + 1, seen.high + t}), old.low != seen.low;) seen = old;
  atomicAdd(&totals.four, make_float4(1, 2, 3, t));
  atomicAdd(&totals.halves, __floats2half2_rn(1, -0.5f));
  atomicAdd(&totals.brain, __float2bfloat16(2));
  atomicInc(&totals.wrapped, 49);
  atomicAdd_block(&shared_sum, 0.25 * t);
  __syncthreads();
  const double all[] = {double(totals.wide.high), totals.four.w, __high2float(totals.halves), float(totals.brain), double(totals.wrapped), shared_sum};
  return all[t % 6];
}

// Two warps fill a buffer, and two others empty it.
__device__ u32 named_barriers(u32 t) {
  __shared__ u32 buffer[64];
  u32 sum = 0;
  for (u32 round = 0; round < 3; ++round) {
    if (t < 64) {
      if (round > 0) asm volatile("bar.sync 2, 128;" ::: "memory");
      buffer[t] = t + round;
      asm volatile("bar.arrive 1, 128;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 128;" ::: "memory");
      sum += buffer[127 - t];
      if (round < 2) asm volatile("bar.arrive 2, 128;" ::: "memory");
    }
  }
  return sum;
}

__device__ u32 hinted_loads(u32 t, const u32* data) {
  const cuda::annotated_ptr<const u32, cuda::access_property::persisting> kept(data);
  return kept[t] + __ldcs(data + t) + __ldlu(data + t) + __ldcv(data + t) + __ldg(reinterpret_cast<const uint4*>(data) + t / 4).x;
}

__device__ bool time_passes() {
  const auto start = cuda::std::chrono::system_clock::now();
  const i64 cycles = clock64();
  while (cuda::std::chrono::system_clock::now() - start < cuda::std::chrono::microseconds(5)) __nanosleep(300);
  return clock64() > cycles;
}

__host__ __device__ double complex_sum(u32 t) {
  const cuda::std::complex<double> z(t / 64.0, 1);
  return abs(exp(z) / sqrt(z) + pow(z, 3.0));
}

int main() {
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  Big big;
  for (u32 i = 0; i < sizeof big.bytes; ++i) big.bytes[i] = mix(i);
  big.tail = 1000;
  DeviceArray<u32> out(128), source(128, mix);
  by_reference<<<1, 128>>>(out, big);
  expect("by_reference", out, [&](u32 t) { return big.bytes[t * 70] + 256; });
  by_copy<<<1, 128>>>(out, 5, big);
  expect("by_copy", out, [&](u32 t) { return big.bytes[t * 70] + 1005; });

  Links copy;
  CHECK(cudaMemcpyFromSymbol(&copy, links, sizeof copy));
  const Step step = copy.steps[0];
  const u32* data = source;
  const u32 by_space[] = {20 * 16 + 1, 2, 4, 7 * 16 + 8};
  const double sums[] = {8128, 8128, -64, 256, 128 % 50, 2032};
  MIRROR(u32, growing_frames(t % 3, t), growing_frames(t % 3, t));
  MIRROR(u32, heap_list(t), heap_list(t));
  MIRROR(u32, aligned_heap(t), t);
  MIRROR(u32, *links.pointers[t % 2] + links.steps[t % 2](t) + links.text[t % 7], (t % 2 ? 31 : 3 + 3 * t) + "heddle"[t % 7]);
  MIRROR(u32, step(t), 3 * t);
  MIRROR(u32, mixed_spaces(t), by_space[t % 4] + (t % 4 == 1) * 32 * t + (t % 4 == 2) * 16 * (t + t / 64));
  MIRROR(u32, shared_in_callee(t, 2), 7 * ((t + 1) % 128) + 4);
  MIRROR(double, rare_atomics(t), sums[t % 6]);
  MIRROR(u32, named_barriers(t), t < 64 ? 0 : 3 * (127 - t) + 3);
  MIRROR(u32, hinted_loads(t, data), 4 * mix(t) + mix(t / 4 * 4));
  MIRROR(u32, time_passes(), 1);
  MIRROR(double, complex_sum(t), complex_sum(t), 1e-12);
  return failures;
}
