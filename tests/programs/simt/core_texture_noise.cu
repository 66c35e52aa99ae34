// Textures of random texels at random coordinates: the last bit of filtering in every format, shape and mode.
#include <string>

#include "api.h"
#include "simt.h"

constexpr u32 kSamples = 1024;

enum Fetch {
  k1D, k2D, k3D, kLevel, kCube, kGather, kLevel3D, kCubeLevel, kInteger, kOffset, kHalf, kCompare, kIndex, kGatherCube
};

// Coordinates are multiples of 2^-16 in [0, 1), stretched to [low, high).
__global__ void sample_noise(float4* out, cudaTextureObject_t t, Fetch fetch, float low, float high) {
  const u32 i = thread_index();
  const auto unit = [&](u32 n) { return (mix(i * 16 + n) >> 16) / 65536.f; };
  const auto at = [&](u32 n) { return fmaf(unit(n), high - low, low); };
  const float x = at(0), y = at(1), z = at(2), level = fmaf(unit(3), 5, -0.5f);
  float4 r = {};
#define RESULTS "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w)
  switch (fetch) {
    case k1D: r = tex1D<float4>(t, x); break;
    case k2D: r = tex2D<float4>(t, x, y); break;
    case k3D: r = tex3D<float4>(t, x, y, z); break;
    case kLevel: r = tex2DLod<float4>(t, x, y, level); break;
    case kCube: r = texCubemap<float4>(t, x, y, z); break;
    case kGather: r = tex2Dgather<float4>(t, x, y, 0); break;
    case kLevel3D: r = tex3DLod<float4>(t, x, y, z, level); break;
    case kCubeLevel: r = texCubemapLod<float4>(t, x, y, z, level); break;
    case kIndex: r = tex1Dfetch<float4>(t, int(x)); break;
    case kInteger:
      asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];" : RESULTS : "l"(t), "r"(int(x)), "r"(int(y)));
      break;
    case kOffset:
      asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], {%7, %8};"
          : RESULTS : "l"(t), "f"(x), "f"(y), "r"(int(i % 16) - 8), "r"(int(i / 16 % 3) - 1));
      break;
    case kHalf: asm("tex.2d.v2.f16x2.f32 {%0, %1}, [%2, {%3, %4}];"
                    : "=r"(reinterpret_cast<u32&>(r.x)), "=r"(reinterpret_cast<u32&>(r.y)) : "l"(t), "f"(x), "f"(y));
      break;
    case kCompare:
      asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], %7;" : RESULTS : "l"(t), "f"(x), "f"(y), "f"(unit(3)));
      break;
    case kGatherCube:
      asm("tld4.r.cube.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6, %7, %7}];" : RESULTS : "l"(t), "f"(x),
          "f"(y), "f"(z));
      break;
  }
  out[i] = r;
}

using Words = u32 (*)(u32);
u32 bits_of(float value) { return reinterpret_cast<u32&>(value); }
u32 any_bits(u32 i) { return mix(i); }
u32 one_binade(u32 i) { return 0x3f800000 | mix(i) >> 9; }
u32 positive(u32 i) { return bits_of((mix(i) >> 8) / 16777216.f); }
u32 floats(u32 i) { return 0x3c000000 | mix(i) & 0x87ffffff; }
u32 halves(u32 i) { return 0x20002000 | mix(i) & 0x9fff9fff; }
u32 specials(u32 i) {
  return i % 11 == 0 ? 0x7f800000 | mix(i) & 0x80000001 : mix(i) & (i % 3 ? 0x81ffffff : 0x80000000);
}
u32 counting(u32 i) { return bits_of(i / 4); }
u32 bytes_in_order(u32 i) { return i * 0x01010101; }
// Each level holds its own number.
u32 level_number(u32 i) { return bits_of(i >> 16); }

constexpr cudaChannelFormatDesc channels(int bits, cudaChannelFormatKind kind) {
  return {bits, bits, bits, bits, kind};
}
constexpr auto kF32 = channels(32, cudaChannelFormatKindFloat), kF16 = channels(16, cudaChannelFormatKindFloat),
               kU8 = channels(8, cudaChannelFormatKindUnsigned), kS8 = channels(8, cudaChannelFormatKindSigned),
               kU16 = channels(16, cudaChannelFormatKindUnsigned), kS16 = channels(16, cudaChannelFormatKindSigned);

