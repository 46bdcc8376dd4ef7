import * as tf from '@tensorflow/tfjs';
import {
  add,
  and,
  cast,
  div,
  equal,
  erf,
  isFinite,
  less,
  map,
  mul,
  not,
  sign,
  sub,
  where,
} from '../../compiler/graph/arithmetic';
import type { Operand } from '../../compiler/graph/arithmetic';
import { fill, reshape } from '../../compiler/graph/layout';
import { UNARY, expect } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import type { Rule, Rules } from './rule';

const clamp = (x: Node, min: number, max: number): Node =>
  map('minimum', map('maximum', x, min), max);
const neg = (x: Node): Node => (x.dtype === 'int32' ? sub(0, x) : map('neg', x));
const square = (x: Node): Node => (x.dtype === 'int32' ? mul(x, x) : map('square', x));
const leaky = (x: Node, slope: Operand): Node => where(less(x, 0), mul(x, slope), x);
const elu = (x: Node): Node => where(less(x, 0), sub(map('exp', x), 1), x);
const sigmoid = (x: Node): Node => div(1, add(map('exp', neg(x)), 1));

/** Finishes a fused kernel: adds its bias, then applies its activation. */
export function activate(
  product: Node,
  { bias, preluActivationWeights }: { bias?: Node; preluActivationWeights?: Node },
  { activation, leakyreluAlpha }: { activation?: string; leakyreluAlpha?: number },
): Node {
  const x = bias ? add(product, bias) : product;
  const activations: Record<string, () => Node> = {
    linear: () => x,
    relu: () => map('maximum', x, 0),
    relu6: () => clamp(x, 0, 6),
    elu: () => elu(x),
    sigmoid: () => sigmoid(x),
    prelu: () => leaky(x, preluActivationWeights as Node),
    leakyrelu: () => leaky(x, leakyreluAlpha as number),
  };
  return activations[activation ?? 'linear']();
}

const direct = UNARY.map((fn): [string, Rule] => [
  fn[0].toUpperCase() + fn.slice(1),
  ({ x }) => map(fn, x),
]);

export const elementwiseRules: Rules = {
  ...Object.fromEntries(direct),
  Neg: ({ x }) => neg(x),
  Abs: ({ x }) => (x.dtype === 'int32' ? map('maximum', x, neg(x)) : map('abs', x)),
  Square: ({ x }) => square(x),
  Sign: ({ x }) => sign(x),
  Reciprocal: ({ x }) => div(1, x),
  Rsqrt: ({ x }) => div(1, map('sqrt', x)),
  Erf: ({ x }) => erf(x),
  IsNan: ({ x }) => not(equal(x, x)),
  IsInf: ({ x }) => equal(map('abs', x), Infinity),
  IsFinite: ({ x }) => isFinite(x),
  Cast: ({ x }, { dtype }: tf.CastAttrs) => cast(x, dtype),
  ClipByValue: ({ x }, { clipValueMin, clipValueMax }: tf.ClipByValueAttrs) => {
    const limit = x.dtype === 'int32' ? 2 ** 31 - 1 : Infinity;
    return clamp(x, Math.max(clipValueMin, -limit - 1), Math.min(clipValueMax, limit));
  },

  Relu: ({ x }) => map('maximum', x, 0),
  Relu6: ({ x }) => clamp(x, 0, 6),
  Step: ({ x }, { alpha }: tf.StepAttrs) => map('step', x, alpha),
  Sigmoid: ({ x }) => sigmoid(x),
  Softplus: ({ x }) => add(map('maximum', x, 0), map('log1p', map('exp', neg(map('abs', x))))),
  Elu: ({ x }) => elu(x),
  EluGrad: ({ dy, y }) => where(less(y, 0), mul(dy, add(y, 1)), dy),
  Selu: ({ x }) => {
    const { SELU_SCALE, SELU_SCALEALPHA } = tf.backend_util;
    return where(less(x, 0), mul(sub(map('exp', x), 1), SELU_SCALEALPHA), mul(x, SELU_SCALE));
  },
  LeakyRelu: ({ x }, { alpha }: tf.LeakyReluAttrs) => {
    expect(x.dtype === 'float32', 'floats');
    return leaky(x, alpha);
  },
  Prelu: ({ x, alpha }) => leaky(x, alpha),

  Add: ({ a, b }) => add(a, b),
  AddN: (parts) => Object.values(parts).reduce(add),
  Sub: ({ a, b }) => sub(a, b),
  Multiply: ({ a, b }) => (a.dtype === 'bool' ? and(a, b) : mul(a, b)),
  RealDiv: ({ a, b }) => div(a, b),
  FloorDiv: ({ a, b }) =>
    a.dtype === 'int32' ? map('floorDiv', a, b) : cast(map('floor', div(a, b)), 'int32'),
  Mod: ({ a, b }) => map('mod', a, b),
  Pow: ({ a, b }) => map('pow', a, b),
  Atan2: ({ a, b }) => map('atan2', a, b),
  Maximum: ({ a, b }) => map('maximum', a, b),
  Minimum: ({ a, b }) => map('minimum', a, b),
  SquaredDifference: ({ a, b }) => square(sub(a, b)),

  Equal: ({ a, b }) => equal(a, b),
  NotEqual: ({ a, b }) => not(equal(a, b)),
  Less: ({ a, b }) => less(a, b),
  LessEqual: ({ a, b }) => map('lessEqual', a, b),
  Greater: ({ a, b }) => less(b, a),
  GreaterEqual: ({ a, b }) => map('lessEqual', b, a),
  LogicalAnd: ({ a, b }) => and(a, b),
  LogicalOr: ({ a, b }) => map('logicalOr', a, b),
  LogicalNot: ({ x }) => not(x),
  Select: ({ condition, t, e }) => {
    const dtype = tf.upcastType(t.dtype, e.dtype);
    // A condition of lower rank chooses whole rows.
    const aligned = reshape(
      condition,
      t.shape.map((_, axis) => condition.shape[axis] ?? 1),
    );
    return where(aligned, cast(t, dtype), cast(e, dtype));
  },

  ZerosLike: ({ x }) => fill(0, x.shape, x.dtype),
  OnesLike: ({ x }) => fill(1, x.shape, x.dtype),
  FusedBatchNorm: ({ x, mean, variance, scale, offset }, attrs: tf.FusedBatchNormAttrs) => {
    const inverse = div(1, map('sqrt', add(variance, attrs.varianceEpsilon ?? 0.001)));
    return add(mul(mul(sub(x, mean), inverse), scale ?? 1), offset ?? 0);
  },
};
