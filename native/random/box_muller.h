// Random words to Gaussians, with the same bits on every processor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace hushgrad::random {

// Words 2i and 2i + 1 give the radius and the angle of out[2i] and out[2i + 1].
//
// A 32-bit radius word alone would end the distribution at 6.8 deviations, and leave gaps well
// before. So one that is below 2^20 (a radius above 4.08) is extended by 64 further random bits,
// from more_bits(i). That keeps float32's resolution in the tail, and moves its end to 11.6.
void BoxMuller(const uint32_t* words, size_t pairs, float scale,
               const std::function<uint64_t(size_t)>& more_bits, float* out);

}  // namespace hushgrad::random
