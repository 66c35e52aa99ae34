// A batch of 512-point Stockham transforms in shared memory. Barriers, strided shared stores and sincos.
#include "workload.h"

constexpr int POINTS = 512;

__global__ void fft(int points, float2* data) {
    __shared__ float2 buffers[2][POINTS];
    data += blockIdx.x * points;
    const int t = threadIdx.x, half = points / 2;
    buffers[0][t] = data[t], buffers[0][t + half] = data[t + half];
    int from = 0;
    for (int span = 1; span < points; span *= 2, from ^= 1) {
        __syncthreads();
        const int k = t % span, to = 2 * (t - k) + k;
        float sine, cosine;
        sincospif(-float(k) / span, &sine, &cosine);
        const float2 a = buffers[from][t], b = buffers[from][t + half];
        const float2 turned{b.x * cosine - b.y * sine, b.x * sine + b.y * cosine};
        buffers[from ^ 1][to] = {a.x + turned.x, a.y + turned.y};
        buffers[from ^ 1][to + span] = {a.x - turned.x, a.y - turned.y};
    }
    __syncthreads();
    data[t] = buffers[from][t], data[t + half] = buffers[from][t + half];
}

int main(int argc, char** argv) {
    const int batch = is_full_size(argc, argv) ? 3168 : 132;
    Random random(4);
    float* data = device_uniform(random, 2 * POINTS * batch, -1, 1);
    fft<<<batch, POINTS / 2>>>(POINTS, reinterpret_cast<float2*>(data));
    print_summary("spectrum", data, 2 * POINTS * batch);
}
