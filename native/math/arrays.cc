// Nothing here reads floating-point flags, and GCC vectorises a selection only when told so.
#pragma GCC optimize("no-trapping-math")

#include "math/arrays.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace hushgrad::accounting {
namespace {

// ln 2 in two parts, the first short enough that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42fee00000p-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
// Adding this leaves the nearest integer in the low bits of the sum.
constexpr double kRounder = 0x1.8p52;

[[gnu::always_inline]] inline uint64_t Bits(double x) { return __builtin_bit_cast(uint64_t, x); }
[[gnu::always_inline]] inline double FromBits(uint64_t x) { return __builtin_bit_cast(double, x); }

// Horner's rule in x^2 on the even and the odd terms, which halves the chain of dependencies.
template <size_t kTerms>
[[gnu::always_inline]] inline double Polynomial(const std::array<double, kTerms>& c, double x) {
  static_assert(kTerms % 2 == 0);
  const double square = x * x;
  double even = c[kTerms - 2], odd = c[kTerms - 1];
#pragma GCC unroll 16
  for (size_t i = kTerms - 2; i > 0; i -= 2) {
    even = even * square + c[i - 2];
    odd = odd * square + c[i - 1];
  }
  return even + odd * x;
}

// (e^r - 1) / r.
constexpr auto kExpSeries = [] {
  std::array<double, 14> c{1};
  for (size_t i = 1; i < c.size(); ++i) c[i] = c[i - 1] / static_cast<double>(i + 1);
  return c;
}();

// 2 atanh(s) / s, in powers of s^2.
constexpr auto kLogSeries = [] {
  std::array<double, 12> c{};
  for (size_t i = 0; i < c.size(); ++i) c[i] = 2 / static_cast<double>(2 * i + 1);
  return c;
}();

[[gnu::always_inline]] inline double ExpOf(double given) {
  const double x = given > 709 ? 709 : given < -708 ? -708 : given;
  const double shifted = x * std::numbers::log2e + kRounder;
  const double n = shifted - kRounder;
  const double r = (x - n * kLn2High) - n * kLn2Low;
  const double power = FromBits((Bits(shifted) + 1023) << 52);
  const double result = (1 + r * Polynomial(kExpSeries, r)) * power;
  return given < -708 ? 0 : result;
}

// The tail is e^(-z^2/2) g(t) / (z + kPole), where g is smooth in t = (kStretch z - kPole) /
// (z + kPole), and t runs over [-1, 1] as z runs over [0, kLastZ]. Past kLastZ the tail underflows.
constexpr double kLastZ = 40;
constexpr double kPole = 5;
constexpr double kStretch = 1 + 2 * kPole / kLastZ;
constexpr size_t kTailTerms = 22;

// Interpolates g at the Chebyshev nodes, in extended precision, and returns it in powers of t.
std::array<double, kTailTerms> FitTail() {
  using Extended = std::array<long double, kTailTerms>;
  Extended nodes, differences;
  for (size_t i = 0; i < kTailTerms; ++i) {
    nodes[i] = std::cos(std::numbers::pi_v<long double> * (i + 0.5L) / kTailTerms);
    const long double z = kPole * (1 + nodes[i]) / (kStretch - nodes[i]);
    const long double tail = std::erfc(z / std::numbers::sqrt2_v<long double>) / 2;
    differences[i] = tail * std::exp(z * z / 2) * (z + kPole);
  }
  for (size_t order = 1; order < kTailTerms; ++order) {
    for (size_t i = kTailTerms - 1; i >= order; --i) {
      differences[i] = (differences[i] - differences[i - 1]) / (nodes[i] - nodes[i - order]);
    }
  }
  Extended powers{};
  for (size_t i = kTailTerms; i-- > 0;) {
    for (size_t j = kTailTerms - 1; j > 0; --j) powers[j] = powers[j - 1] - nodes[i] * powers[j];
    powers[0] = differences[i] - nodes[i] * powers[0];
  }
  std::array<double, kTailTerms> rounded;
  for (size_t i = 0; i < kTailTerms; ++i) rounded[i] = static_cast<double>(powers[i]);
  return rounded;
}

const std::array<double, kTailTerms> kTailSeries = FitTail();

}  // namespace

HUSHGRAD_VECTORIZED void Exp(std::span<double> values) {
  for (double& x : values) x = ExpOf(x);
}

HUSHGRAD_VECTORIZED void Log(std::span<double> values) {
  for (double& x : values) {
    // x = 2^n m, with m within a factor of sqrt(2) of 1.
    const uint64_t biased = (Bits(x) + (Bits(1.0) - Bits(std::numbers::sqrt2 / 2))) >> 52;
    const double n = FromBits(Bits(kRounder) + biased) - (kRounder + 1023);
    const double m = FromBits(Bits(x) - ((biased - 1023) << 52));
    const double s = (m - 1) / (m + 1);
    const double result = n * kLn2High + (s * Polynomial(kLogSeries, s * s) + n * kLn2Low);
    x = x < std::numeric_limits<double>::min() ? -std::numeric_limits<double>::infinity() : result;
  }
}

HUSHGRAD_VECTORIZED void NormalTail(std::span<double> values) {
  const std::array<double, kTailTerms> series = kTailSeries;
  for (double& value : values) {
    const double size = __builtin_fabs(value);
    const double z = size > kLastZ ? kLastZ : size;
    const double inverse = 1 / (z + kPole);
    const double t = (kStretch * z - kPole) * inverse;
    value = Polynomial(series, t) * inverse * ExpOf(-z * z / 2);
  }
}

}  // namespace hushgrad::accounting
