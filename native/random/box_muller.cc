// Checkpoints replay these values, so they may not depend on the processor or on libm: there are
// only IEEE additions, products, quotients and square roots here, and none is fused.
#if defined(__clang__)
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#endif

#include "random/box_muller.h"

#include <bit>

#if defined(__x86_64__)
#define HUSHGRAD_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define HUSHGRAD_CLONES
#endif

namespace hushgrad::random {
namespace {

constexpr uint32_t kTailBelow = 1 << 20;

// By masks: the compiler will not vectorise a branch between floating-point operations.
[[gnu::always_inline]] inline float Select(bool condition, float yes, float no) {
  const uint32_t mask = -static_cast<uint32_t>(condition);
  return std::bit_cast<float>((std::bit_cast<uint32_t>(yes) & mask) |
                              (std::bit_cast<uint32_t>(no) & ~mask));
}

// sqrt(-2 ln u) for u in (0, 1). `complement` is 1 - u, which is the more precise near 1.
[[gnu::always_inline]] inline float Radius(float u, float complement) {
  // u = 2^exponent * (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)).
  constexpr int32_t kRootHalf = 0x3f3504f3;
  const int32_t shifted = std::bit_cast<int32_t>(u) - kRootHalf;
  const int32_t exponent = shifted >> 23;
  const float mantissa = std::bit_cast<float>((shifted & 0x7fffff) + kRootHalf);
  const float f = Select(exponent == 0, -complement, mantissa - 1);
  // ln(1 + f) = 2 atanh(s). With |s| < 0.172, the terms left out are below 3e-9 of the sum.
  const float s = f / (2 + f);
  const float s2 = s * s;
  const float series = s2 * (1.f / 3 + s2 * (1.f / 5 + s2 * (1.f / 7 + s2 * (1.f / 9))));
  constexpr float kTwoLn2 = 1.3862943611198906f;
  return __builtin_sqrtf(static_cast<float>(-exponent) * kTwoLn2 - 4 * (s + s * series));
}

// The point at distance `radius` in a uniform direction. The word's high 30 bits give an angle in
// (-pi/4, pi/4), where Taylor's series is good to 2e-9; its low two reflect that to the full
// circle.
[[gnu::always_inline]] inline void Place(float radius, uint32_t word, float* out) {
  constexpr float kRadiansPerUnit = 0.7853981633974483f * 0x1p-30f;
  const float x = static_cast<float>((static_cast<int32_t>(word) >> 1) | 1) * kRadiansPerUnit;
  const float x2 = x * x;
  const float sine =
      x + x * x2 * (-1.f / 6 + x2 * (1.f / 120 + x2 * (-1.f / 5040 + x2 * (1.f / 362880))));
  const float high = -1.f / 720 + x2 * (1.f / 40320 + x2 * (-1.f / 3628800));
  const float cosine = 1 + x2 * (-1.f / 2 + x2 * (1.f / 24 + x2 * high));
  const float reflected = std::bit_cast<float>(std::bit_cast<uint32_t>(radius) ^ (word << 31));
  const bool swap = word & 2;
  out[0] = reflected * Select(swap, sine, cosine);
  out[1] = reflected * Select(swap, cosine, sine);
}

// Every pair from its own two words. Returns whether any lies in the tail.
HUSHGRAD_CLONES bool Body(const uint32_t* __restrict words, size_t pairs, float scale,
                          float* __restrict out) {
  uint32_t tail = 0;
  for (size_t i = 0; i < pairs; ++i) {
    const uint32_t word = words[2 * i];
    tail |= word < kTailBelow;
    const float u = (static_cast<float>(word) + 0.5f) * 0x1p-32f;
    const float complement = (static_cast<float>(~word) + 0.5f) * 0x1p-32f;
    Place(scale * Radius(u, complement), words[2 * i + 1], out + 2 * i);
  }
  return tail;
}

}  // namespace

void BoxMuller(const uint32_t* words, size_t pairs, float scale,
               const std::function<uint64_t(size_t)>& more_bits, float* out) {
  if (!Body(words, pairs, scale, out)) return;
  for (size_t i = 0; i < pairs; ++i) {
    if (words[2 * i] >= kTailBelow) continue;
    const double fraction = (static_cast<double>(more_bits(i)) + 0.5) * 0x1p-64;
    const float u = static_cast<float>((words[2 * i] + fraction) * 0x1p-32);
    Place(scale * Radius(u, 1 - u), words[2 * i + 1], out + 2 * i);
  }
}

}  // namespace hushgrad::random
