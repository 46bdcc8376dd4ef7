// The two commands that evaluate an expression: map and reduce.
#include "cuda/chain.cuh"
#include "cuda/reduction.cuh"

namespace hushgrad::cuda {
namespace {

struct MapElement {
  Chain value;
  float* out;
  Layout layout;

  __device__ void operator()(uint32_t index) const { out[layout.Offset(index)] = value(index); }
};

struct ChainSource {
  Chain value;
  bool integer;

  __device__ Partial operator()(uint32_t index, uint32_t place) const {
    const float x = value(index);
    return {integer ? static_cast<double>(__float_as_int(x)) : x, static_cast<int32_t>(place)};
  }
};

struct ResultSink {
  float* out;
  bool finds_place, integer;

  __device__ void operator()(uint32_t index, Partial result) const {
    if (finds_place) {
      out[index] = __int_as_float(result.place);
    } else if (integer) {
      const int64_t whole = fabs(result.value) < 0x1p63 ? static_cast<int64_t>(result.value) : 0;
      out[index] = __uint_as_float(static_cast<uint32_t>(whole));
    } else {
      out[index] = static_cast<float>(result.value);
    }
  }
};

}  // namespace

Step Prepare(const device::Map& map, Plan& plan) {
  const PlannedChain value(map.value, plan);
  const PlannedLayout layout(map.out, plan);
  return [value, layout, out = map.out](const Frame& frame) {
    Launch(frame.gpu, out.size, MapElement{value.In(frame), frame[out], layout.In(frame)});
  };
}

Step Prepare(const device::Reduce& r, Plan& plan) {
  const PlannedChain value(r.value, plan);
  const Reduction reduction(r.reducer, r.outer, r.length, r.inner, plan);
  const bool finds_place =
      r.reducer == device::Reducer::kArgMax || r.reducer == device::Reducer::kArgMin;
  return [value, reduction, finds_place, integer = r.integer, out = r.out](const Frame& frame) {
    reduction.Run(frame, ChainSource{value.In(frame), integer},
                  ResultSink{frame[out], finds_place, integer});
  };
}

}  // namespace hushgrad::cuda
