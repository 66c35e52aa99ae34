// y = A^T (A x), a thread for each element, accumulating in memory. Bound by latency at low occupancy.
#include "workload.h"

__global__ void by_rows(int n, const float* a, const float* x, float* y) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    for (int j = 0; j < n; ++j) y[i] += a[i * n + j] * x[j];
}

__global__ void by_columns(int n, const float* a, const float* x, float* y) {
    const int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j >= n) return;
    for (int i = 0; i < n; ++i) y[j] += a[i * n + j] * x[i];
}

int main(int argc, char** argv) {
    const int n = is_full_size(argc, argv) ? 2048 : 256;
    Random random(6);
    const float *a = device_uniform(random, n * n, 0, 1), *x = device_uniform(random, n, 0, 1);
    float *between = device_zeros<float>(n), *y = device_zeros<float>(n);
    by_rows<<<n / 256, 256>>>(n, a, x, between);
    by_columns<<<n / 256, 256>>>(n, a, between, y);
    print_summary("y", y, n);
}
