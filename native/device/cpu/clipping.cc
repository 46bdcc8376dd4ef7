// The two commands that exist for per-example clipping.
#include <cfloat>
#include <cmath>

#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"

namespace hushgrad::device::cpu {
namespace {

// The product of two floats is exact in float64, so only the additions round.
double Dot(const float* x, const float* y, int64_t width) {
  double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(32)
  for (int64_t i = 0; i < width; ++i) sum += static_cast<double>(x[i]) * y[i];
  return sum;
}

}  // namespace

void Run(const WeightedSum& c, const Frame& frame) {
  constexpr int64_t kStrip = 1024;
  const float* weights = frame[c.weights];
  frame.Precisely(c.out, c.width, [&](double* out, bool accumulate) {
    ParallelFor(c.width, c.count, [&](int64_t begin, int64_t end) {
      for (int64_t start = begin; start < end; start += kStrip) {
        const int64_t length = std::min(kStrip, end - start);
        double* sum = out + start;
        if (!accumulate) std::fill_n(sum, length, 0.0);
        for (int64_t i = 0; i < c.count; ++i) {
          const double weight = weights[i];
          if (weight == 0) continue;  // the row may hold NaN, which a product would keep
          const float* row = frame[c.rows] + i * c.width + start;
          for (int64_t j = 0; j < length; ++j) sum[j] += weight * row[j];
        }
      }
    });
  });
}

// ‖Σ_t a_t b_tᵀ‖² = Σ_st ⟨a_s, a_t⟩⟨b_s, b_t⟩, whose terms can cancel. Every error is therefore
// bounded by way of S = Σ_t ‖a_t‖‖b_t‖, which cannot, and added to the result.
void Run(const GramNorm& c, const Frame& frame) {
  const int64_t n = c.positions, widths = c.a_width + c.b_width;
  ParallelFor(c.count, n * n * widths, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const float *a = frame[c.a] + i * n * c.a_width, *b = frame[c.b] + i * n * c.b_width;
      double squared = 0, spread = 0, a_squared = 0, b_squared = 0;
      for (int64_t s = 0; s < n; ++s) {
        for (int64_t t = 0; t <= s; ++t) {
          const double of_a = Dot(a + s * c.a_width, a + t * c.a_width, c.a_width);
          const double of_b = Dot(b + s * c.b_width, b + t * c.b_width, c.b_width);
          squared += (s == t ? 1 : 2) * of_a * of_b;
          if (s != t) continue;
          spread += std::sqrt(of_a * of_b);
          a_squared += of_a;
          b_squared += of_b;
        }
      }
      // The float64 sums above, and then the product that will form the scaled gradient: one
      // float32 rounding to scale b, and as much again for float64 sums of up to 2^28 terms.
      const double gram_error = static_cast<double>(widths + n * n) * 0x1p-52 * spread * spread;
      const double product_error = 0x1p-23 * spread;
      const double norm = std::sqrt(std::abs(squared) + gram_error) + product_error;
      // That rounding is relative only in float32's normal range. These two limits keep a scaled b
      // from overflowing, and a from magnifying its underflow: see
      // lib/mechanisms/clipping/pieces.ts.
      const bool in_range = a_squared <= FLT_MAX && b_squared <= FLT_MAX;
      frame[c.out][i] =
          in_range ? static_cast<float>(norm * norm + 0x1p-126 * b_squared) : INFINITY;
    }
  });
}

}  // namespace hushgrad::device::cpu
