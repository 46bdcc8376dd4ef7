#include "cuda/launch.cuh"
#include "cuda/plan.h"

namespace hushgrad::cuda {
namespace {

// One thread for each element of the list.
struct MoveElement {
  bool scatter;
  uint32_t rows;
  Divisor count, width;
  const float *values, *indices;
  float* out;

  __device__ void operator()(const uint32_t index) const {
    uint32_t entry = index;
    const uint32_t column = width.Peel(entry), row = __float_as_uint(indices[entry]);
    const bool inside = row < rows;  // as unsigned, a negative index is too large
    const uint32_t cell = (count.Quotient(entry) * rows + row) * width.value + column;
    if (!scatter) {
      out[index] = inside ? values[cell] : 0;
    } else if (inside) {
      // The order of these additions varies from run to run. No rounding bound depends on it.
      atomicAdd(out + cell, values[index]);
    }
  }
};

}  // namespace

Step Prepare(const device::Indexed& c, Plan&) {
  return [c](const Frame& frame) {
    if (c.scatter) {
      const size_t bytes = sizeof(float) * c.groups * c.rows * c.width;
      Check(cudaMemsetAsync(frame[c.out], 0, bytes, frame.gpu.stream()));
    }
    Launch(frame.gpu, c.groups * c.count * c.width,
           MoveElement{c.scatter, Narrow(c.rows), Divisor(c.count), Divisor(c.width),
                       frame[c.values], frame[c.indices], frame[c.out]});
  };
}

}  // namespace hushgrad::cuda