// Word i of level n is words(65536 n + i).
cudaResourceDesc image(cudaChannelFormatDesc format, cudaExtent size, Words words, u32 levels = 1, u32 flags = 0) {
  cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
  cudaArray_t array;
  if (levels > 1) MUST(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, size, levels, flags));
  else MUST(cudaMalloc3DArray(&array, &format, size, flags));
  for (u32 level = 0; level < levels; ++level) {
    if (levels > 1) MUST(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    MUST(cudaArrayGetInfo(nullptr, &size, nullptr, array));
    const size_t rows = size.height ? size.height : 1, slices = size.depth ? size.depth : 1;
    const size_t pitch = size.width * (format.x + format.y + format.z + format.w) / 8;
    std::vector<u32> data((pitch * rows * slices + 3) / 4);
    for (u32 i = 0; i < data.size(); ++i) data[i] = words(level << 16 | i);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {data.data(), pitch, size.width, rows};
    copy.dstArray = array;
    copy.extent = {size.width, rows, slices};
    copy.kind = cudaMemcpyHostToDevice;
    MUST(cudaMemcpy3D(&copy));
  }
  return levels > 1 ? resource : resource_of(array);
}

void run(const std::string& name, cudaResourceDesc resource, cudaTextureDesc description, Fetch fetch,
    float low, float high) {
  DeviceArray<u32> out(4 * kSamples);
  sample_noise<<<kSamples / 256, 256>>>(reinterpret_cast<float4*>(out.data()), new_texture(resource,
      description), fetch,
                                        low, high);
  report(name.c_str(), out);
}

