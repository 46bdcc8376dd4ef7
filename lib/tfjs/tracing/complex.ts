/**
 * A tape takes only real gradients, and a graph only real numbers. So a trace keeps each complex
 * tensor's two parts beside it, and whatever real comes of the tensor is computed from those.
 */
import * as tf from '@tensorflow/tfjs';

type Parts = readonly [real: tf.Tensor, imaginary: tf.Tensor];
/** Calls the kernel at hand on other inputs. */
type Again = (inputs: tf.Tensor[]) => tf.Tensor | tf.Tensor[];

/** A Fourier transform is a product with two square matrices, which must stay of a modest size. */
export const LONGEST_TRANSFORM = 2048;

/** Kernels that do the same to each part. */
// prettier-ignore
const LINEAR = new Set([
  'Identity', 'Reshape', 'ExpandDims', 'Slice', 'Concat', 'SplitV', 'Pack', 'Unpack', 'Add', 'Sub',
]);

/** The parts of the complex tensors that one trace has made. */
export type KnownParts = WeakMap<tf.Tensor, Parts>;

function partsIn(known: KnownParts, x: tf.Tensor): Parts {
  if (x.dtype === 'complex64') return known.get(x) ?? [tf.real(x), tf.imag(x)];
  return [tf.cast(x, 'float32'), tf.fill(x.shape, 0)];
}

function product(
  [a, b]: Parts,
  [c, d]: Parts,
  times: (x: tf.Tensor, y: tf.Tensor) => tf.Tensor,
): Parts {
  return [tf.sub(times(a, c), times(b, d)), tf.add(times(a, d), times(b, c))];
}

function fourier(parts: Parts, inverse: boolean): Parts[] {
  const [x] = parts;
  const length = x.shape.at(-1) as number;
  if (length > LONGEST_TRANSFORM) return [];
  const [turn, scale] = inverse ? [2 * Math.PI, 1 / length] : [-2 * Math.PI, 1];
  const [real, imaginary] = [Math.cos, Math.sin].map((wave) => {
    const roots = Float32Array.from({ length }, (_, k) => scale * wave((turn * k) / length));
    const values = new Float32Array(length ** 2);
    for (let i = 0; i < length; i++)
      for (let j = 0; j < length; j++) values[i * length + j] = roots[(i * j) % length];
    return tf.tensor2d(values, [length, length]);
  });
  const times = (part: tf.Tensor, matrix: tf.Tensor): tf.Tensor =>
    tf.reshape(tf.matMul(tf.reshape(part, [-1, length]), matrix), x.shape);
  return [product(parts, [real, imaginary], times)];
}

/** The real result of a kernel, from the parts of its complex input, if they are known. */
export function fromParts(
  known: KnownParts,
  name: string,
  [x]: tf.Tensor[],
  dtype: unknown,
): tf.Tensor | undefined {
  const parts = x && known.get(x);
  if (!parts) return undefined;
  if (name === tf.Real || name === tf.Imag) return tf.clone(parts[name === tf.Real ? 0 : 1]);
  if (name === tf.ComplexAbs) return tf.norm(tf.stack([...parts]), 2, 0);
  const casts = name === tf.Cast && dtype !== 'complex64';
  return casts ? tf.cast(parts[0], dtype as tf.DataType) : undefined;
}

function partsOfResults(
  known: KnownParts,
  name: string,
  inputs: tf.Tensor[],
  again: Again,
): Parts[] {
  const [x, y] = inputs;
  const partsOf = (tensor: tf.Tensor): Parts => partsIn(known, tensor);
  if (name === tf.Complex) return [[tf.clone(x), tf.clone(y)]];
  if (name === tf.Cast) return [partsOf(x)];
  if (name === tf.Multiply) return [product(partsOf(x), partsOf(y), tf.mul)];
  if (name === tf.FFT || name === tf.IFFT) return fourier(partsOf(x), name === tf.IFFT);
  if (!LINEAR.has(name)) return [];
  const parts = inputs.map(partsOf);
  const [real, imaginary] = [0, 1].map((side) => [again(parts.map((each) => each[side]))].flat());
  return real.map((part, i) => [part, imaginary[i]]);
}

/** Notes the parts of a kernel's complex results. A trace can use them after they are disposed. */
export function noteParts(
  known: KnownParts,
  name: string,
  inputs: tf.Tensor[],
  results: tf.Tensor[],
  again: Again,
): void {
  if (results[0].dtype !== 'complex64' || results.some(({ size }) => size === 0)) return;
  tf.tidy(() =>
    partsOfResults(known, name, inputs, again).forEach((parts, i) => known.set(results[i], parts)),
  );
}
