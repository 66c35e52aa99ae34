// Global alignment scores of pairs of sequences, by anti-diagonals in shared memory. Small blocks and many barriers.
#include "workload.h"

constexpr int LENGTH = 64, GAP = 3;

__constant__ int substitution[4][4] = {{5, -2, -1, -2}, {-2, 5, -2, -1}, {-1, -2, 5, -2}, {-2, -1, -2, 5}};

__global__ void align(const unsigned char* sequences, int* scores) {
    __shared__ int table[LENGTH + 1][LENGTH + 2];
    __shared__ unsigned char across[LENGTH];
    const int row = threadIdx.x + 1, letter = sequences[2 * blockIdx.x * LENGTH + threadIdx.x];
    across[threadIdx.x] = sequences[(2 * blockIdx.x + 1) * LENGTH + threadIdx.x];
    table[row][0] = table[0][row] = -GAP * row;
    if (row == 1) table[0][0] = 0;
    for (int diagonal = 2; diagonal <= 2 * LENGTH; ++diagonal) {
        __syncthreads();
        const int column = diagonal - row;
        if (column < 1 || column > LENGTH) continue;
        const int matched = table[row - 1][column - 1] + substitution[letter][across[column - 1]];
        table[row][column] = max(matched, max(table[row - 1][column], table[row][column - 1]) - GAP);
    }
    if (row == LENGTH) scores[blockIdx.x] = table[LENGTH][LENGTH];
}

int main(int argc, char** argv) {
    const int pairs = is_full_size(argc, argv) ? 3168 : 132;
    Random random(7);
    const auto* sequences = device_generate<unsigned char>(2 * pairs * LENGTH, [&](size_t) { return random.below(4); });
    int* scores = device_array<int>(pairs);
    align<<<pairs, LENGTH>>>(sequences, scores);
    print_hash("scores", scores, pairs);
}
