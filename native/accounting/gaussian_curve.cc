#include "accounting/gaussian_curve.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "math/bisection.h"

namespace hushgrad::accounting {
namespace {

// Extended precision leaves room for the cancellation in delta, and its range reaches z = 150.
using Real = long double;
constexpr Real kMargin = 0x1p-50L;

Real Tail(Real z) { return std::erfc(z / std::numbers::sqrt2_v<Real>) / 2; }

Real Density(Real z) { return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi_v<Real>); }

// Tail(z) / Density(z) for z >= 0. The asymptotic series stops where it is a lower bound.
Real MillsRatio(Real z) {
  if (z < 60) return Tail(z) / Density(z);
  const Real r = 1 / (z * z);
  return (1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r))))) / z;
}

}  // namespace

// Tail(z) - e^epsilon Tail(z + mu), with the second term rewritten so that it cannot overflow.
double GaussianDelta(double mu, double epsilon) {
  if (mu == 0) return 0;
  const Real z = epsilon * (1 - kMargin) / mu - mu / 2.0L;
  const Real delta = Tail(z) * (1 + kMargin) - Density(z) * MillsRatio(z + mu);
  return std::clamp(static_cast<double>(delta), std::numeric_limits<double>::min(), 1.0);
}

double GaussianEpsilon(double mu, double delta) {
  const auto safe = [&](double epsilon) { return GaussianDelta(mu, epsilon) <= delta; };
  if (safe(0)) return 0;
  const double far = mu * (mu + 40);
  return safe(far) ? math::Bisect(0, far, safe) : std::numeric_limits<double>::infinity();
}

// The best test rejects above a threshold. A lower threshold than the true one lowers beta.
double GaussianBeta(double mu, double alpha) {
  if (mu == 0 || alpha == 0 || alpha == 1) return 1 - alpha;
  const double negated = math::Bisect(-40, 40, [&](double z) { return Tail(-z) >= alpha; });
  return static_cast<double>(Tail(static_cast<Real>(mu) + negated) * (1 - kMargin));
}

}  // namespace hushgrad::accounting
