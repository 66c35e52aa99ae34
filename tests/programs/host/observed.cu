// Once the host has seen that work has run, with no call, a query must not say that it hasn't.
#include "api.h"

__global__ void linger() { for (int i = 0; i < 100; ++i) __nanosleep(1000); }
__global__ void raise_flag(volatile int* flag) { *flag = 1; }

int main() {
  cudaEvent_t event = new_event();
  volatile int* flag = mapped_zeros<int>();
  linger<<<1, 1>>>();
  MUST(cudaEventRecord(event));
  raise_flag<<<1, 1>>>(flag);
  while (*flag == 0) sched_yield();
  show("query", cudaEventQuery(event));
}
