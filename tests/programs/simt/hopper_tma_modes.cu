// nvcc: -gencode=arch=compute_90a,code=[sm_90a,compute_90a] -lcuda
// The rarer tensor copies: high ranks, im2col, interleaving, narrow swizzled boxes, conversions, every reduction,
// maps edited on the device, and the maps that the driver refuses.
#include <cuda.h>

#include <string>

#include "simt.h"

constexpr u32 kBoxWords = 1024, kTensorWords = 8192;

struct Place {
  int at[5];
  short offsets[3];
  u32 skip;  // bytes from the start of the shared buffer
};

enum Form { kTile2, kTile3, kTile4, kTile5, kIm2col3, kIm2col4, kIm2col5 };

// Waits a bounded time, and reports whether `bytes` was the right count.
__global__ void load(u32* words, const CUtensorMap* map, Form form, Place p, u32 bytes) {
  __shared__ __align__(1024) u32 box[kBoxWords];
  __shared__ u64 barrier_word;
  const u32 barrier = shared_address(&barrier_word);
  for (u32 i = 0; i < kBoxWords; ++i) box[i] = 0xeeeeeeee;
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;\n"
               "fence.proxy.tensormap::generic.acquire.gpu [%2], 128;\n"
               "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes), "l"(map) : "memory");
#define LOAD(form, coordinates, shifts)                                                                           \
  asm volatile("cp.async.bulk.tensor." form ".mbarrier::complete_tx::bytes [%0], [%1, " coordinates "], [%2]"     \
               shifts ";" ::"r"(shared_address(box) + p.skip), "l"(map), "r"(barrier), "r"(p.at[0]), "r"(p.at[1]), \
               "r"(p.at[2]), "r"(p.at[3]), "r"(p.at[4]), "h"(p.offsets[0]), "h"(p.offsets[1]), "h"(p.offsets[2])  \
               : "memory")
  if (form == kTile2) LOAD("2d.shared::cta.global", "{%3, %4}", "");
  if (form == kTile3) LOAD("3d.shared::cluster.global", "{%3, %4, %5}", "");
  if (form == kTile4) LOAD("4d.shared::cluster.global", "{%3, %4, %5, %6}", "");
  if (form == kTile5) LOAD("5d.shared::cluster.global", "{%3, %4, %5, %6, %7}", "");
  if (form == kIm2col3) LOAD("3d.shared::cluster.global.im2col", "{%3, %4, %5}", ", {%8}");
  if (form == kIm2col4) LOAD("4d.shared::cluster.global.im2col", "{%3, %4, %5, %6}", ", {%8, %9}");
  if (form == kIm2col5) LOAD("5d.shared::cluster.global.im2col", "{%3, %4, %5, %6, %7}", ", {%8, %9, %10}");
  u32 done = 0;
  for (int i = 0; i < 200 && !done; ++i) {
    __nanosleep(1000);
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier) : "memory");
  }
  for (u32 i = 0; i < kBoxWords; ++i) words[i] = box[i];
  words[kBoxWords] = done;
}

enum Store { kCopy, kAdd, kMin, kMax, kInc, kDec, kAnd, kOr, kXor, kColumns };

