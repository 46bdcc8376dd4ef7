// The fused operations that take one row at a time.
#include <bit>
#include <cmath>
#include <numbers>

#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/rows.h"
#include "device/cpu/scratch.h"

namespace hushgrad::device::cpu {
namespace {

// A normalised row is (x − mean) × gain.
struct Moments {
  float mean = 0, gain;

  Moments(const Rowwise& c, const float* x) {
    if (c.variant)
      mean = SumRow(
                 c.width, [](Floats v) { return v; }, x) /
             c.width;
    const float squares = SumRow(
        c.width, [m = mean](Floats v) { return (v - m) * (v - m); }, x);
    gain = 1 / std::sqrt(squares / c.width + c.epsilon);
  }

  Floats operator()(Floats x) const { return (x - mean) * gain; }
};

void NormalizeGrad(const Rowwise& c, const float* x, const float* dy, float* out) {
  const Moments y(c, x);
  const float shift = c.variant ? SumRow(
                                      c.width, [](Floats d) { return d; }, dy) /
                                      c.width
                                : 0;
  const float along = SumRow(
                          c.width, [y](Floats v, Floats d) { return y(v) * d; }, x, dy) /
                      c.width;
  MapRow(
      c.width, out, [=](Floats v, Floats d) { return (d - shift - y(v) * along) * y.gain; }, x, dy);
}

// GELU is x times a gate.
struct Gate {
  Floats open, slope;
};

// The normal distribution, by Abramowitz and Stegun's formula 7.1.26.
Gate NormalGate(Floats x) {
  const Floats t = 1 / (math::Abs(x) * (0.3275911f / std::numbers::sqrt2_v<float>)+1);
  Floats series = t * 1.061405429f;
  for (const float a : {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f})
    series = (series + a) * t;
  const Floats bell = Decay(x * x * -0.5f), tail = 0.5f * series * bell;
  return {x < 0 ? tail : 1 - tail, bell * 0.39894228f};
}

// (1 + tanh u) / 2 is the logistic function of 2u.
Gate TanhGate(Floats x) {
  constexpr float kLinear = 1.59576912f, kCubic = 0.044715f * kLinear;
  const Floats odds = Decay(-math::Abs(x * (x * x * kCubic + kLinear)));
  const Floats likely = 1 / (1 + odds), unlikely = odds * likely;
  return {x < 0 ? unlikely : likely, likely * unlikely * (x * x * (3 * kCubic) + kLinear)};
}

template <Gate kGate(Floats)>
[[gnu::flatten]] void Gelu(int64_t width, const float* x, const float* dy, float* out) {
  if (!dy)
    return MapRow(
        width, out, [](Floats v) { return v * kGate(v).open; }, x);
  const auto gradient = [](Floats v, Floats d) {
    const Gate gate = kGate(v);
    return (gate.open + v * gate.slope) * d;
  };
  MapRow(width, out, gradient, x, dy);
}

float CrossEntropy(int64_t width, const float* logits, int32_t label) {
  if (label < 0 || label >= width) return 0;
  const float top = MaxOfRow(width, logits);
  const float total = SumRow(
      width, [top](Floats x) { return Decay(x - top); }, logits);
  return std::log(total) - (logits[label] - top);
}

void CrossEntropyGrad(int64_t width, const float* logits, int32_t label, float dy, float* out) {
  if (label < 0 || label >= width) return static_cast<void>(std::fill_n(out, width, 0.f));
  const float share = 1 / Odds(width, logits, MaxOfRow(width, logits), out);
  const float own = (out[label] * share - 1) * dy;
  ScaleRow(width, out, share * dy);
  out[label] = own;
}

// By a hash table of the positions that have been met, from the last on.
void LastAlike(int64_t width, const float* indices, float* out) {
  static thread_local Scratch scratch;
  const int bits = std::bit_width(static_cast<uint64_t>(width)) + 1;
  const int64_t size = int64_t{1} << bits;
  int64_t* met = scratch.Reserve<int64_t>(size);
  std::fill_n(met, size, -1);
  for (int64_t i = width - 1; i >= 0; --i) {
    const auto index = Load<uint32_t>(indices + i);
    auto at = static_cast<int64_t>(index * uint64_t{0x9e3779b97f4a7c15} >> (64 - bits));
    while (met[at] >= 0 && Load<uint32_t>(indices + met[at]) != index) at = (at + 1) & (size - 1);
    if (met[at] < 0) met[at] = i;
    out[i] = static_cast<float>(met[at]);
  }
}

void RunRow(const Rowwise& c, const Frame& frame, int64_t row) {
  using enum RowFunction;
  const int64_t width = c.width, start = row * width;
  const float* x = frame[c.x] + start;
  const auto dy = [&] { return frame[c.dy] + start; };
  const auto out = [&] { return frame[c.out] + start; };
  const auto label = [&] { return Load<int32_t>(frame[c.labels] + row); };
  switch (c.function) {
    case kSoftmax:
      return Softmax(width, x, out());
    case kSoftmaxGrad:
      return SoftmaxGrad(width, x, dy(), 1, out());
    case kNormalize:
      return MapRow(width, out(), Moments(c, x), x);
    case kNormalizeGrad:
      return NormalizeGrad(c, x, dy(), out());
    case kGelu:
    case kGeluGrad:
      return (c.variant ? Gelu<TanhGate>
                        : Gelu<NormalGate>)(width, x, c.function == kGelu ? nullptr : dy(), out());
    case kCrossEntropy:
      frame[c.out][row] = CrossEntropy(width, x, label());
      return;
    case kLastAlike:
      return LastAlike(width, x, out());
    case kCrossEntropyGrad:
      return CrossEntropyGrad(width, x, label(), frame[c.dy][row], out());
  }
}

}  // namespace

void Run(const Rowwise& c, const Frame& frame) {
  ParallelFor(c.rows, 3 * c.width + 32, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) RunRow(c, frame, row);
  });
}

}  // namespace hushgrad::device::cpu
