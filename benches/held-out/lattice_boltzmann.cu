// One collide-and-stream step of a D2Q9 fluid. Eighteen DRAM streams, some of them misaligned.
#include "workload.h"

constexpr int DIRECTIONS = 9;

__global__ void collide_and_stream(int width, int height, float relaxation, const float* from, float* to) {
    constexpr int DX[] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, DY[] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, cells = width * height;
    float f[DIRECTIONS], density = 0, ux = 0, uy = 0;
#pragma unroll
    for (int d = 0; d < DIRECTIONS; ++d) {
        f[d] = from[d * cells + y * width + x];
        density += f[d], ux += DX[d] * f[d], uy += DY[d] * f[d];
    }
    ux /= density, uy /= density;
#pragma unroll
    for (int d = 0; d < DIRECTIONS; ++d) {
        const float weight = d == 0 ? 4.0f / 9 : d < 5 ? 1.0f / 9 : 1.0f / 36, along = 3 * (DX[d] * ux + DY[d] * uy);
        const float balanced = weight * density * (1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy));
        const int cell = (y + DY[d] + height) % height * width + (x + DX[d] + width) % width;
        to[d * cells + cell] = f[d] + relaxation * (balanced - f[d]);
    }
}

int main(int argc, char** argv) {
    const int width = 1280, height = is_full_size(argc, argv) ? 1400 : 64, count = DIRECTIONS * width * height;
    Random random(9);
    float* to = device_array<float>(count);
    collide_and_stream<<<dim3(width / 128, height), 128>>>(width, height, 0.6f, device_uniform(random, count, 0.5f, 1), to);
    print_summary("distribution", to, count);
}
