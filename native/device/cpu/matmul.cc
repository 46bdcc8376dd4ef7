#include <dnnl.h>

#include <stdexcept>

#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/small_gemm.h"

namespace hushgrad::device::cpu {
namespace {

// How BLAS would describe a matrix. `leading` is zero when it cannot.
struct Layout {
  char transpose;
  int64_t leading;
};

Layout LayoutOf(const Matrix& matrix, int64_t rows, int64_t columns) {
  if (matrix.column_stride == 1 && matrix.row_stride >= columns) return {'N', matrix.row_stride};
  if (matrix.row_stride == 1 && matrix.column_stride >= rows) return {'T', matrix.column_stride};
  return {'N', 0};
}

// Below this size SmallGemm was as fast or faster on an AMD EPYC with AVX-512.
// Outside x86-64, oneDNN as distributions build it has only a reference GEMM.
bool RepaysPacking([[maybe_unused]] const Gemm<float>& g) {
#if defined(__x86_64__)
  return std::min({g.m, g.n, g.k}) > 1024;
#else
  return false;
#endif
}

bool MultiplyInLibrary(const Gemm<float>& g) {
  const Layout a = LayoutOf(g.a, g.m, g.k), b = LayoutOf(g.b, g.k, g.n);
  if (!RepaysPacking(g) || a.leading == 0 || b.leading == 0) return false;
  if (dnnl_sgemm(a.transpose, b.transpose, g.m, g.n, g.k, 1, g.a.data, a.leading, g.b.data,
                 b.leading, g.accumulate ? 1 : 0, g.c, g.n) != dnnl_success) {
    throw std::runtime_error("oneDNN could not multiply two matrices");
  }
  return true;
}

template <typename T>
void Multiply(const Gemm<T>& g) {
  if constexpr (std::is_same_v<T, float>) {
    if (MultiplyInLibrary(g)) return;
  }
  ParallelFor(g.m, g.n * g.k / 16, [&](int64_t begin, int64_t end) {
    Gemm<T> rows = g;
    rows.m = end - begin;
    rows.a.data += begin * g.a.row_stride;
    rows.c += begin * g.n;
    SmallGemm(rows);
  });
}

Matrix MatrixAt(const View& view, const Frame& frame, int64_t index) {
  const float* data = frame[view];
  for (int axis = view.rank - 3; axis >= 0; --axis) {
    data += index % view.shape[axis] * view.strides[axis];
    index /= view.shape[axis];
  }
  return {data, view.strides[view.rank - 2], view.strides[view.rank - 1]};
}

}  // namespace

void Run(const MatMul& product, const Frame& frame) {
  const View &a = product.a, &b = product.b;
  const int64_t m = a.shape[a.rank - 2], k = a.shape[a.rank - 1], n = b.shape[b.rank - 1];
  const int64_t count = a.size / (m * k);
  const auto multiply = [&]<typename T>(T* out, bool accumulate) {
    ParallelFor(count, m * n * (k / 16 + 1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Multiply<T>(
            {m, n, k, MatrixAt(a, frame, i), MatrixAt(b, frame, i), out + i * m * n, accumulate});
      }
    });
  };
  if (product.precise) return frame.Precisely(product.out, count * m * n, multiply);
  multiply(frame[product.out], false);
}

}  // namespace hushgrad::device::cpu
