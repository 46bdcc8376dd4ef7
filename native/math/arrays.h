// The accountant's elementary functions, over arrays and in place. Its allowances for rounding rest
// on the relative errors stated here, in units of 2^-53.
#pragma once

#include <span>

namespace hushgrad::math {

// e^x to 3 units, rounded down out of range: 0 below x = -708, and e^709 above x = 709.
void Exp(std::span<double> values);

// ln x to 6 units for a finite x, and -infinity for x below the least normal number.
void Log(std::span<double> values);

// The standard normal mass beyond |z|, to 8 + z^2 / 2 units while it is a normal number.
void NormalTail(std::span<double> values);

}  // namespace hushgrad::math
