// Two mixtures of normals, with one variance, whose privacy loss increases along the line.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "accounting/mechanism.h"

namespace hushgrad::accounting {

struct NormalPair {
  struct Component {
    double mean;
    double with;     // Its weight when the record is present,
    double without;  // and when it is absent.
  };

  double sigma;
  std::vector<Component> components;
  bool symmetric;
  // Replaces each loss by the point that has it, or by -infinity below the least loss.
  std::function<void(std::span<double>)> invert;
  // Mass that gives the record away, because its components were left out.
  double exposed = 0;
};

// Connect-the-dots (Doroshenko et al. 2022) from the masses of the cells between grid points.
Mechanism FromNormalPair(NormalPair pair, const Context& context);

}  // namespace hushgrad::accounting
