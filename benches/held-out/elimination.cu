// The first steps of Gaussian elimination, two short kernels a step. Launch latency, tiny blocks and column accesses.
#include "workload.h"

__global__ void multipliers(int n, int pivot, const float* a, float* factors) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x + pivot + 1;
    if (row < n) factors[row] = a[row * n + pivot] / a[pivot * n + pivot];
}

__global__ void eliminate(int n, int pivot, const float* factors, float* a) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x + pivot + 1, column = blockIdx.y * blockDim.y + threadIdx.y + pivot;
    if (row < n && column < n) a[row * n + column] -= factors[row] * a[pivot * n + column];
}

int main(int argc, char** argv) {
    const int n = is_full_size(argc, argv) ? 1000 : 128;
    Random random(11);
    float* a = device_generate<float>(n * n, [&](size_t i) { return random.uniform(1, 2) + (i % (n + 1) == 0 ? n : 0); });
    float* factors = device_array<float>(n);
    for (int pivot = 0; pivot < 2; ++pivot) {
        const int side = pivot == 0 ? 4 : 16;
        multipliers<<<ceil_div(n, 512), 512>>>(n, pivot, a, factors);
        eliminate<<<dim3(ceil_div(n, side), ceil_div(n, side)), dim3(side, side)>>>(n, pivot, factors, a);
    }
    print_summary("matrix", a, n * n);
}
