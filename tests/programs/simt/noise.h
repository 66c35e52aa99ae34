// Operands that make tensor cores round: random mantissas over a few binades or many, and special values.
#pragma once

#include "fragments.h"

template <u32 Fixed, u32 Varying>
struct Noise {
  static u32 word(u32 seed) { return Fixed | (mix(seed) & Varying); }
};

// About half of the elements, of `Bits` bits each, are zero.
template <class Source, u32 Bits>
struct Holes {
  static u32 word(u32 seed) {
    u32 word = Source::word(seed);
    for (u32 shift = 0; shift < 32; shift += Bits) {
      if (mix(seed * 37 + shift) & 64) word &= ~(u32((1ull << Bits) - 1) << shift);
    }
    return word;
  }
};

using NoisyF16 = Noise<0x20002000, 0x9fff9fff>;
using NoisyBf16 = Noise<0x3c003c00, 0x83ff83ff>;
using NoisyF32 = Noise<0x3c000000, 0x83ffffff>;
using NoisyE4m3 = Noise<0, 0xf7f7f7f7>;
using NoisyE5m2 = Noise<0x20202020, 0x9f9f9f9f>;
using TinyF16 = Noise<0, 0x87ff87ff>;
using TinyBf16 = Noise<0, 0x81ff81ff>;
using TinyF32 = Noise<0, 0x81ffffff>;
using HugeBf16 = Noise<0x5e005e00, 0x81ff81ff>;
using Zeros = Noise<0, 0>;
