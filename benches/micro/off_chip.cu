// The L2 and DRAM: latency, bandwidth by working set, writes, and atomics.
#include <numeric>

#include "micro.h"

constexpr size_t BUFFER_BYTES = 256 * MIB;
constexpr int THREADS = 512, BLOCKS_PER_SM = 4, UNROLL = 4;

// A lane's address, in bytes: lane * lane_stride + (warp + step * warps) * warp_stride, wrapped at a power of two.
struct Pattern {
    unsigned lane_stride, warp_stride;
    size_t wrap = BUFFER_BYTES;
};

#define ACCESS(name, ...)                                          \
    struct name {                                                  \
        static __device__ unsigned at(char* address) { __VA_ARGS__; } \
    }

ACCESS(Load32, return __ldcg(reinterpret_cast<unsigned*>(address)));
ACCESS(CachedLoad32, return __ldca(reinterpret_cast<unsigned*>(address)));
ACCESS(Load128, const uint4 v = __ldcg(reinterpret_cast<uint4*>(address)); return v.x | v.y | v.z | v.w);
ACCESS(Store32, *reinterpret_cast<unsigned*>(address) = 0; return 0);
ACCESS(Store128, *reinterpret_cast<uint4*>(address) = uint4{}; return 0);
ACCESS(Copy128, __stcg(reinterpret_cast<uint4*>(address + BUFFER_BYTES / 2), __ldcg(reinterpret_cast<uint4*>(address))); return 0);
ACCESS(Reduce, asm volatile("red.global.add.u32 [%0], 0;" ::"l"(address)); return 0);
ACCESS(ReduceFloat, asm volatile("red.global.add.f32 [%0], 0.0;" ::"l"(address)); return 0);
ACCESS(ReduceDouble, asm volatile("red.global.add.f64 [%0], 0.0;" ::"l"(address)); return 0);
ACCESS(Atomic, return atomicAdd(reinterpret_cast<unsigned*>(address), 0));
ACCESS(CompareAndSwap, return atomicCAS(reinterpret_cast<unsigned*>(address), 1, 2));

template <typename Access>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) sweep(Span* spans, char* buffer, Pattern pattern, unsigned requests) {
    const unsigned warps = gridDim.x * THREADS / 32, lane_offset = threadIdx.x % 32 * pattern.lane_stride;
    const unsigned mask = pattern.wrap - 1;
    unsigned result = 0;
    const long long begin = start_timing();
#pragma unroll 1
    for (unsigned first = (blockIdx.x * THREADS + threadIdx.x) / 32 * UNROLL; first < requests; first += warps * UNROLL) {
#pragma unroll
        for (int u = 0; u < UNROLL; ++u) result |= Access::at(buffer + ((lane_offset + (first + u) * pattern.warp_stride) & mask));
    }
    __threadfence();
    stop_timing(spans, begin, result);
}

constexpr int SAMPLES = 64, SAMPLE_STRIDE = 1024 + 128;

// One thread of each SM times single accesses, each to a line of its own.
template <typename Access>
__global__ void time_each(char* buffer, unsigned* latencies, int rounds) {
    __shared__ volatile unsigned arrived;
    char* first = buffer + size_t(blockIdx.x) * SAMPLES * SAMPLE_STRIDE;
    for (int round = 0; round < rounds; ++round) {
#pragma unroll 1
        for (int i = 0; i < SAMPLES; ++i) {
            const unsigned begin = clock();
            arrived = Access::at(first + i * SAMPLE_STRIDE);
            latencies[blockIdx.x * SAMPLES + i] = unsigned(clock()) - begin;
        }
    }
}

char* buffer;

template <typename Access>
void latency(const std::string& name, int rounds) {
    const int count = sm_count() * SAMPLES;
    static unsigned* latencies = device_zeros<unsigned>(count);
    time_each<Access><<<sm_count(), 1>>>(buffer, latencies, rounds);
    std::vector<unsigned> sorted = host_copy(latencies, count);
    std::sort(sorted.begin(), sorted.end());
    report(name + ".latency_mean", std::accumulate(sorted.begin(), sorted.end(), 0.0) / count, "cycles");
    report(name + ".latency_quartile1", sorted[count / 4], "cycles");
    report(name + ".latency_quartile3", sorted[3 * count / 4], "cycles");
}

// Warp instructions a cycle, on `sms` SMs.
template <typename Access>
double rate(Pattern pattern, size_t requests, int sms = sm_count()) {
    return requests / cycles(sweep<Access>, sms == 1 ? 1 : sms * BLOCKS_PER_SM, THREADS, buffer, pattern, requests);
}

