// Elementary functions on vectors, accurate to a few units in the last place.
#pragma once

#include <bit>
#include <limits>

#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;

inline Floats Abs(Floats x) { return std::bit_cast<Floats>(std::bit_cast<Ints>(x) & INT32_MAX); }

inline Floats CopySign(Floats magnitude, Floats sign) {
  return std::bit_cast<Floats>(std::bit_cast<Ints>(Abs(magnitude)) |
                               (std::bit_cast<Ints>(sign) & INT32_MIN));
}

// Unlike the hardware's, these two pass on a NaN from either side.
inline Floats Max(Floats a, Floats b) { return a != a ? a : (a > b ? a : b); }
inline Floats Min(Floats a, Floats b) { return a != a ? a : (a < b ? a : b); }

// To the nearest integer, ties to even: past 2^23 a float has no fraction bits left.
inline Floats Round(Floats x) {
  const Floats size = Abs(x);
  return size < 0x1p23f ? CopySign((size + 0x1p23f) - 0x1p23f, x) : x;
}

inline Floats Floor(Floats x) {
  const Floats nearest = Round(x);
  return nearest > x ? nearest - 1 : nearest;
}

// e^x = 2^n · (1 + fraction), for |x| < 2^21.
struct Exponential {
  Ints n;
  Floats fraction;

  explicit Exponential(Floats x) {
    const Floats shifted = x * 1.44269504f + 0x1.8p23f;
    const Floats whole = shifted - 0x1.8p23f;
    n = std::bit_cast<Ints>(std::bit_cast<Words>(shifted) - std::bit_cast<uint32_t>(0x1.8p23f));
    const Floats r = x - whole * kLn2High - whole * kLn2Low;
    // Taylor's series: with |r| ≤ ln 2 / 2, the first term left out is below 2^-27.
    Floats series = Splat(1.f / 5040);
    for (const float c : {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 0.5f}) series = series * r + c;
    fraction = series * r * r + r;
  }
};

inline Floats PowerOfTwo(Ints n) {
  return std::bit_cast<Floats>((std::bit_cast<Words>(n) + 127) << 23);
}

// Results too small to be normal become zero, which spares later operations the slow path.
inline Floats Exp(Floats x) {
  const Floats bounded = x > 89.f ? Splat(89) : (x < -87.f ? Splat(-87) : x);
  const Exponential e(bounded);
  const Ints half = e.n >> 1;
  const Floats result = (e.fraction + 1) * PowerOfTwo(half) * PowerOfTwo(e.n - half);
  return x < -87.f ? Floats{} : result;
}

// tanh |x| = m / (m + 2) with m = e^2|x| - 1, formed without cancellation near zero.
inline Floats Tanh(Floats x) {
  const Floats size = Abs(x);
  const Exponential e(2 * (size > 10.f ? Splat(10) : size));
  const Floats scale = PowerOfTwo(e.n);
  const Floats m = e.fraction * scale + (scale - 1);
  return CopySign(m / (m + 2), x);
}

// x = 2^n · m with m in [√½, √2), and ln m = 2 atanh((m - 1) / (m + 1)).
inline Floats Log(Floats x) {
  const auto subnormal = x < 0x1p-126f;
  const Words bits = std::bit_cast<Words>(subnormal ? x * 0x1p24f : x);
  const Ints exponent = std::bit_cast<Ints>(bits - std::bit_cast<uint32_t>(0.70710678f)) >> 23;
  const Floats m = std::bit_cast<Floats>(bits - (std::bit_cast<Words>(exponent) << 23));
  const Floats n = __builtin_convertvector(subnormal ? exponent - 24 : exponent, Floats);
  const Floats s = (m - 1) / (m + 1), s2 = s * s;
  const Floats series = ((s2 * (2.f / 9) + 2.f / 7) * s2 + 2.f / 5) * s2 + 2.f / 3;
  const Floats result = n * kLn2High + (2 * s + (series * s2 * s + n * kLn2Low));
  const Floats invalid = Splat(std::numeric_limits<float>::quiet_NaN());
  return x > 0 ? (x < kInfinity ? result : x) : (x == 0 ? Splat(-kInfinity) : invalid);
}

}  // namespace hushgrad::device::cpu
