// Two devices: their own memory, variables and streams, copies between them, and peer access.
#include "api.h"

__device__ int launches;

__global__ void add(int* to, const int* from) { to[threadIdx.x] += from[threadIdx.x] + atomicAdd(&launches, 0); }
__global__ void count_launch() { ++launches; }

int main() {
  int count = 0, can_access = 0, *data[2];
  show("devices", cudaGetDeviceCount(&count), count, cudaDeviceCanAccessPeer(&can_access, 0, 1), can_access);
  cudaStream_t streams[2];
  for (int device : {0, 1}) {
    MUST(cudaSetDevice(device));
    data[device] = upload(ramp<int>(3, 10 * device));
    streams[device] = new_stream();
  }
  count_launch<<<1, 1, 0, streams[0]>>>();
  show("another device's stream", cudaGetLastError());

  cudaEvent_t counted = new_event();
  count_launch<<<1, 1, 0, streams[1]>>>();
  MUST(cudaDeviceEnablePeerAccess(0, 0));
  show("enabled twice", cudaDeviceEnablePeerAccess(0, 0));
  add<<<1, 3, 0, streams[1]>>>(data[1], data[0]);
  MUST(cudaEventRecord(counted, streams[1]));

  MUST(cudaSetDevice(0));
  MUST(cudaStreamWaitEvent(streams[0], counted));
  MUST(cudaMemcpyPeerAsync(data[0], 0, data[1], 1, 12, streams[0]));
  add<<<1, 3, 0, streams[0]>>>(data[0], data[0]);
  show("result", download(data[0], 3));

  add<<<1, 3>>>(data[0], data[1]);
  show("without peer access", cudaDeviceSynchronize());
  MUST(cudaSetDevice(1));
  show("the other device goes on", download(data[1], 3));
}
