// A softmax of each row in three passes. Bound by DRAM, with reuse in the caches.
#include "workload.h"

constexpr int BLOCK = 256;

template <typename Combine>
__device__ float across_block(float value, Combine combine) {
    __shared__ float partial[BLOCK];
    partial[threadIdx.x] = value;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
    }
    __syncthreads();
    return partial[0];
}

__global__ void softmax(int width, const float* in, float* out) {
    in += size_t(blockIdx.x) * width, out += size_t(blockIdx.x) * width;
    float top = -INFINITY, total = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) top = fmaxf(top, in[i]);
    top = across_block(top, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < width; i += blockDim.x) total += expf(in[i] - top);
    total = across_block(total, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < width; i += blockDim.x) out[i] = expf(in[i] - top) / total;
}

int main(int argc, char** argv) {
    const int rows = is_full_size(argc, argv) ? 2112 : 132, width = 3000;
    Random random(3);
    float* out = device_array<float>(rows * width);
    softmax<<<rows, BLOCK>>>(width, device_uniform(random, rows * width, -4, 4), out);
    print_summary("probabilities", out, rows * width);
}
