#include <algorithm>

#include "device/reader.h"

namespace hushgrad::device {
namespace {

bool SameShape(const View& a, const View& b) {
  return a.rank == b.rank && std::equal(&a.shape[0], &a.shape[a.rank], &b.shape[0]);
}

}  // namespace

Rowwise ReadRowwise(Reader& in) {
  using enum RowFunction;
  Rowwise c{
      in.Choice(kLastAlike), in.ReadFlag(), in.ReadFloat(), in.Read(1), in.Read(1), 0, 0, 0, 0};
  const int64_t size = Product({c.rows, c.width});
  const bool labelled = c.function == kCrossEntropy || c.function == kCrossEntropyGrad;
  c.x = in.ReadSlot(size);
  if (labelled) c.labels = in.ReadSlot(c.rows);
  if (static_cast<int>(c.function) % 2 == 1) c.dy = in.ReadSlot(labelled ? c.rows : size);
  c.out = in.Writable(in.ReadSlot(c.function == kCrossEntropy ? c.rows : size), false);
  return c;
}

ProjectedLoss ReadProjectedLoss(Reader& in) {
  ProjectedLoss c{in.ReadFlag(), in.Read(1), in.Read(1), in.Read(1), 0, 0, 0, 0};
  c.hidden = in.ReadSlot(Product({c.rows, c.width}));
  c.table = in.ReadSlot(Product({c.classes, c.width}));
  in.CheckPacked(c.table, c.classes, c.width);
  c.labels = in.ReadSlot(c.rows);
  c.out = in.Writable(in.ReadSlot(c.rows * (c.with_gradient ? c.width + 1 : 1)), false);
  return c;
}

Attention ReadAttention(Reader& in) {
  Attention c{in.ReadFlag(),
              in.ReadFlag(),
              in.ReadFloat(),
              in.ReadView(),
              in.ReadView(),
              in.ReadView(),
              in.ReadView(),
              {},
              0};
  c.dy = c.backward ? in.ReadView() : c.q;
  const auto &q = c.q.shape, &k = c.k.shape, &mask = c.mask.shape;
  Require(c.q.rank == 4 && c.k.rank == 4 && SameShape(c.q, c.dy) && SameShape(c.k, c.v) &&
              q[0] == k[0] && q[2] % k[2] == 0 && q[3] == k[3],
          "attention's operands do not fit");
  Require(c.mask.rank == 3 && mask[0] == q[0] && (mask[1] == 1 || mask[1] == q[1]) &&
              mask[2] == k[1] && (mask[2] == 1 || c.mask.strides[2] == 1),
          "attention's mask does not fit");
  c.out = in.Writable(in.ReadSlot(c.q.size + (c.backward ? 2 * c.k.size : 0)), false);
  return c;
}

WeightedProduct ReadWeightedProduct(Reader& in) {
  WeightedProduct c{in.Read(1), in.Read(1), in.Read(1), in.Read(1), in.Read(0), 0, 0, 0, 0, 0, 0};
  c.a = in.ReadSlot(Product({c.count, c.positions, c.a_width}));
  c.b = in.ReadSlot(Product({c.count, c.positions, c.b_width}));
  c.weights = in.ReadSlot(c.count);
  if (c.added > 0) {
    c.rows = in.ReadSlot(Product({c.count, c.added, c.b_width}));
    c.indices = in.ReadSlot(c.count * c.added);
  }
  c.out = in.Writable(in.ReadSlot(Product({c.a_width, c.b_width})), true);
  return c;
}

Draw ReadDraw(Reader& in) {
  Draw c{in.ReadFlag(), in.Read(1), in.Read(1, INT32_MAX), 0, 0, 0, 0};
  c.keys = in.ReadSlot(8 * c.count);
  c.rows = in.ReadSlot(c.count);
  c.scale = in.ReadSlot(1);
  c.out = in.Writable(in.ReadSlot(Product({c.count, c.width})), false);
  return c;
}

}  // namespace hushgrad::device
