#pragma once

#include "device/cpu/kernels.h"

namespace hushgrad::device::cpu {

// Calls visit(offset, done, length) for each run along the last axis of `view` that falls in its
// elements [start, start + count).
template <typename Visit>
inline void ForEachRun(const View& view, int64_t start, int64_t count, const Visit& visit) {
  const int last = view.rank - 1;
  if (last == 0) return visit(start * view.strides[0], 0, count);
  std::array<int64_t, kMaxRank> index;
  int64_t offset = 0;
  for (int axis = last; axis >= 0; --axis) {
    index[axis] = start % view.shape[axis];
    start /= view.shape[axis];
    if (axis < last) offset += index[axis] * view.strides[axis];
  }
  const int64_t width = view.shape[last];
  int64_t done = std::min(count, width - index[last]);
  visit(offset + index[last] * view.strides[last], 0, done);
  for (; done < count; done += width) {
    for (int axis = last - 1;; --axis) {
      offset += view.strides[axis];
      if (++index[axis] < view.shape[axis]) break;
      offset -= view.shape[axis] * view.strides[axis];
      index[axis] = 0;
    }
    visit(offset, done, std::min(count - done, width));
  }
}

// Computes an element-wise chain a block at a time, so its intermediates stay in the first cache.
class Evaluator {
 public:
  static constexpr int64_t kBlock = 1024;

  Evaluator(const Expression& value, const Frame& frame);

  // Returns elements [start, start + count), count ≤ kBlock. They may or may not be put at `out`.
  const float* Evaluate(int64_t start, int64_t count, float* out = nullptr);

 private:
  struct Register {
    alignas(64) float words[kBlock + 16];  // room for a last vector that overhangs
  };
  // What an operand's register holds. A broadcast row repeats, and then needs no second load.
  struct Loaded {
    int64_t period, phase, count;
  };

  const float* Operand(int index, int64_t start, int64_t count);

  const Expression& value_;
  const Frame& frame_;
  Loaded loaded_[kMaxOperands];
  Register operands_[kMaxOperands];
  Register stack_[kMaxStack];
};

}  // namespace hushgrad::device::cpu
