// nvcc: -Wno-deprecated-declarations
// The arrays, textures and copies that the runtime refuses, and some that it surprisingly accepts.
#include "api.h"

cudaError_t try_array(cudaChannelFormatDesc format, cudaExtent extent, unsigned flags = 0) {
  cudaArray_t array;
  return cudaMalloc3DArray(&array, &format, extent, flags);
}

cudaError_t try_texture(cudaResourceDesc resource, cudaTextureDesc description) {
  cudaTextureObject_t texture;
  return cudaCreateTextureObject(&texture, &resource, &description, nullptr);
}

int main() {
  const auto real = cudaCreateChannelDesc<float>();
  const auto kUnsigned = cudaChannelFormatKindUnsigned;
  show("formats", try_array({8, 8, 8, 0, kUnsigned}, {4}), try_array({8, 16, 0, 0, kUnsigned}, {4}),
       try_array({8, 0, 0, 0, cudaChannelFormatKindFloat}, {4}), try_array({64, 0, 0, 0, kUnsigned}, {4}),
       try_array({8, 0, 0, 0, cudaChannelFormatKindNone}, {4}));
  show("extents", try_array(real, {0}), try_array(real, {4, 0, 4}), try_array(real, {131072}), try_array(real,
      {131073}),
       try_array(real, {4, 65537}), try_array(real, {4, 4, 16385}), try_array(real, {16385, 4, 4}));
  show("flags", try_array(real, {4, 4, 0}, cudaArrayLayered), try_array(real, {4, 4, 2049}, cudaArrayLayered),
       try_array(real, {4, 5, 6}, cudaArrayCubemap), try_array(real, {4, 4, 12}, cudaArrayCubemap),
       try_array(real, {4, 4, 4}, cudaArrayTextureGather), try_array(real, {4, 4}, 0x1000));
  cudaArray_t integers = new_array(ramp<int>(12), {4, 3}), reals = new_array(ramp<float>(12), {4, 3}),
              bytes = new_array(ramp<char>(12), {4, 3});
  const auto fractions = sampler(cudaFilterModePoint, cudaAddressModeClamp, kTexelCoordinates,
      cudaReadModeNormalizedFloat);
  show("samplers", try_texture(resource_of(integers), sampler(cudaFilterModeLinear)),
       try_texture(resource_of(bytes), sampler(cudaFilterModeLinear)), try_texture(resource_of(integers), fractions),
       try_texture(resource_of(reals), fractions), try_texture(resource_of(nullptr), sampler()));
  char* memory = device_zeros<char>(4096);
  const auto over = [&](char* start, size_t size) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {start, real, size};
    return try_texture(resource, sampler());
  };
  show("linear memory", over(memory + 4, 64), over(memory + 32, 64), over(memory + 256, 64), over(memory, 0),
       over(memory, 6), over(memory, 1 << 24), over(nullptr, 64), over(memory, size_t(1) << 34));
  const auto pitched = [&](char* start, size_t width, size_t pitch) {
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {start, real, width, 4, pitch};
    return try_texture(resource, sampler());
  };
  show("pitched memory", pitched(memory + 32, 4, 32), pitched(memory, 9, 32), pitched(memory, 0, 32));
  cudaSurfaceObject_t surface;
  const cudaResourceDesc plain = resource_of(reals);
  show("surface without the flag", cudaCreateSurfaceObject(&surface, &plain));
  show("destroy nothing", cudaDestroyTextureObject(0), cudaDestroySurfaceObject(0), cudaFreeArray(nullptr),
       cudaFreeMipmappedArray(nullptr));
  float host[16];
  show("copies", cudaMemcpy2DFromArray(host, 16, reals, 4, 0, 16, 1, cudaMemcpyDeviceToHost),
       cudaMemcpy2DFromArray(host, 16, reals, 0, 1, 16, 3, cudaMemcpyDeviceToHost),
       cudaMemcpy2DFromArray(host, 8, reals, 0, 0, 16, 2, cudaMemcpyDeviceToHost),
       cudaMemcpy2DFromArray(host, 16, reals, 2, 0, 6, 1, cudaMemcpyDeviceToHost),
       cudaMemcpy2DFromArray(host, 16, reals, 0, 0, 16, 1, cudaMemcpyHostToDevice),
       cudaMemcpyFromArray(host, reals, 8, 1, 28, cudaMemcpyDeviceToHost));
  cudaMipmappedArray_t pyramid;
  cudaArray_t level;
  show("too many levels", cudaMallocMipmappedArray(&pyramid, &real, {8, 2}, 9));
  show("levels 3 4", cudaGetMipmappedArrayLevel(&level, pyramid, 3), cudaGetMipmappedArrayLevel(&level, pyramid, 4));
  show("no levels", cudaMallocMipmappedArray(&pyramid, &real, {8, 2}, 0));
}
