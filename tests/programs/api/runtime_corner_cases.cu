// nvcc: -Wno-deprecated-declarations
// Sizes of nothing, hints, clusters and other corners of the runtime.
#include "api.h"

__global__ void plain() {}
__global__ void __cluster_dims__(4, 1, 1) clustered() {}
__device__ int table[4];

void memory() {
  char *device = device_zeros<char>(1024), *other = device, *pinned = mapped_zeros<char>(1024);
  std::vector<char> host(8192);
  size_t pitch = 9;
  show("no pinned bytes", cudaMallocHost(&other, 0));
  show("no managed bytes", cudaMallocManaged(&other, 0));
  show("no rows", cudaMallocPitch(&other, &pitch, 16, 0), pitch);
  show("no bytes from the pool", cudaMallocAsync(&other, 0, 0));
  show("free of null: pinned, in order", cudaFreeHost(nullptr), cudaFreeAsync(nullptr, 0));
  show("cudaFree of pinned memory", cudaFree(mapped_zeros<char>(16)));
  show("cudaFreeHost inside pinned memory", cudaFreeHost(pinned + 16));
  show("unknown pinned flags", cudaHostAlloc(&other, 16, 0x80));
  show("register null, nothing", cudaHostRegister(nullptr, 16, 0), cudaHostRegister(host.data(), 0, 0));
  show("register pinned, device memory", cudaHostRegister(pinned, 16, 0), cudaHostRegister(device, 16, 0));
  MUST(cudaHostRegister(host.data(), 4096, 0));
  unsigned flags = 9;
  show("flags of registered memory", cudaHostGetFlags(&flags, host.data()), flags);
  show("copy beyond a registration", cudaMemcpy(device, host.data() + 4000, 1024, cudaMemcpyHostToDevice));
  show("unregister inside", cudaHostUnregister(host.data() + 16));
  show("unregister pinned memory, null", cudaHostUnregister(pinned), cudaHostUnregister(nullptr));
  MUST(cudaHostUnregister(host.data()));
  show("device memory as the host side", cudaMemcpy(device, device + 16, 16, cudaMemcpyHostToDevice));
  show("device memory as both host sides", cudaMemcpy(device, device + 16, 16, cudaMemcpyHostToHost));
  show("heap memory between devices", cudaMemcpy(device, host.data(), 16, cudaMemcpyDeviceToDevice));
  show("pinned memory between devices", cudaMemcpy(device, pinned, 16, cudaMemcpyDeviceToDevice));
  show("one row wider than its pitch", cudaMemcpy2D(device, 8, host.data(), 16, 16, 1, cudaMemcpyHostToDevice));
  show("2D fill wider than its pitch", cudaMemset2D(device, 8, 0, 16, 2));
  show("2D copy of no rows", cudaMemcpy2D(device, 16, host.data(), 16, 16, 0, cudaMemcpyHostToDevice));
  cudaMemcpy3DParms copy = {};
  show("3D copy with no ends", cudaMemcpy3D(&copy));
  copy.srcPtr = {host.data(), 16, 16, 2}, copy.dstPtr = {device, 16, 16, 2};
  copy.kind = cudaMemcpyHostToDevice;
  copy.extent = {32, 2, 1};
  show("3D copy wider than its pitch", cudaMemcpy3D(&copy));
  copy.extent = {16, 3, 2};
  show("3D copy taller than its slices", cudaMemcpy3D(&copy));
  show("symbol copy of nothing", cudaMemcpyToSymbol(table, nullptr, 0));
  show("symbol copy, inferred", cudaMemcpyToSymbol(table, device, 4, 0, cudaMemcpyDefault));
  show("null symbol", cudaMemcpyToSymbol(static_cast<const void*>(nullptr), device, 4));
  show("kernel as a symbol", cudaMemcpyToSymbol(reinterpret_cast<const void*>(plain), device, 4));
  show("peer copy from device 3", cudaMemcpyPeer(device, 0, device + 16, 3, 4));
  show("peer of itself", cudaDeviceEnablePeerAccess(0, 0), cudaDeviceDisablePeerAccess(0));
  int value;
  show("hint of device memory", cudaMemRangeGetAttribute(&value, 4, cudaMemRangeAttributeReadMostly, device, 16));
}

