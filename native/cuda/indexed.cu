#include "cuda/launch.cuh"
#include "cuda/plan.h"

namespace hushgrad::cuda {
namespace {

// One thread for each element of the list.
template <typename T>
struct MoveElement {
  bool scatter;
  uint32_t rows;
  Divisor count, width;
  const float *values, *indices;
  T* out;

  __device__ void operator()(const uint32_t index) const {
    uint32_t entry = index;
    const uint32_t column = width.Peel(entry), row = __float_as_uint(indices[entry]);
    const bool inside = row < rows;  // as unsigned, a negative index is too large
    const uint32_t cell = (count.Quotient(entry) * rows + row) * width.value + column;
    if (!scatter) {
      out[index] = inside ? values[cell] : 0;
    } else if (inside) {
      // The order of these additions varies from run to run. No rounding bound depends on it.
      atomicAdd(out + cell, static_cast<T>(values[index]));
    }
  }
};

template <typename T>
void MoveRows(const device::Indexed& c, const Frame& frame, T* out) {
  if (c.scatter) {
    Check(cudaMemsetAsync(out, 0, sizeof(T) * c.groups * c.rows * c.width, frame.gpu.stream()));
  }
  Launch(frame.gpu, c.groups * c.count * c.width,
         MoveElement<T>{c.scatter, Narrow(c.rows), Divisor(c.count), Divisor(c.width),
                        frame[c.values], frame[c.indices], out});
}

}  // namespace

Step Prepare(const device::Indexed& c, Plan& plan) {
  if (!c.precise) return [c](const Frame& frame) { MoveRows(c, frame, frame[c.out]); };
  const int64_t size = c.groups * c.rows * c.width;
  return [c, size, wide = plan.Reserve<double>(size)](const Frame& frame) {
    MoveRows(c, frame, frame[wide]);
    Launch(frame.gpu, size, Convert<double, float>{frame[wide], frame[c.out]});
  };
}

}  // namespace hushgrad::cuda
