// `repeat launch|allocate|pool|copy COUNT` makes one call over and over. It prints the time that each took, and the
// process's memory after the first tenth and at the end.
#include <chrono>
#include <fstream>
#include <string>

#include "api.h"

__global__ void nothing() {}

double resident_mib() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / 1048576.0;
}

int main(int, char** argv) {
  const std::string what = argv[1];
  const long count = std::atol(argv[2]);
  char *device = device_zeros<char>(), byte = 0;
  double early_mib = 0;
  const auto start = std::chrono::steady_clock::now();
  for (long i = 0; i < count; ++i) {
    void* memory;
    const size_t bytes = 256 << i % 5;
    if (what == "launch") nothing<<<1, 1>>>();
    if (what == "allocate") MUST(cudaMalloc(&memory, bytes)), MUST(cudaFree(memory));
    if (what == "pool") MUST(cudaMallocAsync(&memory, bytes, 0)), MUST(cudaFreeAsync(memory, 0));
    if (what == "copy") MUST(cudaMemcpy(device, &byte, 1, cudaMemcpyHostToDevice));
    if (i == count / 10) early_mib = resident_mib();
  }
  MUST(cudaDeviceSynchronize());
  const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%.2f us each; %.1f MiB after a tenth, %.1f MiB at the end\n", elapsed.count() / count, early_mib,
              resident_mib());
}
