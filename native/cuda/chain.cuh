// Evaluates an element-wise expression at one index. All threads take the same branches.
#pragma once

#include "cuda/functions.cuh"
#include "cuda/layout.cuh"

namespace hushgrad::cuda {

struct Chain {
  const float* data[device::kMaxOperands];
  Layout layouts[device::kMaxOperands];
  const int* steps;
  int length;

  __device__ float operator()(uint32_t index) const {
    // The top of the stack stays in a register. The first push buries its start in below[0].
    float top = 0, below[device::kMaxStack];
    int depth = 0;
    for (int i = 0; i < length; ++i) {
      const int step = steps[i];
      const auto function = static_cast<device::Function>(step);
      if (step < 0) {
        below[depth++] = top;
        top = data[~step][layouts[~step].Offset(index)];
      } else if (function == device::Function::kSelect) {
        depth -= 2;
        if (__float_as_int(below[depth]) != 0) top = below[depth + 1];
      } else {
        top = Apply(function, function < device::Function::kAdd ? 0.f : below[--depth], top);
      }
    }
    return top;
  }
};

class PlannedChain {
 public:
  PlannedChain(const device::Expression& value, Plan& plan)
      : value_(value), steps_(plan.Store(value.steps)) {
    for (const device::View& view : value.operands) layouts_.emplace_back(view, plan);
  }

  Chain In(const Frame& frame) const {
    Chain chain{{}, {}, frame[steps_], static_cast<int>(value_.steps.size())};
    for (size_t i = 0; i < layouts_.size(); ++i) {
      chain.data[i] = frame[value_.operands[i]];
      chain.layouts[i] = layouts_[i].In(frame);
    }
    return chain;
  }

 private:
  device::Expression value_;
  InTable<int> steps_;
  std::vector<PlannedLayout> layouts_;
};

}  // namespace hushgrad::cuda
