#include <algorithm>
#include <bit>

#include "device/reader.h"

namespace hushgrad::device {
namespace {

class Decoder : Reader {
 public:
  using Reader::Reader;

  void Run() {
    for (int64_t count = Read(1); count > 0; --count) {
      const Slot slot{Choice(Role::kPacked), Read(1), Read(0)};
      Require(slot.role != Role::kPacked || (slot.offset > 0 && slot.offset % 16 == 0),
              "a packed matrix needs a multiple of 16 columns");
      if (slot.role == Role::kScratch) {
        program_.arena_size = std::max(program_.arena_size, slot.offset + slot.size);
      }
      program_.slots.push_back(slot);
    }
    Require(program_.slots[0].role == Role::kShared &&
                program_.slots[0].size == std::ssize(program_.constants),
            "the first slot must hold the constants");
    while (!AtEnd()) program_.commands.push_back(ReadCommand());
  }

 private:
  Expression ReadExpression() {
    Expression value;
    for (int64_t count = Read(1, kMaxOperands); count > 0; --count) {
      value.operands.push_back(ReadView());
      Require(value.operands.back().size == value.operands[0].size, "operands differ in size");
    }
    int depth = 0;
    for (int64_t count = Read(1); count > 0; --count) {
      const auto step =
          static_cast<int>(Read(-std::ssize(value.operands), static_cast<int>(Function::kSelect)));
      if (step >= 0) depth -= Arity(static_cast<Function>(step));
      Require(depth >= 0 && ++depth <= kMaxStack, "an expression breaks its stack");
      value.steps.push_back(step);
    }
    Require(depth == 1, "an expression must have one result");
    return value;
  }

  Map ReadMap() {
    Map map{ReadExpression(), ReadView()};
    Require(map.out.size == map.value.operands[0].size, "a map changes the size");
    Writable(map.out.slot, true);
    return map;
  }

  Reduce ReadReduce() {
    Reduce r{ReadExpression(), Choice(Reducer::kArgMin), ReadFlag(), Read(1), Read(1), Read(1), 0};
    Require(Product({r.outer, r.length, r.inner}) == r.value.operands[0].size,
            "a reduction's size");
    r.out = Writable(ReadSlot(r.outer * r.inner), false);
    return r;
  }

  MatMul ReadMatMul() {
    MatMul product{ReadView(), ReadView(), ReadFlag(), 0};
    const View &a = product.a, &b = product.b;
    const int last = a.rank - 1;
    Require(a.rank >= 2 && a.rank == b.rank && a.shape[last] == b.shape[last - 1] &&
                std::equal(&a.shape[0], &a.shape[last - 1], &b.shape[0]),
            "matrices do not fit");
    if (program_.slots[b.slot].role == Role::kPacked) {
      Require(b.rank == 2 && !product.precise, "a product cannot read a packed matrix");
      const int transposed = b.strides[1] != 1;
      CheckPacked(b.slot, b.shape[transposed], b.shape[1 - transposed]);
    }
    product.out =
        Writable(ReadSlot(Product({a.size / a.shape[last], b.shape[last]})), product.precise);
    return product;
  }

  Windowed ReadWindowed() {
    const Slide kind = Choice(Slide::kMaxPoolGrad);
    const Window w{Read(1),       Read(1),       ReadTriple(1), ReadTriple(1),
                   ReadTriple(1), ReadTriple(1), ReadTriple(1), ReadTriple(0)};
    int64_t padded = w.channels;
    for (int i = 0; i < 3; ++i) {
      padded = Product({padded, w.before[i] + w.input[i] + Product({w.output[i], w.stride[i]}) +
                                    Product({w.size[i], w.dilation[i]})});
    }
    const int64_t images = Product({w.count, w.channels, w.input[0], w.input[1], w.input[2]});
    const int64_t pooled = Product({w.count, w.channels, w.output[0], w.output[1], w.output[2]});
    const int64_t patches = Product({pooled, w.size[0], w.size[1], w.size[2]});
    const int x = ReadSlot(kind == Slide::kUnpatches ? patches : images);
    const int dy = kind == Slide::kMaxPoolGrad ? ReadSlot(pooled) : 0;
    const int64_t size = kind == Slide::kPatches   ? patches
                         : kind == Slide::kMaxPool ? pooled
                                                   : images;
    return {kind, w, x, dy, Writable(ReadSlot(size), false)};
  }

  Indexed ReadIndexed() {
    const bool scatter = ReadFlag(), precise = Read(0, scatter) == 1;
    const int64_t groups = Read(1), rows = Read(1), count = Read(1), width = Read(1);
    const int64_t table = Product({groups, rows, width}), list = Product({groups, count, width});
    const int values = ReadSlot(scatter ? list : table);
    CheckPacked(values, groups * rows, width);
    return {scatter,
            precise,
            groups,
            rows,
            count,
            width,
            values,
            ReadSlot(groups * count),
            Writable(ReadSlot(scatter ? table : list), precise)};
  }

  WeightedSum ReadWeightedSum() {
    const int64_t count = Read(1), width = Read(1);
    return {count, width, ReadSlot(Product({count, width})), ReadSlot(count),
            Writable(ReadSlot(width), true)};
  }

  GramNorm ReadGramNorm() {
    const int64_t count = Read(1), positions = Read(1), a_width = Read(1), b_width = Read(1);
    Require(positions < 1 << 24, "a size is too large");
    return {count,
            positions,
            a_width,
            b_width,
            ReadSlot(Product({count, positions, a_width})),
            ReadSlot(Product({count, positions, b_width})),
            Writable(ReadSlot(count), false)};
  }

  // The tag is the command's place in the Command variant.
  Command ReadCommand() {
    switch (Read(0, std::variant_size_v<Command> - 1)) {
      case 0:
        return ReadMap();
      case 1:
        return ReadReduce();
      case 2:
        return ReadMatMul();
      case 3:
        return ReadWindowed();
      case 4:
        return ReadIndexed();
      case 5:
        return ReadWeightedSum();
      case 6:
        return ReadGramNorm();
      case 7:
        return ReadRowwise(*this);
      case 8:
        return ReadProjectedLoss(*this);
      case 9:
        return ReadAttention(*this);
      case 10:
        return ReadWeightedProduct(*this);
      default:
        return ReadDraw(*this);
    }
  }
};

}  // namespace

Program Decode(std::span<const double> code, std::span<const uint32_t> constants) {
  Program program;
  for (const uint32_t word : constants) program.constants.push_back(std::bit_cast<float>(word));
  Decoder(code, program).Run();
  return program;
}

}  // namespace hushgrad::device
