// The operands of a product: strided, or packed once as its inner loop reads them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {

// Across a tile of the result, whose sums all stay in registers.
inline constexpr int kMaxVectors = kRegisters / 8;

// A product reads its right operand in panels of up to this many columns, and PanelDepth() rows.
template <typename T>
inline constexpr int64_t kPanelWidth = kMaxVectors * sizeof(Floats) / sizeof(T);

// As many rows as leave a panel in the first-level cache. A multiple of 64, up to 256.
int64_t PanelDepth();

struct Matrix {
  const float* data;
  int64_t row_stride, column_stride;

  Matrix From(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix Transposed() const { return {data, column_stride, row_stride}; }
};

// A matrix as its panels, each row-major, in row-major order. `columns` is a multiple of kLanes.
struct Packed {
  const float* data;
  int64_t rows, columns;

  // The part of an element's panel from that element on.
  Matrix From(int64_t row, int64_t column) const {
    const int64_t depth = PanelDepth(), down = row % depth, across = column % kPanelWidth<float>;
    const int64_t top = row - down, left = column - across;
    const int64_t width = std::min(kPanelWidth<float>, columns - left);
    const int64_t panel = top * columns + left * std::min(depth, rows - top);
    return {data + panel + down * width + across, width, 1};
  }
};

// Turns a row-major matrix into a packed one where it lies, or back.
void Repack(float* data, int64_t rows, int64_t columns, bool pack);

}  // namespace hushgrad::device::cpu
