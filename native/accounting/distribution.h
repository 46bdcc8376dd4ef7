// A privacy loss distribution on a grid.
#pragma once

#include <cstdint>
#include <vector>

namespace hushgrad::accounting {

// Grid indices stay below this, so that a double holds them exactly.
inline constexpr double kMaxIndex = 0x1p52;

// masses[i] lies at the loss (offset + i) * step.
struct Distribution {
  double step = 1;
  int64_t offset = 0;
  std::vector<double> masses;
  double infinity = 0;

  // An empty grid of at least two points that reaches from `low` to `high`.
  static Distribution Covering(double low, double high, double step);

  int64_t size() const { return static_cast<int64_t>(masses.size()); }
  double Loss(int64_t i) const { return static_cast<double>(offset + i) * step; }

  // Splits the mass between the two nearest points so that its mass under both laws is unchanged,
  // which can only raise delta (Doroshenko et al. 2022). The grid must cover `loss`.
  void AddAtom(double loss, double mass);

  // Drops the empty points at both ends.
  void Trim();

  double Variance() const;
};

// The distributions for removing and for adding a record.
struct Pair {
  Distribution remove;
  Distribution add;
  bool symmetric = false;  // If so, `add` is left empty.

  const Distribution& operator[](int direction) const {
    return direction == 0 || symmetric ? remove : add;
  }
};

// a * first + b * second, on their common step.
Distribution Mix(double a, const Distribution& first, double b, const Distribution& second);

// The same losses, split onto another step.
Distribution Regrid(const Distribution& source, double step);

}  // namespace hushgrad::accounting
