// C++ that means the same on the host and on the device. It includes nothing, so that clang can build it alone.
#pragma once

#define BOTH __attribute__((host, device))
#define APART __attribute__((host, device, noinline))

namespace language {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

BOTH inline u32 mix(u32 x) {
  x = (x + 0x9e3779b9u) * 0x85ebca6bu;
  x = (x ^ (x >> 15)) * 0xc2b2ae35u;
  return x ^ (x >> 13);
}
BOTH inline u64 mix64(u32 x) { return u64(mix(x)) << 32 | mix(~x); }
BOTH inline u32 fold(u32 sum, u64 value) { return (sum * 31 + u32(value >> 32)) * 31 + u32(value); }

BOTH inline u32 narrow_integers(u32 seed) {
  signed char a = mix(seed);
  u8 b = mix(seed + 1) | 1;
  short c = mix(seed + 2);
  u16 d = mix(seed + 3) | 1;
  u32 sum = 0;
  for (u32 i = 0; i < seed % 5 + 1; ++i) {
    a = a * 3 + (c >> (i + 3));
    c = c / b + a % 7 - (d >> 2);
    d = u16(u32(d) * d + b) | 1;
    sum = fold(sum, i64(a < c ? a : c) + d / b + (u8(a) > b) + (c < 0 ? -c : c));
  }
  return sum;
}

BOTH inline u32 wide_integers(u32 seed) {
  const u64 a = mix64(seed), b = mix64(seed + 9) >> (seed % 60) | 1;
  unsigned __int128 product = (unsigned __int128)a * b + ((unsigned __int128)b << (seed % 100));
  const __int128 negative = -(__int128)(product >> 3) >> (seed % 90);
  u32 sum = fold(fold(fold(0, u64(product)), u64(product >> 64)), u64(negative) + (negative < -5));
  sum = fold(fold(fold(sum, a / b), i64(a) % i64(b)), a / 1000003 + i64(a) / -77);
  return fold(sum, (a << (seed % 63 + 1) | a >> (63 - seed % 63)) + __builtin_popcountll(a) + __builtin_clzll(b));
}

// Every product is exact, so fusing it with a sum changes nothing.
BOTH inline u32 conversions(u32 seed) {
  const float x = float(int(mix(seed) % 4001) - 2000) / 16;
  const double y = double(i64(mix64(seed))) / (1 << 20);
  u32 sum = fold(fold(fold(0, i64(x * x - 3 * x)), i64(y)), u64(float(mix64(seed) >> 1)));
  sum = fold(fold(sum, short(x) + u8(x < 0 ? -x : x)), i64(float(y) / 7));
  return fold(sum, (x > y) + 2 * !(x <= 3.f) + i64(double(x) / 3 * 1048576));
}

// With -G, nvcc copies a packed structure with misaligned stores.
#ifdef __CUDACC_DEBUG__
struct Packed {
#else
struct __attribute__((packed)) Packed {
#endif
  u8 tag;
  u64 value;
  short tail[3];
};
struct Fields {
  int low : 5;
  u32 middle : 13;
  i64 high : 41;
  bool flag : 1;
};
struct alignas(32) Large {
  double weights[5];
  char name[7];
};

APART inline Packed shuffle(Packed in, Fields fields, bool negate, Large large, signed char step) {
  Packed out = in;
  out.value += fields.high * (negate ? -1 : 1) + i64(large.weights[in.tag % 5]);
  out.tail[in.tag % 3] = fields.low * step + large.name[fields.middle % 7];
  out.tag ^= fields.flag;
  return out;
}

BOTH inline u32 aggregates(u32 seed) {
  Packed items[3];
  Large large;
  for (u32 i = 0; i < 7; ++i) large.weights[i % 5] = mix(seed + i), large.name[i] = mix(i) % 100;
  for (u32 i = 0; i < 3; ++i) items[i] = {u8(mix(seed + i)), mix64(seed * i), {short(i), short(seed), -1}};
  const Fields fields{int(seed % 31) - 15, mix(seed) % 8192, i64(mix(seed)) - (1ll << 31), seed % 3 == 0};
  items[seed % 3] = shuffle(items[mix(seed) % 3], fields, seed & 4, large, -3);
  u32 sum = 0;
  for (const Packed& item : items) sum = fold(sum, item.value + item.tag + item.tail[0] * item.tail[1] + item.tail[2]);
  return sum;
}

APART inline u32 odd_steps(u32 n, u32* trail);
APART inline u32 even_steps(u32 n, u32* trail) {
  u32 mine[2] = {n, *trail};
  return n == 0 ? *trail : odd_steps(n - 1, &mine[n / 2 % 2]) * 3 + mine[0] + mine[1];
}
APART inline u32 odd_steps(u32 n, u32* trail) {
  *trail += n;
  return n == 0 ? 1 : even_steps(n - 1, trail) ^ (n % 3 == 0 ? even_steps(n / 3, trail) : n);
}
BOTH inline u32 recursion(u32 seed) { return even_steps(seed % 7, &seed); }

struct Shape {
  BOTH virtual i64 area(int scale) const { return scale; }
};
struct Named {
  u32 name = 17;
  BOTH virtual u32 label() const { return name; }
};
struct Box : Named, Shape {
  int side = 0;
  BOTH i64 area(int scale) const override { return i64(side) * side * scale; }
  BOTH u32 label() const override { return name + side; }
};
APART inline u32 measure(const Shape* shape, const Named* named) { return fold(named->label(), shape->area(-3)); }
APART inline double halve(double x, u8) { return x / 2; }
APART inline double shift(double x, u8 by) { return x + by; }

BOTH inline u32 indirect_calls(u32 seed) {
  Shape plain;
  Named named;
  Box box;
  box.side = mix(seed) % 100000;
  double (*const steps[])(double, u8) = {halve, shift};
  double value = seed;
  for (u32 i = 0; i < seed % 4; ++i) value = steps[mix(seed + i) % 2](value, u8(seed * 7));
  return fold(measure(seed % 2 ? &plain : &box, seed % 3 ? &named : &box), i64(value * 8));
}

// Duff's device and a jump into a loop: control flow that has no single entry.
BOTH inline u32 tangled_flow(u32 seed) {
  u32 sum = seed, rounds = mix(seed) % 4 + 1;
  switch (seed % 5) {
    case 0: do { sum += 11;
    case 1: sum ^= sum >> 3;
    case 2: if (sum % 7 == 0) break;
    case 3: sum *= 5;
    default: sum -= rounds;
    } while (--rounds);
  }
  u32 i = 0;
  if (seed & 8) goto middle;
  for (; i < 6; ++i) {
    sum = mix(sum);
    if (sum % 11 == 0) return sum + i;
  middle:
    if (sum % 3 == 0) continue;
    sum += i * seed;
  }
  return sum;
}

BOTH inline u32 interpreter(u32 seed) {
  const char* program = seed % 2 ? "12+3*d*9-sx4/" : "7d*d+5s-2%8x+";
  int stack[16] = {int(seed), 3, 5};
  int top = 2;
  for (const char* at = program + seed % 3; *at; ++at) {
    int& a = stack[(top + 15) % 16];
    int& b = stack[top % 16];
    switch (*at) {
      case '+': a += b, top += 15; break;
      case '-': a -= b, top += 15; break;
      case '*': a = a % 999 * (b % 999), top += 15; break;
      case '/': a /= b | 1, top += 15; break;
      case '%': a %= b | 1, top += 15; break;
      case 'x': a ^= b, top += 15; break;
      case 'd': stack[++top % 16] = b; break;
      case 's': { const int old = a; a = b, b = old; break; }
      default: stack[++top % 16] = *at - '0';
    }
  }
  return fold(top, stack[top % 16]);
}

BOTH inline u32 sorting(u32 seed) {
  u16 keys[24];
  u8 bytes[sizeof keys + 1];
  const u32 count = seed % 20 + 4;
  for (u32 i = 0; i < count; ++i) {
    const u16 key = mix(seed * 32 + i);
    u32 j = i;
    for (; j > 0 && keys[j - 1] > key; --j) keys[j] = keys[j - 1];
    keys[j] = key;
  }
  __builtin_memset(bytes, seed, sizeof bytes);
  __builtin_memcpy(bytes + 1, keys, count * 2);
  u32 sum = 0;
  for (u8 byte : bytes) sum = fold(sum, byte);
  return sum;
}

constexpr int kCases = 9;
constexpr const char* kNames[kCases] = {"narrow_integers", "wide_integers", "conversions", "aggregates", "recursion",
                                        "indirect_calls",  "tangled_flow",  "interpreter", "sorting"};

// Writes one word for each case.
BOTH inline void all_cases(u32 seed, u32* out) {
  *out++ = narrow_integers(seed);
  *out++ = wide_integers(seed);
  *out++ = conversions(seed);
  *out++ = aggregates(seed);
  *out++ = recursion(seed);
  *out++ = indirect_calls(seed);
  *out++ = tangled_flow(seed);
  *out++ = interpreter(seed);
  *out++ = sorting(seed);
}

}  // namespace language
