// lib/ has a bisection of its own, whose probes are calls into the addons. This one is for probes
// that cost less than such a call.
#pragma once

namespace hushgrad::math {

// Narrows [unsafe, safe] to neighbouring doubles, and returns the safe one: `safe` itself, or a
// point that passed the test. The ends are not tested.
template <typename Test>
double Bisect(double unsafe, double safe, const Test& is_safe) {
  for (double middle; (middle = unsafe / 2 + safe / 2) > unsafe && middle < safe;) {
    (is_safe(middle) ? safe : unsafe) = middle;
  }
  return safe;
}

}  // namespace hushgrad::math
