// Unconstrained minimisation by limited-memory BFGS (Liu and Nocedal 1989).
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace hushgrad::dpftrl {

// Returns the value at a point and writes the gradient there. The value need not be finite.
using Function = std::function<double(std::span<const double> point, std::span<double> gradient)>;

// Moves `point` downhill until ten iterations gain less than `tolerance`, and returns its value.
double Minimize(const Function& function, std::vector<double>& point, double tolerance);

}  // namespace hushgrad::dpftrl
