// Closed forms for one Gaussian mechanism, whose means are mu deviations apart.
#pragma once

namespace hushgrad::accounting {

// Upper bounds, with a margin of a few roundings.
double GaussianDelta(double mu, double epsilon);
double GaussianEpsilon(double mu, double delta);

// A lower bound, likewise.
double GaussianBeta(double mu, double alpha);

}  // namespace hushgrad::accounting
