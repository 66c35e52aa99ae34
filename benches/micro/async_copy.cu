// Asynchronous copies from the L2 to shared memory: cp.async, bulk copies and tensor tiles (TMA).
#include "../wgmma.h"
#include "micro.h"

constexpr int ITERATIONS = 32, STAGE_BYTES = 8192, STAGES = 4, TILE_ROWS = STAGE_BYTES / 128, COLUMNS = 512;
constexpr size_t SOURCE_BYTES = 8 * MIB;

enum class Copy { Bulk, Tile };

// One thread keeps `depth` copies in flight.
template <Copy Kind>
__global__ void run_tma(Span* spans, const char* source, const __grid_constant__ CUtensorMap map, unsigned bytes, int depth) {
    __shared__ __align__(1024) char stages[STAGES][STAGE_BYTES];
    __shared__ uint64_t full[STAGES];
    if (threadIdx.x < STAGES) barrier_init(&full[threadIdx.x], 1);
    const long long begin = start_timing();
#pragma unroll 1
    for (int i = 0; threadIdx.x == 0 && i < ITERATIONS + depth; ++i) {
        const int stage = i % STAGES, piece = (blockIdx.x * ITERATIONS + i) % (SOURCE_BYTES / STAGE_BYTES);
        if (i >= depth) barrier_wait(&full[unsigned(i - depth) % STAGES], unsigned(i - depth) / STAGES % 2);
        if (i >= ITERATIONS) continue;
        barrier_expect(&full[stage], bytes);
        if (Kind == Copy::Tile) {
            load_tile(stages[stage], &map, piece % (COLUMNS / 64) * 64, piece / (COLUMNS / 64) * TILE_ROWS, &full[stage]);
        } else {
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                         ::"r"(shared_address(stages[stage])), "l"(source + piece * STAGE_BYTES), "r"(bytes), "r"(shared_address(&full[stage]))
                         : "memory");
        }
    }
    stop_timing(spans, begin, 0);
}

template <int Pending>
__global__ void run_cp_async(Span* spans, const uint4* source) {
    __shared__ uint4 stages[STAGES][512];
    const long long begin = start_timing();
#pragma unroll 1
    for (int i = 0; i < ITERATIONS; ++i) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.commit_group; cp.async.wait_group %2;"
                     ::"r"(shared_address(&stages[i % STAGES][threadIdx.x])), "l"(source + i * blockDim.x + threadIdx.x), "n"(Pending)
                     : "memory");
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    stop_timing(spans, begin, stages[0][threadIdx.x].x);
}

int main() {
    const char* source = device_zeros<char>(SOURCE_BYTES);
    const CUtensorMap map = tile_map(source, SOURCE_BYTES / (2 * COLUMNS), COLUMNS, TILE_ROWS);
    const double moved = ITERATIONS * STAGE_BYTES;
    const auto bulk = run_tma<Copy::Bulk>, tile = run_tma<Copy::Tile>;
    report("bulk_128b.latency", cycles(bulk, 1, 32, source, map, 128, 1) / ITERATIONS, "cycles");
    report("bulk_8kib.latency", cycles(bulk, 1, 32, source, map, STAGE_BYTES, 1) / ITERATIONS, "cycles");
    report("tile_8kib.latency", cycles(tile, 1, 32, source, map, STAGE_BYTES, 1) / ITERATIONS, "cycles");
    report("bulk_one_sm", moved / cycles(bulk, 1, 32, source, map, STAGE_BYTES, STAGES), "bytes/cycle");
    report("tile_one_sm", moved / cycles(tile, 1, 32, source, map, STAGE_BYTES, STAGES), "bytes/cycle");
    report("tile_all_sms", sm_count() * moved / cycles(tile, sm_count(), 32, source, map, STAGE_BYTES, STAGES), "bytes/cycle");
    const uint4* vectors = reinterpret_cast<const uint4*>(source);
    report("cp_async.latency", cycles(run_cp_async<0>, 1, 32, vectors) / ITERATIONS, "cycles");
    report("cp_async_one_sm", moved / cycles(run_cp_async<STAGES - 1>, 1, 512, vectors), "bytes/cycle");
}