__global__ void store(const CUtensorMap* map, const u32* words, Store how, Place p) {
  __shared__ __align__(1024) u32 box[kBoxWords];
  for (u32 i = 0; i < kBoxWords; ++i) box[i] = words[i];
  asm volatile("fence.proxy.async.shared::cta; fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map)
               : "memory");
#define STORE(instruction, coordinates)                                                                   \
  asm volatile(instruction ".bulk_group [%0, " coordinates "], [%1];" ::"l"(map), "r"(shared_address(box)), \
               "r"(p.at[0]), "r"(p.at[1]), "r"(p.at[2]), "r"(p.at[3]) : "memory")
#define REDUCE(operation) STORE("cp.reduce.async.bulk.tensor.2d.global.shared::cta." operation, "{%2, %3}")
  if (how == kCopy) STORE("cp.async.bulk.tensor.2d.global.shared::cta", "{%2, %3}");
  if (how == kColumns) STORE("cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs", "{%2, %3, %4, %5}");
  if (how == kAdd) REDUCE("add");
  if (how == kMin) REDUCE("min");
  if (how == kMax) REDUCE("max");
  if (how == kInc) REDUCE("inc");
  if (how == kDec) REDUCE("dec");
  if (how == kAnd) REDUCE("and");
  if (how == kOr) REDUCE("or");
  if (how == kXor) REDUCE("xor");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

// Builds a map from zeros in shared memory, as Triton does, and publishes it.
__global__ void build_map(CUtensorMap* map, u32* tensor) {
  __shared__ __align__(128) u32 draft[32];
  draft[threadIdx.x] = 0;
  __syncwarp();
#define REPLACE(field, type, value) \
  "tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " value ";\n"
  if (threadIdx.x == 0) {
    asm volatile(REPLACE("global_address", "b64", "%1") REPLACE("rank", "b32", "1")
                 REPLACE("box_dim", "b32", "0, 8") REPLACE("box_dim", "b32", "1, 6")
                 REPLACE("global_dim", "b32", "0, 30") REPLACE("global_dim", "b32", "1, 9")
                 REPLACE("global_stride", "b64", "0, 256") REPLACE("element_stride", "b32", "0, 1")
                 REPLACE("element_stride", "b32", "1, 2") REPLACE("elemtype", "b32", "7")
                 REPLACE("interleave_layout", "b32", "0") REPLACE("swizzle_mode", "b32", "1")
                 REPLACE("fill_mode", "b32", "1") ::"r"(shared_address(draft)), "l"(tensor) : "memory");
  }
  __syncwarp();
  asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
               ::"l"(map), "r"(shared_address(draft)) : "memory");
}

struct Map {
  CUtensorMapDataType type;
  std::vector<cuuint64_t> sizes, strides;
  std::vector<cuuint32_t> box;  // for im2col: channels, pixels
  std::vector<cuuint32_t> steps = {1, 1, 1, 1, 1};
  int swizzle = 0, interleave = 0, fill = 0;
  std::vector<int> lower = {}, upper = {};

  CUresult encode(CUtensorMap* map, void* base) const {
    const auto i = CUtensorMapInterleave(interleave);
    const auto s = CUtensorMapSwizzle(swizzle);
    const auto f = CUtensorMapFloatOOBfill(fill);
    const auto promotion = CU_TENSOR_MAP_L2_PROMOTION_NONE;
    if (lower.empty()) {
      return cuTensorMapEncodeTiled(map, type, sizes.size(), base, sizes.data(), strides.data(), box.data(),
                                    steps.data(), i, s, promotion, f);
    }
    return cuTensorMapEncodeIm2col(map, type, sizes.size(), base, sizes.data(), strides.data(), lower.data(),
                                   upper.data(), box[0], box[1], steps.data(), i, s, promotion, f);
  }

  const CUtensorMap* upload(void* base) const {
    CUtensorMap map, *copy;
    CHECK(encode(&map, base));
    CHECK(cudaMalloc(&copy, sizeof(map)));
    CHECK(cudaMemcpy(copy, &map, sizeof(map), cudaMemcpyHostToDevice));
    return copy;
  }
};

u32 index_plus_one(u32 i) { return i + 1; }
u32 any_bits(u32 i) { return i % 5 == 0 ? mix(i) & 0x80ffffff : i % 7 == 0 ? mix(i) | 0x7f800000 : mix(i); }
u32 other_bits(u32 i) { return i % 5 == 0 ? mix(~i) & 0x80ffffff : i % 3 == 0 ? mix(i) ^ 0x80000fff : mix(~i); }

void run_load(const char* name, const Map& map, Form form, Place place, u32 bytes,
    u32 (*element)(u32) = index_plus_one) {
  DeviceArray<u32> tensor(kTensorWords, element), words(kBoxWords + 1);
  load<<<1, 1>>>(words, map.upload(tensor), form, place, bytes);
  report(name, words);
}

void run_store(const std::string& name, const Map& map, Store how, Place place = {}) {
  DeviceArray<u32> tensor(1024, any_bits), words(kBoxWords, other_bits);
  store<<<1, 1>>>(map.upload(tensor), words, how, place);
  report(name.c_str(), tensor);
}

