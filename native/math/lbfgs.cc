#include "math/lbfgs.h"

#include <cmath>
#include <deque>
#include <numeric>

namespace hushgrad::math {
namespace {

using Vector = std::vector<double>;

constexpr size_t kMemory = 20;
constexpr size_t kMaxIterations = 2000;
constexpr size_t kWindow = 10;
constexpr int kMaxHalvings = 50;
constexpr double kSufficientDecrease = 1e-4;

double Dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Vector Plus(Vector a, double scale, const Vector& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += scale * b[i];
  return a;
}

struct Secant {
  Vector step, gradient_change;
  double curvature;
};

// The two-loop recursion: the gradient times the estimate of the inverse Hessian.
Vector NewtonStep(Vector gradient, const std::deque<Secant>& history) {
  Vector shares(history.size());
  for (size_t k = history.size(); k-- > 0;) {
    shares[k] = Dot(history[k].step, gradient) / history[k].curvature;
    gradient = Plus(std::move(gradient), -shares[k], history[k].gradient_change);
  }
  const double scale = history.empty()
                           ? 0.1 / std::sqrt(Dot(gradient, gradient))
                           : history.back().curvature / Dot(history.back().gradient_change,
                                                            history.back().gradient_change);
  for (double& entry : gradient) entry *= scale;
  for (size_t k = 0; k < history.size(); ++k) {
    const double back = Dot(history[k].gradient_change, gradient) / history[k].curvature;
    gradient = Plus(std::move(gradient), shares[k] - back, history[k].step);
  }
  return gradient;
}

}  // namespace

double Minimize(const Objective& function, Vector& point, double tolerance) {
  Vector gradient(point.size()), next_gradient(point.size());
  Vector values{function(point, gradient)};
  std::deque<Secant> history;
  while (values.size() < kMaxIterations) {
    const Vector direction = NewtonStep(gradient, history);
    const double slope = Dot(direction, gradient);
    if (!(slope > 0)) break;

    Vector next;
    double value = 0, length = 1;
    bool accepted = false;
    for (int halvings = 0; !accepted && halvings < kMaxHalvings; ++halvings, length /= 2) {
      next = Plus(point, -length, direction);
      value = function(next, next_gradient);
      accepted =
          std::isfinite(value) && value < values.back() - kSufficientDecrease * length * slope;
    }
    if (!accepted) break;

    Secant secant{Plus(next, -1, point), Plus(next_gradient, -1, gradient), 0};
    secant.curvature = Dot(secant.step, secant.gradient_change);
    // A pair without positive curvature would make the estimate indefinite: start afresh.
    if (secant.curvature > 0) {
      history.push_back(std::move(secant));
    } else {
      history.clear();
    }
    if (history.size() > kMemory) history.pop_front();
    point = std::move(next);
    gradient.swap(next_gradient);
    values.push_back(value);
    if (values.size() > kWindow && values[values.size() - 1 - kWindow] - value < tolerance) break;
  }
  return values.back();
}

}  // namespace hushgrad::math
