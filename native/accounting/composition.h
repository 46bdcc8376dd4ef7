// Composes mechanisms: chooses the grid and the window, convolves, and counts every error.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "accounting/curve.h"
#include "accounting/mechanism.h"

namespace hushgrad::accounting {

struct Use {
  Mechanism mechanism;
  int64_t count;
};

struct Grid {
  // kFixed keeps `step`, kAuto adapts it, and kRough ignores it. All coarsen to fit `max_size`.
  enum class Mode { kFixed, kAuto, kRough };
  Mode mode;
  double step;
  double tail_mass;
  int64_t max_size;
  // With either, the result is tilted so that it is sharp near that value.
  std::optional<double> focus_delta;
  std::optional<double> focus_epsilon;
};

struct Composed {
  Distribution distribution;
  Corrections corrections;
};

// Returns the removal direction, then the addition unless the two are equal.
std::vector<Composed> Compose(std::span<const Use> uses, const Grid& grid,
                              const Cancellation& cancellation);

}  // namespace hushgrad::accounting
