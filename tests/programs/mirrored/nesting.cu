// nvcc: -rdc=true
// Kernels that launch kernels, and the runtime calls that they can make.
#include "mirror.h"

__global__ void add(u32* words, u32 amount) { words[thread_index()] += amount; }
__global__ void scale(u32* words, u32 factor) { words[thread_index()] *= factor; }

__global__ void reverse(u32* words) {
  extern __shared__ u32 tile[];
  const u32 index = threadIdx.y * blockDim.x + threadIdx.x;
  tile[index] = words[index];
  __syncthreads();
  words[index] = tile[blockDim.x * blockDim.y - 1 - index];
}

__global__ void halve(u32* words, u32 count, u32 depth) {
  if (count == 1) {
    *words = depth;
  } else {
    const u32 first = count / 3 + 1;
    if (threadIdx.x == 0) halve<<<1, 2, 0, cudaStreamFireAndForget>>>(words, first, depth + 1);
    if (threadIdx.x == 1) halve<<<1, 2, 0, cudaStreamFireAndForget>>>(words + first, count - first, depth + 1);
  }
}
u32 depth_of(u32 index, u32 count) {
  const u32 first = count / 3 + 1;
  return count == 1 ? 0 : 1 + (index < first ? depth_of(index, first) : depth_of(index - first, count - first));
}

__global__ void streams_and_events(u32* words) {
  cudaStream_t first, second;
  cudaEvent_t added;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&added, cudaEventDisableTiming);
  add<<<2, 16, 0, first>>>(words, 3);
  cudaEventRecord(added, first);
  cudaStreamWaitEvent(second, added, 0);
  scale<<<1, 32, 0, second>>>(words, 5);
  reverse<<<1, dim3(8, 4), 128, second>>>(words);
  add<<<1, 32, 0, cudaStreamTailLaunch>>>(words, 1);
  cudaEventDestroy(added);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

__global__ void copies(u32* words) {
  u32* scratch;
  cudaMalloc(&scratch, 64);
  cudaMemsetAsync(scratch, 0, 64);
  add<<<1, 16>>>(scratch, 7);
  cudaMemcpyAsync(words + 16, scratch, 64, cudaMemcpyDeviceToDevice);
  cudaMemcpy2DAsync(words, 16, scratch, 8, 8, 4, cudaMemcpyDeviceToDevice);
}

__global__ void queries(u32* words) {
  int value = -1;
  size_t limit = 0;
  cudaFuncAttributes attributes;
  *words++ = cudaGetDevice(&value) + value;
  *words++ = cudaGetDeviceCount(&value) + value;
  *words++ = cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0) + value;
  *words++ = cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize) + (limit >> 20);
  *words++ = cudaFuncGetAttributes(&attributes, add) + attributes.maxThreadsPerBlock;
  add<<<1, 2000>>>(words, 1);
  *words++ = cudaPeekAtLastError() != cudaSuccess;
  *words++ = cudaGetErrorString(cudaGetLastError())[0];
  *words++ = cudaGetLastError();
}

int main() {
  DeviceArray<u32> tree(20), ordered(32, mix), copied(32), answers(8);
  halve<<<1, 2>>>(tree, 20, 0);
  expect("halve", tree, [](u32 index) { return depth_of(index, 20); });
  streams_and_events<<<1, 1>>>(ordered);
  expect("streams_and_events", ordered, [](u32 index) { return (mix(31 - index) + 3) * 5 + 1; });
  copies<<<1, 1>>>(copied);
  expect("copies", copied, [](u32 index) { return index >= 16 || index % 4 < 2 ? 7 : 0; });
  queries<<<1, 1>>>(answers);
  const u32 expected[] = {0, 1, 32, 8, 1024, 1, 'i', 0};
  expect("queries", answers, [&](u32 index) { return expected[index]; });
  return failures;
}
