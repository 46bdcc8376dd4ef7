// Draws on the device. For the same key they are those of random/draws.h.
#pragma once

#include <cstdint>
#include <span>

#include "cuda/gpu.h"

namespace hushgrad::cuda {

struct Key {
  uint32_t words[8];
};

// `out` is in device memory.
void FillUniform(const Gpu& gpu, const Key& key, std::span<float> out);
void FillGaussian(const Gpu& gpu, const Key& key, float scale, std::span<float> out);

// The first members of a Bernoulli subset of 0 ... size - 1, in ascending order, with `size` for
// each one past the last. `log_miss` is ln(1 - rate), and `members` is in host memory.
void DrawSubset(Gpu& gpu, const Key& key, uint32_t size, double log_miss,
                std::span<int32_t> members);

}  // namespace hushgrad::cuda
