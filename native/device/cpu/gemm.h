// Matrix products, on the calling thread and with no set-up cost. An element of the result is added
// up in one order whatever the other rows are, so a record's bits do not depend on its company.
#pragma once

#include <span>

#include "device/cpu/panels.h"

namespace hushgrad::device::cpu {

// c = a·b, or c += a·b, for a: [m, k] and b: [k, n]. Sums are of type T throughout. Only with
// floats may b be packed.
template <typename T>
struct Gemm {
  int64_t m, n, k;
  Matrix a;
  Right b;
  T* c;
  int64_t c_stride;
  bool accumulate = false;
  bool lower = false;  // what lies above the diagonal need not be computed
};

template <typename T>
void Multiply(const Gemm<T>& gemm);

// The most terms that MultiplyWeighted adds up in float32.
inline constexpr int64_t kMaxNarrowTerms = 64;

// For k = weights.size() × positions: each run of `positions` terms belongs to one record, and is
// multiplied by its weight, or not read if that is zero. Only terms of one record meet in float32.
void MultiplyWeighted(const Gemm<double>& gemm, std::span<const float> weights);

}  // namespace hushgrad::device::cpu
