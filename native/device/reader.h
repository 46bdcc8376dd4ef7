// Reads the numbers of an encoded program, and checks each against what it may be.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string>

#include "device/program.h"

namespace hushgrad::device {

// Small enough that a size times a stride, summed over every axis, cannot overflow.
inline constexpr int64_t kMaxWords = int64_t{1} << 40;

inline void Require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(std::string("Malformed program: ") + fault);
}

inline int64_t Product(std::initializer_list<int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) {
    Require(!__builtin_mul_overflow(product, factor, &product) && std::abs(product) <= kMaxWords,
            "a size is too large");
  }
  return product;
}

class Reader {
 public:
  Reader(std::span<const double> code, Program& program) : code_(code), program_(program) {}

  bool AtEnd() const { return next_ == code_.size(); }

  bool ReadFlag() { return Read(0, 1) == 1; }

  float ReadFloat() {
    Require(!AtEnd(), "it ends early");
    return static_cast<float>(code_[next_++]);
  }

  int64_t Read(int64_t min, int64_t max = kMaxWords) {
    Require(next_ < code_.size(), "it ends early");
    const double value = code_[next_++];
    Require(value >= min && value <= max && value == std::floor(value), "a number is out of range");
    return static_cast<int64_t>(value);
  }

  template <typename Enum>
  Enum Choice(Enum last) {
    return static_cast<Enum>(Read(0, static_cast<int64_t>(last)));
  }

  std::array<int64_t, 3> ReadTriple(int64_t min) {
    return {Read(min, INT32_MAX), Read(min, INT32_MAX), Read(min, INT32_MAX)};
  }

  int ReadSlot(int64_t size) {
    const auto slot = static_cast<int>(Read(0, std::ssize(program_.slots) - 1));
    Require(size <= program_.slots[slot].size, "a slot is too small");
    return slot;
  }

  int Writable(int slot, bool can_sum) {
    const Role role = program_.slots[slot].role;
    Require(role == Role::kOutput || role == Role::kScratch || (can_sum && role == Role::kSum),
            "a slot cannot be written");
    return slot;
  }

  View ReadView() {
    View view{ReadSlot(1), Read(0), static_cast<int>(Read(1, kMaxRank)), {}, {}, 1};
    int64_t lowest = view.offset, highest = view.offset;
    for (int axis = 0; axis < view.rank; ++axis) {
      view.shape[axis] = Read(1);
      view.strides[axis] = Read(-kMaxWords);
      view.size = Product({view.size, view.shape[axis]});
      const int64_t reach = Product({view.shape[axis] - 1, view.strides[axis]});
      (reach < 0 ? lowest : highest) += reach;
    }
    Require(lowest >= 0 && highest < program_.slots[view.slot].size, "a view leaves its slot");
    return view;
  }

  // A packed slot is read only as the whole matrix that it holds.
  void CheckPacked(int slot, int64_t rows, int64_t columns) const {
    const auto [role, size, own_columns] = program_.slots[slot];
    Require(role != Role::kPacked || (own_columns == columns && size == Product({rows, columns})),
            "a packed matrix has another shape");
  }

 protected:
  std::span<const double> code_;
  Program& program_;
  size_t next_ = 0;
};

Rowwise ReadRowwise(Reader& in);
ProjectedLoss ReadProjectedLoss(Reader& in);
Attention ReadAttention(Reader& in);
WeightedProduct ReadWeightedProduct(Reader& in);
Draw ReadDraw(Reader& in);

}  // namespace hushgrad::device
