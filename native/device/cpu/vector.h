// Vectors of the width that this build's instruction set has, and short loops over them.
#pragma once

#include <cstdint>
#include <cstring>

namespace hushgrad::device::cpu {

#if defined(__AVX512F__)
inline constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kLanes = 4, kRegisters = 32;
#else
inline constexpr int kLanes = 4, kRegisters = 16;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));

// Buffers are typed float whatever they hold, so integers go in and out by memcpy.
template <typename T = Floats>
inline T Load(const float* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
inline void Store(float* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// Subtracting zero keeps the sign of -0, and compiles to a plain broadcast.
inline Floats Splat(float value) { return value - Floats{}; }

// Runs are often a few words long, where a call to memcpy would cost more than the copy.
inline void Copy(float* to, const float* from, int64_t count) {
  if (count >= kLanes) {
    for (int64_t i = 0; i + kLanes < count; i += kLanes) Store(to + i, Load(from + i));
    Store(to + count - kLanes, Load(from + count - kLanes));
  } else if (count >= 8) {
    std::memcpy(to, from, 32);
    if (count > 8) std::memcpy(to + count - 8, from + count - 8, 32);
  } else if (count >= 4) {
    std::memcpy(to, from, 16);
    std::memcpy(to + count - 4, from + count - 4, 16);
  } else if (count > 0) {
    std::memcpy(to, from, 4);
    std::memcpy(to + count / 2, from + count / 2, 4);
    std::memcpy(to + count - 1, from + count - 1, 4);
  }
}

inline void AddTo(float* to, const float* from, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) Store(to + i, Load(to + i) + Load(from + i));
  for (; i < count; ++i) to[i] += from[i];
}

// Folds a vector's lanes in a tree, which is both quicker and more accurate than in a row.
template <typename Combine>
inline float Fold(Floats value, Combine combine) {
  Ints lane;
  for (int i = 0; i < kLanes; ++i) lane[i] = i;
#pragma GCC unroll 4
  for (int half = kLanes / 2; half > 0; half /= 2) {
    value = combine(value, __builtin_shuffle(value, lane ^ half));
  }
  return value[0];
}

}  // namespace hushgrad::device::cpu