void functions() {
  cudaFuncAttributes attributes;
  static char not_a_kernel;
  show("attributes of something else", cudaFuncGetAttributes(&attributes, static_cast<const void*>(&not_a_kernel)));
  show("launch of something else", cudaLaunchKernel(static_cast<const void*>(&not_a_kernel), 1, 1, nullptr, 0, 0));
  MUST(cudaFuncGetAttributes(&attributes, clustered));
  show("cluster attributes", attributes.clusterDimMustBeSet, attributes.requiredClusterWidth, attributes.requiredClusterHeight);
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cudaLaunchConfig_t config = {dim3(48), dim3(32), 0, 0, &cluster, 1};
  int size = -1;
  for (int allowed : {0, 1}) {
    MUST(cudaFuncSetAttribute(plain, cudaFuncAttributeNonPortableClusterSizeAllowed, allowed));
    std::vector<cudaError_t> statuses;
    for (unsigned blocks : {0, 1, 3, 8, 16, 24}) {
      cluster.val.clusterDim = {blocks, 1, 1};
      statuses.push_back(cudaLaunchKernelEx(&config, plain));
    }
    cluster.val.clusterDim = {2, 1, 1};
    MUST(cudaOccupancyMaxPotentialClusterSize(&size, plain, &config));
    show("clusters of 0 1 3 8 16 24", statuses, "largest", size);
  }
  show("another cluster than the kernel's", cudaLaunchKernelEx(&config, clustered));
  size_t bytes = 0;
  show("dynamic shared for 1 block", cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, plain, 1, 128), bytes);
  show("dynamic shared for 5 blocks", cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, plain, 5, 128), bytes);
  show("dynamic shared for 64 blocks", cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, plain, 64, 128));
  for (auto preference : {cudaFuncCachePreferL1, cudaFuncCachePreferEqual, cudaFuncCachePreferShared}) {
    MUST(cudaFuncSetCacheConfig(plain, preference));
    MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&size, plain, 32, 8192));
    show("blocks with cache preference", preference, size);
  }
  show("negative dynamic shared", cudaFuncSetAttribute(plain, cudaFuncAttributeMaxDynamicSharedMemorySize, -1));
}

void streams() {
  unsigned flags = 9;
  int priority = 9;
  show("default stream", cudaStreamGetFlags(0, &flags), flags, cudaStreamGetPriority(0, &priority), priority);
  show("destroy the named default streams", cudaStreamDestroy(cudaStreamLegacy), cudaStreamDestroy(cudaStreamPerThread));
  show("null host function", cudaLaunchHostFunc(0, nullptr, nullptr));
  cudaEvent_t event = new_event(), shared;
  show("wait with unknown flags", cudaStreamWaitEvent(0, event, 8));
  show("external wait and record", cudaStreamWaitEvent(0, event, cudaEventWaitExternal),
       cudaEventRecordWithFlags(event, 0, cudaEventRecordExternal));
  show("timed event for other processes", cudaEventCreateWithFlags(&shared, cudaEventInterprocess));
  show("device flags", cudaSetDeviceFlags(3), cudaSetDeviceFlags(0x100));
  size_t limit;
  show("limit of nested synchronization", cudaDeviceGetLimit(&limit, cudaLimitDevRuntimeSyncDepth));
  show("unknown limit", cudaDeviceGetLimit(&limit, static_cast<cudaLimit>(99)));
  show("negative device", cudaSetDevice(-1));
}

int main() {
  memory();
  functions();
  streams();
}
