// Optimisation of Toeplitz strategies. It affects accuracy only: privacy is computed afterwards,
// from the coefficients that came out.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace hushgrad::dpftrl {

// The error of a strategy C is the sum over j of weights[j] * (C^-1 response)[j]^2.
struct Workload {
  std::span<const double> response, weights;
};

// The bands, of norm 1, that minimise the error. There are as many as in `start`.
std::vector<double> OptimizeBands(const Workload& workload, std::span<const double> start);

constexpr size_t kMaxBuffers = 32;

// c[0] = 1, and c[j] is the sum over i of weights[i] * decays[i]^(j - 1).
struct Blt {
  std::vector<double> decays, weights;
};

// Minimises the error times the squared sensitivity, adding buffers while each gains 0.5%.
Blt OptimizeBlt(const Workload& workload, size_t min_sep, size_t participations,
                size_t max_buffers);

}  // namespace hushgrad::dpftrl
