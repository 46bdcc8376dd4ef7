// The CPU's implementation of each command.
#pragma once

#include "device/program.h"

namespace hushgrad::device::cpu {

// Where a program's slots lie while one chunk runs.
struct Frame {
  const Program& program;
  std::vector<float*> data;
  bool first;  // no earlier chunk has written the sums

  float* operator[](int slot) const { return data[slot]; }
  float* operator[](const View& view) const { return data[view.slot] + view.offset; }
  bool Accumulates(int slot) const { return !first && program.slots[slot].role == Role::kSum; }
};

void Run(const Map& map, const Frame& frame);
void Run(const Reduce& reduce, const Frame& frame);
void Run(const MatMul& product, const Frame& frame);
void Run(const Windowed& windowed, const Frame& frame);
void Run(const Indexed& indexed, const Frame& frame);
void Run(const WeightedSum& sum, const Frame& frame);
void Run(const GramNorm& norm, const Frame& frame);

}  // namespace hushgrad::device::cpu
