// nvcc: -lcuda -Wno-deprecated-declarations
// What the driver refuses, where it differs from the runtime, and its text for each error.
#include "api.h"

const char kPtx[] = R"ptx(
.version 8.0
.target sm_90
.address_size 64
.visible .global .u32 total;
.visible .entry add(.param .u32 amount) .reqntid 2, 1, 1 {
  .reg .u32 %a;
  ld.param.u32 %a, [amount];
  red.global.add.u32 [total], %a;
  ret;
}
)ptx";

int main() {
  CUcontext context = use_primary_context();
  CUdeviceptr memory = driver_zeros(1024), other;
  std::vector<char> host(2048);
  const auto pageable = reinterpret_cast<CUdeviceptr>(host.data());
  void* pinned;
  size_t size;
  int value;
  show("free of null", cuMemFree(0), cuMemFreeHost(nullptr));
  show("no bytes: pinned, managed, pool", cuMemAllocHost(&pinned, 0), cuMemAllocManaged(&other, 0, 1), cuMemAllocAsync(&other, 0, 0));
  show("pitch with a bad element size", cuMemAllocPitch(&other, &size, 16, 2, 3));
  show("copy too long", cuMemcpyHtoD(memory, host.data(), 1025), cuMemcpyDtoH(host.data(), memory + 1, 1024));
  show("device memory as the host side", cuMemcpyHtoD(memory, reinterpret_cast<void*>(memory + 16), 16));
  show("unified copy between heap buffers", cuMemcpy(pageable, pageable + 16, 16));
  show("range of heap memory", cuMemGetAddressRange(&other, &size, pageable));
  show("attribute of heap memory", cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pageable));
  show("host pointer of device memory", cuPointerGetAttribute(&pinned, CU_POINTER_ATTRIBUTE_HOST_POINTER, memory));
  CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  int answers[] = {9, 9};
  void* places[] = {&answers[0], &answers[1]};
  show("attributes of heap memory", cuPointerGetAttributes(2, wanted, places, pageable), answers);
  MUST(cuMemAllocManaged(&other, 64, CU_MEM_ATTACH_GLOBAL));
  show("attributes of managed memory", cuPointerGetAttributes(2, wanted, places, other), answers);
  MUST(cuMemAllocHost(&pinned, 64));
  show("cuMemFree of pinned memory", cuMemFree(reinterpret_cast<CUdeviceptr>(pinned)));
  show("cuMemFreeHost of managed memory", cuMemFreeHost(reinterpret_cast<void*>(other)));
  show("cuMemFreeAsync of ordinary memory", cuMemFreeAsync(driver_zeros(16), 0));

  show("destroy the primary context", cuCtxDestroy(context));
  show("destroy no context", cuCtxDestroy(nullptr));
  show("push no context", cuCtxPushCurrent(nullptr));
  show("peer of itself", cuCtxEnablePeerAccess(context, 0), cuCtxDisablePeerAccess(context));
  show("unknown limit", cuCtxGetLimit(&size, static_cast<CUlimit>(99)), cuCtxSetLimit(static_cast<CUlimit>(99), 1));
  MUST(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1001));
  show("stack limit is rounded", cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE), size);
  show("huge stack", cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1 << 20));
  show("two ways to schedule", cuCtxSetFlags(3));
  unsigned flags;
  show("flags", cuCtxGetFlags(&flags), flags);
  show("API version", cuCtxGetApiVersion(context, &flags), flags);
  show("destroy the default stream", cuStreamDestroy(0), cuStreamDestroy(CU_STREAM_LEGACY));
  show("null event", cuEventQuery(nullptr), cuEventSynchronize(nullptr), cuEventRecord(nullptr, 0));

  CUmodule module = load_module(kPtx);
  CUfunction add = function_of(module, "add"), none;
  show("null module", cuModuleGetFunction(&none, nullptr, "add"), cuModuleUnload(nullptr));
  show("null image", cuModuleLoadData(&module, nullptr));
  show("empty image", cuModuleLoadData(&module, ""));
  show("null function", launch(nullptr, 2, nullptr, 1));
  show("not the required block", launch(add, 1, nullptr, 1));
  show("max threads with a required block", cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, add), value);
  show("unknown attribute", cuFuncGetAttribute(&value, static_cast<CUfunction_attribute>(99), add));
  show("read-only attribute", cuFuncSetAttribute(add, CU_FUNC_ATTRIBUTE_NUM_REGS, 8));
  show("parameter past the last", cuFuncGetParamInfo(add, 1, &size, &size));
  show("occupancy of no threads", cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 0, 0));
  show("occupancy of too many", cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 1025, 0), value);
  long long buffer[2] = {};
  for (size_t bytes : {2, 16}) {
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    show("argument buffer of", bytes, cuLaunchKernel(add, 1, 1, 1, 2, 1, 1, 0, nullptr, nullptr, extra));
  }
  MUST(cuFuncSetBlockShape(add, 2, 1, 1));
  MUST(cuParamSeti(add, 0, 5));
  MUST(cuParamSetSize(add, 4));
  MUST(cuLaunchGrid(add, 3, 2));
  MUST(cuModuleGetGlobal(&other, nullptr, module, "total"));
  show("cuLaunchGrid", download<int>(other));

  for (int code : {0, 1, 2, 3, 9, 200, 201, 218, 400, 500, 600, 700, 709, 801, 12345}) {
    const char* text = nullptr;
    const CUresult status = cuGetErrorString(static_cast<CUresult>(code), &text);
    show("code", code, status, text ? text : "(null)");
  }
}
