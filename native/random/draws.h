// What a key yields. Value i depends on the key and on i alone: not on the length asked for, and
// not on the number of threads.
#pragma once

#include <cstdint>
#include <span>

#include "random/chacha.h"

namespace hushgrad::random {

// The first word of the nonce. Every use of a key has its own, so no two share any key stream.
// Those from kFirstChildDomain up derive keys, and lib/base/random/key.ts hands them out.
enum Domain : uint32_t { kWords, kUniforms, kGaussians, kGaussianTails, kFirstChildDomain = 16 };

// Well short of where ChaCha20's 32-bit block counter would wrap.
inline constexpr uint64_t kMaxDraws = uint64_t{1} << 32;

Key Derive(const Key& parent, uint32_t domain, uint64_t label);

// `page` selects one of 2^64 independent streams, for a reader that does not know its length.
void FillWords(const Key& key, uint64_t page, std::span<uint32_t> out);

// These two give the values from number `start` on, which must be a multiple of kBlockWords.
// Uniform values are multiples of 2^-24 in [0, 1).
void FillUniform(const Key& key, std::span<float> out, uint64_t start = 0);
void FillGaussian(const Key& key, float scale, std::span<float> out, uint64_t start = 0);

}  // namespace hushgrad::random
