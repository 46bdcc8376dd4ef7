#include "device/cpu/evaluator.h"
#include "device/cpu/parallel.h"
#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {

void Run(const Map& map, const Frame& frame) {
  constexpr int64_t kBlock = Evaluator::kBlock;
  const View& view = map.out;
  float* out = frame[view];
  const int64_t stride = view.strides[view.rank - 1];
  double* sum = frame.sums[view.slot];
  const bool direct = view.rank == 1 && stride == 1 && !sum;

  ParallelFor((view.size + kBlock - 1) / kBlock, kBlock, [&](int64_t begin, int64_t end) {
    Evaluator evaluator(map.value, frame);
    for (int64_t start = begin * kBlock; start < end * kBlock; start += kBlock) {
      const int64_t count = std::min(kBlock, view.size - start);
      const float* values = evaluator.Evaluate(start, count, direct ? out + start : nullptr);
      if (direct && values == out + start) continue;
      ForEachRun(view, start, count, [&](int64_t offset, int64_t done, int64_t length) {
        if (sum) {
          double* to = sum + view.offset + offset;
          for (int64_t i = 0; i < length; ++i) {
            to[i * stride] = (frame.first ? 0 : to[i * stride]) + values[done + i];
          }
        } else if (stride == 1) {
          Copy(out + offset, values + done, length);
        } else {
          for (int64_t i = 0; i < length; ++i)
            Copy(out + offset + i * stride, values + done + i, 1);
        }
      });
    }
  });
}

}  // namespace hushgrad::device::cpu
