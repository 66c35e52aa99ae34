// Adds up the thread numbers of a block, and prints the sum. As a library, it offers that as `count`.
#include <cstdio>

__global__ void add_thread_numbers(int* sum) { atomicAdd(sum, threadIdx.x); }

extern "C" int count() {
    int *on_device, sum = 0;
    cudaMalloc(&on_device, sizeof(int));
    cudaMemset(on_device, 0, sizeof(int));
    add_thread_numbers<<<1, 64>>>(on_device);
    cudaMemcpy(&sum, on_device, sizeof(int), cudaMemcpyDeviceToHost);
    std::printf("%d %s\n", sum, cudaGetErrorName(cudaGetLastError()));
    return std::fflush(stdout);
}

#ifndef LIBRARY
int main() { return count(); }
#endif
