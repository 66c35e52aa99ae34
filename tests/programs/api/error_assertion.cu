// A failed assertion is sticky until a reset. Callbacks learn of it, and host functions don't run.
#undef NDEBUG
#include <cassert>

#include "api.h"

__global__ void insist(int value) {
  printf("about to check %d\n", value);
  assert(value == 1);
}

void CUDART_CB keep_status(cudaStream_t, cudaError_t status, void* kept) { *static_cast<cudaError_t*>(kept) = status; }
void CUDART_CB count_call(void* calls) { ++*static_cast<int*>(calls); }

int main() {
  preload(insist);
  cudaStream_t stream = new_stream();
  cudaEvent_t event = new_event();
  int *pinned = mapped_zeros<int>(), *device = device_zeros<int>(), calls = 0, value;
  cudaError_t seen = cudaErrorUnknown;
  Gate gate;
  gate.hold(stream);
  insist<<<1, 1, 0, stream>>>(2);
  MUST(cudaStreamAddCallback(stream, keep_status, &seen, 0));
  MUST(cudaLaunchHostFunc(stream, count_call, &calls));
  MUST(cudaEventRecord(event, stream));
  gate.open();
  show("synchronize", cudaEventSynchronize(event));
  usleep(100000);
  show("callback's status, host function's calls", seen, calls);
  size_t bytes;
  cudaDeviceProp properties;
  cudaPointerAttributes attributes;
  cudaGraph_t graph;
  show("cudaGetDevice, cudaSetDevice", cudaGetDevice(&value), cudaSetDevice(0));
  show("cudaGetDeviceProperties", cudaGetDeviceProperties(&properties, 0));
  show("cudaMemGetInfo", cudaMemGetInfo(&bytes, &bytes));
  show("cudaPointerGetAttributes", cudaPointerGetAttributes(&attributes, device));
  show("cudaEventQuery", cudaEventQuery(event));
  show("cudaGraphCreate", cudaGraphCreate(&graph, 0));
  show("destroy an event, a stream", cudaEventDestroy(event), cudaStreamDestroy(stream));
  show("cudaFreeHost", cudaFreeHost(pinned));
  show("reset", cudaDeviceReset());
}
