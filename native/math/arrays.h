// Elementary functions over arrays, in place, each within a few units in the last place.
#pragma once

#include <span>

#if defined(__x86_64__)
#define HUSHGRAD_VECTORIZED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define HUSHGRAD_VECTORIZED
#endif

namespace hushgrad::accounting {

// e^x, rounded down out of range: 0 below x = -708, and e^709 above x = 709.
void Exp(std::span<double> values);

// ln x, and -infinity for x below the least normal number.
void Log(std::span<double> values);

// The standard normal mass beyond |z|, with a relative error of about (4 + z^2 / 2) units.
void NormalTail(std::span<double> values);

}  // namespace hushgrad::accounting
