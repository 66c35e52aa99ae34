// nvcc: -ldl
// Kernels read and write OpenGL buffers, in a context of Mesa's with no display. It declares what it calls, so that
// it needs no OpenGL headers.
#include <dlfcn.h>

#include "api.h"

extern "C" {
cudaError_t cudaGraphicsGLRegisterBuffer(cudaGraphicsResource**, unsigned buffer, unsigned flags);
cudaError_t cudaGLRegisterBufferObject(unsigned buffer);
cudaError_t cudaGLMapBufferObject(void** address, unsigned buffer);
cudaError_t cudaGLUnmapBufferObject(unsigned buffer);
cudaError_t cudaGLUnregisterBufferObject(unsigned buffer);
}

constexpr unsigned kSurfaceless = 0x31dd, kOpenGlApi = 0x30a2, kArrayBuffer = 0x8892, kCopyReadBuffer = 0x8f36;
constexpr size_t kCount = 4, kBytes = kCount * sizeof(int);

template <class Result = void, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  static const auto find = (void* (*)(const char*))dlsym(dlopen("libEGL.so.1", RTLD_NOW), "eglGetProcAddress");
  return reinterpret_cast<Result (*)(Arguments...)>(find(name))(arguments...);
}

void make_context() {
  void* display = call<void*>("eglGetPlatformDisplay", kSurfaceless, nullptr, nullptr);
  call("eglInitialize", display, nullptr, nullptr);
  call("eglBindAPI", kOpenGlApi);
  call("eglMakeCurrent", display, nullptr, nullptr, call<void*>("eglCreateContext", display, nullptr, nullptr,
      nullptr));
}

// Its storage is immutable, so OpenGL itself would refuse to overwrite it from the host.
unsigned new_buffer() {
  unsigned buffer;
  call("glGenBuffers", 1, &buffer);
  call("glBindBuffer", kArrayBuffer, buffer);
  call("glBufferStorage", kArrayBuffer, kBytes, ramp<int>(kCount, 1).data(), 0u);
  return buffer;
}

std::vector<int> contents() {
  std::vector<int> values(kCount);
  call("glGetBufferSubData", kArrayBuffer, size_t{0}, kBytes, values.data());
  return values;
}

__global__ void scale(int* values) { values[threadIdx.x] *= 10; }

void scale_mapped(cudaGraphicsResource* resource, cudaStream_t stream) {
  void* address;
  size_t bytes;
  MUST(cudaGraphicsMapResources(1, &resource, stream));
  MUST(cudaGraphicsResourceGetMappedPointer(&address, &bytes, resource));
  scale<<<1, bytes / sizeof(int), 0, stream>>>(static_cast<int*>(address));
  MUST(cudaGraphicsUnmapResources(1, &resource, stream));
}

int main() {
  cudaGraphicsResource* resource;
  show("no context", cudaGraphicsGLRegisterBuffer(&resource, 1, 0));
  make_context();
  const unsigned buffer = new_buffer();
  call("glBindBuffer", kCopyReadBuffer, buffer);
  show("no such buffer", cudaGraphicsGLRegisterBuffer(&resource, buffer + 100, 0));
  MUST(cudaGraphicsGLRegisterBuffer(&resource, buffer, cudaGraphicsRegisterFlagsNone));
  show("not mapped", cudaGraphicsUnmapResources(1, &resource));
  scale_mapped(resource, new_stream());
  show("written", contents());
  MUST(cudaGraphicsResourceSetMapFlags(resource, cudaGraphicsMapFlagsReadOnly));
  scale_mapped(resource, nullptr);
  show("read only", contents());
  MUST(cudaGraphicsUnregisterResource(resource));

  void* address;
  MUST(cudaGLRegisterBufferObject(buffer));
  MUST(cudaGLMapBufferObject(&address, buffer));
  scale<<<1, 2>>>(static_cast<int*>(address));
  MUST(cudaGLUnmapBufferObject(buffer));
  MUST(cudaGLUnregisterBufferObject(buffer));
  show("older calls", contents());

  unsigned bound;
  call("glGetIntegerv", kCopyReadBuffer, &bound);
  show("bindings kept, error", bound == buffer, call<unsigned>("glGetError"));
}
