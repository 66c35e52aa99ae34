// Conjugate gradients on a 2D Poisson problem: four kernels an iteration, and the scalars stay on the device.
#include "workload.h"

constexpr int BLOCK = 256, ITERATIONS = 300;

__device__ void add_to_sum(float value, float* sum) {
    for (int offset = WARP_SIZE / 2; offset > 0; offset /= 2) value += __shfl_down_sync(ALL_LANES, value, offset);
    if (threadIdx.x % WARP_SIZE == 0) atomicAdd(sum, value);
}

__global__ void apply_laplacian(int side, const float* p, float* q) {
    const int i = blockIdx.x * BLOCK + threadIdx.x, x = i % side, y = i / side;
    q[i] = 4 * p[i] - (x > 0 ? p[i - 1] : 0) - (x < side - 1 ? p[i + 1] : 0) - (y > 0 ? p[i - side] : 0) -
           (y < side - 1 ? p[i + side] : 0);
}

__global__ void dot(const float* a, const float* b, float* sum) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    add_to_sum(a[i] * b[i], sum);
}

__global__ void descend(const float* norms, const float* curvature, const float* p, const float* q, float* x, float* r,
                        float* next_norm) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    const float step = *norms / *curvature;
    x[i] += step * p[i];
    r[i] -= step * q[i];
    add_to_sum(r[i] * r[i], next_norm);
}

__global__ void turn(const float* norms, const float* r, float* p) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    p[i] = r[i] + norms[1] / norms[0] * p[i];
}

int main(int argc, char** argv) {
    const int side = is_full_size(argc, argv) ? 256 : 32, count = side * side, blocks = count / BLOCK;
    Random random(1), same(1);
    float *r = device_uniform(random, count, -1, 1), *p = device_uniform(same, count, -1, 1);
    float *x = device_zeros<float>(count), *q = device_zeros<float>(count);
    float *norms = device_zeros<float>(ITERATIONS + 1), *curvatures = device_zeros<float>(ITERATIONS);
    dot<<<blocks, BLOCK>>>(r, r, norms);
    for (int k = 0; k < ITERATIONS; ++k) {
        apply_laplacian<<<blocks, BLOCK>>>(side, p, q);
        dot<<<blocks, BLOCK>>>(p, q, curvatures + k);
        descend<<<blocks, BLOCK>>>(norms + k, curvatures + k, p, q, x, r, norms + k + 1);
        turn<<<blocks, BLOCK>>>(norms + k, r, p);
    }
    std::printf("mean of the solution: %.2e\n", mean_magnitude(x, count));
}
