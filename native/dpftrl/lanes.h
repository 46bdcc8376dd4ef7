// Arithmetic on a block of Monte Carlo samples. Everything is free of branches and library calls,
// so that a loop over the lanes becomes vector code.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "math/box_muller.h"
#include "math/exp_log.h"

namespace hushgrad::dpftrl {

// The samples in a block. Arrays hold one row of kLanes values for each coordinate.
constexpr size_t kLanes = 32;

#define FOR_LANES(lane) _Pragma("omp simd") for (size_t lane = 0; lane < kLanes; ++lane)

HUSHGRAD_INLINE double Max(double a, double b) { return a > b ? a : b; }

// e^x for |x| <= 700.
HUSHGRAD_INLINE double Exp(double x) { return math::Exp<math::kMonteCarlo>(x); }

// ln x for a positive normal x.
HUSHGRAD_INLINE double Log(double x) { return math::Log<math::kMonteCarlo>(x); }

// e^x for x <= 0. Below -700 it stays at e^-700.
HUSHGRAD_INLINE double ExpOfNegative(double x) {
  using math::Bits;
  // Magnitudes order as their bits do. A mask, unlike a comparison, cannot be turned into a branch.
  const int64_t excess = Bits(std::fabs(x)) - Bits(700.0);
  return Exp(-math::FromBits<double>(Bits(700.0) + (excess & (excess >> 63))));
}

// ln(e^a + e^b).
HUSHGRAD_INLINE double LogAddExp(double a, double b) {
  return Max(a, b) + Log(1 + ExpOfNegative(-std::fabs(a - b)));
}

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

  // Uniform on (0, 1).
  HUSHGRAD_INLINE double Uniform(size_t lane) { return math::monte_carlo::Uniform(Next(lane)); }

  // Fills an even number of rows with standard normals.
  HUSHGRAD_INLINE void Normals(double* __restrict out, size_t rows) {
    for (size_t row = 0; row < rows; row += 2, out += 2 * kLanes) {
      FOR_LANES(lane) { Draw(lane, out[lane], out[kLanes + lane]); }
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

  // Not in the loop's body, where OpenMP would keep an array of pairs in memory.
  HUSHGRAD_INLINE void Draw(size_t lane, double& first, double& second) {
    const uint64_t radius_word = Next(lane), angle_word = Next(lane);
    const math::Pair<double> pair = math::monte_carlo::Normals(radius_word, angle_word);
    first = pair.first, second = pair.second;
  }

  alignas(64) uint64_t state_[4][kLanes];
};

}  // namespace hushgrad::dpftrl
