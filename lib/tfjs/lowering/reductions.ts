import type * as tf from '@tensorflow/tfjs';
import { cast, div, reduce } from '../../compiler/graph/arithmetic';
import { softmax } from '../../compiler/graph/fused';
import { reshape } from '../../compiler/graph/layout';
import { expect, sizeOf } from '../../compiler/graph/node';
import type { Node, Reducer } from '../../compiler/graph/node';
import { parseAxes } from './rule';
import type { Rules } from './rule';

interface Attrs {
  axis?: number | number[];
  keepDims?: boolean;
}

function over(fn: Reducer, x: Node, { axis, keepDims }: Attrs): Node {
  const axes = parseAxes(axis, x.shape);
  const kept = reduce(fn, x, axes);
  return keepDims
    ? kept
    : reshape(
        kept,
        x.shape.filter((_, i) => !axes.includes(i)),
      );
}

function findPlace(fn: Reducer, x: Node, attrs: Attrs): Node {
  expect(parseAxes(attrs.axis, x.shape).length === 1, 'one axis');
  return over(fn, x.dtype === 'bool' ? cast(x, 'float32') : x, attrs);
}

export const reductionRules: Rules = {
  Sum: ({ x }, attrs: Attrs) => over('sum', x, attrs),
  Prod: ({ x }, attrs: Attrs) => over('prod', x, attrs),
  Min: ({ x }, attrs: Attrs) => over('min', x, attrs),
  Max: ({ x }, { reductionIndices, keepDims }: tf.MaxAttrs) =>
    over('max', x, { axis: reductionIndices, keepDims }),
  All: ({ x }, attrs: Attrs) => over('min', x, attrs),
  Any: ({ x }, attrs: Attrs) => over('max', x, attrs),
  ArgMax: ({ x }, attrs: Attrs) => findPlace('argMax', x, attrs),
  ArgMin: ({ x }, attrs: Attrs) => findPlace('argMin', x, attrs),
  Mean: ({ x }, attrs: Attrs) => {
    const sum = over('sum', cast(x, 'float32'), attrs);
    return div(sum, sizeOf(x.shape) / sizeOf(sum.shape));
  },
  Softmax: ({ logits }, { dim }: tf.SoftmaxAttrs) => {
    expect(parseAxes(dim, logits.shape)[0] === logits.shape.length - 1, 'the last axis');
    return softmax(logits);
  },
};
