// The two commands that exist for per-example clipping.
#include <cfloat>
#include <cmath>

#include "device/cpu/gemm.h"
#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/scratch.h"

namespace hushgrad::device::cpu {
namespace {

// The lower triangle of x·xᵀ. The product of two floats is exact in float64, so only the additions
// round.
void Gram(const float* x, int64_t rows, int64_t width, double* out) {
  const Matrix matrix{x, width, 1};
  Multiply<double>({rows, rows, width, matrix, matrix.Transposed(), out, rows, false, true});
}

}  // namespace

void Run(const WeightedSum& c, const Frame& frame) {
  const float *rows = frame[c.rows], *weights = frame[c.weights];
  // A strip's sums stay in registers while the rows pass.
  const auto add_strip = [&]<int kWidth>(double* out, int64_t start, bool accumulate) {
    double sums[kWidth];
    for (int j = 0; j < kWidth; ++j) sums[j] = accumulate ? out[start + j] : 0;
    for (int64_t i = 0; i < c.count; ++i) {
      const double weight = weights[i];
      if (weight == 0) continue;  // the row may hold NaN, which a product would keep
      const float* row = rows + i * c.width + start;
#pragma omp simd
      for (int j = 0; j < kWidth; ++j) sums[j] += weight * row[j];
    }
    for (int j = 0; j < kWidth; ++j) out[start + j] = sums[j];
  };
  frame.Precisely(c.out, c.width, [&](double* out, bool accumulate) {
    ParallelFor(c.width, c.count, [&](int64_t start, int64_t end) {
      for (; start + 4 * kLanes <= end; start += 4 * kLanes)
        add_strip.operator()<4 * kLanes>(out, start, accumulate);
      for (; start + 4 <= end; start += 4) add_strip.operator()<4>(out, start, accumulate);
      for (; start < end; ++start) add_strip.operator()<1>(out, start, accumulate);
    });
  });
}

// ‖Σ_t a_t b_tᵀ‖² = Σ_st ⟨a_s, a_t⟩⟨b_s, b_t⟩, whose terms can cancel. Every error is therefore
// bounded by way of S = Σ_t ‖a_t‖‖b_t‖, which cannot, and added to the result.
void Run(const GramNorm& c, const Frame& frame) {
  const int64_t n = c.positions, widths = c.a_width + c.b_width;
  ParallelFor(c.count, n * n * widths, [&](int64_t begin, int64_t end) {
    static thread_local Scratch scratch;
    double *a = scratch.Reserve<double>(2 * n * n), *b = a + n * n;
    for (int64_t i = begin; i < end; ++i) {
      Gram(frame[c.a] + i * n * c.a_width, n, c.a_width, a);
      Gram(frame[c.b] + i * n * c.b_width, n, c.b_width, b);
      double squared = 0, spread = 0, a_squared = 0, b_squared = 0;
      for (int64_t s = 0; s < n; ++s) {
        for (int64_t t = 0; t <= s; ++t) {
          const double of_a = a[s * n + t], of_b = b[s * n + t];
          squared += (s == t ? 1 : 2) * of_a * of_b;
          if (s != t) continue;
          spread += std::sqrt(of_a * of_b);
          a_squared += of_a;
          b_squared += of_b;
        }
      }
      // The float64 sums above, and then the record's part of a WeightedProduct: a float32
      // rounding for each term of a run, and two more for second-order terms and for float64 sums
      // of up to 2^28 terms. In the subnormal range each of an entry's n terms may lose 2^-149.
      const double gram_error = static_cast<double>(widths + n * n) * 0x1p-52 * spread * spread;
      const double product_error = (std::min(n, kMaxNarrowTerms) + 2) * 0x1p-24 * spread +
                                   n * 0x1p-149 * std::sqrt(1.0 * c.a_width * c.b_width);
      const double norm = std::sqrt(std::abs(squared) + gram_error) + product_error;
      // A run that overflows has S > 2^127, so the result is infinite. The limits on a and b are
      // those that every device keeps: see lib/mechanisms/clipping/pieces.ts.
      const bool in_range = a_squared <= FLT_MAX && b_squared <= FLT_MAX;
      frame[c.out][i] =
          in_range ? static_cast<float>(norm * norm + 0x1p-126 * (1 + b_squared)) : INFINITY;
    }
  });
}

}  // namespace hushgrad::device::cpu
