#include "accounting/distribution.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace hushgrad::accounting {

Distribution Distribution::Covering(double low, double high, double step) {
  constexpr double kMaxPoints = 2e8;
  const double first = std::floor(low / step);
  const double last = std::max(std::ceil(high / step), first + 1);
  if (!(first > -kMaxIndex && last < kMaxIndex && last - first < kMaxPoints)) {
    throw std::range_error("The privacy loss of one step is too large to put on a grid.");
  }
  return {step, static_cast<int64_t>(first),
          std::vector<double>(static_cast<size_t>(last - first) + 1), 0};
}

void Distribution::AddAtom(double loss, double mass) {
  const int64_t below = static_cast<int64_t>(std::floor(loss / step)) - offset;
  const int64_t i = std::clamp<int64_t>(below, 0, size() - 2);
  // Each share is computed on its own: the lower one may be far too small to be 1 - upper.
  const double above = std::clamp(loss - Loss(i), 0.0, step);
  const double whole = std::expm1(-step);
  masses[i] += mass * std::exp(-above) * (std::expm1(above - step) / whole);
  masses[i + 1] += mass * (std::expm1(-above) / whole);
}

void Distribution::Trim() {
  const auto occupied = [](double mass) { return mass > 0; };
  masses.erase(std::find_if(masses.rbegin(), masses.rend(), occupied).base(), masses.end());
  const auto first = std::find_if(masses.begin(), masses.end(), occupied);
  offset += first - masses.begin();
  masses.erase(masses.begin(), first);
}

double Distribution::Variance() const {
  double total = 0, sum = 0, squares = 0;
  for (int64_t i = 0; i < size(); ++i) {
    total += masses[i];
    sum += masses[i] * Loss(i);
  }
  if (total == 0) return 0;
  for (int64_t i = 0; i < size(); ++i) squares += masses[i] * std::pow(Loss(i) - sum / total, 2);
  return squares / total;
}

Distribution Mix(double a, const Distribution& first, double b, const Distribution& second) {
  const int64_t offset = std::min(first.offset, second.offset);
  const int64_t end = std::max(first.offset + first.size(), second.offset + second.size());
  Distribution mixed{first.step, offset, std::vector<double>(end - offset), 0};
  for (const auto& [weight, part] : {std::pair{a, &first}, std::pair{b, &second}}) {
    double* target = mixed.masses.data() + (part->offset - offset);
    for (int64_t i = 0; i < part->size(); ++i) target[i] += weight * part->masses[i];
    mixed.infinity += weight * part->infinity;
  }
  return mixed;
}

Distribution Regrid(const Distribution& source, double step) {
  if (source.step == step) return source;
  Distribution result =
      Distribution::Covering(source.Loss(0), source.Loss(source.size() - 1), step);
  result.infinity = source.infinity;
  for (int64_t i = 0; i < source.size(); ++i) {
    if (source.masses[i] > 0) result.AddAtom(source.Loss(i), source.masses[i]);
  }
  return result;
}

}  // namespace hushgrad::accounting
