// Calls twice what heddle does not support.
#include "api.h"

int main() {
  cudaIpcMemHandle_t handle;
  int* data = device_zeros<int>();
  show("twice", cudaIpcGetMemHandle(&handle, data), cudaIpcGetMemHandle(&handle, data));
  show("last error", cudaGetLastError());
}
