#pragma once

#include <cstdint>

namespace hushgrad::device::cpu {

struct Matrix {
  const float* data;
  int64_t row_stride, column_stride;
};

// c = a·b, or c += a·b, for a: [m, k], b: [k, n] and a contiguous c.
struct Gemm {
  int64_t m, n, k;
  Matrix a, b;
  float* c;
  bool accumulate;
};

// On the calling thread, with no set-up cost. Per-example gradients and attention are thousands of
// products too small to repay a GEMM library's packing.
void SmallGemm(const Gemm& gemm);

}  // namespace hushgrad::device::cpu
