// The cross-entropy of hidden × tableᵀ and its gradient by hidden, in one pass over the table. Each
// row keeps its largest logit so far, and its sums are scaled down whenever that grows (Milakov and
// Gimelshein 2018).
#include <cfloat>
#include <cmath>
#include <vector>

#include "device/cpu/gemm.h"
#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/rows.h"
#include "device/cpu/scratch.h"

namespace hushgrad::device::cpu {
namespace {

constexpr int64_t kRowsAtOnce = 300;

// Over some of the classes.
struct Running {
  float top = -FLT_MAX, own = 0;
  double total = 0;
};

// The classes are taken in two halves, so that two threads need not each read the whole table. It
// is always two, or a row's bits would follow from the number of threads that its chunk gets.
class Halves {
 public:
  Halves(const ProjectedLoss& c, const Frame& frame, Scratch& scratch)
      : c_(c),
        frame_(frame),
        packed_(frame.PackedAt(c.table)),
        pitch_(((c.width + 15) / 16 | 1) * 16),
        expected_(scratch.Reserve<float>(2 * c.rows * pitch_)),
        running_(2 * c.rows) {}

  void Scan(int half, int64_t first, int64_t rows) {
    static thread_local Scratch scratch;
    const int64_t width = c_.width, step = PanelDepth(), stride = step + 16;
    float *logits = scratch.Reserve<float>(rows * (stride + pitch_)),
          *hidden = logits + rows * stride;
    for (int64_t i = 0; i < rows; ++i)
      Copy(hidden + i * pitch_, frame_[c_.hidden] + (first + i) * width, width);
    float* expected = Expected(half, first);
    std::fill_n(expected, rows * pitch_, 0.f);

    const int64_t middle = std::min(c_.classes, (c_.classes / 2 + step - 1) / step * step);
    for (int64_t start = half * middle; start < (half ? c_.classes : middle); start += step) {
      const int64_t count = std::min(step, c_.classes - start);
      Multiply<float>(
          {rows, count, width, {hidden, pitch_, 1}, Table(true).From(0, start), logits, stride});
      for (int64_t i = 0; i < rows; ++i) {
        Running& row = running_[half * c_.rows + first + i];
        float* values = logits + i * stride;
        const int64_t place = Label(first + i) - start;
        if (place >= 0 && place < count) row.own = values[place];
        const float top = MaxOfRow(count, values, row.top);
        if (top > row.top) {
          const float shrink = Decay(Splat(row.top - top))[0];
          row.total *= shrink;
          if (c_.with_gradient) ScaleRow(width, expected + i * pitch_, shrink);
        }
        row.top = top;
        row.total += Odds(count, values, top, values);
      }
      if (!c_.with_gradient) continue;
      Multiply<float>({rows,
                       width,
                       count,
                       {logits, stride, 1},
                       Table(false).From(start, 0),
                       expected,
                       pitch_,
                       true});
    }
  }

  void Join(int64_t row) const {
    const int64_t gradient = c_.with_gradient ? c_.width : 0, label = Label(row);
    float* out = frame_[c_.out] + row * (gradient + 1);
    if (label < 0 || label >= c_.classes)
      return static_cast<void>(std::fill_n(out, gradient + 1, 0.f));
    const Running &a = running_[row], &b = running_[c_.rows + row];
    const double top = std::max(a.top, b.top), of_a = std::exp(a.top - top),
                 of_b = std::exp(b.top - top);
    const double total = a.total * of_a + b.total * of_b;
    out[gradient] = static_cast<float>(std::log(total) - (a.own + b.own - top));
    const auto error = [x = static_cast<float>(of_a / total), y = static_cast<float>(of_b / total)](
                           Floats first, Floats second, Floats wanted) {
      return first * x + second * y - wanted;
    };
    for (int64_t j = 0; j < gradient; j += kLanes) {
      MapRow(std::min<int64_t>(kLanes, gradient - j), out + j, error, Expected(0, row) + j,
             Expected(1, row) + j, Table(false).At(label, j).data);
    }
  }

 private:
  int64_t Label(int64_t row) const { return Load<int32_t>(frame_[c_.labels] + row); }

  // Σ odds × the class's row of the table.
  float* Expected(int half, int64_t row) const {
    return expected_ + (half * c_.rows + row) * pitch_;
  }

  Right Table(bool transposed) const {
    if (packed_) return {*packed_, transposed};
    const Matrix plain{frame_[c_.table], c_.width, 1};
    return transposed ? plain.Transposed() : plain;
  }

  const ProjectedLoss& c_;
  const Frame& frame_;
  const std::optional<Packed> packed_;
  const int64_t pitch_;
  float* const expected_;
  std::vector<Running> running_;
};

}  // namespace

void Run(const ProjectedLoss& c, const Frame& frame) {
  static thread_local Scratch scratch;
  Halves halves(c, frame, scratch);
  const int64_t cost = c.classes * (c.width / 16 + 1);
  ParallelFor(2, c.rows * cost, [&](int64_t half, int64_t last) {
    for (; half < last; ++half) {
      ParallelFor(c.rows, cost, [&](int64_t begin, int64_t end) {
        const int64_t rows = end - begin, blocks = (rows + kRowsAtOnce - 1) / kRowsAtOnce;
        for (int64_t i = 0; i < blocks; ++i) {
          const int64_t first = rows * i / blocks;
          halves.Scan(half, begin + first, rows * (i + 1) / blocks - first);
        }
      });
    }
  });
  ParallelFor(c.rows, 3 * c.width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) halves.Join(row);
  });
}

}  // namespace hushgrad::device::cpu
