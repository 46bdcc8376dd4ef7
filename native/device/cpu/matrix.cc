#include "device/cpu/matrix.h"

#include <vector>

#include "device/cpu/caches.h"
#include "device/cpu/parallel.h"

namespace hushgrad::device::cpu {

int64_t PanelDepth() {
  // A quarter of the cache is left to the other operand, which streams through it.
  static const int64_t depth = std::clamp<int64_t>(
      CacheSizes().first * 3 / 4 / (4 * kPanelWidth<float>) / 64 * 64, 128, 256);
  return depth;
}

void Repack(float* data, int64_t rows, int64_t columns, bool pack) {
  const int64_t depth = PanelDepth();
  ParallelFor((rows + depth - 1) / depth, depth * columns, [&](int64_t begin, int64_t end) {
    std::vector<float> before;
    for (int64_t top = begin * depth; top < end * depth; top += depth) {
      const int64_t height = std::min(depth, rows - top);
      float* band = data + top * columns;
      before.assign(band, band + height * columns);
      for (int64_t left = 0, packed = 0; left < columns; left += kPanelWidth<float>) {
        const int64_t width = std::min(kPanelWidth<float>, columns - left);
        for (int64_t row = 0; row < height; ++row, packed += width) {
          const int64_t plain = row * columns + left;
          Copy(band + (pack ? packed : plain), &before[pack ? plain : packed], width);
        }
      }
    }
  });
}

}  // namespace hushgrad::device::cpu
