// Brings a product's operands into the caches, in the order that a tile reads them.
#pragma once

#include "device/cpu/matrix.h"

namespace hushgrad::device::cpu {

// The right operand: a strided matrix, or a part of a packed one or of its transpose.
struct Right {
  Matrix matrix;
  const Packed* packed = nullptr;
  bool transposed = false;
  int64_t top = 0, left = 0;  // where it starts, if packed

  Right(const Matrix& strided) : matrix(strided) {}
  Right(const Packed& whole, bool transposed) : matrix{}, packed(&whole), transposed(transposed) {}

  // Of a packed one, `row` must be a multiple of PanelDepth() and `column` of kPanelWidth.
  Right From(int64_t row, int64_t column) const {
    Right part = *this;
    part.top += row;
    part.left += column;
    if (!packed) part.matrix = matrix.From(row, column);
    return part;
  }

  // The elements from one on, as far as they are evenly spaced.
  Matrix At(int64_t row, int64_t column) const {
    if (!packed) return matrix.From(row, column);
    return transposed ? packed->From(left + column, top + row).Transposed()
                      : packed->From(top + row, left + column);
  }
};

// Rows of the right operand, readable in whole vectors.
template <typename T>
struct Panel {
  const T* data;
  int64_t stride, depth, width;
};

// The first panel of b, for `rows` rows of the left operand: in place where it can be, or at `to`.
Panel<float> PanelOf(const Right& b, int64_t depth, int64_t width, int64_t rows, float* to);
Panel<double> PanelOf(const Right& b, int64_t depth, int64_t width, int64_t rows, double* to);

// Asks memory for the next panel, a few lines at a time, while this one is multiplied.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const Right& b, int64_t depth, int64_t width, int64_t steps);

  void Step() {
    for (int64_t i = 0; i < lines_a_step_ && runs_ > 0; ++i) {
      __builtin_prefetch(run_ + done_, 0, 2);
      if ((done_ += 16) < length_) continue;
      done_ = 0;
      if (--runs_ > 0) run_ += gap_;
    }
  }

 private:
  const float* run_ = nullptr;
  int64_t runs_ = 0, length_ = 0, gap_ = 0, done_ = 0, lines_a_step_ = 0;
};

// Rows of the left operand, in groups of kGroup. A group is strided.
template <typename T>
struct Block {
  static constexpr int kGroup = 6;
  const T* data;
  int64_t group_stride, row_stride, column_stride;
};

// The elements that BlockOf may write.
inline int64_t BlockSize(int64_t rows, int64_t depth) { return (rows + 6) * (depth + 32) * 4 / 3; }

// The first rows and columns of a, for `columns` columns of the right operand: in place, or at
// `to`.
Block<float> BlockOf(const Matrix& a, int64_t rows, int64_t depth, int64_t columns, float* to);
Block<double> BlockOf(const Matrix& a, int64_t rows, int64_t depth, int64_t columns, double* to);

}  // namespace hushgrad::device::cpu
