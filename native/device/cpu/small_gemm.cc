#include "device/cpu/small_gemm.h"

#if defined(__FMA__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <type_traits>

#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {
namespace {

constexpr int kMaxVectors = kRegisters / 8;  // across a tile, whose sums all stay in registers
constexpr int64_t kPanelDepth = 256;

template <typename T>
constexpr int kWidth = sizeof(Floats) / sizeof(T);

// Up to kPanelDepth rows and kMaxVectors vectors of columns of b, readable in whole vectors.
template <typename T>
struct Panel {
  const T* data;
  int64_t stride, depth, width;
};

// Out of line, or every tile would hold a copy for each of its rows.
template <typename T>
[[gnu::noinline]] void StorePart(T* to, const T* from, int64_t count, bool accumulate) {
  for (int64_t i = 0; i < count; ++i) to[i] = accumulate ? to[i] + from[i] : from[i];
}

// a·b + c. Left to itself, a compiler may fuse the two in some tiles and not in others, and a
// record's bits would then depend on the tile that it falls in.
inline Floats MultiplyAdd(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__) && defined(__FMA__)
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

template <int kRows, int kVectors, typename T>
[[gnu::noinline]] void Tile(const Matrix& a, const Panel<T>& b, T* c, int64_t c_stride,
                            bool accumulate) {
  typedef T Vector __attribute__((vector_size(sizeof(Floats)), aligned(4), may_alias));
  typedef T Register __attribute__((vector_size(sizeof(Floats))));
  Register sums[kRows][kVectors] = {};
  const float* left = a.data;
  const T* right = b.data;
  const int64_t row_stride = a.row_stride, column_stride = a.column_stride, b_stride = b.stride;
  for (int64_t k = b.depth; k > 0; --k, left += column_stride, right += b_stride) {
    Register row[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) row[j] = reinterpret_cast<const Vector*>(right)[j];
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const Register factor = static_cast<T>(left[i * row_stride]) - Register{};
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        if constexpr (std::is_same_v<T, float>) {
          sums[i][j] = MultiplyAdd(factor, row[j], sums[i][j]);
        } else {
          sums[i][j] += factor * row[j];  // the product of two floats is exact, fused or not
        }
      }
    }
  }
  const int64_t rest = b.width - (kVectors - 1) * kWidth<T>;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      T* to = c + i * c_stride + j * kWidth<T>;
      if (j < kVectors - 1 || rest == kWidth<T>) {
        Vector* whole = reinterpret_cast<Vector*>(to);
        *whole = accumulate ? *whole + sums[i][j] : sums[i][j];
      } else {
        T partial[kWidth<T>];
        *reinterpret_cast<Vector*>(partial) = sums[i][j];
        StorePart(to, partial, rest, accumulate);
      }
    }
  }
}

// Covers m rows with the tallest tiles that fit, then with ever shorter ones.
template <int kVectors, int kRows = (9 * kVectors < kRegisters ? 8 : 6), typename T>
void Tiles(int64_t m, Matrix a, const Panel<T>& b, T* c, int64_t c_stride, bool accumulate) {
  for (; m >= kRows; m -= kRows, a.data += kRows * a.row_stride, c += kRows * c_stride) {
    Tile<kRows, kVectors>(a, b, c, c_stride, accumulate);
  }
  if constexpr (kRows > 1) {
    if (m > 0) Tiles<kVectors, (kRows > 4 ? 4 : kRows / 2)>(m, a, b, c, c_stride, accumulate);
  }
}

template <int kVectors = kMaxVectors, typename T>
void MultiplyPanel(int64_t m, const Matrix& a, const Panel<T>& b, T* c, int64_t c_stride,
                   bool accumulate) {
  if constexpr (kVectors > 1) {
    if (b.width <= (kVectors - 1) * kWidth<T>) {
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

// The panel of b for `rows` rows of a: in place where it can be, and otherwise packed at `to`.
Panel<float> PanelOf(const Matrix& b, int64_t depth, int64_t width, int64_t rows, float* to) {
  // Rows far apart compete for the same cache sets, so a panel that is read often is packed too.
  if (b.column_stride == 1 && width % kLanes == 0 &&
      (rows <= 12 || b.row_stride <= kMaxVectors * kLanes)) {
    return {b.data, b.row_stride, depth, width};
  }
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

Panel<double> PanelOf(const Matrix& b, int64_t depth, int64_t width, int64_t /*rows*/, double* to) {
  const int64_t stride = (width + kWidth<double> - 1) / kWidth<double> * kWidth<double>;
  for (int64_t k = 0; k < depth; ++k) {
    double* row = to + k * stride;
    std::fill_n(row + stride - kWidth<double>, kWidth<double>, 0.0);
    for (int64_t j = 0; j < width; ++j) row[j] = b.data[k * b.row_stride + j * b.column_stride];
  }
  return {to, stride, depth, width};
}

}  // namespace

template <typename T>
void SmallGemm(const Gemm<T>& g) {
  constexpr int64_t kPanelWidth = kMaxVectors * kWidth<T>;
  alignas(64) T packed[kPanelDepth * kPanelWidth];
  for (int64_t k = 0; k < g.k; k += kPanelDepth) {
    const int64_t depth = std::min(kPanelDepth, g.k - k);
    const Matrix a{g.a.data + k * g.a.column_stride, g.a.row_stride, g.a.column_stride};
    for (int64_t j = 0; j < g.n; j += kPanelWidth) {
      const Matrix b{g.b.data + k * g.b.row_stride + j * g.b.column_stride, g.b.row_stride,
                     g.b.column_stride};
      const Panel<T> panel = PanelOf(b, depth, std::min(kPanelWidth, g.n - j), g.m, packed);
      MultiplyPanel(g.m, a, panel, g.c + j, g.n, g.accumulate || k > 0);
    }
  }
}

template void SmallGemm(const Gemm<float>&);
template void SmallGemm(const Gemm<double>&);

}  // namespace hushgrad::device::cpu
