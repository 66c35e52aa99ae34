// Times, in microseconds, a kernel and a copy alone and then together. The host pauses for as many milliseconds as its
// argument says between calls, which must change nothing.
#include "api.h"

constexpr size_t kBytes = 2 << 20;

__global__ void linger() { for (int i = 0; i < 40; ++i) __nanosleep(1000); }

int main(int, char** argv) {
  const auto pause = [&] { usleep(1000 * std::atoi(argv[1])); };
  cudaStream_t first = new_stream(), second = new_stream();
  cudaEvent_t start = new_event(), stop = new_event();
  char *device = device_zeros<char>(kBytes), *pinned = mapped_zeros<char>(kBytes);
  for (int parts : {1, 2, 3}) {
    MUST(cudaEventRecord(start));
    if (parts & 1) linger<<<1, 1, 0, first>>>();
    if (parts == 1) pause();
    if (parts & 2) MUST(cudaMemcpyAsync(device, pinned, kBytes, cudaMemcpyHostToDevice, second));
    MUST(cudaEventRecord(stop));
    if (parts == 2) pause();
    while (cudaEventQuery(stop) == cudaErrorNotReady) {}
    float milliseconds = 0;
    MUST(cudaEventElapsedTime(&milliseconds, start, stop));
    std::printf("%.3f\n", milliseconds * 1000);
  }
}
