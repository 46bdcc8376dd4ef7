// A panel of b stays in the first cache while a block of a streams past it from the second.
#include "device/cpu/gemm.h"

#include "device/cpu/caches.h"
#include "device/cpu/scratch.h"
#include "device/cpu/tile.h"

namespace hushgrad::device::cpu {
namespace {

constexpr int64_t kGroup = Block<float>::kGroup;

// Below this many elements, b is likely to be in a cache already.
constexpr int64_t kWorthPrefetching = 1 << 15;

// Calls multiply(tile, group, panel, c) for each tile, over `depth` terms from the k-th on.
template <typename T, typename Sum, typename Multiply>
void ForEachTile(const Gemm<Sum>& g, int64_t k, int64_t depth, const Multiply& multiply) {
  static thread_local Scratch scratch;
  constexpr int64_t kWidth = kPanelWidth<T>;
  // Blocks are of even height, and take up to about half of the second cache.
  const int64_t most = CacheSizes().second * 5 / 8 / (sizeof(T) * std::max<int64_t>(depth, 64));
  const int64_t blocks = (g.m + most - 1) / most;
  const int64_t height = ((g.m + blocks - 1) / blocks + kGroup - 1) / kGroup * kGroup;
  T* const panel_room = scratch.Reserve<T>(depth * kWidth + BlockSize(height, depth));
  const bool prefetches = g.n * g.k >= kWorthPrefetching;

  for (int64_t top = 0; top < g.m; top += height) {
    const int64_t rows = std::min(height, g.m - top);
    const Block<T> block = BlockOf(g.a.From(top, k), rows, depth, g.n, panel_room + depth * kWidth);
    for (int64_t j = 0; j < g.n && !(g.lower && j >= top + rows); j += kWidth) {
      const int64_t width = std::min(kWidth, g.n - j), ahead = std::min(kWidth, g.n - j - kWidth);
      const Panel<T> panel = PanelOf(g.b.From(k, j), depth, width, rows, panel_room);
      Prefetcher next = prefetches && ahead > 0
                            ? Prefetcher(g.b.From(k, j + kWidth), depth, ahead, rows / kGroup + 1)
                            : Prefetcher();
      const auto whole = TileFor<T, Sum>(kGroup, width);
      Block<T> group = block;
      for (int64_t i = 0; i < rows; i += kGroup, group.data += block.group_stride) {
        if (g.lower && top + i + kGroup <= j) continue;
        next.Step();
        multiply(i + kGroup <= rows ? whole : TileFor<T, Sum>(rows - i, width), group, panel,
                 g.c + (top + i) * g.c_stride + j);
      }
    }
  }
}

}  // namespace

template <typename T>
void Multiply(const Gemm<T>& g) {
  const int64_t step = PanelDepth();
  for (int64_t k = 0; k < g.k; k += step) {
    const bool accumulate = g.accumulate || k > 0;
    ForEachTile<T>(g, k, std::min(step, g.k - k),
                   [&](auto tile, const Block<T>& a, const Panel<T>& b, T* c) {
                     tile(a, b, {c, g.c_stride, accumulate});
                   });
  }
}

template void Multiply(const Gemm<float>&);
template void Multiply(const Gemm<double>&);

void MultiplyWeighted(const Gemm<double>& g, std::span<const float> weights) {
  struct Run {
    int64_t start, length;
    float weight;
  };
  const int64_t positions = g.k / std::ssize(weights);
  Run runs[256];
  bool accumulate = g.accumulate;
  for (int64_t k = 0; k < g.k;) {
    // As many runs as fill a panel. They end at places that are fixed within their record.
    int64_t depth = 0, count = 0;
    while (k + depth < g.k) {
      const int64_t length = std::min(kMaxNarrowTerms, positions - (k + depth) % positions);
      if (depth + length > PanelDepth()) break;
      const float weight = weights[(k + depth) / positions];
      if (weight != 0) runs[count++] = {depth, length, weight};
      depth += length;
    }
    if (count > 0) {
      ForEachTile<float>(g, k, depth, [&](auto tile, Block<float> a, Panel<float> b, double* c) {
        const float *left = a.data, *right = b.data;
        for (int64_t i = 0; i < count; ++i) {
          a.data = left + runs[i].start * a.column_stride;
          b.data = right + runs[i].start * b.stride;
          b.depth = runs[i].length;
          tile(a, b, {c, g.c_stride, accumulate || i > 0, runs[i].weight});
        }
      });
      accumulate = true;
    }
    k += depth;
  }
  for (int64_t i = 0; i < g.m && !accumulate; ++i) std::fill_n(g.c + i * g.c_stride, g.n, 0.0);
}

}  // namespace hushgrad::device::cpu
