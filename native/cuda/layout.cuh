// Finds the elements of a strided view.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/plan.h"

namespace hushgrad::cuda {

struct alignas(16) Axis {
  Divisor length;
  int32_t stride;
};

struct Layout {
  const Axis* axes;
  int rank;

  // How far the element at row-major `index` is from the view's first.
  __device__ int32_t Offset(uint32_t index) const {
    int32_t offset = 0;
    for (int i = rank - 1; i > 0; --i) {
      const Axis axis = axes[i];
      offset += static_cast<int32_t>(axis.length.Peel(index)) * axis.stride;
    }
    return offset + static_cast<int32_t>(index) * axes[0].stride;
  }
};

class PlannedLayout {
 public:
  PlannedLayout(const device::View& view, Plan& plan) : rank_(view.rank) {
    Narrow(view.size);
    std::vector<Axis> axes;
    for (int i = 0; i < view.rank; ++i) {
      axes.push_back({Divisor(view.shape[i]), static_cast<int32_t>(view.strides[i])});
    }
    axes_ = plan.Store(axes);
  }

  Layout In(const Frame& frame) const { return {frame[axes_], rank_}; }

 private:
  InTable<Axis> axes_;
  int rank_;
};

}  // namespace hushgrad::cuda