void measure_latencies() {
    const auto evict = [] { cycles_once(sweep<Load128>, 512, THREADS, buffer + 128 * MIB, Pattern{16, 512}, 128 * MIB / 512); };
    evict();
    latency<Load32>("dram", 1);
    // A written line lives only in its home slice, so a first read finds half of them in the far partition.
    evict();
    cycles_once(sweep<Store128>, 512, THREADS, buffer, Pattern{16, 512}, 12 * MIB / 512);
    latency<Load32>("l2_near_or_far", 1);
    latency<Load32>("l2_near", 2);
    latency<CachedLoad32>("l1_by_this_method", 2);
    latency<Atomic>("atomic", 2);
}

void measure_reads() {
    report("l2_read_one_sm", 512 * rate<Load128>({16, 512, MIB}, 8192, 1), "bytes/cycle");
    report("l2_read_one_sm_scattered", 32 * rate<Load32>({128, 4096, MIB}, 2048, 1), "sectors/cycle");
    report("l2_read", 512 * rate<Load128>({16, 512, 8 * MIB}, 128 * MIB / 512), "bytes/cycle");
    report("l2_read_scattered", 32 * rate<Load32>({128, 4096, 8 * MIB}, 65536), "sectors/cycle");
    report("l2_read_one_line", rate<Load32>({4, 0}, 65536), "requests/cycle");
    for (size_t size : {16, 24, 32, 48, 64})
        report("reread_" + std::to_string(size) + "mib", 512 * rate<Load128>({16, 512}, size * MIB / 512), "bytes/cycle");
    report("dram_read", 512 * rate<Load128>({16, 512}, BUFFER_BYTES / 512), "bytes/cycle");
    report("dram_read_scattered", 32 * rate<Load32>({128 * 40503, 4096 * 40503}, BUFFER_BYTES / 4096), "sectors/cycle");
}

void measure_writes() {
    report("l2_write_one_sm", 512 * rate<Store128>({16, 512, MIB}, 8192, 1), "bytes/cycle");
    report("l2_write_one_sm_scattered", 32 * rate<Store32>({128, 4096, MIB}, 2048, 1), "sectors/cycle");
    report("l2_write", 512 * rate<Store128>({16, 512, 8 * MIB}, 64 * MIB / 512), "bytes/cycle");
    report("l2_write_partial", 32 * rate<Store32>({32, 1024, 8 * MIB}, 32768), "sectors/cycle");
    report("l2_write_scattered", 32 * rate<Store32>({128, 4096, 8 * MIB}, 32768), "sectors/cycle");
    report("dram_write", 512 * rate<Store128>({16, 512}, BUFFER_BYTES / 512), "bytes/cycle");
    report("dram_write_partial", 32 * rate<Store32>({32, 1024}, 128 * MIB / 1024), "sectors/cycle");
    report("dram_copy", 1024 * rate<Copy128>({16, 512}, BUFFER_BYTES / 1024), "bytes/cycle");
}

void measure_atomics() {
    report("reduce_coalesced", 32 * rate<Reduce>({4, 128, 8 * MIB}, 131072), "lanes/cycle");
    report("reduce_float_coalesced", 32 * rate<ReduceFloat>({4, 128, 8 * MIB}, 131072), "lanes/cycle");
    report("reduce_double_coalesced", 32 * rate<ReduceDouble>({8, 256, 8 * MIB}, 65536), "lanes/cycle");
    report("reduce_scattered", 32 * rate<Reduce>({128, 4096, 8 * MIB}, 32768), "lanes/cycle");
    report("reduce_one_line", 32 * rate<Reduce>({4, 0}, 16384), "lanes/cycle");
    report("reduce_one_sector", 32 * rate<Reduce>({4, 0, 32}, 8192), "lanes/cycle");
    report("reduce_one_address", 32 * rate<Reduce>({0, 0}, 4096), "lanes/cycle");
    report("reduce_float_one_address", 32 * rate<ReduceFloat>({0, 0}, 4096), "lanes/cycle");
    report("atomic_coalesced", 32 * rate<Atomic>({4, 128, 8 * MIB}, 131072), "lanes/cycle");
    report("atomic_one_address", 32 * rate<Atomic>({0, 0}, 4096), "lanes/cycle");
    report("compare_and_swap_scattered", 32 * rate<CompareAndSwap>({128, 4096, 8 * MIB}, 32768), "lanes/cycle");
}

int main() {
    buffer = device_zeros<char>(BUFFER_BYTES);
    measure_latencies();
    measure_reads();
    measure_writes();
    measure_atomics();
}
