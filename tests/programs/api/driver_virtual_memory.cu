// nvcc: -lcuda
// Virtual memory management, and streams that wait for a word of memory.
#include "api.h"

void mappings() {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  size_t page = 0;
  show("granularity", cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM), page);
  CUmemGenericAllocationHandle first, second, retained;
  CUdeviceptr base;
  show("odd size", cuMemCreate(&first, 4096, &properties, 0));
  MUST(cuMemCreate(&first, page, &properties, 0));
  MUST(cuMemCreate(&second, page, &properties, 0));
  MUST(cuMemAddressReserve(&base, 3 * page, 0, 0, 0));
  MUST(cuMemMap(base, page, 0, first, 0));
  MUST(cuMemMap(base + page, page, 0, second, 0));
  MUST(cuMemMap(base + 2 * page, page, 0, first, 0));
  show("mapped twice", cuMemMap(base, page, 0, second, 0));
  unsigned long long flags = 9;
  show("access at first", cuMemGetAccess(&flags, &properties.location, base), flags);
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  MUST(cuMemSetAccess(base, 3 * page, &access, 1));
  show("access", cuMemGetAccess(&flags, &properties.location, base + page), flags);
  MUST(cuMemRelease(second));
  MUST(cuMemsetD32(base + page - 8, 3, 4));
  append_digit<<<1, 1>>>(reinterpret_cast<int*>(base + 3 * page - 4), 7);
  show("across two mappings, and through an alias", download<int>(base + page - 8, 4));
  show("handle from an address", cuMemRetainAllocationHandle(&retained, reinterpret_cast<void*>(base)));
  show("cuMemFree of it", cuMemFree(base));
  show("free the addresses while mapped", cuMemAddressFree(base, 3 * page));
  show("unmap", cuMemUnmap(base, 3 * page));
  show("free the addresses", cuMemAddressFree(base, 3 * page));
}

void waits() {
  preload(append_digit<int>);
  CUstream first = new_stream(cudaStreamNonBlocking), second = new_stream(cudaStreamNonBlocking);
  int* log = mapped_zeros<int>(2);
  const CUdeviceptr flag = driver_zeros(8);
  MUST(cuStreamWaitValue32(first, flag, 5, CU_STREAM_WAIT_VALUE_GEQ));
  append_digit<<<1, 1, 0, first>>>(log, 2);
  MUST(cuStreamWriteValue32(second, flag, 4, 0));
  append_digit<<<1, 1, 0, second>>>(log, 1);
  MUST(cuStreamSynchronize(second));
  show("held by a value", cuStreamQuery(first));
  MUST(cuStreamWriteValue32(second, flag, 6, 0));
  MUST(cuStreamSynchronize(first));
  show("released by another stream", log[0]);

  MUST(cuStreamWaitValue32(first, reinterpret_cast<CUdeviceptr>(log + 1), 1, CU_STREAM_WAIT_VALUE_EQ));
  append_digit<<<1, 1, 0, first>>>(log, 3);
  show("held by a value on the host", cuStreamQuery(first));
  *static_cast<volatile int*>(log + 1) = 1;
  MUST(cuStreamSynchronize(first));
  show("released by the host", log[0]);
}

int main() {
  use_primary_context();
  mappings();
  waits();
}
