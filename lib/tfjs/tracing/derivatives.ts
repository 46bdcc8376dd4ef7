/** Which kernel calls a trace differentiates through their primitives, and not as TensorFlow.js does. */
import * as tf from '@tensorflow/tfjs';
import { and, div, equal, less, map, where } from '../../compiler/graph/arithmetic';
import { input, isNumeric } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import type { GraphFunction } from '../../compiler/passes/pullback';
import { isUserKernel } from '../backends/user-kernels';
import { lower } from '../lowering';
import { takeAlongLast } from '../lowering/ordered';
import type { Inputs } from '../lowering/rule';
import { hasUserGradient } from './stock';

export interface TapedCall {
  readonly name: string;
  readonly inputs: tf.NamedTensorMap;
  readonly outputs: readonly tf.Tensor[];
  readonly attrs: tf.NamedAttrMap | undefined;
  /** The operation that called this kernel's, such as `norm`. */
  readonly within: string | undefined;
}

/** A function with the same gradient as a call, and its arguments. */
export interface Derivative {
  readonly build: GraphFunction;
  readonly operands: tf.NamedTensorMap;
}

/** Kernels that have a gradient in TensorFlow.js, each with what is wrong with it. */
const REPLACED = new Set([
  tf.AvgPool, // forgets the rounding mode
  tf.Conv2D, // forgets the rounding mode, and refuses dilations
  tf.Conv3D, // refuses dilations
  tf.Cumsum, // transposes its result, but for the last axis
  tf.DepthwiseConv2dNative, // refuses dilations
  tf.Dilation2D, // cannot be compiled
  tf.FusedBatchNorm, // fails without a scale, or on statistics that are not vectors
  tf.GatherV2, // fails on a negative axis, and on most batch axes
  tf.LRN, // cannot be compiled
  tf.Max, // gives all of the gradient to each element of a tie
  tf.MaxPool, // forgets the rounding mode
  tf.Maximum, // fails on a broadcast
  tf.Min,
  tf.Minimum,
  tf.MirrorPad, // leaves out the mirrored elements
  tf.Pow, // is NaN for 0⁰
  tf.Prod, // fails on a negative axis
  tf.Select, // lets an infinite gradient turn the other branch's into NaN
  tf.SquaredDifference, // fails on a broadcast
  tf.UnsortedSegmentSum, // fails on an id beyond the last segment
]);

type Equivalent = (inputs: Inputs, call: TapedCall) => Node | Node[] | undefined;

/** Where the lowering itself does not serve. A key with two names is a kernel within an operation. */
const EQUIVALENTS: Record<string, Equivalent> = {
  // These keep TensorFlow.js's slope at a kink, and stay at zero under an infinite gradient.
  Relu: ({ x }) => where(less(0, x), x, 0),
  Relu6: ({ x }) => where(and(less(0, x), map('lessEqual', x, 6)), x, 0),
  TopK: ({ x, indices }) => takeAlongLast(x, indices),
  MaxPoolWithArgmax: (inputs, { attrs }) => lower(tf.MaxPool, inputs, attrs),
  DenseBincount: (inputs, call) => (call.attrs?.binaryOutput ? [] : lowered(inputs, call)),
  // A norm is least at zero, where its root alone has an infinite slope.
  'Sqrt norm': ({ x }) => map('sqrt', where(equal(x, 0), 1, x)),
  'RealDiv divNoNan': ({ a, b }) => div(a, where(equal(b, 0), 1, b)),
};

const isDiscrete = ({ dtype }: tf.Tensor): boolean => dtype === 'bool' || dtype === 'int32';
const lowered: Equivalent = (inputs, { name, attrs }) => lower(name, inputs, attrs);

/** Whether the primitives that replay a call would give another gradient, if only at one point. */
export function differsFromPrimitives(name: string, within: string | undefined): boolean {
  // These are smooth at zero but built of parts that are not, or are the parts of a sigmoid's logarithm.
  if (name === tf.Softplus || name === tf.Erf || name === tf.Abs) return true;
  return Object.hasOwn(EQUIVALENTS, `${name} ${within}`) || hasUserGradient(name);
}

export function derivativeOf(call: TapedCall): Derivative | undefined {
  const { name, inputs, outputs, within } = call;
  const special = EQUIVALENTS[`${name} ${within}`] ?? EQUIVALENTS[name];
  const isStock = tf.getGradient(name) !== undefined;
  const onlyCounts = !isStock && Object.values(inputs).every((x) => isDiscrete(x) || x.size === 0);
  const isFlat = onlyCounts || outputs.every(isDiscrete);
  if (!isFlat && !special && isStock && !REPLACED.has(name)) return undefined;
  if (hasUserGradient(name)) return undefined;
  // A comparison, an index or a cast to integers is flat wherever it is smooth.
  if (isFlat) return { build: () => [], operands: inputs };
  // A user's kernel need not do what its name does here.
  if (!isStock && isUserKernel(name)) return undefined;

  const operands = name === tf.TopK ? { ...inputs, indices: outputs[1] } : inputs;
  const attempt = (nodes: readonly Node[]): Node | Node[] | undefined =>
    (special ?? lowered)(
      Object.fromEntries(Object.keys(operands).map((key, i) => [key, nodes[i]])),
      call,
    );
  const standIns = Object.values(operands).map(input);
  if (!standIns.every(isNumeric) || !attempt(standIns)) return undefined;
  return { build: (nodes) => [attempt(nodes) as Node | Node[]].flat(), operands };
}
