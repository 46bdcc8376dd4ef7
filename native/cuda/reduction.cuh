// Reduces the middle axis of [outer, length, inner] in float64, which the clipping margin relies
// on. Threads take interleaved parts of the axis, so that neighbours read neighbouring words, and
// further passes fold the parts. The order is fixed, so a result is the same on every run.
#pragma once

#include <cmath>

#include "cuda/launch.cuh"
#include "cuda/plan.h"

namespace hushgrad::cuda {

struct alignas(16) Partial {
  double value;
  int32_t place;  // along the axis; only argMax and argMin use it
};

__device__ inline Partial Identity(device::Reducer reducer) {
  using R = device::Reducer;
  if (reducer == R::kSum) return {0, 0};
  if (reducer == R::kProduct) return {1, 0};
  return {reducer == R::kMax || reducer == R::kArgMax ? -HUGE_VAL : HUGE_VAL, 0};
}

// max and min keep NaN; argMax and argMin pass over it, and take the first of equals.
__device__ inline Partial Combine(device::Reducer reducer, Partial a, Partial b) {
  using R = device::Reducer;
  if (reducer == R::kSum) return {a.value + b.value, 0};
  if (reducer == R::kProduct) return {a.value * b.value, 0};
  const bool upward = reducer == R::kMax || reducer == R::kArgMax;
  if (upward ? b.value > a.value : b.value < a.value) return b;
  if (reducer == R::kMax || reducer == R::kMin) return b.value != b.value ? b : a;
  return b.value == a.value && b.place < a.place ? b : a;
}

// source(index, place) gives an element. With one part, sink(index, result) takes a result.
template <typename Source, typename Sink>
struct ReductionPass {
  Source source;
  Sink sink;
  device::Reducer reducer;
  uint32_t length;
  Divisor parts, inner;
  Partial* partials;

  __device__ void operator()(const uint32_t index) const {
    uint32_t outer = index;
    const uint32_t column = inner.Peel(outer), part = parts.Peel(outer);
    Partial total = Identity(reducer);
    for (uint32_t place = part; place < length; place += parts.value) {
      total =
          Combine(reducer, total, source((outer * length + place) * inner.value + column, place));
    }
    if (parts.value == 1) {
      sink(index, total);
    } else {
      partials[index] = total;
    }
  }
};

struct EarlierPass {
  const Partial* partials;
  __device__ Partial operator()(uint32_t index, uint32_t) const { return partials[index]; }
};

class Reduction {
 public:
  Reduction(device::Reducer reducer, int64_t outer, int64_t length, int64_t inner, Plan& plan)
      : reducer_(reducer), results_(outer * inner), length_(length), inner_(inner) {
    Narrow(results_ * length);
    // Enough threads to fill a large GPU, and along a contiguous axis enough to share a cache line.
    // `outer` has no say, since it grows with the batch, and a record's bits must not follow that.
    const int64_t wanted =
        std::max<int64_t>(std::min((1 << 17) / inner, length / kFold), inner == 1 ? 8 : 1);
    int64_t parts = length <= kFold ? 1 : std::min(wanted, kFold * kFold * kFold);
    for (; parts > 1; parts = (parts + kFold - 1) / kFold) {
      passes_.push_back({parts, plan.Reserve<Partial>(results_ * parts)});
    }
    passes_.push_back({1, {}});
  }

  template <typename Source, typename Sink>
  void Run(const Frame& frame, const Source& source, const Sink& sink) const {
    RunPass(frame, passes_[0], length_, source, sink);
    for (size_t i = 1; i < passes_.size(); ++i) {
      const Pass& earlier = passes_[i - 1];
      RunPass(frame, passes_[i], earlier.parts, EarlierPass{frame[earlier.partials]}, sink);
    }
  }

 private:
  static constexpr int64_t kFold = 32;

  struct Pass {
    int64_t parts;
    Temporary<Partial> partials;
  };

  template <typename Source, typename Sink>
  void RunPass(const Frame& frame, const Pass& pass, int64_t length, const Source& source,
               const Sink& sink) const {
    Launch(frame.gpu, results_ * pass.parts,
           ReductionPass<Source, Sink>{source, sink, reducer_, Narrow(length), Divisor(pass.parts),
                                       Divisor(inner_), frame[pass.partials]});
  }

  device::Reducer reducer_;
  int64_t results_, length_, inner_;
  std::vector<Pass> passes_;
};

}  // namespace hushgrad::cuda
