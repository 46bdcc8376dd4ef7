// The commands that are one product, and how a product is shared among threads.
#include "device/cpu/gemm.h"
#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"

namespace hushgrad::device::cpu {
namespace {

// Calls multiply(part) side by side. Each thread reads the whole of the smaller operand.
template <typename T, typename Multiply>
void Share(const Gemm<T>& g, const Multiply& multiply) {
  const bool by_columns = g.n > g.m;
  const int64_t step = by_columns ? kPanelWidth<float> : Block<T>::kGroup;
  const int64_t length = by_columns ? g.n : g.m, across = by_columns ? g.m : g.n;
  ParallelFor((length + step - 1) / step, step * (across / 8 + 1) * g.k,
              [&](int64_t begin, int64_t end) {
                const int64_t first = begin * step, count = std::min(end * step, length) - first;
                Gemm<T> part = g;
                if (by_columns) {
                  part.n = count, part.b = g.b.From(0, first), part.c += first;
                } else {
                  part.m = count, part.a = g.a.From(first, 0), part.c += first * g.c_stride;
                }
                multiply(part);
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
  const std::optional<Packed> packed = frame.PackedAt(b.slot);
  const auto multiply = [&]<typename T>(T* out, bool accumulate) {
    ParallelFor(count, m * n * (k / 16 + 1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Right right = packed ? Right(*packed, b.strides[1] != 1) : MatrixAt(b, frame, i);
        Share<T>({m, n, k, MatrixAt(a, frame, i), right, out + i * m * n, n, accumulate},
                 Multiply<T>);
      }
    });
  };
  if (product.precise) return frame.Precisely(product.out, count * m * n, multiply);
  multiply(frame[product.out], false);
}

void Run(const WeightedProduct& c, const Frame& frame) {
  const std::span<const float> weights(frame[c.weights], c.count);
  const Matrix a{frame[c.a], 1, c.a_width}, b{frame[c.b], c.b_width, 1};
  frame.Precisely(c.out, c.a_width * c.b_width, [&](double* out, bool accumulate) {
    Share<double>({c.a_width, c.b_width, c.count * c.positions, a, b, out, c.b_width, accumulate},
                  [&](const Gemm<double>& part) { MultiplyWeighted(part, weights); });
    for (int64_t i = 0; i < c.count * c.added; ++i) {
      const double weight = weights[i / c.added];
      const int64_t row = Load<int32_t>(frame[c.indices] + i);
      if (weight == 0 || row < 0 || row >= c.a_width) continue;
      const float* values = frame[c.rows] + i * c.b_width;
      for (int64_t j = 0; j < c.b_width; ++j) out[row * c.b_width + j] += weight * values[j];
    }
  });
}

}  // namespace hushgrad::device::cpu
