// The C++ of language.h, as nvcc builds it.
#include "language.h"
#include "mirror.h"

__global__ void run_cases(u32* out) { language::all_cases(thread_index(), out + thread_index() * language::kCases); }

int main() {
  constexpr u32 kThreads = 150;
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
  DeviceArray<u32> out(kThreads * language::kCases);
  run_cases<<<2, kThreads / 2>>>(out);
  const std::vector<u32> words = out.to_host();
  for (int index = 0; index < language::kCases; ++index) {
    std::vector<u32> column;
    for (u32 thread = 0; thread < kThreads; ++thread) column.push_back(words[thread * language::kCases + index]);
    expect(language::kNames[index], column, [&](u32 thread) {
      u32 row[language::kCases];
      language::all_cases(thread, row);
      return row[index];
    });
  }
  return failures;
}
