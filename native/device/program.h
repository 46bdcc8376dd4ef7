// A program: a fixed list of tensor commands over buffers of 32-bit words. Nothing here depends on
// the device that runs it. The enumerations are mirrored in lib/compiler/program/commands.ts.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace hushgrad::device {

inline constexpr int kMaxRank = 12;
inline constexpr int kMaxOperands = 16;
inline constexpr int kMaxStack = 16;

// A program may run many times in one call, each time on the next chunk of a batch.
enum class Role {
  kShared,   // read only, and the same for every chunk
  kInput,    // read only; each chunk sees the next `size` words, padded with zeros at the end
  kOutput,   // each chunk writes the next `size` words
  kSum,      // the total of what the chunks write
  kScratch,  // lives in the arena, at `offset`
  kPacked,   // shared, and a matrix of `offset` columns in the device's own layout
};

struct Slot {
  Role role;
  int64_t size;
  int64_t offset;
};

// Elements of a slot in row-major order of `shape`.
struct View {
  int slot;
  int64_t offset;
  int rank;
  std::array<int64_t, kMaxRank> shape;
  std::array<int64_t, kMaxRank> strides;
  int64_t size;
};

// clang-format off
enum class Function {
  // One argument.
  kNeg, kAbs, kSquare, kSqrt, kExp, kLog, kTanh, kFloor, kCeil, kRound, kExpm1, kLog1p, kSin, kCos,
  kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh, kToInt, kToFloat,
  // Two.
  kAdd, kSub, kMul, kDiv, kMax, kMin, kPow, kAtan2, kMod, kStep, kEqual, kLess, kLessEqual,
  kIntAdd, kIntSub, kIntMul, kIntMax, kIntMin, kIntMod, kIntFloorDiv, kIntEqual, kIntLess,
  kIntLessEqual,
  // Three.
  kSelect,
};
// clang-format on

constexpr int Arity(Function f) { return f < Function::kAdd ? 1 : f < Function::kSelect ? 2 : 3; }

// An element-wise chain in postfix order. A step below zero pushes operand ~step; any other is a
// Function. Truth values are the floats 0 and 1.
struct Expression {
  std::vector<View> operands;
  std::vector<int> steps;
};

struct Map {
  Expression value;
  View out;
};

enum class Reducer { kSum, kProduct, kMax, kMin, kArgMax, kArgMin };

// Reduces the middle axis of `value`, seen as [outer, length, inner].
struct Reduce {
  Expression value;
  Reducer reducer;
  bool integer;
  int64_t outer, length, inner;
  int out;
};

// A command that is `precise` adds up in float64, as a WeightedSum and every kSum slot do: these
// are the sums over records, where rounding in float32 would let one record disturb the others.

// [..., m, k] times [..., k, n].
struct MatMul {
  View a, b;
  bool precise;
  int out;
};

// A window that slides over images of shape [count, depth, height, width, channels].
struct Window {
  int64_t count, channels;
  std::array<int64_t, 3> input, output, size, stride, dilation, before;

  int64_t pixels() const { return input[0] * input[1] * input[2]; }
  int64_t positions() const { return output[0] * output[1] * output[2]; }
  int64_t taps() const { return size[0] * size[1] * size[2]; }
};

enum class Slide { kPatches, kUnpatches, kMaxPool, kMaxPoolGrad };

struct Windowed {
  Slide kind;
  Window window;
  int x, dy, out;  // dy only for kMaxPoolGrad
};

// Moves rows between a table [groups, rows, width] and a list [groups, count, width]: a gather
// reads the table, a scatter sums into it. An index outside the table stands for a row of zeros.
struct Indexed {
  bool scatter, precise;
  int64_t groups, rows, count, width;
  int values, indices, out;
};

// The sum of the rows of [count, width] times their weights. A row of weight zero is not read.
struct WeightedSum {
  int64_t count, width;
  int rows, weights, out;
};

// For a: [count, positions, a_width] and b: [count, positions, b_width], an upper bound on the
// squared norm of each aᵀb.
struct GramNorm {
  int64_t count, positions, a_width, b_width;
  int a, b, out;
};

// The commands below are fused operations, which a device need not have. Their meanings are in
// lib/compiler/passes/decompose.ts.

// clang-format off
enum class RowFunction {
  kSoftmax, kSoftmaxGrad, kNormalize, kNormalizeGrad, kGelu, kGeluGrad, kCrossEntropy,
  kCrossEntropyGrad, kLastAlike,
};
// clang-format on

// Works on each row of x: [rows, width]. Only the functions that have labels or a dy read them.
struct Rowwise {
  RowFunction function;
  bool variant;  // a normalisation that is centred, or GELU with tanh
  float epsilon;
  int64_t rows, width;
  int x, labels, dy, out;
};

// hidden: [rows, width], table: [classes, width], out: [rows, with_gradient ? width + 1 : 1].
struct ProjectedLoss {
  bool with_gradient;
  int64_t rows, classes, width;
  int hidden, table, labels, out;
};

// q and dy: [count, queries, heads, depth]; k and v: [count, keys, groups, depth]; mask: [count, 1
// or queries, keys].
struct Attention {
  bool backward, causal;
  float scale;
  View q, k, v, mask, dy;
  int out;
};

// The sum of aᵀb times its weight, for a: [count, positions, a_width] and b: [count, positions,
// b_width], with rows: [count, added, b_width] added in at their indices. It is precise.
struct WeightedProduct {
  int64_t count, positions, a_width, b_width, added;
  int a, b, weights, rows, indices, out;
};

// For each of `count` keys, the listed row of its stream, when that is seen as rows of `width`.
struct Draw {
  bool gaussian;
  int64_t count, width;
  int keys, rows, scale, out;
};

using Command = std::variant<Map, Reduce, MatMul, Windowed, Indexed, WeightedSum, GramNorm, Rowwise,
                             ProjectedLoss, Attention, WeightedProduct, Draw>;

struct Program {
  std::vector<Slot> slots;
  std::vector<Command> commands;
  std::vector<float> constants;  // the first slot's words
  int64_t arena_size = 0;
};

// Throws std::invalid_argument unless every command stays within its slots.
Program Decode(std::span<const double> code, std::span<const uint32_t> constants);

}  // namespace hushgrad::device
