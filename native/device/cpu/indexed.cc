#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {

namespace {

// Each thread owns a range of the table's rows, so that no two add to the same one.
template <typename T>
void Scatter(const Indexed& c, const Frame& frame, T* out, bool accumulate) {
  const float *values = frame[c.values], *indices = frame[c.indices];
  const int64_t width = c.width;
  ParallelFor(c.groups * c.rows, width * (1 + c.count / c.rows), [&](int64_t begin, int64_t end) {
    if (!accumulate) std::fill(out + begin * width, out + end * width, T{});
    for (int64_t group = begin / c.rows; group * c.rows < end; ++group) {
      for (int64_t i = group * c.count; i < (group + 1) * c.count; ++i) {
        const int64_t row = Load<int32_t>(indices + i), target = group * c.rows + row;
        if (row < 0 || row >= c.rows || target < begin || target >= end) continue;
        for (int64_t j = 0; j < width; ++j) out[target * width + j] += values[i * width + j];
      }
    }
  });
}

void Gather(const Indexed& c, const Frame& frame) {
  const float *values = frame[c.values], *indices = frame[c.indices];
  float* out = frame[c.out];
  const std::optional<Packed> packed = frame.PackedAt(c.values);
  ParallelFor(c.groups * c.count, c.width, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = Load<int32_t>(indices + i);
      if (row < 0 || row >= c.rows) {
        std::fill_n(out + i * c.width, c.width, 0.f);
      } else if (packed) {
        for (int64_t j = 0; j < c.width; j += kLanes)
          Store(out + i * c.width + j, Load(packed->From(i / c.count * c.rows + row, j).data));
      } else {
        Copy(out + i * c.width, values + (i / c.count * c.rows + row) * c.width, c.width);
      }
    }
  });
}

}  // namespace

void Run(const Indexed& c, const Frame& frame) {
  if (!c.scatter) return Gather(c, frame);
  if (!c.precise) return Scatter(c, frame, frame[c.out], false);
  frame.Precisely(c.out, c.groups * c.rows * c.width,
                  [&](double* out, bool accumulate) { Scatter(c, frame, out, accumulate); });
}

}  // namespace hushgrad::device::cpu