int main() {
  const cudaTextureDesc point = sampler(), linear = sampler(cudaFilterModeLinear);
  cudaTextureDesc fractions = linear;
  fractions.readMode = cudaReadModeNormalizedFloat;
  run("f32_1d_one_binade", image(kF32, {16}, one_binade), linear, k1D, 0, 16);
  run("f32_1d", image(kF32, {16}, floats), linear, k1D, 0, 16);
  run("f32_2d_positive", image(kF32, {16, 16}, positive), linear, k2D, 0, 16);
  run("f32_2d", image(kF32, {16, 16}, floats), linear, k2D, 0, 16);
  run("f32_2d_one_channel", image(cudaCreateChannelDesc<float>(), {16, 16}, floats), linear, k2D, 0, 16);
  run("f32_2d_specials", image(kF32, {16, 16}, specials), linear, k2D, -8, 24);
  run("f32_2d_specials_point", image(kF32, {16, 16}, specials), point, k2D, 0, 16);
  run("f32_3d", image(kF32, {8, 8, 8}, floats), linear, k3D, 0, 8);
  run("f16_2d", image(kF16, {16, 16}, halves), linear, k2D, 0, 16);
  run("f16_2d_any_bits", image(kF16, {16, 16}, any_bits), linear, k2D, 0, 16);
  run("f16_2d_any_bits_point", image(kF16, {16, 16}, any_bits), point, k2D, 0, 16);
  run("f16_3d", image(kF16, {8, 8, 8}, halves), linear, k3D, 0, 8);
  run("u8_2d", image(kU8, {16, 16}, any_bits), fractions, k2D, 0, 16);
  run("s8_2d", image(kS8, {16, 16}, any_bits), fractions, k2D, -4, 20);
  run("u16_2d", image(kU16, {16, 16}, any_bits), fractions, k2D, 0, 16);
  run("s16_2d", image(kS16, {16, 16}, any_bits), fractions, k2D, 0, 16);
  run("u8_3d", image(kU8, {8, 8, 8}, any_bits), fractions, k3D, 0, 8);
  cudaTextureDesc srgb = fractions;
  srgb.filterMode = cudaFilterModePoint;
  srgb.sRGB = 1;
  run("srgb", image(kU8, {16, 16}, bytes_in_order), srgb, k2D, 0, 16);
  run("srgb_two_channels", image(cudaCreateChannelDesc<uchar2>(), {16, 16}, any_bits), srgb, k2D, 0, 16);

  const cudaResourceDesc plane = image(kF32, {13, 7}, counting, 1, cudaArrayTextureGather);
  for (auto mode : {cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder}) {
    const std::string suffix = "_mode_" + std::to_string(mode);
    cudaTextureDesc description = sampler(cudaFilterModePoint, mode, kNormalizedCoordinates);
    description.borderColor[0] = 0.3f, description.borderColor[1] = -7, description.borderColor[3] = 2;
    run("point" + suffix, plane, description, k2D, -2.3f, 3.1f);
    run("offset" + suffix, plane, description, kOffset, -1, 2);
    run("integer" + suffix, plane, description, kInteger, -3, 16);
    run("gather" + suffix, plane, description, kGather, -1, 2);
    description.filterMode = cudaFilterModeLinear;
    run("linear" + suffix, plane, description, k2D, -2.3f, 3.1f);
    run("wide" + suffix, image(kF32, {16001}, counting), description, k1D, -1.1f, 1.9f);
    run("1d_as_2d" + suffix, image(kF32, {9}, counting), description, k2D, -1, 2);
    run("2d_as_1d" + suffix, plane, description, k1D, -1, 2);
  }
  cudaTextureDesc border = sampler(cudaFilterModePoint, cudaAddressModeBorder);
  border.borderColor[0] = 0.3f, border.borderColor[1] = -7, border.borderColor[2] = 300, border.borderColor[3] = 2;
  run("border_u8", image(kU8, {4, 4}, any_bits), border, k2D, -1, 5);
  run("border_s16", image(kS16, {4, 4}, any_bits), border, k2D, -1, 5);
  run("border_f16", image(kF16, {4, 4}, halves), border, k2D, -1, 5);
  run("border_one_channel", image(cudaCreateChannelDesc<float>(), {4, 4}, floats), border, k2D, -1, 5);
  border.readMode = cudaReadModeNormalizedFloat;
  run("border_u8_fractions", image(kU8, {4, 4}, any_bits), border, k2D, -1, 5);
  run("border_s8_fractions", image(kS8, {4, 4}, any_bits), border, k2D, -1, 5);
  border.filterMode = cudaFilterModeLinear;
  run("border_u8_filtered", image(kU8, {4, 4}, any_bits), border, k2D, -1, 5);
  run("integer_linear", plane, linear, kInteger, -3, 16);
  run("offset_linear", plane, linear, kOffset, -3, 16);
  run("half_result", image(kF32, {16, 16}, floats), linear, kHalf, 0, 16);
  run("compare", image(kF32, {16, 16}, positive), linear, kCompare, 0, 16);
  cudaResourceDesc buffer = {cudaResourceTypeLinear};
  buffer.res.linear = {upload(ramp<float>(64, 1)), kF32, 256};
  run("buffer_by_float", buffer, point, k1D, -2, 18);
  run("buffer_normalized", buffer, sampler(cudaFilterModeLinear, cudaAddressModeWrap, kNormalizedCoordinates),
      kIndex, -2, 18);

  cudaTextureDesc mip = sampler(cudaFilterModeLinear, cudaAddressModeClamp, kNormalizedCoordinates);
  mip.maxMipmapLevelClamp = 9;
  run("cube", image(kF32, {5, 5, 6}, counting, 1, cudaArrayCubemap), mip, kCube, -1, 1);
  run("cube_gather", image(kF32, {5, 5, 6}, counting, 1, cudaArrayCubemap), mip, kGatherCube, -1, 1);
  mip.addressMode[0] = mip.addressMode[1] = cudaAddressModeWrap;
  run("cube_wrap", image(kF32, {5, 5, 6}, counting, 1, cudaArrayCubemap), mip, kCube, -1, 1);
  mip.addressMode[0] = mip.addressMode[1] = cudaAddressModeClamp;
  mip.seamlessCubemap = 1;
  run("cube_seamless", image(kF32, {3, 3, 6}, counting, 1, cudaArrayCubemap), mip, kCube, -1, 1);
  mip.seamlessCubemap = 0;
  run("nearest_level", image(kF32, {21, 13}, floats, 5), mip, kLevel, 0, 1);
  mip.mipmapFilterMode = cudaFilterModeLinear;
  run("trilinear", image(kF32, {16, 16}, floats, 5), mip, kLevel, 0, 1);
  run("trilinear_counting", image(kF32, {16, 16}, counting, 5), mip, kLevel, 0, 1);
  run("level_weights", image(kF32, {16, 16}, level_number, 5), mip, kLevel, 0, 1);
  run("trilinear_3d", image(kF32, {8, 8, 8}, counting, 4), mip, kLevel3D, 0, 1);
  run("cube_levels", image(kF32, {8, 8, 6}, counting, 4, cudaArrayCubemap), mip, kCubeLevel, -1, 1);
  mip.mipmapLevelBias = 0.7f;
  run("bias_with_no_level", image(kF32, {16, 16}, level_number, 5), mip, k2D, 0, 1);
  run("bias", image(kF32, {16, 16}, level_number, 5), mip, kLevel, 0, 1);
  mip.mipmapLevelBias = 0;
  mip.normalizedCoords = 0;
  run("levels_in_texels", image(kF32, {16, 16}, counting, 5), mip, kLevel, 0, 2);
  mip.normalizedCoords = 1;
  mip.readMode = cudaReadModeNormalizedFloat;
  run("trilinear_u8", image(kU8, {16, 16}, any_bits, 5), mip, kLevel, 0, 1);
}
