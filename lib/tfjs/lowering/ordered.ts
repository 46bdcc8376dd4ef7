/** Kernels that go along an axis in order: running totals, neighbouring channels and the largest few. */
import type * as tf from '@tensorflow/tfjs';
import {
  add,
  and,
  cast,
  equal,
  map,
  mul,
  not,
  reduce,
  where,
} from '../../compiler/graph/arithmetic';
import { gather } from '../../compiler/graph/indexing';
import {
  around,
  concat,
  fill,
  iota,
  padAxis,
  reshape,
  sliceAxis,
} from '../../compiler/graph/layout';
import { expect, sizeOf } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { scan } from '../../compiler/graph/scan';
import { parseAxes } from './rule';
import type { Rule, Rules } from './rule';

/** The largest values take a pass each. For more than this many, the kernel's selection is cheaper. */
const MOST_PASSES = 64;

const running =
  (fn: 'add' | 'mul'): Rule<tf.CumsumAttrs> =>
  ({ x }, attrs) =>
    scan(fn, x.dtype === 'bool' ? cast(x, 'int32') : x, parseAxes(attrs.axis, x.shape)[0], attrs);

/** The elements of `x` at `indices` along the last axis. */
export function takeAlongLast(x: Node, indices: Node): Node {
  const table = around(x, x.shape.length - 1);
  const [groups] = table.shape;
  const picked = gather(table, reshape(indices, [groups, sizeOf(indices.shape) / groups]));
  return reshape(picked, indices.shape);
}

export const orderedRules: Rules = {
  Cumsum: running('add'),
  Cumprod: running('mul'),
  LRN: ({ x }, { depthRadius, bias, alpha, beta }: tf.LRNAttrs) => {
    const channels = x.shape[3];
    const radius = Math.min(depthRadius, channels - 1);
    const squares = padAxis(map('square', x), 3, [radius, radius]);
    const nearby = Array.from({ length: 2 * radius + 1 }, (_, i) =>
      sliceAxis(squares, 3, i, channels),
    );
    return mul(x, map('pow', add(mul(nearby.reduce(add), alpha), bias), -beta));
  },
  TopK: ({ x }, { k, sorted }: tf.TopKAttrs) => {
    expect(x.dtype === 'float32' && sorted && k <= MOST_PASSES, 'a few floats, in order');
    const axis = x.shape.length - 1;
    let left = fill(1, x.shape, 'bool');
    const places = Array.from({ length: k }, () => {
      // The maximum alone could find one that is taken, if all that are left are −∞.
      const isLargest = and(left, equal(x, reduce('max', where(left, x, -Infinity), [axis])));
      const place = reduce('argMax', cast(isLargest, 'float32'), [axis]);
      left = and(left, not(equal(place, iota(x.shape[axis]))));
      return place;
    });
    const indices = concat(places, axis);
    return [takeAlongLast(x, indices), indices];
  },
};
