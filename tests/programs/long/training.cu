// Trains a two-layer perceptron by gradient descent. A step is seven launches, five of them one kernel in different
// shapes. The profiler is on for steps 2 and 3.
#include <cuda_profiler_api.h>

#include "workload.h"

constexpr int TILE = 16, STEPS = 160, BATCHES = 8;

// A matrix, or its transpose.
struct View {
    const float* values;
    int row_stride, column_stride;
};

// out = keep * out + scale * a b
__global__ void multiply(View a, View b, int depth, float keep, float scale, float* out) {
    __shared__ float left[TILE][TILE + 1], right[TILE][TILE + 1];
    const int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int start = 0; start < depth; start += TILE) {
        left[threadIdx.y][threadIdx.x] = a.values[row * a.row_stride + (start + threadIdx.x) * a.column_stride];
        right[threadIdx.y][threadIdx.x] = b.values[(start + threadIdx.y) * b.row_stride + column * b.column_stride];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    float& element = out[row * gridDim.x * TILE + column];
    element = keep * element + scale * sum;
}

// Zeroes the values at which the activation is not positive.
__global__ void rectify(const float* activations, float* values) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (activations[i] <= 0) values[i] = 0;
}

int main(int argc, char** argv) {
    const int unit = is_full_size(argc, argv) ? 32 : 16, batch = unit, inputs = 3 * unit, hidden = 2 * unit, outputs = unit;
    Random random(1);
    const float* samples = device_uniform(random, BATCHES * batch * inputs, -1, 1);
    const float* targets = device_uniform(random, BATCHES * batch * outputs, -1, 1);
    float *w1 = device_uniform(random, inputs * hidden, -.1f, .1f), *w2 = device_uniform(random, hidden * outputs, -.1f, .1f);
    float *h = device_zeros<float>(batch * hidden), *dh = device_zeros<float>(batch * hidden);
    float* error = device_zeros<float>(batch * outputs);
    const auto product = [](int rows, int columns, int depth, View a, View b, float keep, float scale, float* out) {
        multiply<<<dim3(columns / TILE, rows / TILE), dim3(TILE, TILE)>>>(a, b, depth, keep, scale, out);
    };
    for (int step = 0; step < STEPS; ++step) {
        if (step == 2) cudaProfilerStart();
        if (step == 4) cudaProfilerStop();
        const float *x = samples + step % BATCHES * batch * inputs, *y = targets + step % BATCHES * batch * outputs;
        check(cudaMemcpyAsync(error, y, batch * outputs * sizeof(float), cudaMemcpyDeviceToDevice));
        product(batch, hidden, inputs, {x, inputs, 1}, {w1, hidden, 1}, 0, 1, h);
        rectify<<<batch, hidden>>>(h, h);
        product(batch, outputs, hidden, {h, hidden, 1}, {w2, outputs, 1}, -1, 1, error);
        product(batch, hidden, outputs, {error, outputs, 1}, {w2, 1, outputs}, 0, 1, dh);
        rectify<<<batch, hidden>>>(h, dh);
        product(hidden, outputs, batch, {h, 1, hidden}, {error, outputs, 1}, 1, -.005f, w2);
        product(inputs, hidden, batch, {x, 1, inputs}, {dh, hidden, 1}, 1, -.005f, w1);
    }
    std::printf("mean error: %.3f\n", mean_magnitude(error, batch * outputs));
}
