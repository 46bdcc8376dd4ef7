// The types that this folder computes with: a float, a double, or a compiler's vector of floats.
// Code over them has no branches and no library calls, so a loop over scalars becomes vector code.
#pragma once

#include <cstdint>
#include <type_traits>

#include "math/targets.h"

namespace hushgrad::math {

// Number is one lane of T. Word and Integer have T's shape, without a sign and with one.
template <typename T>
struct Lanes {
  static_assert(std::is_same_v<std::remove_cvref_t<decltype(T{}[0])>, float>);
  using Number = float;
  typedef uint32_t Word __attribute__((vector_size(sizeof(T))));
  typedef int32_t Integer __attribute__((vector_size(sizeof(T))));
};

template <>
struct Lanes<float> {
  using Number = float;
  using Word = uint32_t;
  using Integer = int32_t;
};

template <>
struct Lanes<double> {
  using Number = double;
  using Word = uint64_t;
  using Integer = int64_t;
};

template <typename T>
using NumberOf = typename Lanes<T>::Number;
template <typename T>
using WordOf = typename Lanes<T>::Word;

// std::bit_cast is not available in a CUDA kernel.
template <typename T>
HUSHGRAD_INLINE WordOf<T> Bits(T x) {
  return __builtin_bit_cast(WordOf<T>, x);
}

template <typename T>
HUSHGRAD_INLINE T FromBits(WordOf<T> bits) {
  return __builtin_bit_cast(T, bits);
}

// A cast, lane by lane.
template <typename T>
HUSHGRAD_INLINE T FromInteger(typename Lanes<T>::Integer n) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(n);
  } else {
    return __builtin_convertvector(n, T);
  }
}

// By masks on the CPU, whose compiler will not vectorise a branch between floating-point
// operations.
HUSHGRAD_INLINE float Select(bool condition, float yes, float no) {
#if defined(__CUDA_ARCH__)
  return condition ? yes : no;
#else
  const uint32_t mask = -static_cast<uint32_t>(condition);
  return FromBits<float>((Bits(yes) & mask) | (Bits(no) & ~mask));
#endif
}

}  // namespace hushgrad::math
