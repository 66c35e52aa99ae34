// Breadth-first searches of a mesh with holes, from several sources. The frontier grows and shrinks, and the host reads
// its size after each level.
#include "workload.h"

constexpr int BLOCK = 128, LAUNCHES = 1500;

__global__ void expand(int side, const char* is_hole, int* levels, int level, const int* frontier, int count, int* next,
                       int* next_count) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= count) return;
    const int x = frontier[i] % side, y = frontier[i] / side;
    for (int way = 0; way < 4; ++way) {
        const int to_x = x + (way == 0) - (way == 1), to_y = y + (way == 2) - (way == 3), to = to_y * side + to_x;
        if (to_x < 0 || to_x >= side || to_y < 0 || to_y >= side || is_hole[to]) continue;
        if (levels[to] == 0 && atomicCAS(&levels[to], 0, level) == 0) next[atomicAdd(next_count, 1)] = to;
    }
}

int main(int argc, char** argv) {
    const int side = is_full_size(argc, argv) ? 700 : 120, nodes = side * side;
    Random random(1);
    const char* is_hole = device_generate<char>(nodes, [&](size_t) { return random.below(5) == 0; });
    int *levels = device_array<int>(nodes), *next_count = device_array<int>(1);
    int *frontier = device_array<int>(nodes), *next = device_array<int>(nodes);
    long visited = 0;
    for (int launches = 0; launches < LAUNCHES;) {
        const int source = random.below(nodes);
        check(cudaMemset(levels, 0, nodes * sizeof(int)));
        check(cudaMemcpy(frontier, &source, sizeof(int), cudaMemcpyHostToDevice));
        for (int level = 1, count = 1; count > 0; ++level, ++launches) {
            check(cudaMemset(next_count, 0, sizeof(int)));
            expand<<<ceil_div(count, BLOCK), BLOCK>>>(side, is_hole, levels, level, frontier, count, next, next_count);
            check(cudaMemcpy(&count, next_count, sizeof(int), cudaMemcpyDeviceToHost));
            std::swap(frontier, next);
            visited += count;
        }
    }
    std::printf("visited %ld\n", visited);
}
