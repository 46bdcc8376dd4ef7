#include "device/cpu/small_gemm.h"

#include <algorithm>

#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {
namespace {

constexpr int kMaxVectors = kRegisters / 8;  // across a tile, whose sums all stay in registers
constexpr int64_t kPanelWidth = kMaxVectors * kLanes;
constexpr int64_t kPanelDepth = 256;

// Up to kPanelDepth rows and kPanelWidth columns of b, readable in whole vectors.
struct Panel {
  const float* data;
  int64_t stride, depth, width;
};

template <int kRows, int kVectors>
[[gnu::noinline]] void Tile(const Matrix& a, const Panel& b, float* c, int64_t c_stride,
                            bool accumulate) {
  Floats sums[kRows][kVectors] = {};
  const float *left = a.data, *right = b.data;
  const int64_t row_stride = a.row_stride, column_stride = a.column_stride, b_stride = b.stride;
  for (int64_t k = b.depth; k > 0; --k, left += column_stride, right += b_stride) {
    Floats row[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) row[j] = Load(right + j * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const Floats factor = Splat(left[i * row_stride]);
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j] += factor * row[j];
    }
  }
  const int64_t rest = b.width - (kVectors - 1) * kLanes;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      float* to = c + i * c_stride + j * kLanes;
      if (j < kVectors - 1 || rest == kLanes) {
        Store(to, accumulate ? Load(to) + sums[i][j] : sums[i][j]);
      } else {
        float partial[kLanes];
        Store(partial, sums[i][j]);
        (accumulate ? AddTo : Copy)(to, partial, rest);
      }
    }
  }
}

// Covers m rows with the tallest tiles that fit, then with ever shorter ones.
template <int kVectors, int kRows = (8 * kVectors + kVectors < kRegisters ? 8 : 6)>
void Tiles(int64_t m, Matrix a, const Panel& b, float* c, int64_t c_stride, bool accumulate) {
  for (; m >= kRows; m -= kRows, a.data += kRows * a.row_stride, c += kRows * c_stride) {
    Tile<kRows, kVectors>(a, b, c, c_stride, accumulate);
  }
  if constexpr (kRows > 1) {
    if (m > 0) Tiles<kVectors, (kRows > 4 ? 4 : kRows / 2)>(m, a, b, c, c_stride, accumulate);
  }
}

template <int kVectors = kMaxVectors>
void MultiplyPanel(int64_t m, const Matrix& a, const Panel& b, float* c, int64_t c_stride,
                   bool accumulate) {
  if constexpr (kVectors > 1) {
    if (b.width <= (kVectors - 1) * kLanes) {
      return MultiplyPanel<kVectors - 1>(m, a, b, c, c_stride, accumulate);
    }
  }
  Tiles<kVectors>(m, a, b, c, c_stride, accumulate);
}

// Transposes a square of kLanes rows by interleaving them, log2(kLanes) times over.
void TransposeSquare(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  Ints low;
  for (int i = 0; i < kLanes; ++i) low[i] = i / 2 + i % 2 * kLanes;
  const Ints high = low + kLanes / 2;
  Floats rows[kLanes], next[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) rows[i] = Load(from + i * from_stride);
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = __builtin_shuffle(rows[i], rows[i + kLanes / 2], low);
      next[2 * i + 1] = __builtin_shuffle(rows[i], rows[i + kLanes / 2], high);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) Store(to + i * to_stride, rows[i]);
}

Panel Pack(const Matrix& b, int64_t depth, int64_t width, float* to) {
  const int64_t stride = (width + kLanes - 1) / kLanes * kLanes;
  const int64_t square_depth = b.row_stride == 1 ? depth / kLanes * kLanes : 0;
  const int64_t square_width = width / kLanes * kLanes;
  for (int64_t j = 0; j < square_width; j += kLanes) {
    for (int64_t k = 0; k < square_depth; k += kLanes) {
      TransposeSquare(b.data + k + j * b.column_stride, b.column_stride, to + k * stride + j,
                      stride);
    }
  }
  for (int64_t k = width == stride ? square_depth : 0; k < depth; ++k) {
    float* row = to + k * stride;
    const float* from = b.data + k * b.row_stride;
    if (width < stride) Store(row + stride - kLanes, Floats{});
    if (b.column_stride == 1) {
      Copy(row, from, width);
      continue;
    }
    for (int64_t j = k < square_depth ? square_width : 0; j < width; ++j)
      row[j] = from[j * b.column_stride];
  }
  return {to, stride, depth, width};
}

}  // namespace

void SmallGemm(const Gemm& g) {
  alignas(64) float packed[kPanelDepth * kPanelWidth];
  for (int64_t k = 0; k < g.k; k += kPanelDepth) {
    const int64_t depth = std::min(kPanelDepth, g.k - k);
    const Matrix a{g.a.data + k * g.a.column_stride, g.a.row_stride, g.a.column_stride};
    for (int64_t j = 0; j < g.n; j += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, g.n - j);
      const Matrix b{g.b.data + k * g.b.row_stride + j * g.b.column_stride, g.b.row_stride,
                     g.b.column_stride};
      // Rows far apart compete for the same cache sets, so a panel read often is packed too.
      const bool in_place =
          b.column_stride == 1 && width % kLanes == 0 && (g.m <= 12 || b.row_stride <= kPanelWidth);
      const Panel panel =
          in_place ? Panel{b.data, b.row_stride, depth, width} : Pack(b, depth, width, packed);
      MultiplyPanel(g.m, a, panel, g.c + j, g.n, g.accumulate || k > 0);
    }
  }
}

}  // namespace hushgrad::device::cpu
