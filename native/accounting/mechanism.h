// Mechanisms: pairs of output laws that can be put on a loss grid of any step.
#pragma once

#include <cstdint>
#include <functional>

#include "accounting/distribution.h"
#include "accounting/work.h"

namespace hushgrad::accounting {

struct Mechanism {
  // Estimates that guide the choice of grid. No bound rests on them.
  double width = 0;     // Of the range of losses.
  double variance = 0;  // Of the loss.
  double cost = 1;      // Of one grid point, relative to a Poisson-sampled Gaussian's.

  // How many steps' worth of rounding error one use carries.
  double roundings = 1;

  // Returns distributions that dominate the mechanism's own. `threads` allows a second thread.
  std::function<Pair(double step, bool threads)> discretize;
};

// What every mechanism is built with. `cancellation` must outlive the mechanism.
struct Context {
  double log_tail;  // Tails are cut at a mass of about e^log_tail.
  bool rough;
  const Cancellation& cancellation;
};

Mechanism Laplace(double epsilon);
Mechanism EpsDelta(double epsilon, double delta);
Mechanism DiscreteLaplace(double scale, int64_t sensitivity);
Mechanism DiscreteGaussian(double sigma, int64_t sensitivity, const Context& context);
Mechanism Tabulated(Pair pair);

Mechanism Gaussian(double sigma, const Context& context);
// N(0, sigma^2) against the same shifted by a Binomial(trials, rate) count.
Mechanism BinomialMixture(double sigma, double rate, int64_t trials, const Context& context);
Mechanism TruncatedPoisson(double sigma, double rate, int64_t cap, int64_t dataset_size,
                           const Context& context);

// A Gaussian in one of `steps` steps, chosen uniformly.
Mechanism Allocation(double sigma, int64_t steps, const Context& context);

}  // namespace hushgrad::accounting
