// Which lane holds which element of a wmma fragment, and how wmma rounds. PTX leaves both open, yet programs rely
// on them.
#include <mma.h>

#include "noise.h"

using namespace nvcuda::wmma;

template <class Fragment, class Stored, class... Layout>
__global__ void show_fragment(u32* words, const Stored* matrix, Layout... layout) {
  Fragment tile;
  load_matrix_sync(tile, matrix, sizeof(Stored) == 1 ? 16 : 32, layout...);
  memcpy(words + sizeof(tile) / 4 * threadIdx.x, &tile, sizeof(tile));
}

// Every element's bits are its index.
template <class Fragment, class Stored, class Bits, class... Layout>
void run_layout(const char* name, Layout... layout) {
  DeviceArray<Bits> matrix(1024, [](u32 i) { return sizeof(Bits) == 1 ? i + i / 256 : i; });
  DeviceArray<u32> words(sizeof(Fragment) / 4 * 32);
  show_fragment<Fragment><<<1, 32>>>(words.data(), reinterpret_cast<Stored*>(matrix.data()), layout...);
  report(name, words);
}

template <int M, int N>
void run_layouts(const char* shape) {
  std::printf("%s\n", shape);
  run_layout<fragment<matrix_a, M, N, 16, half, row_major>, half, u16>("a_f16");
  run_layout<fragment<matrix_b, M, N, 16, half, col_major>, half, u16>("b_f16");
  run_layout<fragment<matrix_a, M, N, 16, __nv_bfloat16, col_major>, __nv_bfloat16, u16>("a_bf16");
  run_layout<fragment<matrix_b, M, N, 16, __nv_bfloat16, row_major>, __nv_bfloat16, u16>("b_bf16");
  run_layout<fragment<matrix_a, M, N, 16, u8, row_major>, u8, u8>("a_u8");
  run_layout<fragment<matrix_b, M, N, 16, u8, col_major>, u8, u8>("b_u8");
  run_layout<fragment<accumulator, M, N, 16, half>, half, u16>("c_f16", mem_row_major);
  run_layout<fragment<accumulator, M, N, 16, float>, float, u32>("c_f32", mem_row_major);
  run_layout<fragment<accumulator, M, N, 16, int>, int, u32>("c_s32", mem_row_major);
}

template <int M, int N, int K, class Element, class Stored, class Addend, class Sum>
__global__ void multiply(u32* d, const u32* a, const u32* c) {
  fragment<matrix_a, M, N, K, Element, row_major> tile_a;
  fragment<matrix_b, M, N, K, Element, col_major> tile_b;
  fragment<accumulator, M, N, K, Addend> addend;
  fragment<accumulator, M, N, K, Sum> sum;
  load_matrix_sync(tile_a, reinterpret_cast<const Stored*>(a), K);
  load_matrix_sync(tile_b, reinterpret_cast<const Stored*>(a + 256), K);
  load_matrix_sync(addend, reinterpret_cast<const Addend*>(c), N, mem_row_major);
  mma_sync(sum, tile_a, tile_b, addend);
  store_matrix_sync(reinterpret_cast<Sum*>(d), sum, N, mem_row_major);
}

template <class Factors, class Addends>
void run_product(const char* name, void (*kernel)(u32*, const u32*, const u32*)) {
  DeviceArray<u32> a(512, Factors::word), c(256, Addends::word), d(256);
  kernel<<<1, 32>>>(d, a, c);
  report(name, d);
}

int main() {
  run_layouts<16, 16>("m16n16k16");
  run_layouts<32, 8>("m32n8k16");
  run_layouts<8, 32>("m8n32k16");
  run_layout<fragment<matrix_a, 16, 16, 8, precision::tf32, row_major>, float, u32>("a_tf32");
  run_layout<fragment<matrix_b, 16, 16, 8, precision::tf32, col_major>, float, u32>("b_tf32");
  run_layout<fragment<accumulator, 16, 16, 8, float>, float, u32>("c_tf32", mem_row_major);
  run_product<NoisyF16, NoisyF32>("f32_to_f32", multiply<8, 32, 16, half, half, float, float>);
  run_product<NoisyF16, NoisyF16>("f16_to_f16", multiply<32, 8, 16, half, half, half, half>);
  run_product<NoisyF16, NoisyF16>("f16_to_f32", multiply<16, 16, 16, half, half, half, float>);
  run_product<NoisyF16, NoisyF32>("f32_to_f16", multiply<16, 16, 16, half, half, float, half>);
  run_product<NoisyF32, NoisyF32>("tf32", multiply<16, 16, 8, precision::tf32, float, float, float>);
}
