/** Kernels that read an image between its pixels, at places that are tensors too. */
import type * as tf from '@tensorflow/tfjs';
import {
  add,
  and,
  cast,
  div,
  equal,
  less,
  map,
  mul,
  sub,
  where,
} from '../../compiler/graph/arithmetic';
import { gather } from '../../compiler/graph/indexing';
import { broadcast, iota, reshape, sliceAxis } from '../../compiler/graph/layout';
import { constant, expect, sizeOf } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import type { Rules } from './rule';

/** How far outside its image a crop may round and still count as on the edge, as a share of the image. */
const EDGE = 2 ** -21;

const between = (x: Node, low: number, high: number): Node =>
  and(map('lessEqual', low, x), map('lessEqual', x, high));
const clamp = (x: Node, high: number): Node => map('minimum', map('maximum', x, 0), high);
const columnOf = (rows: Node, i: number): Node =>
  reshape(sliceAxis(rows, 1, i, 1), [rows.shape[0], 1, 1, 1]);

/** Reads `which` images at `y` and `x`, which together broadcast to [count, height, width, 1]. */
function bilinear(images: Node, which: Node, [y, x]: Node[], outside: number): Node {
  const [, height, width, channels] = images.shape;
  const table = reshape(images, [1, sizeOf(images.shape) / channels, channels]);
  const pixel = (row: Node, column: Node): Node => {
    const inside = and(between(row, 0, height - 1), between(column, 0, width - 1));
    const [i, j] = [clamp(row, height - 1), clamp(column, width - 1)].map((at) =>
      cast(at, 'int32'),
    );
    const at = add(mul(add(mul(which, height), i), width), j);
    const values = gather(table, reshape(at, [1, sizeOf(at.shape)]));
    return where(inside, reshape(values, at.shape.with(3, channels)), outside);
  };
  const along = (place: Node, valueAt: (whole: Node) => Node): Node => {
    const low = map('floor', place);
    const share = sub(place, low);
    return add(mul(valueAt(low), sub(1, share)), mul(valueAt(add(low, 1)), share));
  };
  return along(y, (row) => along(x, (column) => pixel(row, column)));
}

/** Brings a place outside an axis back in, as the kernel does for each of its fill modes. */
function folded(place: Node, length: number, mode: tf.TransformAttrs['fillMode']): Node {
  if (mode === 'constant') return place;
  if (mode === 'nearest' || length === 1) return clamp(place, length - 1);
  const times = (x: Node, period: number): Node => map('floor', div(x, period));
  const [below, above] = [less(place, 0), less(length - 1, place)];
  if (mode === 'wrap') {
    const raised = add(place, mul(add(times(map('neg', place), length - 1), 1), length));
    const lowered = sub(place, mul(times(place, length - 1), length));
    return clamp(where(below, raised, where(above, lowered, place)), length - 1);
  }
  const period = 2 * length;
  const raised = add(place, mul(times(map('neg', place), period), period));
  const lowered = sub(place, mul(times(place, period), period));
  const fromBelow = where(less(raised, -length), add(raised, period), sub(-1, raised));
  const fromAbove = where(less(lowered, length), lowered, sub(period - 1, lowered));
  return clamp(where(below, fromBelow, fromAbove), length - 1);
}

export const samplingRules: Rules = {
  CropAndResize: ({ image, boxes, boxInd }, attrs: tf.CropAndResizeAttrs) => {
    expect(attrs.method === 'bilinear', 'bilinear sampling');
    const [y, x] = attrs.cropSize.map((length, axis) => {
      const steps = Array.from({ length }, (_, i) => (length > 1 ? i / (length - 1) : 0.5));
      const shape = [1, 1, 1].with(axis, length);
      const share = constant(steps, { shape, dtype: 'float32' });
      return add(mul(columnOf(boxes, axis), sub(1, share)), mul(columnOf(boxes, axis + 2), share));
    });
    const which = reshape(boxInd, [boxes.shape[0], 1, 1, 1]);
    const places = [y, x].map((share, axis) => mul(clamp(share, 1), image.shape[axis + 1] - 1));
    const inside = and(between(y, -EDGE, 1 + EDGE), between(x, -EDGE, 1 + EDGE));
    const crops = where(inside, bilinear(image, which, places, 0), attrs.extrapolationValue);
    return where(less(which, image.shape[0]), crops, 0);
  },
  Transform: ({ image, transforms }, attrs: tf.TransformAttrs) => {
    expect(attrs.interpolation === 'bilinear', 'bilinear sampling');
    const [count, height, width] = image.shape;
    const size = attrs.outputShape ?? [height, width];
    const [row, column] = size.map((length, axis) =>
      reshape(cast(iota(length), 'float32'), [1, 1, 1].with(axis, length)),
    );
    const each = broadcast(transforms, [count, 8]);
    const affine = (first: number): Node =>
      add(
        add(mul(columnOf(each, first), column), mul(columnOf(each, first + 1), row)),
        first < 6 ? columnOf(each, first + 2) : 1,
      );
    const atInfinity = equal(affine(6), 0);
    const scale = where(atInfinity, 1, affine(6));
    const places = [
      folded(div(affine(3), scale), height, attrs.fillMode),
      folded(div(affine(0), scale), width, attrs.fillMode),
    ];
    const which = reshape(iota(count), [count, 1, 1, 1]);
    return where(atInfinity, attrs.fillValue, bilinear(image, which, places, attrs.fillValue));
  },
};
