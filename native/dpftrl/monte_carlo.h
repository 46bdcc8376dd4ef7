// Samples of the privacy loss of matrix mechanisms. A sample depends only on its stream and its
// position, so neither the thread count nor the way a run is cut into batches can change it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dpftrl/lanes.h"
#include "threads/parallel.h"

namespace hushgrad::dpftrl {

// Where one direction's samples go. An empty `losses` skips the direction.
struct Samples {
  std::span<double> losses;
  // The true law's density over the density sampled from, as a logarithm.
  std::span<double> log_weights;
  // The order of the exponential tilt, at least 0, which is plain sampling.
  double tilt;
};

struct Batch {
  uint64_t stream, first_block;
  size_t blocks;
  double sigma;
  // Empty, or room for the batch's correlated noise, which depends on neither sigma nor the tilts.
  std::span<double> noise;
  bool noise_is_drawn;
  Samples remove, add;
};

// Calls visit(block, scratch) on all threads. `scratch` has `rows` rows and is the thread's own.
template <typename Visit>
void ForEachBlock(size_t blocks, size_t rows, const Visit& visit) {
  const size_t parts = std::clamp<size_t>(blocks, 1, threads::FreeThreads());
  const size_t size = rows * kLanes;
  const auto store = std::make_unique_for_overwrite<double[]>(parts * size + 8);
  double* aligned = store.get() + (-reinterpret_cast<uintptr_t>(store.get()) % 64) / sizeof(double);
  threads::DealOut(parts, blocks,
                   [&](int part, size_t block) { visit(block, aligned + part * size); });
}

// The Gram matrix of the bins, where bin i is the sum of columns i, i + bins, ... of |C|, and
// C[t][s] = column[t - s] / scales[s].
std::vector<double> BinGram(std::span<const double> column, std::span<const double> scales,
                            size_t bins);

// The lower-triangular F with F F^T = gram.
std::vector<double> Cholesky(std::span<const double> gram, size_t bins);

// The noise has `bins` rows a block.
void SampleBallsInBins(std::span<const double> gram, std::span<const double> factor, size_t bins,
                       const Batch& batch);

// The noise has `steps` rows a block. `bands` must not be negative. The remove direction draws
// its patterns with `tilted_join_probability`.
void SampleBMinSep(std::span<const double> bands, size_t steps, double join_probability,
                   double tilted_join_probability, const Batch& batch);

}  // namespace hushgrad::dpftrl
