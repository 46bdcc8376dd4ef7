// b-min-sep sampling with a warm start (Dong and Ganesh 2026, arXiv:2602.09338). The columns of
// one pattern do not overlap, so the likelihood ratio, a sum over all patterns, is a recurrence.
#include <numeric>

#include "dpftrl/monte_carlo.h"

namespace hushgrad::dpftrl {
namespace {

// Stands for ln 0. It is finite, so that a difference of two is never NaN.
constexpr double kLogZero = -1e290;

struct Model {
  std::span<const double> bands;
  size_t steps;
  double join, log_join, log_skip;
  // Row r holds the inner products of a column that is cut to r + 1 entries with the columns from
  // b - 1 steps before it to b - 1 steps after it.
  std::vector<double> overlaps;

  // Indexed by the distance from `step`, which may be negative.
  HUSHGRAD_INLINE const double* Overlaps(size_t step) const {
    const size_t b = bands.size();
    return &overlaps[(std::min(b, steps - step) - 1) * (2 * b - 1) + b - 1];
  }
};

std::vector<double> OverlapTable(std::span<const double> bands) {
  const size_t b = bands.size(), width = 2 * b - 1;
  std::vector<double> table(b * width);
  for (size_t r = 0; r < b; ++r) {
    double* row = &table[r * width];
    if (r > 0) std::copy_n(row - width, width, row);
    for (size_t j = 0; j < b; ++j) row[b - 1 + r - j] += bands[r] * bands[j];
  }
  return table;
}

// noise[i] is the inner product of column i with standard normal noise.
HUSHGRAD_VECTORIZED void DrawNoise(const Model& model, uint64_t stream, uint64_t block,
                                   double* normals, double* noise) {
  const size_t steps = model.steps;
  Generators(2 * stream, block).Normals(normals, steps + steps % 2);
  for (size_t i = 0; i < steps; ++i) {
    double sums[kLanes] = {};
    for (size_t j = 0; j < std::min(model.bands.size(), steps - i); ++j) {
      FOR_LANES(lane) sums[lane] += model.bands[j] * normals[(i + j) * kLanes + lane];
    }
    FOR_LANES(lane) noise[i * kLanes + lane] = sums[lane];
  }
}

// signal[i] is the inner product of column i with C x, for a pattern x drawn as the sampler does.
HUSHGRAD_VECTORIZED void DrawSignal(const Model& model, uint64_t stream, uint64_t block,
                                    double* signal) {
  const ptrdiff_t b = model.bands.size(), steps = model.steps;
  std::fill_n(signal, steps * kLanes, 0.0);
  Generators generators(2 * stream + 1, block);
  // The step at which each lane's record is next free. The warm start has odds 1 : p : ... : p.
  double free[kLanes];
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const double odds = generators.Uniform(lane) * (1 + (b - 1) * model.join);
    free[lane] = odds < 1 ? 0 : std::min<double>(b - 1, 1 + std::floor((odds - 1) / model.join));
  }
  for (bool running = true; running;) {
    double waits[kLanes];
    FOR_LANES(lane) waits[lane] = Log(generators.Uniform(lane)) / model.log_skip;
    running = false;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const double next = free[lane] + std::floor(waits[lane]);
      free[lane] = next + b;
      if (!(next < steps)) continue;
      running = true;
      const ptrdiff_t step = next;
      const double* overlaps = model.Overlaps(step);
      for (ptrdiff_t d = -std::min(b - 1, step); d < std::min(b, steps - step); ++d) {
        signal[(step + d) * kLanes + lane] += overlaps[d];
      }
    }
  }
}

// The log likelihood ratio of sigma * noise, plus `signal` if there is one. `ring` has b rows: the
// log ratios of what is left of the run, for a record that is free from each of the next b steps.
template <bool kWithSignal>
HUSHGRAD_INLINE void LogRatioInLogs(const Model& model, const double* signal, const double* noise,
                                    double sigma, double* __restrict ring, double* __restrict out) {
  const size_t b = model.bands.size();
  const double scale = 1 / sigma, precision = scale * scale, log_skip = model.log_skip;
  std::fill_n(ring, b * kLanes, 0.0);
  double ratio[kLanes] = {};
  for (size_t i = model.steps, slot = i % b; i-- > 0;) {
    slot = (slot == 0 ? b : slot) - 1;
    double* later = ring + slot * kLanes;
    const double offset = model.log_join - model.Overlaps(i)[0] * precision / 2;
    FOR_LANES(lane) {
      double joined = offset + scale * noise[i * kLanes + lane] + later[lane];
      if constexpr (kWithSignal) joined += precision * signal[i * kLanes + lane];
      later[lane] = ratio[lane] = LogAddExp(log_skip + ratio[lane], joined);
    }
  }
  const double log_join = model.log_join, log_odds = std::log1p((b - 1) * model.join);
  for (size_t wait = 1; wait < b; ++wait) {
    FOR_LANES(lane) ratio[lane] = LogAddExp(ratio[lane], log_join + ring[wait * kLanes + lane]);
  }
  FOR_LANES(lane) out[lane] = ratio[lane] - log_odds;
}

