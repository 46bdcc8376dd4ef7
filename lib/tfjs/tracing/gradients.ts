/** Repairs to those of TensorFlow.js's gradients that a trace keeps. */
import * as tf from '@tensorflow/tfjs';
import type { Gradient, TapeNode } from '../backends/tape';
import { tileGradient } from '../backends/tile-gradient';
import { isUserKernel } from '../backends/user-kernels';
import { callFused } from '../fused/call';
import { canLower } from '../lowering';
import { LONGEST_TRANSFORM } from './complex';
import { hasUserGradient } from './stock';

const isDiscrete = ({ dtype }: tf.Tensor): boolean => dtype === 'bool' || dtype === 'int32';

/** Kernels whose gradient forgets to sum over the axes along which an input was broadcast. */
const UNSUMMED = new Set([tf.BatchMatMul, tf.Prelu]);

function sumToShape(gradient: tf.Tensor, shape: number[]): tf.Tensor {
  if (tf.util.arraysEqual(gradient.shape, shape)) return gradient;
  return tf.reshape(
    tf.sum(gradient, tf.backend_util.getReductionAxes(shape, gradient.shape)),
    shape,
  );
}

function softmaxGradient({ kernelName, saved }: TapeNode): Gradient | undefined {
  if (kernelName !== tf.Softmax || hasUserGradient(tf.Softmax)) return undefined;
  return ([dy]) => ({ logits: () => callFused({ fn: 'softmaxGrad' }, saved[0], dy) });
}

/** TensorFlow.js cannot go back through a split or an unstack with one part, as in an RNN of one step. */
function solePartGradient({ kernelName, inputs, outputs }: TapeNode): Gradient | undefined {
  if (outputs.length !== 1 || (kernelName !== 'Unpack' && kernelName !== 'SplitV'))
    return undefined;
  if (hasUserGradient(kernelName)) return undefined;
  const [[name, whole]] = Object.entries(inputs);
  return (dys) => ({ [name]: () => tf.reshape([dys].flat()[0], whole.shape) });
}

/** TensorFlow.js squares the divisor, which overflows from 2⁶⁴ on, as a sum of exponentials soon does. */
function quotientGradient({ kernelName, saved, gradient }: TapeNode): Gradient | undefined {
  if (kernelName !== tf.RealDiv || !gradient || hasUserGradient(tf.RealDiv)) return undefined;
  return (dys) => {
    const [[dy], [a, b]] = [[dys].flat(), saved];
    const byDivisor = (): tf.Tensor =>
      tf.neg(tf.div(tf.div(sumToShape(tf.mul(dy, a), b.shape), b), b));
    return { ...gradient(dys), b: byDivisor };
  };
}

const isComplex = ({ inputs, outputs }: TapeNode): boolean =>
  [...Object.values(inputs), ...outputs].some((tensor) => tensor?.dtype === 'complex64');

/** Why a node that `gradientOf` gives nothing for cannot be differentiated, and what to do. */
export function whyNoGradient(node: TapeNode): string {
  const { kernelName, inputs } = node;
  const start = `needs the gradient of ${kernelName}`;
  if (Object.values(inputs).some((tensor) => tensor?.size === 0))
    return `${start} on an empty tensor (one of size 0). Leave that term out.`;
  if (isComplex(node))
    return `${start} on complex numbers. They have one only through sums, products, slices, reshapes and Fourier transforms of at most ${LONGEST_TRANSFORM} points. Work on the real and imaginary parts instead.`;
  if (canLower(kernelName) && !isUserKernel(kernelName)) {
    const given = Object.values(inputs).map(({ dtype, shape }) => `${dtype}[${shape.join(', ')}]`);
    return `${start} on ${given.join(' and ')}, which do not fit its settings. Check their shapes and types.`;
  }
  return `${start}, and there is no gradient for ${kernelName}. Use other operations, or give it one with tf.customGrad or tf.registerGradient.`;
}

export function gradientOf(node: TapeNode): Gradient | undefined {
  const { kernelName, inputs } = node;
  const own =
    tileGradient(node) ??
    softmaxGradient(node) ??
    quotientGradient(node) ??
    solePartGradient(node) ??
    node.gradient;
  // TensorFlow.js's gradients take every number to be real.
  if (!own || (isComplex(node) && tf.getGradient(kernelName) && !hasUserGradient(kernelName)))
    return undefined;
  return (dys) => {
    const byInput = { ...own(dys) };
    for (const [name, input] of Object.entries(inputs)) {
      const given = byInput[name];
      if (!input) continue;
      if (isDiscrete(input) && (!given || name === 'indices')) {
        byInput[name] = () => tf.zeros(input.shape);
      } else if (given && UNSUMMED.has(kernelName)) {
        byInput[name] = () => sumToShape(given(), input.shape);
      }
    }
    return byInput;
  };
}
