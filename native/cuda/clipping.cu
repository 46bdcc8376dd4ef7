// The two commands that exist for per-example clipping. Both work in float64 throughout.
#include <cfloat>

#include "cuda/reduction.cuh"

namespace hushgrad::cuda {
namespace {

constexpr device::Reducer kSum = device::Reducer::kSum;

template <typename T>
struct StoreAs {
  T* out;
  __device__ void operator()(uint32_t index, Partial sum) const {
    out[index] = static_cast<T>(sum.value);
  }
};

struct WeightedElement {
  const float *rows, *weights;

  __device__ Partial operator()(uint32_t index, uint32_t row) const {
    const double weight = weights[row];
    return {weight == 0 ? 0 : weight * rows[index], 0};  // the row may hold NaN
  }
};

// The inner products between the positions of each example: [count, positions, positions].
class Gram {
 public:
  Gram(const device::GramNorm& c, int slot, int64_t width, Plan& plan)
      : slot_(slot),
        count_(Narrow(c.count)),
        n_(Narrow(c.positions)),
        width_(Narrow(width)),
        wide_(plan.Reserve<double>(c.count * c.positions * width)),
        products_(plan.Reserve<double>(Narrow(c.count * Narrow(c.positions * c.positions)))) {}

  const double* Compute(const Frame& frame) const {
    const int64_t each = int64_t{n_} * width_;
    const double one = 1, zero = 0;
    double* wide = frame[wide_];
    Launch(frame.gpu, count_ * each, Convert<float, double>{frame[slot_], wide});
    Check(cublasDgemmStridedBatched(frame.gpu.blas(), CUBLAS_OP_T, CUBLAS_OP_N, n_, n_, width_,
                                    &one, wide, width_, each, wide, width_, each, &zero,
                                    frame[products_], n_, int64_t{n_} * n_, count_));
    return frame[products_];
  }

 private:
  int slot_, count_, n_, width_;
  Temporary<double> wide_, products_;
};

struct GramTerm {
  const double *a, *b;
  __device__ Partial operator()(uint32_t index, uint32_t) const { return {a[index] * b[index], 0}; }
};

// The same bound as in device/cpu/clipping.cc, which holds for any order of the additions.
struct BoundNorm {
  const double *a, *b;
  uint32_t n;
  double widths;
  float* out;

  __device__ void operator()(uint32_t example, Partial squared) const {
    double spread = 0, a_squared = 0, b_squared = 0;
    for (uint32_t t = 0; t < n; ++t) {
      const uint32_t diagonal = (example * n + t) * n + t;
      spread += sqrt(a[diagonal] * b[diagonal]);
      a_squared += a[diagonal];
      b_squared += b[diagonal];
    }
    const double gram_error = (widths + n * n) * 0x1p-52 * spread * spread;
    const double product_error = 0x1p-23 * spread;
    const double norm = sqrt(fabs(squared.value) + gram_error) + product_error;
    const bool in_range = a_squared <= FLT_MAX && b_squared <= FLT_MAX;
    out[example] = in_range ? static_cast<float>(norm * norm + 0x1p-126 * b_squared) : INFINITY;
  }
};

}  // namespace

Step Prepare(const device::WeightedSum& c, Plan& plan) {
  return [c, sum = Reduction(kSum, 1, c.count, c.width, plan)](const Frame& frame) {
    sum.Run(frame, WeightedElement{frame[c.rows], frame[c.weights]}, StoreAs<float>{frame[c.out]});
  };
}

Step Prepare(const device::GramNorm& c, Plan& plan) {
  const Gram of_a(c, c.a, c.a_width, plan), of_b(c, c.b, c.b_width, plan);
  const Reduction sum(kSum, c.count, c.positions * c.positions, 1, plan);
  return [=](const Frame& frame) {
    const double *a = of_a.Compute(frame), *b = of_b.Compute(frame);
    const auto widths = static_cast<double>(c.a_width + c.b_width);
    sum.Run(frame, GramTerm{a, b}, BoundNorm{a, b, Narrow(c.positions), widths, frame[c.out]});
  };
}

}  // namespace hushgrad::cuda