#define TYPE(name) CU_TENSOR_MAP_DATA_TYPE_##name
constexpr CUtensorMapDataType kU32 = TYPE(UINT32);

void tiles() {
  run_load("4d", {kU32, {8, 4, 5, 6}, {32, 128, 640}, {4, 3, 2, 3}}, kTile4, {{4, 2, -1, 4}}, 288);
  run_load("5d", {TYPE(UINT16), {16, 3, 4, 3, 4}, {32, 96, 384, 1152}, {8, 2, 3, 2, 2}, {1, 1, 2, 1, 1}}, kTile5,
           {{8, 1, 1, 0, 2}}, 256);
  run_load("ragged_bytes", {TYPE(UINT8), {21, 9}, {32}, {32, 4}}, kTile2, {{0, 7}}, 128);
  run_load("swizzle_follows_address", {kU32, {60, 20}, {256}, {32, 8}, {1, 1}, 3}, kTile2, {{4, 1}, {}, 384}, 1024);
  run_load("narrow_box_128B", {kU32, {60, 20}, {256}, {16, 8}, {1, 1}, 3}, kTile2, {{4, 1}}, 512);
  run_load("narrow_box_64B", {kU32, {60, 20}, {256}, {12, 8}, {1, 1}, 2}, kTile2, {{4, 1}}, 384);
  run_load("interleave_16B", {TYPE(UINT16), {8, 6, 4}, {128, 768}, {8, 3, 2}, {1, 1, 1}, 0, 1}, kTile3, {{0, 1,
      1}}, 96);
  run_load("first_stride", {kU32, {60, 20}, {256}, {16, 4}, {2, 1}}, kTile2, {{4, 1}}, 256);
  for (auto type : {TYPE(FLOAT16), TYPE(BFLOAT16), TYPE(FLOAT64), TYPE(FLOAT32_FTZ), TYPE(TFLOAT32),
      TYPE(TFLOAT32_FTZ)}) {
    const u32 count = type == TYPE(FLOAT64) ? 16 : type == TYPE(FLOAT16) || type == TYPE(BFLOAT16) ? 64 : 32;
    run_load(("type_" + std::to_string(type)).c_str(), {type, {count - 1, 20}, {256}, {count, 16}, {1, 1}, 0, 0, 1},
             kTile2, {}, 2048, [](u32 i) { return i % 4 ? any_bits(i) : any_bits(i) & ~0xfffu | 0x1000; });
  }
  DeviceArray<u32> tensor(kTensorWords, index_plus_one), words(kBoxWords + 1), map(32);
  build_map<<<1, 32>>>(reinterpret_cast<CUtensorMap*>(map.data()), tensor);
  load<<<1, 1>>>(words, reinterpret_cast<CUtensorMap*>(map.data()), kTile2, {{24, 4}}, 96);
  report("built_on_device", words);
}

void columns() {
  const std::vector<cuuint32_t> ones = {1, 1, 1, 1, 1};
  const Map image = {kU32, {8, 5, 4, 3}, {32, 160, 640}, {4, 40}, ones, 0, 0, 0, {-1, 0}, {-1, -2}};
  run_load("im2col_4d", image, kIm2col4, {{4, -1, 0, 0}}, 640);
  run_load("im2col_offsets", image, kIm2col4, {{0, 2, 1, 0}, {2, 1}}, 640);
  run_load("im2col_3d", {kU32, {8, 7, 4}, {32, 224}, {8, 20}, ones, 1, 0, 0, {-2}, {1}}, kIm2col3, {{0, 3, 1},
      {1}}, 640);
  run_load("im2col_5d", {kU32, {4, 3, 4, 3, 2}, {16, 48, 192, 576}, {4, 50}, ones, 0, 0, 0, {0, -1, 1}, {-1, 0, 0}},
           kIm2col5, {{0, 1, 2, 1, 0}, {1, 0, 1}}, 800);
  run_load("im2col_strided", {kU32, {4, 8, 7, 3}, {16, 128, 896}, {4, 30}, {1, 3, 2, 1}, 0, 0, 0, {-1, -1}, {-1, -1}},
           kIm2col4, {{0, 2, 1, 0}, {1, 1}}, 480);
  run_load("im2col_off_the_stride", {kU32, {4, 8, 7, 3}, {16, 128, 896}, {4, 30}, {1, 3, 2, 2}, 0, 0, 0, {-1,
      -1}, {-1, -1}},
           kIm2col4, {{0, 0, 0, 0}}, 480);
  run_store("im2col_store", {kU32, {8, 5, 4, 3}, {32, 160, 640}, {4, 40}, ones, 0, 0, 0, {0, 0}, {0, 0}}, kColumns,
            {{4, 2, 1, 1}});
}

