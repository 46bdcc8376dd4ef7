// Box and Muller's transform of random words to pairs of Gaussians: a radius of sqrt(-2 ln u), in a
// uniform direction.
#pragma once

#include <cmath>

#include "math/exp_log.h"

namespace hushgrad::math {

template <typename T>
struct Pair {
  T first, second;
};

// For a uniform u in (0, 1).
template <Precision kPrecision, typename T>
HUSHGRAD_INLINE T Radius(Factored<T> u) {
  return std::sqrt(-2 * Log<kPrecision>(u));
}

// The noise, on the CPU and on the GPU. Checkpoints replay these values, so they may not depend on
// the processor or on libm: there are only IEEE additions, products, quotients and square roots
// here, and the caller must be compiled so that none is fused.
namespace noise {

// A 32-bit radius word alone would end the distribution at 6.8 deviations, and leave gaps well
// before. So one that is below this (a radius above 4.08) is extended by 64 further random bits.
// That keeps float32's resolution in the tail, and moves its end to 11.6.
inline constexpr uint32_t kTailBelow = 1 << 20;

// For a word that is not in the tail.
HUSHGRAD_INLINE float BodyRadius(uint32_t word) {
  Factored<float> u = Factor((static_cast<float>(word) + 0.5f) * 0x1p-32f);
  // Near 1, the word's complement holds bits of 1 - u that u has lost.
  u.fraction = Select(u.n == 0, (static_cast<float>(~word) + 0.5f) * -0x1p-32f, u.fraction);
  return Radius<kNoise>(u);
}

HUSHGRAD_INLINE float TailRadius(uint32_t word, uint64_t more_bits) {
  const double fraction = (static_cast<double>(more_bits) + 0.5) * 0x1p-64;
  return Radius<kNoise>(Factor(static_cast<float>((word + fraction) * 0x1p-32)));
}

// The point at distance `radius` in a uniform direction. The word's high 30 bits give an angle in
// (-pi/4, pi/4), where the series are good to 2e-9; its low two reflect that to the full circle.
HUSHGRAD_INLINE Pair<float> Place(float radius, uint32_t word) {
  constexpr float kRadiansPerUnit = std::numbers::pi_v<float> * 0x1p-32f;
  constexpr auto sine_series = SineSeries<float, 5>();
  constexpr auto cosine_series = CosineSeries<float, 6>();
  const float x = static_cast<float>((static_cast<int32_t>(word) >> 1) | 1) * kRadiansPerUnit;
  const float square = x * x;
  const float sine = x + x * square * Horner<1>(sine_series, square);
  const float cosine = Horner(cosine_series, square);
  const float reflected = FromBits<float>(Bits(radius) ^ (word << 31));
  const bool swap = word & 2;
  return {reflected * Select(swap, sine, cosine), reflected * Select(swap, cosine, sine)};
}

}  // namespace noise

// The Monte Carlo accountant's draws, in doubles. They have a direction of their own, which needs
// one long series and not two. Another would change every sample, and so the noise multipliers
// that stored schedules must match.
namespace monte_carlo {

// No draw is larger. Beyond it, a pair has a mass of 2^-53.
inline constexpr double kLargestNormal = 8.58;

// Uniform on [1, 2), from the word's high 52 bits.
HUSHGRAD_INLINE double OneToTwo(uint64_t word) { return FromBits<double>(word >> 12 | Bits(1.0)); }

// Uniform on (0, 1): the midpoints of 2^52 equal cells.
HUSHGRAD_INLINE double Uniform(uint64_t word) { return OneToTwo(word) - (1 - 0x1p-53); }

HUSHGRAD_INLINE Pair<double> Normals(uint64_t radius_word, uint64_t angle_word) {
  constexpr auto sine_series = SineSeries<double, 8>();
  const double radius = Radius<kMonteCarlo>(Factor(Uniform(radius_word)));
  // Half of an angle on the right half circle; a spare bit mirrors it to the left.
  const double half = (OneToTwo(angle_word) - 1.5) * (std::numbers::pi / 2);
  const double sine = half * Horner(sine_series, half * half);
  const double cosine = std::sqrt(1 - sine * sine);
  return {radius * 2 * sine * cosine,
          FromBits<double>(Bits(radius * (1 - 2 * sine * sine)) ^ (angle_word << 63))};
}

}  // namespace monte_carlo

}  // namespace hushgrad::math
