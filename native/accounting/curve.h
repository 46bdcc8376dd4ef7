// The bound on delta(epsilon) that a composed distribution gives, and the metrics read from it.
#pragma once

#include <cstdint>
#include <span>

namespace hushgrad::accounting {

// With x = epsilon - shift, and l the loss of each mass,
//   delta(epsilon) <= infinity + e^(log_scale - tilt x) *
//                     (slack + sum over l > x of mass * e^(-tilt (l - x)) * (1 - e^(x - l))),
// and delta(epsilon) <= infinity from max_loss on.
struct Corrections {
  double tilt = 0;
  double log_scale = 0;
  double slack = 0;
  double shift = 0;
  double max_loss = 0;
};

struct Curve : Corrections {
  double step;
  int64_t offset;
  std::span<const double> masses;
  double infinity;
};

double DeltaAt(const Curve& curve, double epsilon);

// An epsilon >= 0 at which the bound was evaluated and found to be at most delta, or infinity.
double EpsilonAt(const Curve& curve, double delta);

// A lower bound on the symmetric trade-off function (Dong, Roth and Su 2019) of the worse curve.
double BetaAt(std::span<const Curve> curves, double alpha);

}  // namespace hushgrad::accounting
