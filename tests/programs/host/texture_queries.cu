// nvcc: -Wno-deprecated-declarations
// Queries of textures and surfaces, formatted and reducing surface stores, views, and copies that wrap.
#include "api.h"

#define QUERY(instruction) asm volatile(instruction ".b32 %0, [%1];" : "=r"(*out++) : "l"(object))

__global__ void query_texture(cudaTextureObject_t object, int* out) {
  QUERY("txq.width");
  QUERY("txq.height");
  QUERY("txq.depth");
  QUERY("txq.array_size");
  QUERY("txq.num_mipmap_levels");
  QUERY("txq.num_samples");
  asm volatile("txq.level.width.b32 %0, [%1], 1;" : "=r"(*out++) : "l"(object));
  asm volatile("txq.level.depth.b32 %0, [%1], 1;" : "=r"(*out++) : "l"(object));
}

__global__ void query_surface(cudaSurfaceObject_t object, int* out) {
  QUERY("suq.width");
  QUERY("suq.height");
  QUERY("suq.depth");
  QUERY("suq.array_size");
}

__global__ void store_formatted(cudaSurfaceObject_t surface, uint4 value) {
  asm volatile("sust.p.2d.v4.b32.trap [%0, {1, 0}], {%1, %2, %3, %4}; sust.p.2d.b32.trap [%0, {0, 1}], {%2};"
               ::"l"(surface), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w));
}

__global__ void reduce(cudaSurfaceObject_t surface) {
  asm volatile("sured.b.add.2d.u32.trap [%0, {0, 0}], %1; sured.b.min.2d.s32.trap [%0, {4, 0}], %1;"
               "sured.b.max.2d.u32.clamp [%0, {400, 0}], %1; sured.b.or.2d.b32.zero [%0, {0, 9}], %1;"
               "sured.p.add.2d.b32.trap [%0, {1, 1}], %1; sured.p.min.2d.b32.trap [%0, {2, 1}], %1;"
               ::"l"(surface), "r"(int(threadIdx.x) - 5));
}

__global__ void read_across(cudaSurfaceObject_t surface, int* out) {
  out[0] = surf2Dread<unsigned char>(surface, 5, 0);
  out[1] = surf2Dread<unsigned char>(surface, 99, 0, cudaBoundaryModeClamp);
  const int2 inside = surf2Dread<int2>(surface, 0, 1), astride = surf2Dread<int2>(surface, 8, 0, cudaBoundaryModeZero),
             clamped = surf2Dread<int2>(surface, 80, 0, cudaBoundaryModeClamp);
  out[2] = inside.y, out[3] = astride.x, out[4] = astride.y, out[5] = clamped.x, out[6] = clamped.y;
}

__global__ void read_misaligned(cudaSurfaceObject_t surface, int* out) { *out = surf2Dread<int>(surface, 2, 0); }

__global__ void sample_layer(cudaTextureObject_t texture, const int* layer, float* out) {
  out[threadIdx.x] = tex2DLayered<float>(texture, 0.5f, 0.5f, layer[threadIdx.x]);
}

__global__ void sample_corner(cudaTextureObject_t texture, int* out) {
  *reinterpret_cast<int4*>(out) = tex2D<int4>(texture, 0.5f, 0.5f);
}

template <class Handle>
std::vector<int> ask(void (*kernel)(Handle, int*), Handle object, size_t count) {
  int* out = device_zeros<int>(count);
  kernel<<<1, 1>>>(object, out);
  return download(out, count);
}

template <class Texel>
void show_formatted(const char* label, uint4 value, cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>()) {
  cudaArray_t array;
  MUST(cudaMallocArray(&array, &format, 2, 2, cudaArraySurfaceLoadStore));
  std::vector<unsigned> words(sizeof(Texel), 0x11111111);
  MUST(cudaMemcpy2DToArray(array, 0, 0, words.data(), 2 * sizeof(Texel), 2 * sizeof(Texel), 2, cudaMemcpyHostToDevice));
  store_formatted<<<1, 1>>>(new_surface(array), value);
  MUST(cudaMemcpy2DFromArray(words.data(), 2 * sizeof(Texel), array, 0, 0, 2 * sizeof(Texel), 2,
      cudaMemcpyDeviceToHost));
  show(label, words);
}

