// probe NAME: applies one of native/math's functions to the doubles on standard input. It writes
// the results, and then the relative error of each against the C library's long double function.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "device/cpu/vector.h"
#include "math/arrays.h"
#include "math/bisection.h"
#include "math/box_muller.h"
#include "math/floats.h"

using namespace hushgrad::math;
using hushgrad::device::cpu::Floats;
using hushgrad::device::cpu::kLanes;
using Values = std::span<double>;
using Real = long double;

template <auto kFunction>
void Each(Values values) {
  for (double& x : values) x = kFunction(x);
}

template <auto kFunction>
void InVectors(Values values) {
  for (size_t first = 0; first < values.size(); first += kLanes) {
    const size_t count = std::min<size_t>(kLanes, values.size() - first);
    Floats x{};
    for (size_t i = 0; i < count; ++i) x[i] = values[first + i];
    x = kFunction(x);
    for (size_t i = 0; i < count; ++i) values[first + i] = x[i];
  }
}

// A uniform u stands for the word that is u of the way through its range, and gives both the
// radius and the angle.
uint64_t WordAt(Real u) { return u * 0x1p64L; }
Pair<double> NormalsAt(double u) { return monte_carlo::Normals(WordAt(u), WordAt(u)); }
Real RadiusAt(Real u) { return std::sqrt(-2 * std::log(((WordAt(u) >> 12) + 0.5L) * 0x1p-52L)); }
Real AngleAt(Real u) { return ((WordAt(u) >> 12) * 0x1p-52L - 0.5L) * std::numbers::pi_v<Real>; }

struct Function {
  void (*ours)(Values);
  Real (*exact)(Real);
  // A function that passes through zero is held to an absolute error instead.
  bool absolute = false;
};

const std::map<std::string, Function> kFunctions = {
    {"accounting exp", {Exp, expl}},
    {"accounting log", {Log, logl}},
    {"accounting tail", {NormalTail, [](Real z) { return erfcl(fabsl(z) / sqrtl(2)) / 2; }}},
    {"monte carlo exp", {Each<[](double x) { return Exp<kMonteCarlo>(x); }>, expl}},
    {"monte carlo log", {Each<[](double x) { return Log<kMonteCarlo>(x); }>, logl}},
    {"monte carlo sine",
     {Each<[](double u) { return NormalsAt(u).first; }>,
      [](Real u) { return RadiusAt(u) * sinl(AngleAt(u)); }, true}},
    {"monte carlo cosine",
     {Each<[](double u) { return NormalsAt(u).second; }>,
      [](Real u) { return RadiusAt(u) * cosl(AngleAt(u)) * (WordAt(u) % 2 ? -1 : 1); }, true}},
    {"noise log", {Each<[](float x) { return Log<kNoise>(x); }>, logl}},
    {"tensor exp", {InVectors<[](Floats x) { return TensorExp(x); }>, expl}},
    {"tensor log", {InVectors<[](Floats x) { return TensorLog(x); }>, logl}},
    {"tensor tanh", {InVectors<[](Floats x) { return Tanh(x); }>, tanhl}},
    {"least double from",
     {Each<[](double from) { return Bisect(-1e308, 1e308, [=](double x) { return x >= from; }); }>,
      [](Real from) { return from; }}},
};

int main(int, char** arguments) {
  const Function function = kFunctions.at(arguments[1]);
  std::vector<double> inputs;
  for (double x; std::fread(&x, sizeof x, 1, stdin);) inputs.push_back(x);
  std::vector<double> out = inputs;
  function.ours(out);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Real exact = function.exact(inputs[i]);
    out.push_back(out[i] == exact ? 0 : fabsl((out[i] - exact) / (function.absolute ? 1 : exact)));
  }
  std::fwrite(out.data(), sizeof(double), out.size(), stdout);
}
