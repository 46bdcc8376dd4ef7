// Chernoff bounds on a sum of independent losses: the window of a composition, and its tilt.
#pragma once

#include <span>
#include <vector>

#include "accounting/distribution.h"

namespace hushgrad::accounting {

// A few hundred atoms that bound the cumulant generating function of `count` copies of a loss.
class Sketch {
 public:
  Sketch() = default;
  // More `detail` gives more atoms and a sharper bound. `distribution` must have mass at both ends.
  Sketch(const Distribution& distribution, double count, int detail);

  // At least ln sum(mass * e^(lambda * loss)) for one copy, for lambda of either sign.
  double Cumulant(double lambda) const;

  double count() const { return count_; }
  double lowest() const { return losses_.front(); }
  double highest() const { return losses_.back(); }

 private:
  double count_ = 0;
  std::vector<double> losses_;
  std::vector<double> log_masses_;
};

class Chernoff {
 public:
  Chernoff(std::span<const Sketch> sketches, double step);

  // The least and the greatest possible sum.
  double lowest() const { return lowest_; }
  double highest() const { return highest_; }

  // The tilt that centres the sum on the loss exceeded with probability delta, or on epsilon.
  double TiltForDelta(double delta) const;
  double TiltForEpsilon(double epsilon) const;

  // A loss beyond which the tilted sum has at most `mass`: above it if `side` is 1, below if -1.
  double Edge(double tilt, double mass, int side) const;

 private:
  double Cumulant(double lambda) const;

  std::span<const Sketch> sketches_;
  double lowest_ = 0, highest_ = 0;
  double least_lambda_, most_lambda_;
};

}  // namespace hushgrad::accounting
