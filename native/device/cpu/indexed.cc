#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {

void Run(const Indexed& c, const Frame& frame) {
  const float *values = frame[c.values], *indices = frame[c.indices];
  float* out = frame[c.out];

  if (!c.scatter) {
    return ParallelFor(c.groups * c.count, c.width, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = Load<int32_t>(indices + i);
        if (row < 0 || row >= c.rows) {
          std::fill_n(out + i * c.width, c.width, 0.f);
        } else {
          Copy(out + i * c.width, values + (i / c.count * c.rows + row) * c.width, c.width);
        }
      }
    });
  }

  // Each thread owns a range of the table's rows, so that no two add to the same one.
  const int64_t cost = c.width * (1 + c.count / c.rows);
  ParallelFor(c.groups * c.rows, cost, [&](int64_t begin, int64_t end) {
    if (!frame.Accumulates(c.out)) std::fill(out + begin * c.width, out + end * c.width, 0.f);
    for (int64_t group = begin / c.rows; group * c.rows < end; ++group) {
      for (int64_t i = group * c.count; i < (group + 1) * c.count; ++i) {
        const int64_t row = Load<int32_t>(indices + i), target = group * c.rows + row;
        if (row >= 0 && row < c.rows && target >= begin && target < end) {
          AddTo(out + target * c.width, values + i * c.width, c.width);
        }
      }
    }
  });
}

}  // namespace hushgrad::device::cpu
