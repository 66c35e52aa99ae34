// Binds texture references as programs did before CUDA 12. It declares what it calls, as those versions did.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct { unsigned x, y, z; } dim3;
typedef struct { int bits[4], kind; } ChannelFormat;
typedef struct { int normalized, filter, address_modes[3]; ChannelFormat format; int rest[21]; } TextureReference;

void** __cudaRegisterFatBinary(void* wrapper);
void __cudaRegisterFunction(void** binary, const void* stub, const char*, const char* name, int, void*, void*, void*,
                            void*, void*);
void __cudaRegisterTexture(void** binary, TextureReference*, void*, const char* name, int dimensions, int reads, int);
int cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, void* stream);
int cudaMalloc(void* pointer, size_t bytes);
int cudaMallocArray(void** array, ChannelFormat*, size_t width, size_t height, unsigned flags);
int cudaMemcpy(void* to, const void* from, size_t bytes, int kind);
int cudaMemcpyToArray(void* array, size_t x, size_t y, const void* from, size_t bytes, int kind);
int cudaBindTexture(size_t* offset, TextureReference*, const void* address, ChannelFormat*, size_t bytes);
int cudaBindTexture2D(size_t* offset, TextureReference*, const void* address, ChannelFormat*, size_t width,
                      size_t height, size_t pitch);
int cudaBindTextureToArray(TextureReference*, void* array, ChannelFormat*);
int cudaGetTextureAlignmentOffset(size_t* offset, TextureReference*);
int cudaUnbindTexture(TextureReference*);

#define PTX                                                                                              \
  ".version 3.1\n.target sm_20\n.address_size 64\n.global .texref line; .global .texref image;\n"        \
  ".entry sample(.param .u64 out) {\n.reg .u64 %p; .reg .f32 %a<4>, %b<4>; ld.param.u64 %p, [out];\n"    \
  "tex.1d.v4.f32.s32 {%a0, %a1, %a2, %a3}, [line, {3}];\n"                                               \
  "tex.2d.v4.f32.f32 {%b0, %b1, %b2, %b3}, [image, {1.25, 1.5}];\nst.global.v2.f32 [%p], {%a0, %b0};\n}\n"

// The fat binary's header, and that of its one entry: PTX 3.1 for sm_20.
static const struct {
  uint32_t headers[20];
  char ptx[512];
} kFatBinary = {{0xba55ed50, 0x100001, 64 + 512, 0, 0x1010001, 64, 512, 0, 0, 0, 0x30001, 20, 0, 0, 0x11}, PTX};

static struct {
  uint32_t magic, version;
  const void *binary, *unused;
} wrapper = {0x466243b1, 1, &kFatBinary, NULL};

static ChannelFormat floats = {{32}, 2};
static TextureReference line, image, unregistered;
static float* out;

static void sample(const char* label) {
  float results[2];
  void* arguments[] = {&out};
  cudaLaunchKernel((const void*)sample, (dim3){1, 1, 1}, (dim3){1, 1, 1}, arguments, 0, NULL);
  cudaMemcpy(results, out, sizeof results, 2);
  printf("%s: %g %g\n", label, results[0], results[1]);
}

int main(void) {
  void** binary = __cudaRegisterFatBinary(&wrapper);
  __cudaRegisterFunction(binary, (const void*)sample, "sample", "sample", -1, NULL, NULL, NULL, NULL, NULL);
  __cudaRegisterTexture(binary, &line, NULL, "line", 1, 0, 0);
  __cudaRegisterTexture(binary, &image, NULL, "image", 2, 0, 0);

  float ramp[16], *memory;
  void* array;
  size_t offset;
  for (int i = 0; i < 16; ++i) ramp[i] = i;
  cudaMalloc(&out, 2 * sizeof(float));
  cudaMalloc(&memory, sizeof ramp);
  cudaMemcpy(memory, ramp, sizeof ramp, 1);
  cudaMallocArray(&array, &floats, 4, 4, 0);
  cudaMemcpyToArray(array, 0, 0, ramp, sizeof ramp, 1);

  cudaBindTexture(NULL, &line, memory, &floats, UINT32_MAX);
  cudaBindTextureToArray(&image, array, &floats);
  sample("array");
  image.filter = 1;
  sample("filtered without binding again");
  cudaBindTexture2D(NULL, &image, memory, &floats, 8, 2, 32);
  sample("pitched");
  cudaBindTexture(&offset, &line, memory + 2, &floats, 8);
  printf("offset %zu, unasked %d\n", offset, cudaBindTexture(NULL, &line, memory + 2, &floats, 8));
  cudaUnbindTexture(&line);
  printf("unbound %d, unregistered %d\n", cudaGetTextureAlignmentOffset(&offset, &line),
         cudaBindTextureToArray(&unregistered, array, &floats));
}
