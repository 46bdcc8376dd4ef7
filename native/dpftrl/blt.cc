// Buffered linear Toeplitz strategies (Dvijotham et al. 2024, arXiv:2404.16706; McMahan et al.
// 2024, arXiv:2408.08868).
#include <algorithm>
#include <cmath>

#include "dpftrl/strategies.h"
#include "math/lbfgs.h"

namespace hushgrad::dpftrl {
namespace {

using Vector = std::vector<double>;

// Added to what enters a buffer, so that none decays into the slow subnormals.
constexpr double kFloor = 1e-100;
constexpr double kTolerance = 1e-5;

// Logits of the decays, then of the weights. Every point gives decays in (0, 1) and positive
// weights that sum to less than 1, so the coefficients fall and the inverse is stable.
Blt FromLogits(std::span<const double> logits) {
  const size_t count = logits.size() / 2;
  Blt blt{Vector(count), Vector(count)};
  double total = 1;
  for (size_t i = 0; i < count; ++i) {
    blt.decays[i] = 1 / (1 + std::exp(-logits[i]));
    total += blt.weights[i] = std::exp(logits[count + i]);
  }
  for (double& weight : blt.weights) weight /= total;
  return blt;
}

// Time scales spread evenly, in logs, up to `horizon`, with weights that sum to one half.
Vector StartingLogits(size_t count, double horizon) {
  Vector logits(2 * count);
  double total = 0;
  for (size_t i = 0; i < count; ++i) {
    const double gap = std::pow(std::max(horizon, 2.0), -(i + 0.5) / count);
    logits[i] = std::log((1 - gap) / gap);
    logits[count + i] = std::log(gap) / 2;
    total += std::sqrt(gap);
  }
  for (size_t i = 0; i < count; ++i) logits[count + i] -= std::log(total);
  return logits;
}

// `logits` with one more buffer, which is light and hardly decays within the run. Repeated
// participation often gains from one, and descent from evenly spread time scales does not find it.
Vector WithLastingBuffer(Vector logits, double steps) {
  const size_t count = logits.size() / 2;
  logits.push_back(*std::min_element(logits.begin() + count, logits.end()) - 2);
  logits.insert(logits.begin() + count, std::log(100 * steps));
  return logits;
}

// Replaces `series` with C series, or with C^-1 series.
template <bool kInverse>
void Apply(const Blt& blt, Vector& series) {
  double buffers[kMaxBuffers] = {};
  const size_t count = blt.decays.size();
  for (double& value : series) {
    double past = 0;
    for (size_t i = 0; i < count; ++i) past += blt.weights[i] * buffers[i];
    const double entering = (kInverse ? value - past : value) + kFloor;
    value += kInverse ? -past : past;
    for (size_t i = 0; i < count; ++i) buffers[i] = blt.decays[i] * buffers[i] + entering;
  }
}

// Adds `scale` times the derivatives of <left, C right> to `slopes`.
void AddSlopes(const Blt& blt, const Vector& left, const Vector& right, double scale, Blt& slopes) {
  for (size_t i = 0; i < blt.decays.size(); ++i) {
    double buffer = 0, buffer_slope = 0, by_weight = 0, by_decay = 0;
    for (size_t t = 0; t < left.size(); ++t) {
      by_weight += left[t] * buffer;
      by_decay += left[t] * buffer_slope;
      buffer_slope = blt.decays[i] * buffer_slope + buffer;
      buffer = blt.decays[i] * buffer + (right[t] + kFloor);
    }
    slopes.weights[i] += scale * by_weight;
    slopes.decays[i] += scale * blt.weights[i] * by_decay;
  }
}

}  // namespace

Blt OptimizeBlt(const Workload& workload, size_t min_sep, size_t participations,
                size_t max_buffers) {
  const size_t steps = workload.response.size();
  // With falling coefficients the earliest pattern is the worst.
  Vector pattern(steps), moved, noise, adjoint(steps);
  for (size_t k = 0; k < participations && k * min_sep < steps; ++k) pattern[k * min_sep] = 1;

  const math::Objective log_error = [&](std::span<const double> logits,
                                        std::span<double> gradient) {
    const Blt blt = FromLogits(logits);
    const size_t count = blt.decays.size();
    Apply<false>(blt, moved = pattern);
    noise.assign(workload.response.begin(), workload.response.end());
    Apply<true>(blt, noise);
    double sensitivity = 0, error = 0;
    for (size_t t = 0; t < steps; ++t) {
      sensitivity += moved[t] * moved[t];
      adjoint[steps - 1 - t] = workload.weights[t] * noise[t];
      error += adjoint[steps - 1 - t] * noise[t];
    }
    // A Toeplitz matrix's transpose acts as the matrix does, with time reversed.
    Apply<true>(blt, adjoint);
    std::reverse(adjoint.begin(), adjoint.end());

    Blt slopes{Vector(count), Vector(count)};
    AddSlopes(blt, moved, pattern, 2 / sensitivity, slopes);
    AddSlopes(blt, adjoint, noise, -2 / error, slopes);
    double mean_slope = 0;
    for (size_t i = 0; i < count; ++i) mean_slope += blt.weights[i] * slopes.weights[i];
    for (size_t i = 0; i < count; ++i) {
      gradient[i] = slopes.decays[i] * blt.decays[i] * (1 - blt.decays[i]);
      gradient[count + i] = blt.weights[i] * (slopes.weights[i] - mean_slope);
    }
    return std::log(sensitivity * error);
  };

  Vector best;
  double least = 0;
  for (size_t count = 1; count <= max_buffers; ++count) {
    Vector logits = StartingLogits(count, static_cast<double>(steps) / participations);
    double value = math::Minimize(log_error, logits, kTolerance);
    if (count > 1 && participations > 1) {
      Vector extended = WithLastingBuffer(best, steps);
      const double other = math::Minimize(log_error, extended, kTolerance);
      if (other < value) {
        value = other;
        logits = std::move(extended);
      }
    }
    if (count > 1 && !(value < least + std::log(0.995))) break;
    best = std::move(logits);
    least = value;
  }
  return FromLogits(best);
}

}  // namespace hushgrad::dpftrl
