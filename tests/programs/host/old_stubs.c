// Calls the runtime as the stubs of CUDA 5 to 11 did. No such toolkit is needed: this declares what it calls, as
// those versions did. VERSION is the runtime's, as CUDART_VERSION counts.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct { unsigned x, y, z; } dim3;

// The first fields of cudaDeviceProp, in room that the runtime must not overrun.
typedef struct {
  char name[256];
#if VERSION >= 10000
  char uuid[16], luid[8];
  unsigned luidDeviceNodeMask;
#endif
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
  size_t totalConstMem;
  int major, minor;
  size_t textureAlignment, texturePitchAlignment;
  int deviceOverlap, multiProcessorCount;
} Properties;

void** __cudaRegisterFatBinary(void* wrapper);
void __cudaRegisterFunction(void** binary, const void* stub, const char*, const char* name, int, void*, void*, void*,
                            void*, void*);
void __cudaRegisterVar(void** binary, void* shadow, const char*, const char* name, int, int bytes, int, int);
void __cudaUnregisterFatBinary(void** binary);
int cudaConfigureCall(dim3 grid, dim3 block, size_t shared_bytes, void* stream);
int cudaSetupArgument(const void* argument, size_t bytes, size_t offset);
int cudaLaunch(const void* stub);
int cudaMalloc(void* pointer, size_t bytes);
int cudaFree(void* pointer);
int cudaMemcpy(void* to, const void* from, size_t bytes, int kind);
int cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset, int kind);
int cudaThreadSynchronize(void);
int cudaThreadExit(void);
int cudaRuntimeGetVersion(int* version);
int cudaGetDeviceProperties(void* properties, int device);
const char* cudaGetErrorString(int status);

#define PTX                                                                                                     \
  ".version 3.1\n.target sm_20\n.address_size 64\n.global .u32 threads;\n"                                      \
  ".entry store(.param .u8 tag, .param .u64 out) {\n.reg .u64 %p; .reg .u32 %a, %b;\n"                          \
  "ld.param.u8 %a, [tag]; ld.param.u64 %p, [out]; mov.u32 %b, %ntid.x; mad.lo.u32 %a, %a, 100, %b;\n"           \
  "st.global.u32 [%p], %a; red.global.add.u32 [threads], 1; ret;\n}\n"

static const struct {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t entry_bytes;
  uint16_t kind, entry_version;
  uint32_t entry_header_bytes;
  uint64_t payload_bytes;
  uint32_t unused[2];
  uint16_t ptx_minor, ptx_major;
  uint32_t architecture;
  uint64_t no_name, flags, reserved[2];
  char ptx[512];
} kFatBinary = {0xba55ed50, 1, 16, 64 + 512, 1, 0x101, 64, 512, {0}, 1, 3, 20, 0, 0x11, {0}, PTX};

static struct {
  uint32_t magic, version;
  const void *binary, *unused;
} wrapper = {0x466243b1, 1, &kFatBinary, NULL};

static int threads;

static int store(char tag, int* out) {
  cudaSetupArgument(&tag, sizeof tag, 0);
  cudaSetupArgument(&out, sizeof out, 8);
  return cudaLaunch((const void*)store);
}

static void configure(unsigned block) { cudaConfigureCall((dim3){1, 1, 1}, (dim3){block, 1, 1}, 0, NULL); }

// Runs among the arguments of another launch, whose configuration is waiting.
static char inner_launch(int* out) {
  configure(5);
  store(2, out);
  return 1;
}

int main(void) {
  void** binary = __cudaRegisterFatBinary(&wrapper);
  __cudaRegisterFunction(binary, (const void*)store, "store", "store", -1, NULL, NULL, NULL, NULL, NULL);
  __cudaRegisterVar(binary, &threads, "threads", "threads", 0, 4, 0, 0);

  int *out, results[2], version, ran;
  cudaMalloc(&out, sizeof results);
  configure(3);
  store(inner_launch(out + 1), out);
  cudaThreadSynchronize();
  cudaMemcpy(results, out, sizeof results, 2);
  cudaMemcpyFromSymbol(&ran, &threads, sizeof ran, 0, 2);
  printf("outer %d, inner %d, threads %d\n", results[0], results[1], ran);

  const int unconfigured = cudaLaunch((const void*)store), bad_free = cudaFree(out + 1);
  printf("%d %s\n%d %s\n", unconfigured, cudaGetErrorString(unconfigured), bad_free, cudaGetErrorString(bad_free));

  union { Properties fields; char bytes[1024]; } device;
  memset(&device, '#', sizeof device);
  cudaGetDeviceProperties(&device, 0);
  cudaRuntimeGetVersion(&version);
  printf("version %d: sm_%d%d, %d SMs, no overrun: %c\n", version, device.fields.major, device.fields.minor,
         device.fields.multiProcessorCount, device.bytes[SIZE_OF_PROPERTIES]);
  const int status = cudaThreadExit();
  __cudaUnregisterFatBinary(binary);
  return status;
}
