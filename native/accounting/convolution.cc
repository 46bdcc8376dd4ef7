#include "accounting/convolution.h"

#include <fftw3.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <new>

namespace hushgrad::accounting {
namespace {

using Complex = std::complex<double>;

// A frequency is dropped, and charged as error, once it falls below this. None can grow again,
// since the transform of a probability vector is at most 1. After many steps only dozens are left.
constexpr double kNegligible = 1e-22;

// Only executing a plan is thread-safe in FFTW. All threads of the process share this addon's lock.
std::mutex planner;

int64_t FastLength(int64_t least) {
  int64_t best = INT64_MAX;
  for (const int64_t odd : {1, 3, 5, 25}) {
    const auto power = std::bit_ceil(static_cast<uint64_t>((least + odd - 1) / odd));
    best = std::min(best, odd * std::max<int64_t>(static_cast<int64_t>(power), 16));
  }
  return best;
}

// std::complex's own product and norm guard against infinities, slowly.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}
double Times(double a, double b) { return a * b; }
double SquaredSize(Complex a) { return a.real() * a.real() + a.imag() * a.imag(); }

template <typename T>
T Power(T base, int64_t exponent) {
  T result = 1;
  for (; exponent > 1; exponent >>= 1, base = Times(base, base)) {
    if (exponent & 1) result = Times(result, base);
  }
  return exponent == 1 ? Times(result, base) : result;
}

}  // namespace

void Convolution::Release::operator()(double* buffer) const { fftw_free(buffer); }

void Convolution::Release::operator()(fftw_plan_s* plan) const {
  const std::lock_guard lock(planner);
  fftw_destroy_plan(plan);
}

Convolution::Convolution(int64_t least_length)
    : length_(FastLength(least_length)),
      // Eight roundings for each level of butterflies. It also covers the products in Power.
      transform_error_(8 * 0x1p-53 * std::log2(static_cast<double>(length_))),
      buffer_(fftw_alloc_real(length_ + 2)) {
  if (!buffer_) throw std::bad_alloc();
  const std::lock_guard lock(planner);
  plan_.reset(fftw_plan_dft_r2c_1d(static_cast<int>(length_), buffer_.get(),
                                   reinterpret_cast<fftw_complex*>(buffer_.get()), FFTW_ESTIMATE));
  if (!plan_) throw std::bad_alloc();
}

std::span<double> Convolution::NextInput() {
  std::fill_n(buffer_.get(), length_ + 2, 0.0);
  return {buffer_.get(), static_cast<size_t>(length_)};
}

void Convolution::Include(int64_t count) {
  fftw_execute(plan_.get());
  const double copies = static_cast<double>(count);
  // Below this squared size, even the largest value that the error allows has a negligible power.
  const double least =
      std::pow(std::max(0.0, std::pow(kNegligible, 1 / copies) - transform_error_), 2);

  // Returns whether the frequency is still live.
  const auto multiply = [&](Frequency& f) {
    const Complex x = Transformed(f.index);
    if (SquaredSize(x) < least) return false;
    // Both x and its true value are at most `size`, and |x^k - y^k| <= k size^(k-1) |x - y|.
    const double size = std::sqrt(SquaredSize(x)) + transform_error_;
    const double before = std::sqrt(SquaredSize(f.value));
    const double all_but_one = Power(size, count - 1);
    f.error = all_but_one * (f.error * size + before * copies * transform_error_);
    f.value = Times(f.value, Power(x, count));
    return before * all_but_one * size + f.error >= kNegligible;
  };

  if (started_) {
    size_t kept = 0;
    for (Frequency f : live_) {
      if (multiply(f)) live_[kept++] = f;
    }
    live_.resize(kept);
    return;
  }
  started_ = true;
  for (int64_t index = 0; index <= length_ / 2; ++index) {
    if (Frequency f{index, 1, 0}; multiply(f)) live_.push_back(f);
  }
}

double Convolution::Finish(int64_t start, std::span<double> out) {
  // Re - Im of a spectrum is the Hartley transform, which is its own inverse. So the forward plan
  // serves again, and planning, which costs more than a transform, happens once.
  const std::span<double> hartley = NextInput();
  double squared_error = 0, squared_size = 0;
  for (const auto& [index, value, error] : live_) {
    hartley[index] = value.real() - value.imag();
    if (index > 0) hartley[length_ - index] = value.real() + value.imag();
    squared_error += 2 * error * error;
    squared_size += 2 * SquaredSize(value);
  }
  fftw_execute(plan_.get());

  const double scale = 1 / static_cast<double>(length_);
  int64_t at = start;
  for (double& mass : out) {
    const Complex x = Transformed(std::min(at, length_ - at));
    mass = std::max(0.0, (x.real() + (2 * at <= length_ ? -x.imag() : x.imag())) * scale);
    if (++at == length_) at = 0;
  }
  // By Parseval and Cauchy-Schwarz, the L1 error of the masses is at most the spectrum's L2 error.
  return std::sqrt(squared_error) + transform_error_ * std::sqrt(squared_size) +
         2 * kNegligible * std::sqrt(static_cast<double>(length_));
}

}  // namespace hushgrad::accounting
