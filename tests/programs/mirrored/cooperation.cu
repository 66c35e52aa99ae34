// nvcc: --extended-lambda
// Threads that work together through cooperative groups and libcu++.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/semaphore>

#include "mirror.h"

namespace cg = cooperative_groups;

template <class Test>
u32 sum_where(Test test) {
  u32 sum = 0;
  for (u32 other = 0; other < 128; ++other) sum += test(other) ? other : 0;
  return sum;
}

__device__ u32 labeled_sum(u32 t) {
  return cg::reduce(cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), t % 5), t, cg::plus<u32>());
}
__device__ u32 binary_scan(u32 t) {
  return cg::inclusive_scan(cg::binary_partition(cg::tiled_partition<16>(cg::this_thread_block()), mix(t) & 1), t);
}
__device__ u32 two_warp_sum(u32 t) { return cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), t, cg::plus<u32>()); }

__device__ u32 staged(u32 t, const u32* source) {
  __shared__ u32 tile[128];
  cg::memcpy_async(cg::this_thread_block(), tile, source, sizeof tile);
  cg::wait(cg::this_thread_block());
  return tile[127 - t];
}

// Lanes of one warp take turns with each other, and with those of other warps.
__device__ u32 locked_sum(u32 t) {
  using Semaphore = cuda::binary_semaphore<cuda::thread_scope_block>;
  using Latch = cuda::latch<cuda::thread_scope_block>;
  __shared__ alignas(8) char storage[2][32];
  __shared__ u32 sum;
  auto* lock = reinterpret_cast<Semaphore*>(storage[0]);
  auto* done = reinterpret_cast<Latch*>(storage[1]);
  if (t == 0) new (lock) Semaphore(1), new (done) Latch(128), sum = 0;
  __syncthreads();
  if (t % 32 < 3) {
    lock->acquire();
    sum += t;
    lock->release();
  }
  done->arrive_and_wait();
  return sum;
}

// Every eighth thread waits for the one above it.
__device__ u32 relay(u32 t, u32* slots) {
  u32 value = 1;
  if (t % 8) return 0;
  if (t < 120) {
    cuda::atomic_ref<u32, cuda::thread_scope_device> above(slots[t + 8]);
    while ((value = above.load(cuda::memory_order_acquire)) == 0) {}
  }
  cuda::atomic_ref<u32, cuda::thread_scope_device>(slots[t]).store(value + t, cuda::memory_order_release);
  return value;
}

__device__ u32 small_atomics(u32 t) {
  __shared__ u8 bytes[4];
  __shared__ u16 halves[2];
  if (t < 4) bytes[t] = 0, halves[t / 2] = 0;
  __syncthreads();
  cuda::atomic_ref<u8, cuda::thread_scope_block>(bytes[t % 4]).fetch_add(3);
  cuda::atomic_ref<u16, cuda::thread_scope_block>(halves[t % 2]).fetch_max(t);
  __syncthreads();
  return bytes[t % 4] + 1000 * halves[t % 2];
}

// Threads leave a barrier for good, one round after another.
__device__ u32 dwindling(u32 t) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ u32 present[4];
  if (t == 0) init(&barrier, 128);
  if (t < 4) present[t] = 0;
  __syncthreads();
  u32 seen = 0;
  for (u32 round = 0; round < t % 4; ++round) {
    atomicAdd(&present[round], 1);
    barrier.arrive_and_wait();
    seen += present[round];
  }
  barrier.arrive_and_drop();
  return seen;
}

// The two sides of a branch meet in one shuffle, from different calls.
__device__ __noinline__ u32 exchange(u32 value) { return __shfl_xor_sync(kFullWarp, value, 1); }
__device__ u32 meet_from_branches(u32 t) {
  if (t % 2) return exchange(t * 3) + 1;
  return exchange(t * 5) * 2;
}

__device__ u32 aggregated_ticket(u32 t, u32* counter) {
  if (t % 3 == 0) {
    const cg::coalesced_group group = cg::coalesced_threads();
    cg::invoke_one(group, [&] { atomicAdd(counter, group.size()); });
  }
  __syncthreads();
  return *static_cast<volatile u32*>(counter) + __syncthreads_count(t > 100);
}

__global__ void __cluster_dims__(2, 2) cluster_histogram(u32* out) {
  __shared__ u32 bins[32];
  const cg::cluster_group cluster = cg::this_cluster();
  bins[threadIdx.x] = 0;
  cluster.sync();
  const u32 bin = mix(cluster.thread_rank()) % 128;
  atomicAdd(cluster.map_shared_rank(bins, bin / 32) + bin % 32, cluster.thread_rank());
  cluster.sync();
  out[cluster.thread_rank()] = bins[threadIdx.x];
}

int main() {
  DeviceArray<u32> source(128, mix), slots(128), counter(1), bins(128);
  u32 *source_data = source, *slots_data = slots, *counter_data = counter;
  MIRROR(u32, labeled_sum(t), sum_where([&](u32 o) { return o / 32 == t / 32 && o % 5 == t % 5; }));
  MIRROR(u32, binary_scan(t), sum_where([&](u32 o) { return o / 16 == t / 16 && o <= t && (mix(o) ^ mix(t)) % 2 == 0; }));
  MIRROR(u32, two_warp_sum(t), sum_where([&](u32 o) { return o / 64 == t / 64; }));
  MIRROR(u32, staged(t, source_data), mix(127 - t));
  MIRROR(u32, locked_sum(t), sum_where([](u32 o) { return o % 32 < 3; }));
  MIRROR(u32, relay(t, slots_data), t % 8 ? 0 : 1 + sum_where([&](u32 o) { return o > t && o % 8 == 0; }));
  MIRROR(u32, small_atomics(t), 96 + 1000 * (126 + t % 2));
  MIRROR(u32, dwindling(t), (t % 4 > 0) * 96 + (t % 4 > 1) * 64 + (t % 4 > 2) * 32);
  MIRROR(u32, meet_from_branches(t), t % 2 ? (t - 1) * 5 + 1 : (t + 1) * 6);
  MIRROR(u32, aggregated_ticket(t, counter_data), 43 + 27);
  cluster_histogram<<<dim3(2, 2), 32>>>(bins);
  expect("cluster_histogram", bins, [](u32 bin) { return sum_where([&](u32 o) { return mix(o) % 128 == bin; }); });
  return failures;
}
