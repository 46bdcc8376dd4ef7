// math/box_muller.h over an array of words, with the same bits on every processor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace hushgrad::random {

// Words 2i and 2i + 1 give the radius and the angle of out[2i] and out[2i + 1].
// more_bits(i) extends a radius word that lies in the tail.
void BoxMuller(const uint32_t* words, size_t pairs, float scale,
               const std::function<uint64_t(size_t)>& more_bits, float* out);

}  // namespace hushgrad::random
