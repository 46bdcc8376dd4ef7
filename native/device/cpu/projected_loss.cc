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

struct Running {
  float top = -FLT_MAX, own = 0;
  double total = 0;
};

void RunRows(const ProjectedLoss& c, const Frame& frame, int64_t first, int64_t rows) {
  static thread_local Scratch scratch;
  const int64_t width = c.width, step = PanelDepth(), stride = step + 16, pitch = width + 16;
  float* logits = scratch.Reserve<float>(rows * (stride + pitch));
  float* expected = logits + rows * stride;  // Σ odds × the class's row of the table
  const std::optional<Packed> packed = frame.PackedAt(c.table);
  const Matrix hidden{frame[c.hidden] + first * width, width, 1}, plain{frame[c.table], width, 1};
  const Right table = packed ? Right(*packed, false) : plain;
  const Right transposed = packed ? Right(*packed, true) : plain.Transposed();
  const auto label_of = [&](int64_t i) { return Load<int32_t>(frame[c.labels] + first + i); };
  std::vector<Running> running(rows);

  for (int64_t start = 0; start < c.classes; start += step) {
    const int64_t count = std::min(step, c.classes - start);
    Multiply<float>({rows, count, width, hidden, transposed.From(0, start), logits, stride});
    for (int64_t i = 0; i < rows; ++i) {
      Running& row = running[i];
      float* values = logits + i * stride;
      const int64_t place = label_of(i) - start;
      if (place >= 0 && place < count) row.own = values[place];
      const float top = MaxOfRow(count, values, row.top);
      if (top > row.top && start > 0) {
        const float shrink = Decay(Splat(row.top - top))[0];
        row.total *= shrink;
        if (c.with_gradient) ScaleRow(width, expected + i * pitch, shrink);
      }
      row.top = top;
      row.total += Odds(count, values, top, values);
    }
    if (!c.with_gradient) continue;
    Multiply<float>({rows,
                     width,
                     count,
                     {logits, stride, 1},
                     table.From(start, 0),
                     expected,
                     pitch,
                     start > 0});
  }

  const int64_t columns = c.with_gradient ? width + 1 : 1;
  for (int64_t i = 0; i < rows; ++i) {
    float* out = frame[c.out] + (first + i) * columns;
    const auto [top, own, total] = running[i];
    const int64_t label = label_of(i);
    std::fill_n(out, columns, 0.f);
    if (label < 0 || label >= c.classes) continue;
    out[columns - 1] = static_cast<float>(std::log(total) - (own - top));
    const auto share = static_cast<float>(1 / total);
    for (int64_t j = 0; j < columns - 1; j += kLanes) {
      const auto error = [share](Floats sum, Floats wanted) { return sum * share - wanted; };
      MapRow(std::min<int64_t>(kLanes, width - j), out + j, error, expected + i * pitch + j,
             table.At(label, j).data);
    }
  }
}

}  // namespace

void Run(const ProjectedLoss& c, const Frame& frame) {
  ParallelFor(c.rows, c.classes * (c.width / 8 + 1), [&](int64_t begin, int64_t end) {
    const int64_t rows = end - begin, blocks = (rows + kRowsAtOnce - 1) / kRowsAtOnce;
    for (int64_t i = 0; i < blocks; ++i) {
      const int64_t first = rows * i / blocks;
      RunRows(c, frame, begin + first, rows * (i + 1) / blocks - first);
    }
  });
}

}  // namespace hushgrad::device::cpu
