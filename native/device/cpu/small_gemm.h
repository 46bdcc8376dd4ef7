#pragma once

#include <cstdint>

namespace hushgrad::device::cpu {

struct Matrix {
  const float* data;
  int64_t row_stride, column_stride;
};

// c = a·b, or c += a·b, for a: [m, k], b: [k, n] and a contiguous c. Sums are of type T throughout.
template <typename T>
struct Gemm {
  int64_t m, n, k;
  Matrix a, b;
  T* c;
  bool accumulate;
};

// On the calling thread, with no set-up cost. Per-example gradients and attention are thousands of
// products too small to repay a GEMM library's packing, and none has float64 sums of float32
// inputs.
template <typename T>
void SmallGemm(const Gemm<T>& gemm);

}  // namespace hushgrad::device::cpu
