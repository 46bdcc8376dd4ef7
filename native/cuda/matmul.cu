#include <optional>

#include "cuda/layout.cuh"

namespace hushgrad::cuda {
namespace {

using device::View;

// A batch of row-major matrices as cuBLAS takes it.
struct Strided {
  cublasOperation_t operation;
  int leading;
  long long batch_stride;
};

// The one stride that steps through all the leading axes, if there is one.
std::optional<int64_t> BatchStride(const View& view) {
  int64_t stride = 0, count = 1;
  for (int axis = view.rank - 3; axis >= 0; --axis) {
    if (view.shape[axis] == 1) continue;
    if (count == 1) stride = view.strides[axis];
    if (stride < 0 || view.strides[axis] != stride * count) return std::nullopt;
    count *= view.shape[axis];
  }
  return stride;
}

std::optional<Strided> InPlace(const View& view) {
  const std::optional<int64_t> batch = BatchStride(view);
  if (!batch) return std::nullopt;
  const int64_t rows = view.shape[view.rank - 2], columns = view.shape[view.rank - 1];
  // The stride of an axis of length 1 means nothing, so it is given whichever value fits.
  const int64_t down = view.strides[view.rank - 2], across = view.strides[view.rank - 1];
  if ((columns == 1 || across == 1) && (rows == 1 || down >= columns)) {
    return Strided{CUBLAS_OP_N, static_cast<int>(rows == 1 ? columns : down), *batch};
  }
  if ((rows == 1 || down == 1) && (columns == 1 || across >= rows)) {
    return Strided{CUBLAS_OP_T, static_cast<int>(columns == 1 ? rows : across), *batch};
  }
  return std::nullopt;
}

template <typename T>
struct Pack {
  const float* from;
  Layout layout;
  T* to;

  __device__ void operator()(uint32_t index) const { to[index] = from[layout.Offset(index)]; }
};

// One side of a product in T: where it lies if cuBLAS can read it there, and else a dense copy.
template <typename T>
class Factor {
 public:
  Factor(View view, Plan& plan) : view_(view) {
    if (const std::optional<Strided> in_place = InPlace(view); in_place && kIsFloat) {
      strided_ = *in_place;
      return;
    }
    // A transposed matrix is copied as it lies, so that neighbours read neighbouring words.
    const int last = view.rank - 1;
    const bool transposed = view.strides[last - 1] == 1 && view.strides[last] != 1;
    if (transposed) {
      std::swap(view.shape[last - 1], view.shape[last]);
      std::swap(view.strides[last - 1], view.strides[last]);
    }
    strided_ = {transposed ? CUBLAS_OP_T : CUBLAS_OP_N, static_cast<int>(view.shape[last]),
                view.shape[last - 1] * view.shape[last]};
    layout_.emplace(view, plan);
    copy_ = plan.Reserve<T>(view.size);
  }

  const Strided& strided() const { return strided_; }

  const T* Fetch(const Frame& frame) const {
    if constexpr (kIsFloat) {
      if (!layout_) return frame[view_];
    }
    Launch(frame.gpu, view_.size, Pack<T>{frame[view_], layout_->In(frame), frame[copy_]});
    return frame[copy_];
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  View view_;
  Strided strided_;
  std::optional<PlannedLayout> layout_;
  Temporary<T> copy_{};
};

// Returns a function that queues the product into a dense array of T.
template <typename T, typename Gemm>
auto Multiplier(const device::MatMul& product, Gemm gemm, Plan& plan) {
  const int last = product.a.rank - 1;
  const int m = Narrow(product.a.shape[last - 1]), k = Narrow(product.a.shape[last]);
  const int n = Narrow(product.b.shape[last]), batch = Narrow(product.a.size / m / k);
  const Factor<T> a(product.a, plan), b(product.b, plan);
  return [=](const Frame& frame, T* out) {
    const T one = 1, zero = 0, *a_data = a.Fetch(frame), *b_data = b.Fetch(frame);
    const Strided &left = b.strided(), &right = a.strided();
    // cuBLAS is column-major, so it is asked for the transpose of the product: b' a'.
    Check(gemm(frame.gpu.blas(), left.operation, right.operation, n, m, k, &one, b_data,
               left.leading, left.batch_stride, a_data, right.leading, right.batch_stride, &zero,
               out, n, int64_t{m} * n, batch));
  };
}

}  // namespace

Step Prepare(const device::MatMul& product, Plan& plan) {
  const int out = product.out, last = product.a.rank - 1;
  if (!product.precise) {
    const auto multiply = Multiplier<float>(product, cublasSgemmStridedBatched, plan);
    return [=](const Frame& frame) { multiply(frame, frame[out]); };
  }
  const auto multiply = Multiplier<double>(product, cublasDgemmStridedBatched, plan);
  const int64_t size = product.a.size / product.a.shape[last] * product.b.shape[last];
  const Temporary<double> wide = plan.Reserve<double>(size);
  return [=](const Frame& frame) {
    multiply(frame, frame[wide]);
    Launch(frame.gpu, size, Convert<double, float>{frame[wide], frame[out]});
  };
}

}  // namespace hushgrad::cuda
