#pragma once

#include "device/program.h"

namespace hushgrad::device::cpu {

// A run of a program on whole chunks, with `buffers` as for Execute.
struct Job {
  const Program* program;
  int64_t chunks;
  std::vector<std::span<float>> buffers;
};

// Runs programs that add to the same `totals`, and makes one product of those that they each have
// with a packed matrix. Short examples of many lengths then share each pass over the weights. A
// chunk's results have the bits that Execute gives them.
void ExecuteTogether(std::span<const Job> jobs, std::span<const std::span<double>> totals);

}  // namespace hushgrad::device::cpu