void reductions() {
  const auto rows = [](CUtensorMapDataType type, u32 count) { return Map{type, {count - 1, 20}, {128}, {count, 16}}; };
  for (Store how : {kMin, kMax, kInc, kDec, kAnd, kOr, kXor}) run_store("u32_" + std::to_string(how),
      rows(kU32, 32), how);
  for (Store how : {kAdd, kMin, kMax}) {
    run_store("s32_" + std::to_string(how), rows(TYPE(INT32), 32), how);
    run_store("u64_" + std::to_string(how), rows(TYPE(UINT64), 16), how);
    run_store("f16_" + std::to_string(how), rows(TYPE(FLOAT16), 64), how);
    run_store("bf16_" + std::to_string(how), rows(TYPE(BFLOAT16), 64), how);
  }
  run_store("s64_min", rows(TYPE(INT64), 16), kMin);
  run_store("f32_add", rows(TYPE(FLOAT32), 32), kAdd);
  run_store("tf32_copy", rows(TYPE(TFLOAT32), 32), kCopy);
  run_store("strided_copy", {kU32, {32, 20}, {128}, {8, 9}, {1, 2}}, kCopy, {{4, 1}});
  run_store("f32_ftz_add", rows(TYPE(FLOAT32_FTZ), 32), kAdd);
  run_store("f64_add", rows(TYPE(FLOAT64), 16), kAdd);
}

void refusals() {
  DeviceArray<u32> tensor(16);
  CUtensorMap map;
  const std::vector<Map> maps = {
      {kU32, {60, 0}, {256}, {16, 8}}, {kU32, {60, 20}, {250}, {16, 8}}, {kU32, {60, 20}, {16}, {16, 8}},
      {kU32, {60, 20}, {0}, {16, 8}}, {kU32, {60, 20}, {256}, {15, 8}}, {kU32, {60, 20}, {256}, {16, 257}},
      {kU32, {60, 20}, {256}, {16, 8}, {1, 9}}, {kU32, {60, 20}, {256}, {16, 8}, {0, 1}},
      {kU32, {60, 20}, {256}, {16, 8}, {1, 1}, 1}, {kU32, {60, 20}, {256}, {16, 8}, {1, 1}, 4},
      {kU32, {60, 20}, {256}, {16, 8}, {1, 1}, 0, 1}, {kU32, {60, 20}, {256}, {16, 8}, {1, 1}, 0, 0, 1},
      {kU32, {60, 20}, {256}, {256, 256}}, {kU32, {60, 20}, {256}, {256, 228}}, {kU32, {60, 20}, {256}, {256, 229}},
      {kU32, {1ull << 32, 20}, {256}, {16, 8}}, {CUtensorMapDataType(13), {64, 20}, {256}, {64, 8}},
      {kU32, {8, 7, 4}, {32, 224}, {8, 20}, {1, 1, 1}, 0, 0, 0, {4}, {-3}},
      {kU32, {8, 7, 4}, {32, 224}, {7, 20}, {1, 1, 1}, 0, 0, 0, {0}, {0}}};
  std::printf("refusals:");
  for (const Map& shape : maps) std::printf(" %d", shape.encode(&map, tensor));
  std::printf(" %d %d\n", maps[2].encode(&map, tensor.data() + 1), maps[2].encode(&map, nullptr));
}

int main() {
  refusals();
  tiles();
  columns();
  reductions();
}
