// One SM's memories: shared, L1, constant and texture. Latency is one warp's pointer chase; cost is the cycles that
// the SM spends on each warp instruction when 16 warps keep it busy.
#include "micro.h"

constexpr int ITERATIONS = 32, UNROLL = 8, WARPS = 16, STEP_BYTES = 512;

__constant__ unsigned table[4096];

// Where a lane reads or writes: groups of `lanes_together` share an address, and groups lie `stride` bytes apart.
struct Lanes {
    unsigned stride, lanes_together = 1;
    __device__ unsigned offset() const { return threadIdx.x % 32 / lanes_together * stride; }
};

struct Memories {
    char* global;
    cudaTextureObject_t texture;
};

__device__ unsigned fold(unsigned v) { return v; }
__device__ unsigned fold(uint2 v) { return v.x | v.y; }
__device__ unsigned fold(uint4 v) { return v.x | v.y | v.z | v.w; }

// Each kind of access returns zero, since every memory holds zeros.
#define ACCESS(name, ...)                                                                  \
    struct name {                                                                          \
        static __device__ unsigned at(char* shared, const Memories& memories, size_t offset) { __VA_ARGS__; } \
    }

template <typename T> ACCESS(SharedLoad, return fold(*reinterpret_cast<T*>(shared + offset)));
template <typename T> ACCESS(SharedStore, *reinterpret_cast<T*>(shared + offset) = T{}; return 0);
template <typename T> ACCESS(SharedAtomic, return atomicAdd(reinterpret_cast<T*>(shared + offset), T(blockIdx.x)));
ACCESS(SharedCount, atomicAdd(reinterpret_cast<unsigned*>(shared + offset), 1); return 0);
template <typename T> ACCESS(GlobalLoad, return fold(__ldca(reinterpret_cast<T*>(memories.global + offset))));
ACCESS(ConstantLoad, return *reinterpret_cast<unsigned*>(reinterpret_cast<char*>(table) + offset));
ACCESS(TextureFetch, return __float_as_uint(tex2D<float>(memories.texture, __uint_as_float(0x41000000 + (unsigned(offset) << 10)), 1.25f)));
ACCESS(MatrixLoad, uint4 v;
       asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                    : "r"(unsigned(__cvta_generic_to_shared(shared) + offset)));
       return fold(v));

// The first of two rounds warms the cache. `zero` hides from the compiler that the addresses repeat.
template <typename Access, bool Dependent>
__global__ void run_accesses(Span* spans, Memories memories, Lanes lanes, unsigned zero, int iterations) {
    __shared__ uint4 storage[1024];
    for (int i = threadIdx.x; i < 1024; i += blockDim.x) storage[i] = uint4{};
    char* shared = reinterpret_cast<char*>(storage);
    unsigned offset = lanes.offset(), result = 0;
    long long begin = 0;
#pragma unroll 1
    for (int round = 0; round < 2; ++round) {
        begin = start_timing();
#pragma unroll 1
        for (int i = 0; i < iterations; ++i, offset += zero) {
#pragma unroll
            for (int u = 0; u < UNROLL; ++u) {
                if (Dependent) offset += Access::at(shared, memories, offset);
                else result |= Access::at(shared, memories, size_t(offset) + u * STEP_BYTES);
            }
        }
    }
    stop_timing(spans, begin, result + offset + storage[zero].x);
}

Memories memories;

template <typename Access>
void latency(const std::string& name, Lanes lanes) {
    const double total = cycles(run_accesses<Access, true>, 1, 32, memories, lanes, 0, ITERATIONS);
    report(name + ".latency", total / (ITERATIONS * UNROLL), "cycles");
}

template <typename Access>
void cost(const std::string& name, Lanes lanes) {
    const double total = cycles(run_accesses<Access, false>, 1, 32 * WARPS, memories, lanes, 0, ITERATIONS);
    report(name + ".cost", total / (ITERATIONS * UNROLL * WARPS), "cycles/instruction/SM");
}

template <typename Access>
void both(const std::string& name, Lanes lanes) {
    latency<Access>(name, lanes);
    cost<Access>(name, lanes);
}

cudaTextureObject_t zero_texture(cudaTextureFilterMode filter) {
    constexpr int SIDE = 64;
    cudaResourceDesc resource{};
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    check(cudaMallocArray(&resource.res.array.array, &format, SIDE, SIDE));
    const std::vector<float> zeros(SIDE * SIDE);
    check(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, zeros.data(), 4 * SIDE, 4 * SIDE, SIDE, cudaMemcpyHostToDevice));
    cudaTextureDesc description{};
    description.filterMode = filter;
    cudaTextureObject_t texture = 0;
    check(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    return texture;
}

int main() {
    memories.global = device_zeros<char>(64 * KIB);

    both<SharedLoad<unsigned>>("shared_load32", {4});
    both<SharedLoad<uint2>>("shared_load64", {8});
    both<SharedLoad<uint4>>("shared_load128", {16});
    cost<SharedLoad<uint2>>("shared_load64_broadcast", {0});
    both<SharedLoad<uint4>>("shared_load128_broadcast", {0});
    cost<SharedLoad<uint4>>("shared_load128_pairs", {16, 2});
    cost<SharedLoad<uint4>>("shared_load128_halves", {16, 16});
    for (unsigned ways : {2, 8, 32}) both<SharedLoad<unsigned>>("shared_conflict" + std::to_string(ways), {4 * ways});
    cost<SharedStore<unsigned>>("shared_store32", {4});
    cost<SharedStore<uint2>>("shared_store64", {8});
    cost<SharedStore<uint4>>("shared_store128", {16});
    both<MatrixLoad>("shared_ldmatrix4", {16});
    both<SharedAtomic<unsigned>>("shared_atomic_spread", {4});
    both<SharedAtomic<unsigned>>("shared_atomic_one_address", {0});
    cost<SharedAtomic<unsigned>>("shared_atomic_one_bank", {128});
    cost<SharedCount>("shared_count_spread", {4});
    cost<SharedCount>("shared_count_one_address", {0});
    latency<SharedAtomic<float>>("shared_atomic_float", {4});

    both<GlobalLoad<unsigned>>("l1_load32", {4});
    both<GlobalLoad<uint2>>("l1_load64", {8});
    both<GlobalLoad<uint4>>("l1_load128", {16});
    cost<GlobalLoad<unsigned>>("l1_load32_broadcast", {0});
    cost<GlobalLoad<uint4>>("l1_load128_broadcast", {0});
    // A stride of 132 bytes gives each line its own bank; 128 gives them all the same one.
    for (unsigned lines : {2, 4, 8, 32}) {
        both<GlobalLoad<unsigned>>("l1_lines" + std::to_string(lines), {132, 32 / lines});
        cost<GlobalLoad<unsigned>>("l1_lines" + std::to_string(lines) + "_one_bank", {128, 32 / lines});
    }
    cost<GlobalLoad<unsigned>>("l1_stride32", {32});

    latency<ConstantLoad>("constant_broadcast", {0});
    latency<ConstantLoad>("constant_addresses8", {4, 4});

    memories.texture = zero_texture(cudaFilterModePoint);
    both<TextureFetch>("texture_point", {32});
    memories.texture = zero_texture(cudaFilterModeLinear);
    both<TextureFetch>("texture_bilinear", {32});
}
