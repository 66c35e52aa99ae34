// Rounds of Floyd and Warshall's algorithm on a matrix that fits in the L2. Broadcast loads and conditional stores.
#include "workload.h"

__global__ void relax(int n, int via, int* distances) {
    const int to = blockIdx.x * blockDim.x + threadIdx.x, from = blockIdx.y * blockDim.y + threadIdx.y;
    const int detour = distances[from * n + via] + distances[via * n + to];
    if (detour < distances[from * n + to]) distances[from * n + to] = detour;
}

int main(int argc, char** argv) {
    const int n = is_full_size(argc, argv) ? 2048 : 256;
    Random random(14);
    int* distances = device_generate<int>(n * n, [&](size_t) { return 1 + random.below(1000); });
    for (int via = 0; via < 3; ++via) relax<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(n, via, distances);
    print_hash("distances", distances, n * n);
}