int main() {
  const unsigned writable = cudaArraySurfaceLoadStore;
  const struct { const char* name; cudaExtent extent; unsigned flags; } shapes[] = {
      {"3D", {6, 4, 8}}, {"2D layered", {6, 4, 3}, cudaArrayLayered},
      {"cubemaps", {4, 4, 12}, cudaArrayCubemap | cudaArrayLayered}};
  for (const auto& shape : shapes) {
    cudaArray_t array = new_array(ramp<float>(192), shape.extent, shape.flags | writable);
    show(shape.name, ask(query_texture, new_texture(resource_of(array), sampler()), 8), "surface",
         ask(query_surface, new_surface(array), 4));
  }
  const auto real = cudaCreateChannelDesc<float>();
  cudaResourceDesc pyramid = {cudaResourceTypeMipmappedArray};
  MUST(cudaMallocMipmappedArray(&pyramid.res.mipmap.mipmap, &real, {12, 4, 8}, 3));
  show("mipmapped", ask(query_texture, new_texture(pyramid, sampler()), 8));

  const cudaResourceDesc layers = resource_of(new_array(ramp<float>(20), {2, 2, 5}, cudaArrayLayered));
  const std::vector<int> indices = {-1, 0, 1, 9, 65537};
  show("layers", sample(sample_layer, new_texture(layers, sampler()), indices));
  cudaResourceViewDesc view = {cudaResViewFormatFloat1, 2, 2, 5, 0, 0, 2, 3};
  cudaTextureDesc description = sampler();
  cudaTextureObject_t texture;
  if (!cudaCreateTextureObject(&texture, &layers, &description, &view)) show("view of layers",
      sample(sample_layer, texture, indices));
  const cudaResourceDesc words = resource_of(new_array<unsigned>({0x04030201, 0, 0, 0}, {2, 2}));
  view = {cudaResViewFormatUnsignedChar4, 2, 2};
  if (!cudaCreateTextureObject(&texture, &words, &description, &view)) show("view of bytes", ask(sample_corner,
      texture, 4));
  show("missing channels", ask(sample_corner, new_texture(words, sampler()), 4));
  const cudaChannelFormatDesc unorm = cudaCreateChannelDesc<cudaChannelFormatKindUnsignedNormalized8X4>();
  cudaArray_t array;
  show("normalized format", cudaMallocArray(&array, &unorm, 2, 2));
  fill_array<unsigned>(array, {0xff803300, 0, 0, 0}, {2, 2});
  for (auto read : {cudaReadModeElementType, cudaReadModeNormalizedFloat}) {
    const cudaResourceDesc resource = resource_of(array);
    description.readMode = read;
    const cudaError_t status = cudaCreateTextureObject(&texture, &resource, &description, nullptr);
    show("read as", read, status, status ? std::vector<int>() : ask(sample_corner, texture, 4));
  }
  cudaGetLastError();

  show_formatted<uchar4>("formatted uchar4", {7, 300, 0x3f000000, 0xfffffffe});
  show_formatted<short2>("formatted short2", {0xfffffffe, 70000, 1, 2});
  show_formatted<float2>("formatted float2", {0x3f000000, 5, 1, 2});
  show_formatted<ushort2>("formatted half2", {0x3f801fff, 0x50000000, 1, 2}, cudaCreateChannelDescHalf2());
  cudaArray_t plane = new_array(ramp<int>(6, 0x100, 0x101), {3, 2}, writable);
  show("read across texels", ask(read_across, new_surface(plane), 7));
  reduce<<<1, 32>>>(new_surface(plane));
  int texels[6];
  MUST(cudaMemcpy2DFromArray(texels, 12, plane, 0, 0, 12, 2, cudaMemcpyDeviceToHost));
  show("reduced", texels);
  MUST(cudaMemcpyToArray(plane, 4, 0, ramp<int>(4, 7).data(), 16, cudaMemcpyHostToDevice));
  MUST(cudaMemcpyFromArray(texels, plane, 0, 0, 24, cudaMemcpyDeviceToHost));
  show("copied across rows", texels);
  read_misaligned<<<1, 1>>>(new_surface(plane), device_zeros<int>());
  show("misaligned", cudaDeviceSynchronize());
}
