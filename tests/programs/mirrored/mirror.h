// Compares what the device computes with what the host does.
#pragma once

#include <cmath>

#include "../simt/simt.h"

inline int failures = 0;

// Prints "name: ok", or the first element that is further from expected(index) than a relative `tolerance`.
template <class T, class Expected>
void expect(const char* name, const std::vector<T>& values, Expected expected, double tolerance = 0) {
  for (u32 i = 0; i < values.size(); ++i) {
    const T want = T(expected(i));
    if (values[i] == want || std::fabs(double(values[i]) - double(want)) < tolerance * (1 + std::fabs(double(want)))) continue;
    std::printf("%s: element %u is %.17g, not %.17g\n", name, i, double(values[i]), double(want));
    ++failures;
    return;
  }
  std::printf("%s: ok\n", name);
}
template <class T, class Expected>
void expect(const char* name, const DeviceArray<T>& values, Expected expected, double tolerance = 0) {
  expect(name, values.to_host(), expected, tolerance);
}

template <class T, class Function>
__global__ void tabulate(T* out, Function function) {
  out[thread_index()] = function(thread_index());
}

// Checks device(thread) against host(thread) in one block of 128 threads.
template <class T, class Device, class Host>
void mirror(const char* name, Device device, Host host, double tolerance = 0) {
  DeviceArray<T> out(128);
  tabulate<<<1, 128>>>(out.data(), device);
  expect(name, out, host, tolerance);
}

// In both expressions, `t` is the thread.
#define MIRROR(T, device, host, ...) \
  mirror<T>(#device, [=] __device__(u32 t) { return T(device); }, [&](u32 t) { return host; }, ##__VA_ARGS__)
