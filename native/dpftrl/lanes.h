// Arithmetic on a block of Monte Carlo samples. Everything is free of branches and library calls,
// so that a loop over the lanes becomes vector code.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "math/targets.h"

namespace hushgrad::dpftrl {

// The samples in a block. Arrays hold one row of kLanes values for each coordinate.
constexpr size_t kLanes = 32;

#define FOR_LANES(lane) _Pragma("omp simd") for (size_t lane = 0; lane < kLanes; ++lane)

HUSHGRAD_INLINE uint64_t Bits(double value) { return std::bit_cast<uint64_t>(value); }
HUSHGRAD_INLINE double FromBits(uint64_t bits) { return std::bit_cast<double>(bits); }
HUSHGRAD_INLINE double Max(double a, double b) { return a > b ? a : b; }

// The polynomial with these coefficients, lowest degree first.
template <typename... Higher>
HUSHGRAD_INLINE double Horner([[maybe_unused]] double x, double lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return lowest;
  } else {
    return lowest + x * Horner(x, higher...);
  }
}

// e^x for |x| <= 700, to a relative error of 1e-14.
HUSHGRAD_INLINE double Exp(double x) {
  // Adding 1.5 * 2^52 rounds to an integer, and leaves that integer in the low bits.
  constexpr double kRounder = 0x1.8p52;
  const double rounded = x * std::numbers::log2e + kRounder, twos = rounded - kRounder;
  const double r = (x - twos * 0x1.62e42feep-1) - twos * 0x1.a39ef35793c76p-33;
  const double sum = Horner(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720,
                            1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800);
  return FromBits(Bits(sum) + (Bits(rounded) << 52));
}

// e^x for x <= 0. Below -700 it stays at e^-700.
HUSHGRAD_INLINE double ExpOfNegative(double x) {
  // Magnitudes order as their bits do. A mask, unlike a comparison, cannot be turned into a branch.
  const int64_t excess = Bits(std::fabs(x)) - Bits(700.0);
  return Exp(-FromBits(Bits(700.0) + (excess & (excess >> 63))));
}

// ln x for a positive normal x, to a relative error of 1e-14.
HUSHGRAD_INLINE double Log(double x) {
  // x = 2^twos * m with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
  const uint64_t exponent = (Bits(x) + Bits(1.0) - Bits(std::numbers::sqrt2 / 2)) >> 52;
  const double twos = FromBits(exponent | Bits(0x1p52)) - (0x1p52 + 1023);
  const double m = FromBits(Bits(x) - (exponent << 52) + Bits(1.0));
  const double s = (m - 1) / (m + 1);
  const double sum = Horner(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13,
                            2.0 / 15, 2.0 / 17);
  return twos * std::numbers::ln2 + s * sum;
}

// ln(e^a + e^b).
HUSHGRAD_INLINE double LogAddExp(double a, double b) {
  return Max(a, b) + Log(1 + ExpOfNegative(-std::fabs(a - b)));
}

// No normal draw is larger. Beyond it, a pair has a mass of 2^-53.
constexpr double kLargestNormal = 8.58;

// One xoshiro256++ generator a lane (Blackman and Vigna 2021). These draws price a mechanism and
// never touch data, so they need not be secret.
class Generators {
 public:
  // Each `block` of each `stream` starts at its own place in a SplitMix64 sequence.
  HUSHGRAD_INLINE Generators(uint64_t stream, uint64_t block) {
    const uint64_t origin = Mix(stream);
    for (size_t word = 0; word < 4; ++word) {
      FOR_LANES(lane) {
        state_[word][lane] = Mix(origin + ((block * 4 + word) * kLanes + lane) * kGolden);
      }
    }
  }

  // Uniform on (0, 1): the midpoints of 2^52 equal cells.
  HUSHGRAD_INLINE double Uniform(size_t lane) { return OneToTwo(Next(lane)) - (1 - 0x1p-53); }

  // Fills an even number of rows with standard normals, by Box and Muller's method.
  HUSHGRAD_INLINE void Normals(double* __restrict out, size_t rows) {
    for (size_t row = 0; row < rows; row += 2, out += 2 * kLanes) {
      FOR_LANES(lane) {
        const double radius = std::sqrt(-2 * Log(Uniform(lane)));
        // Half of an angle on the right half circle; a spare bit mirrors it to the left.
        const uint64_t bits = Next(lane);
        const double half = (OneToTwo(bits) - 1.5) * (std::numbers::pi / 2);
        const double sine =
            half * Horner(-half * half, 1.0, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880,
                          1.0 / 39916800, 1.0 / 6227020800, 1.0 / 1307674368000);
        const double cosine = std::sqrt(1 - sine * sine);
        out[lane] = radius * 2 * sine * cosine;
        out[kLanes + lane] = FromBits(Bits(radius * (1 - 2 * sine * sine)) ^ (bits << 63));
      }
    }
  }

 private:
  static constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;

  static HUSHGRAD_INLINE uint64_t Mix(uint64_t x) {
    x += kGolden;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  static HUSHGRAD_INLINE double OneToTwo(uint64_t bits) { return FromBits(bits >> 12 | Bits(1.0)); }

  static HUSHGRAD_INLINE uint64_t Rotate(uint64_t x, int by) { return x << by | x >> (64 - by); }

  HUSHGRAD_INLINE uint64_t Next(size_t lane) {
    const uint64_t a = state_[0][lane], b = state_[1][lane];
    const uint64_t c = state_[2][lane] ^ a, d = state_[3][lane];
    state_[0][lane] = a ^ d ^ b;
    state_[1][lane] = b ^ c;
    state_[2][lane] = c ^ (b << 17);
    state_[3][lane] = Rotate(d ^ b, 45);
    return Rotate(a + d, 23) + a;
  }

  alignas(64) uint64_t state_[4][kLanes];
};

}  // namespace hushgrad::dpftrl
