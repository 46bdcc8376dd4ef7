// The CPU's implementation of each command.
#pragma once

#include <algorithm>
#include <optional>

#include "device/cpu/matrix.h"
#include "device/program.h"

namespace hushgrad::device::cpu {

// Where a program's slots lie while one chunk runs.
struct Frame {
  const Program& program;
  std::vector<float*> data;
  std::vector<double*> sums;  // null but for slots of Role::kSum
  bool first;                 // no earlier chunk has written the sums

  float* operator[](int slot) const { return data[slot]; }
  float* operator[](const View& view) const { return data[view.slot] + view.offset; }

  std::optional<Packed> PackedAt(int slot) const {
    const auto [role, size, columns] = program.slots[slot];
    if (role != Role::kPacked) return {};
    return Packed{data[slot], size / columns, columns};
  }

  // Calls write(to, accumulate) to put `size` float64 results in a slot. Unless it is a sum, they
  // are then rounded, once.
  template <typename Write>
  void Precisely(int slot, int64_t size, const Write& write) const {
    if (sums[slot]) return write(sums[slot], !first);
    std::vector<double> results(size);
    write(results.data(), false);
    std::copy(results.begin(), results.end(), data[slot]);
  }
};

void Run(const Map& map, const Frame& frame);
void Run(const Reduce& reduce, const Frame& frame);
void Run(const MatMul& product, const Frame& frame);
void Run(const Windowed& windowed, const Frame& frame);
void Run(const Indexed& indexed, const Frame& frame);
void Run(const WeightedSum& sum, const Frame& frame);
void Run(const GramNorm& norm, const Frame& frame);
void Run(const Rowwise& rowwise, const Frame& frame);
void Run(const ProjectedLoss& loss, const Frame& frame);
void Run(const Attention& attention, const Frame& frame);
void Run(const WeightedProduct& product, const Frame& frame);
void Run(const Draw& draw, const Frame& frame);

}  // namespace hushgrad::device::cpu
