#include "device/cpu/kernels.h"
#include "device/cpu/vector.h"
#include "random/draws.h"

namespace hushgrad::device::cpu {

void Run(const Draw& c, const Frame& frame) {
  const auto key_at = [&](int64_t i) { return Load<random::Key>(frame[c.keys] + 8 * i); };
  const auto row_at = [&](int64_t i) -> uint64_t { return Load<uint32_t>(frame[c.rows] + i); };
  // Rows in a run are drawn in one go. A stream can be entered only at the start of a block.
  for (int64_t i = 0, end = 1; i < c.count; i = end++) {
    const random::Key key = key_at(i);
    const auto fill = [&](uint64_t start, std::span<float> to) {
      c.gaussian ? random::FillGaussian(key, *frame[c.scale], to, start)
                 : random::FillUniform(key, to, start);
    };
    while (end < c.count && row_at(end) == row_at(end - 1) + 1 && key_at(end) == key) ++end;
    const std::span<float> out(frame[c.out] + i * c.width, (end - i) * c.width);
    const uint64_t start = row_at(i) * c.width, skipped = start % random::kBlockWords;
    const size_t head = skipped ? std::min<size_t>(out.size(), random::kBlockWords - skipped) : 0;
    if (head > 0) {
      float block[random::kBlockWords];
      fill(start - skipped, block);
      Copy(out.data(), block + skipped, head);
    }
    if (head < out.size()) fill(start + head, out.subspan(head));
  }
}

}  // namespace hushgrad::device::cpu