// The same recurrence with one exponential a step and no logarithm. `ring` holds the ratios
// themselves, and is divided by the latest every b steps.
template <bool kWithSignal>
HUSHGRAD_INLINE void LogRatioRescaled(const Model& model, const double* signal, const double* noise,
                                      double sigma, double* __restrict ring,
                                      double* __restrict out) {
  const size_t b = model.bands.size();
  const double scale = 1 / sigma, precision = scale * scale;
  const double join = model.join, skip = 1 - join;
  std::fill_n(ring, b * kLanes, 1.0);
  double ratio[kLanes], log_divisor[kLanes] = {};
  FOR_LANES(lane) ratio[lane] = 1;
  for (size_t i = model.steps, slot = i % b; i-- > 0;) {
    slot = (slot == 0 ? b : slot) - 1;
    double* later = ring + slot * kLanes;
    const double offset = -model.Overlaps(i)[0] * precision / 2;
    FOR_LANES(lane) {
      double exponent = offset + scale * noise[i * kLanes + lane];
      if constexpr (kWithSignal) exponent += precision * signal[i * kLanes + lane];
      later[lane] = ratio[lane] = skip * ratio[lane] + join * Exp(exponent) * later[lane];
    }
    if (slot > 0) continue;
    FOR_LANES(lane) {
      log_divisor[lane] += Log(ratio[lane]);
      ratio[lane] = 1 / ratio[lane];
    }
    for (size_t row = 0; row < b; ++row) FOR_LANES(lane) ring[row * kLanes + lane] *= ratio[lane];
    FOR_LANES(lane) ratio[lane] = 1;
  }
  for (size_t wait = 1; wait < b; ++wait) {
    FOR_LANES(lane) ratio[lane] += join * ring[wait * kLanes + lane];
  }
  const double odds = 1 + (b - 1) * join;
  FOR_LANES(lane) out[lane] = log_divisor[lane] + Log(ratio[lane] / odds);
}

// Whether the rescaled ratios stay far inside the range of doubles for any draw. Over b steps a
// ratio falls by at most (1 - p)^b, and rises by at most b times the largest exponential.
bool CanRescale(const Model& model, double sigma) {
  const auto bands = model.bands;
  const double largest_noise = kLargestNormal * std::accumulate(bands.begin(), bands.end(), 0.0);
  // A column meets at most two columns of a pattern.
  const double largest_signal = 2 * model.Overlaps(0)[0];
  const double largest_exponent = (largest_noise + largest_signal / sigma) / sigma;
  return largest_exponent - 2 * bands.size() * model.log_skip < 600;
}

template <bool kWithSignal>
HUSHGRAD_INLINE void LogRatio(const Model& model, const double* signal, const double* noise,
                              double sigma, double* ring, double* out) {
  if (CanRescale(model, sigma)) {
    LogRatioRescaled<kWithSignal>(model, signal, noise, sigma, ring, out);
  } else {
    LogRatioInLogs<kWithSignal>(model, signal, noise, sigma, ring, out);
  }
}

HUSHGRAD_VECTORIZED void RemoveLosses(const Model& model, const double* signal, const double* noise,
                                      double sigma, double* ring, double* losses) {
  LogRatio<true>(model, signal, noise, sigma, ring, losses);
}

HUSHGRAD_VECTORIZED void AddLosses(const Model& model, const double* noise, double sigma,
                                   double* ring, double* losses) {
  LogRatio<false>(model, nullptr, noise, sigma, ring, losses);
  FOR_LANES(lane) losses[lane] = -losses[lane];
}

}  // namespace

void SampleBMinSep(std::span<const double> bands, size_t steps, double join_probability,
                   const Batch& batch) {
  const Model model{bands,
                    steps,
                    join_probability,
                    std::log(join_probability),
                    std::max(kLogZero, std::log1p(-join_probability)),
                    OverlapTable(bands)};
  const size_t size = steps * kLanes;
  ForEachBlock(batch.blocks, 2 * steps + 1 + bands.size(), [&](size_t block, double* scratch) {
    double* noise = batch.noise.empty() ? scratch : &batch.noise[block * size];
    double *work = scratch + size, *ring = work + size + kLanes;
    const uint64_t position = batch.first_block + block;
    if (!batch.noise_is_drawn) DrawNoise(model, batch.stream, position, work, noise);
    if (!batch.remove.losses.empty()) {
      DrawSignal(model, batch.stream, position, work);
      RemoveLosses(model, work, noise, batch.sigma, ring, &batch.remove.losses[block * kLanes]);
    }
    if (!batch.add.losses.empty()) {
      AddLosses(model, noise, batch.sigma, ring, &batch.add.losses[block * kLanes]);
    }
  });
}

}  // namespace hushgrad::dpftrl
