#include <algorithm>

#include "cuda/launch.cuh"
#include "cuda/plan.h"

namespace hushgrad::cuda {
namespace {

// Where the elements of the list [groups, count, width] belong in the tables [groups, rows, width].
struct Cells {
  uint32_t rows;
  Divisor count, width;
  const float* indices;

  Cells(const device::Indexed& c, const Frame& frame)
      : rows(Narrow(c.rows)), count(c.count), width(c.width), indices(frame[c.indices]) {}

  // False if the element's index is out of range.
  __device__ bool Find(uint32_t entry, uint32_t& cell) const {
    const uint32_t column = width.Peel(entry), row = __float_as_uint(indices[entry]);
    cell = (count.Quotient(entry) * rows + row) * width.value + column;
    return row < rows;  // as unsigned, a negative index is too large
  }
};

struct GatherElement {
  Cells cells;
  const float* table;
  float* out;

  __device__ void operator()(const uint32_t index) const {
    uint32_t cell;
    out[index] = cells.Find(index, cell) ? table[cell] : 0;
  }
};

// A sum over records. The order of these additions varies from run to run, and no rounding bound
// depends on it.
struct AddElement {
  Cells cells;
  const float* values;
  double* out;

  __device__ void operator()(const uint32_t index) const {
    uint32_t cell;
    if (cells.Find(index, cell)) atomicAdd(out + cell, static_cast<double>(values[index]));
  }
};

// A sum within a record, whose bits must not depend on how threads are scheduled. Each thread owns
// one column of every `shares`-th row of a table, and adds to those in the order of the list.
struct AddInOrder {
  Cells cells;
  Divisor shares;
  const float* values;
  float* out;

  __device__ void operator()(uint32_t group) const {
    const uint32_t column = cells.width.Peel(group), share = shares.Peel(group);
    const uint32_t count = cells.count.value, width = cells.width.value;
    for (uint32_t entry = group * count; entry < (group + 1) * count; ++entry) {
      const uint32_t row = __float_as_uint(cells.indices[entry]);
      if (row >= cells.rows || row - shares.Quotient(row) * shares.value != share) continue;
      out[(group * cells.rows + row) * width + column] += values[entry * width + column];
    }
  }
};

}  // namespace

Step Prepare(const device::Indexed& c, Plan& plan) {
  const int64_t elements = c.groups * c.count * c.width, size = c.groups * c.rows * c.width;
  if (!c.scatter) {
    return [=](const Frame& frame) {
      Launch(frame.gpu, elements, GatherElement{Cells(c, frame), frame[c.values], frame[c.out]});
    };
  }
  if (!c.precise) {
    const int64_t columns = c.groups * c.width;
    const int64_t shares = std::clamp<int64_t>((1 << 17) / columns, 1, std::min(c.rows, c.count));
    return [=](const Frame& frame) {
      Check(cudaMemsetAsync(frame[c.out], 0, sizeof(float) * size, frame.gpu.stream()));
      Launch(frame.gpu, columns * shares,
             AddInOrder{Cells(c, frame), Divisor(shares), frame[c.values], frame[c.out]});
    };
  }
  return [=, wide = plan.Reserve<double>(size)](const Frame& frame) {
    Check(cudaMemsetAsync(frame[wide], 0, sizeof(double) * size, frame.gpu.stream()));
    Launch(frame.gpu, elements, AddElement{Cells(c, frame), frame[c.values], frame[wide]});
    Launch(frame.gpu, size, Convert<double, float>{frame[wide], frame[c.out]});
  };
}

}  // namespace hushgrad::cuda
