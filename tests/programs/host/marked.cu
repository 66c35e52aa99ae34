// Marks launches with NVTX ranges and the profiler's calls, and exits without waiting for them.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

__global__ void step() {}

int main() {
  void* memory;
  char bytes[256] = {};
  cudaMalloc(&memory, sizeof bytes);
  nvtxRangePushA("outer");
  cudaMemcpy(memory, bytes, sizeof bytes, cudaMemcpyHostToDevice);
  cudaMemset(memory, 0, 64);
  cudaMemcpy(bytes, memory, 16, cudaMemcpyDeviceToHost);
  step<<<1, 1>>>();
  cudaProfilerStart();
  nvtxDomainHandle_t domain = nvtxDomainCreateA("domain");
  nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "inner");
  nvtxDomainRangePushEx(domain, &attributes);
  step<<<1, 1>>>();
  nvtxDomainRangePop(domain);
  const nvtxRangeId_t range = nvtxRangeStartW(L"wide <\"é\">");
  nvtxRangePop();
  step<<<1, 1>>>();
  nvtxRangeEnd(range);
  cudaProfilerStop();
  step<<<1, 1>>>();
}
