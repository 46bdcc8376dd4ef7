// Attention takes a block of one head's queries at a time, so its weights never leave the caches.
// The backward pass computes them again.
#include "device/cpu/gemm.h"
#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/rows.h"
#include "device/cpu/scratch.h"

namespace hushgrad::device::cpu {
namespace {

constexpr int64_t kQueriesAtOnce = 72;

class Head {
 public:
  Head(const Attention& c, const Frame& frame, int64_t entry, int64_t head)
      : c_(c),
        queries_(c.q.shape[1]),
        keys_(c.k.shape[1]),
        heads_(c.q.shape[2]),
        groups_(c.k.shape[2]),
        depth_(c.q.shape[3]),
        head_(head),
        group_(head / (heads_ / groups_)),
        stride_(((keys_ + 15) / 16 | 1) * 16),
        mask_(frame[c.mask] + entry * c.mask.strides[0]) {
    const auto matrix = [&](const View& view, int64_t index) {
      return Matrix{frame[view] + entry * view.strides[0] + index * view.strides[2],
                    view.strides[1], view.strides[3]};
    };
    q_ = matrix(c.q, head), k_ = matrix(c.k, group_), v_ = matrix(c.v, group_);
    if (c.backward) dy_ = matrix(c.dy, head);
    const int64_t size = (queries_ * heads_ + (c.backward ? 2 * keys_ * groups_ : 0)) * depth_;
    out_ = frame[c.out] + entry * size;
  }

  void Run() const {
    static thread_local Scratch scratch;
    float* weights = scratch.Reserve<float>(2 * kQueriesAtOnce * stride_);
    for (int64_t top = 0; top < queries_; top += kQueriesAtOnce) {
      const int64_t rows = std::min(kQueriesAtOnce, queries_ - top);
      const int64_t keys = std::max<int64_t>(1, KeysSeenBy(top + rows - 1));
      Weigh(top, rows, keys, weights);
      float* out = out_ + (top * heads_ + head_) * depth_;
      if (c_.backward) {
        Backward(top, rows, keys, weights, weights + kQueriesAtOnce * stride_, out);
      } else {
        Multiply<float>({rows, depth_, keys, {weights, stride_, 1}, v_, out, heads_ * depth_});
      }
    }
  }

  // The heads of a group add to the gradients of its keys and values.
  void ClearGroup() const {
    for (int64_t row = 0; row < 2 * keys_; ++row)
      std::fill_n(KeyGradients() + row * groups_ * depth_, depth_, 0.f);
  }

 private:
  int64_t KeysSeenBy(int64_t query) const {
    return c_.causal ? std::max<int64_t>(0, query + 1 + keys_ - queries_) : keys_;
  }

  float* KeyGradients() const { return out_ + (queries_ * heads_ + group_) * depth_; }

  void Weigh(int64_t top, int64_t rows, int64_t keys, float* weights) const {
    Multiply<float>({rows, keys, depth_, q_.From(top, 0), k_.Transposed(), weights, stride_});
    const auto hide = [scale = c_.scale](Floats score, Floats shown) {
      return shown != 0 ? score * scale : Splat(-math::kInfinity);
    };
    const auto count = [](Floats shown) { return shown != 0 ? Splat(1) : Floats{}; };
    for (int64_t i = 0; i < rows; ++i) {
      float* row = weights + i * stride_;
      const float* mask = mask_ + (c_.mask.shape[1] > 1 ? (top + i) * c_.mask.strides[1] : 0);
      int64_t seen = KeysSeenBy(top + i);
      if (seen > 0 && mask[0] == 0 && SumRow(seen, count, mask) == 0) seen = 0;
      if (seen > 0) {
        MapRow(seen, row, hide, row, mask);
        Softmax(seen, row, row);
      }
      std::fill(row + seen, row + keys, 0.f);
    }
  }

  void Backward(int64_t top, int64_t rows, int64_t keys, const float* weights, float* scores,
                float* dq) const {
    const int64_t stride = groups_ * depth_;
    float *dk = KeyGradients(), *dv = dk + keys_ * stride;
    const Matrix dy = dy_.From(top, 0), d_scores{scores, stride_, 1};
    Multiply<float>({keys, depth_, rows, {weights, 1, stride_}, dy, dv, stride, true});
    Multiply<float>({rows, keys, depth_, dy, v_.Transposed(), scores, stride_});
    for (int64_t i = 0; i < rows * stride_; i += stride_)
      SoftmaxGrad(keys, weights + i, scores + i, c_.scale, scores + i);
    Multiply<float>({rows, depth_, keys, d_scores, k_, dq, heads_ * depth_});
    Multiply<float>({keys, depth_, rows, d_scores.Transposed(), q_.From(top, 0), dk, stride, true});
  }

  const Attention& c_;
  const int64_t queries_, keys_, heads_, groups_, depth_, head_, group_, stride_;
  const float* mask_;
  Matrix q_, k_, v_, dy_{};
  float* out_;
};

}  // namespace

void Run(const Attention& c, const Frame& frame) {
  const int64_t groups = c.k.shape[2], heads = c.q.shape[2] / groups;
  const int64_t cost = heads * c.q.shape[1] * c.k.shape[1] * (4 + c.q.shape[3] / 4);
  ParallelFor(c.q.shape[0] * groups, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin * heads; i < end * heads; ++i) {
      const Head head(c, frame, i / (groups * heads), i % (groups * heads));
      if (c.backward && i % heads == 0) head.ClearGroup();
      head.Run();
    }
  });
}

}  // namespace hushgrad::device::cpu
