// Polynomials, and the Taylor series that this folder's functions cut short.
#pragma once

#include <cstddef>

#include "math/targets.h"

namespace hushgrad::math {

// Coefficients, lowest degree first. std::array is not available in a CUDA kernel.
template <typename Number, size_t kTerms>
struct Series {
  Number c[kTerms];
};

// c[kFirst] + c[kFirst + kStride] x + ..., by Horner's rule.
template <size_t kFirst = 0, size_t kStride = 1, typename Number, size_t kTerms, typename T>
HUSHGRAD_INLINE auto Horner(const Series<Number, kTerms>& series, [[maybe_unused]] T x) {
  if constexpr (kFirst + kStride >= kTerms) {
    return series.c[kFirst];
  } else {
    return Horner<kFirst + kStride, kStride>(series, x) * x + series.c[kFirst];
  }
}

// Horner's rule in x^2 on the even and the odd terms, which halves the chain of dependencies.
template <typename Number, size_t kTerms, typename T>
HUSHGRAD_INLINE T HornerInPairs(const Series<Number, kTerms>& series, T x) {
  const T square = x * x;
  return Horner<0, 2>(series, square) + Horner<1, 2>(series, square) * x;
}

// 1 / first!, sign / (first + stride)!, sign^2 / (first + 2 stride)!, ...
template <typename Number, size_t kTerms>
HUSHGRAD_INLINE constexpr Series<Number, kTerms> InverseFactorials(int first, int stride,
                                                                   int sign) {
  Series<Number, kTerms> series{};
  Number divisor = 1;
  for (int i = 0, n = 0; i < static_cast<int>(kTerms); ++i, divisor *= sign) {
    while (n < first + i * stride) divisor *= ++n;
    series.c[i] = 1 / divisor;
  }
  return series;
}

// (e^x - 1) / x.
template <typename Number, size_t kTerms>
HUSHGRAD_INLINE constexpr Series<Number, kTerms> ExpSeries() {
  return InverseFactorials<Number, kTerms>(1, 1, 1);
}

// sin(x) / x, in powers of x^2.
template <typename Number, size_t kTerms>
HUSHGRAD_INLINE constexpr Series<Number, kTerms> SineSeries() {
  return InverseFactorials<Number, kTerms>(1, 2, -1);
}

// cos(x), in powers of x^2.
template <typename Number, size_t kTerms>
HUSHGRAD_INLINE constexpr Series<Number, kTerms> CosineSeries() {
  return InverseFactorials<Number, kTerms>(0, 2, -1);
}

// 2 atanh(x) / x, in powers of x^2.
template <typename Number, size_t kTerms>
HUSHGRAD_INLINE constexpr Series<Number, kTerms> AtanhSeries() {
  Series<Number, kTerms> series{};
  for (size_t i = 0; i < kTerms; ++i) series.c[i] = 2 / static_cast<Number>(2 * i + 1);
  return series;
}

}  // namespace hushgrad::math
