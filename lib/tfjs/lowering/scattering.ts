/** Kernels that read or write at coordinates. Where they would throw, a checked gather fails. */
import type * as tf from '@tensorflow/tfjs';
import {
  add,
  and,
  cast,
  equal,
  less,
  map,
  mul,
  not,
  reduce,
  where,
} from '../../compiler/graph/arithmetic';
import { gather, scatter } from '../../compiler/graph/indexing';
import { broadcast, fill, reshape } from '../../compiler/graph/layout';
import { constant, expect, sizeOf } from '../../compiler/graph/node';
import type { Node, Shape } from '../../compiler/graph/node';
import type { Rule, Rules } from './rule';

/** `indices` [groups, count], through a gather that is out of range wherever they are not `valid`. */
function checked(indices: Node, valid: Node): Node {
  const zeros = fill(0, [indices.shape[0], 1, 1], 'int32');
  const nothing = gather(zeros, cast(not(valid), 'int32'), true);
  return add(indices, reshape(nothing, indices.shape));
}

/** Coordinates [..., depth] into `shape`, as indices [1, count] into a table of shape [1, rows, width]. */
function locate(coordinates: Node, shape: Shape): { indices: Node; table: Shape } {
  const depth = coordinates.shape.at(-1) as number;
  expect(depth <= shape.length, 'no more coordinates than axes');
  const count = sizeOf(coordinates.shape) / depth;
  const pitches = shape.slice(0, depth).map((_, axis) => sizeOf(shape.slice(axis + 1, depth)));
  const terms = mul(
    reshape(coordinates, [count, depth]),
    constant(pitches, { shape: [depth], dtype: 'int32' }),
  );
  return {
    indices: reshape(reduce('sum', terms, [1]), [1, count]),
    table: [1, sizeOf(shape.slice(0, depth)), sizeOf(shape.slice(depth))],
  };
}

const within = (indices: Node, rows: number): Node =>
  checked(indices, and(map('lessEqual', 0, indices), less(indices, rows)));

/** For each of `rows`, whether a marked index names it. */
function named(marks: Node, indices: Node, rows: number): Node {
  return less(0, scatter(reshape(cast(marks, 'float32'), [...indices.shape, 1]), indices, rows));
}

/** Of the indices that name one row, finds the last, by one bit of their positions at a time. */
function isLast(indices: Node, rows: number): Node {
  const [, count] = indices.shape;
  let running = fill(1, indices.shape, 'bool');
  for (let bit = 31 - Math.clz32(count - 1); bit >= 0; bit--) {
    const bits = Array.from({ length: count }, (_, position) => (position >> bit) & 1);
    const isHigh = constant(bits, { shape: indices.shape, dtype: 'bool' });
    const hasHigh = cast(named(and(running, isHigh), indices, rows), 'float32');
    const unopposed = equal(reshape(gather(hasHigh, indices), indices.shape), 0);
    running = and(running, map('logicalOr', isHigh, unopposed));
  }
  return running;
}

function overwrite(base: Node, coordinates: Node, updates: Node): Node {
  const { indices, table } = locate(coordinates, base.shape);
  const [, rows, width] = table;
  const last = isLast(within(indices, rows), rows);
  const targets = where(last, within(indices, rows), -1);
  const shape = [...indices.shape, width];
  const values = updates.shape.length === 0 ? broadcast(updates, shape) : reshape(updates, shape);
  const written = scatter(values, targets, rows);
  return reshape(where(named(last, targets, rows), written, reshape(base, table)), base.shape);
}

const bincount: Rule<tf.DenseBincountAttrs> = ({ x, weights }, { size, binaryOutput }) => {
  expect(!binaryOutput, 'sums of weights');
  const bins = x.shape.length === 2 ? x : reshape(x, [1, sizeOf(x.shape)]);
  const values = reshape(weights, [...bins.shape, 1]);
  const sums = scatter(values, checked(bins, map('lessEqual', 0, bins)), size);
  return reshape(sums, [...x.shape.slice(0, -1), size]);
};

export const scatteringRules: Rules = {
  GatherNd: ({ params, indices: coordinates }) => {
    const { indices, table } = locate(coordinates, params.shape);
    return reshape(gather(reshape(params, table), indices, true), [
      ...coordinates.shape.slice(0, -1),
      ...params.shape.slice(coordinates.shape.at(-1)),
    ]);
  },
  ScatterNd: ({ indices: given, updates }, { shape }: tf.ScatterNdAttrs) => {
    const { indices, table } = locate(asCoordinates(given), shape);
    const values = reshape(updates, [...indices.shape, table[2]]);
    return reshape(scatter(values, within(indices, table[1]), table[1]), shape);
  },
  TensorScatterUpdate: ({ tensor, indices, updates }) =>
    overwrite(tensor, asCoordinates(indices), updates),
  SparseToDense: (inputs, { outputShape }: tf.SparseToDenseAttrs) =>
    overwrite(
      broadcast(inputs.defaultValue, outputShape),
      asCoordinates(inputs.sparseIndices),
      inputs.sparseValues,
    ),
  Bincount: bincount,
  DenseBincount: bincount,
};

/** The kernels that write take a vector for a list of single coordinates. */
function asCoordinates(indices: Node): Node {
  return indices.shape.length > 1 ? indices : reshape(indices, [sizeOf(indices.shape), 1]);
}
