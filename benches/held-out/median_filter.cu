// A 3 x 3 median of a grey image with clamped edges. Byte loads, byte stores and integer minima.
#include "workload.h"

__global__ void median(int width, int height, const unsigned char* in, unsigned char* out) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    unsigned char window[9];
    for (int i = 0; i < 9; ++i)
        window[i] = in[min(max(y + i / 3 - 1, 0), height - 1) * width + min(max(x + i % 3 - 1, 0), width - 1)];
    for (int i = 0; i < 5; ++i) {
        for (int j = i + 1; j < 9; ++j) {
            if (window[j] >= window[i]) continue;
            const unsigned char swapped = window[i];
            window[i] = window[j], window[j] = swapped;
        }
    }
    out[y * width + x] = window[4];
}

int main(int argc, char** argv) {
    const bool full = is_full_size(argc, argv);
    const int width = full ? 2560 : 400, height = full ? 1440 : 300;
    Random random(10);
    const auto* in = device_generate<unsigned char>(width * height, [&](size_t) { return random.below(256); });
    unsigned char* out = device_array<unsigned char>(width * height);
    median<<<dim3(ceil_div(width, 16), ceil_div(height, 16)), dim3(16, 16)>>>(width, height, in, out);
    print_hash("image", out, width * height);
}
