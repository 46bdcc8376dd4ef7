#pragma once

#include "device/program.h"

namespace hushgrad::device::cpu {

// Runs `program` on each of `chunks` chunks. `buffers` backs, in order, every slot but the
// constants and the scratch. Throws std::invalid_argument if one is of the wrong size. If `totals`
// are given, they back the sums instead, and are added to without rounding.
void Execute(const Program& program, std::span<const std::span<float>> buffers,
             std::span<const std::span<double>> totals, int64_t chunks);

}  // namespace hushgrad::device::cpu
