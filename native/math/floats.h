// The element-wise functions of tensors, on vectors of floats and for every argument. Each lane's
// result depends on that lane alone.
#pragma once

#include <limits>

#include "math/exp_log.h"

namespace hushgrad::math {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <typename Floats>
HUSHGRAD_INLINE Floats Abs(Floats x) {
  return FromBits<Floats>(Bits(x) & ~Bits(-0.f));
}

template <typename Floats>
HUSHGRAD_INLINE Floats CopySign(Floats magnitude, Floats sign) {
  return FromBits<Floats>(Bits(Abs(magnitude)) | (Bits(sign) & Bits(-0.f)));
}

// Unlike the hardware's, these two pass on a NaN from either side.
template <typename Floats>
HUSHGRAD_INLINE Floats Max(Floats a, Floats b) {
  return a != a ? a : (a > b ? a : b);
}

template <typename Floats>
HUSHGRAD_INLINE Floats Min(Floats a, Floats b) {
  return a != a ? a : (a < b ? a : b);
}

// To the nearest integer, ties to even: past 2^23 a float has no fraction bits left.
template <typename Floats>
HUSHGRAD_INLINE Floats Round(Floats x) {
  const Floats size = Abs(x);
  return size < 0x1p23f ? CopySign((size + 0x1p23f) - 0x1p23f, x) : x;
}

template <typename Floats>
HUSHGRAD_INLINE Floats Floor(Floats x) {
  const Floats nearest = Round(x);
  return nearest > x ? nearest - 1 : nearest;
}

// Results too small to be normal become zero, which spares later operations the slow path.
template <typename Floats>
HUSHGRAD_INLINE Floats TensorExp(Floats x) {
  constexpr float kLastFinite = 0x1.62e42ep6f;
  const Floats result = x <= kLastFinite ? Exp<kTensors>(x) : x + kInfinity;
  return x < -87.f ? Floats{} : result;
}

template <typename Floats>
HUSHGRAD_INLINE Floats TensorLog(Floats x) {
  const auto subnormal = x < 0x1p-126f;
  Factored<Floats> factored = Factor(subnormal ? x * 0x1p24f : x);
  factored.n -= subnormal ? 24.f : Floats{};
  const Floats result = Log<kTensors>(factored);
  constexpr float kInvalid = std::numeric_limits<float>::quiet_NaN();
  return x > 0 ? (x < kInfinity ? result : x) : (x == 0 ? -kInfinity : kInvalid - Floats{});
}

// tanh |x| = m / (m + 2) with m = e^2|x| - 1, formed without cancellation near zero.
template <typename Floats>
HUSHGRAD_INLINE Floats Tanh(Floats x) {
  const Floats size = Abs(x);
  const Exponential<kTensors, Floats> e(2 * (size > 10.f ? 10.f : size));
  const Floats scale = e.Scale(Floats{} + 1);
  const Floats m = e.fraction * scale + (scale - 1);
  return CopySign(m / (m + 2), x);
}

}  // namespace hushgrad::math
