// Stands for `./program` in the docs' commands, with the kernels that they name.
__global__ void fft(float* data) { data[threadIdx.x] += 1; }
__global__ void gemm(float* data) { data[threadIdx.x] *= 2; }

int main() {
    float* data;
    cudaMalloc(&data, 64 * sizeof(float));
    fft<<<1, 64>>>(data);
    gemm<<<1, 64>>>(data);
    return cudaDeviceSynchronize();
}
