import * as tf from '@tensorflow/tfjs';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { flat, norm, distance, onBackend } from '../../mechanisms/clipping/reference';

const STEP = 2 ** -8;

/** Distinct values in (−1, 1), none of them near zero, another one, or one of another `salt`. */
export function spread(shape, salt = 0) {
  const size = tf.util.sizeFromShape(shape);
  const order = Array.from({ length: size }, (_, i) => i).sort(
    (a, b) => Math.sin(a * 12.9 + salt * 7.7) - Math.sin(b * 12.9 + salt * 7.7),
  );
  const value = (rank) => (rank % 2 ? -1 : 1) * (0.15 + (0.75 * (rank + 0.29 * (salt % 3))) / size);
  return tf.tensor(order.map(value), shape);
}

const listOf = (result) => (result instanceof tf.Tensor ? [result] : Object.values(result));
export const probe = (size) =>
  Array.from({ length: size }, (_, i) => Math.cos(1.7 * i + 0.4) + 0.3);

/** One number of all of a function's results, so that each element has a weight of its own. */
export function score(result, bend = (x) => x) {
  const all = tf.concat(listOf(result).map((each) => tf.reshape(tf.cast(each, 'float32'), [-1])));
  return tf.sum(tf.mul(bend(all), probe(all.size)));
}

/** Central differences of the forward pass on the plain backend, added up in float64. */
function differences(fn, points) {
  const values = points.map((point) => Float32Array.from(point.dataSync()));
  const at = () =>
    tf.tidy(() => {
      const all = flat(listOf(fn(...values.map((x, i) => tf.tensor(x.slice(), points[i].shape)))));
      return probe(all.length).reduce((sum, weight, i) => sum + weight * all[i], 0);
    });
  const slopes = values.flatMap((x) =>
    Array.from(x, (middle, i) => {
      const [above, below] = [STEP, -STEP].map((step) => ((x[i] = middle + step), at()));
      x[i] = middle;
      return (above - below) / (2 * STEP);
    }),
  );
  return { value: at(), slopes };
}

/** The loss and gradient of a private step on two examples, each of which scales every argument by 1. */
export function privateGradient(fn, points, bend) {
  const variables = points.map((point) => tf.variable(point));
  const loss = (one) => score(fn(...variables.map((w) => tf.mul(w, tf.reshape(one, [])))), bend);
  const options = { variables, clipNorm: 1e9, normalizeBy: 2, unsafeStatistics: true };
  const clip = clippedGrad(loss, options);
  try {
    const { grads, unsafeStatistics } = clip(tf.ones([2, 1]));
    return {
      value: unsafeStatistics.losses[0],
      slopes: flat(variables.map(({ name }) => grads[name])),
    };
  } finally {
    clip.dispose();
    tf.dispose(variables);
  }
}

/** `args` are shapes or tensors. `reference` stands in where TensorFlow.js cannot run `fn` itself. */
export function expectDifferences(fn, args, { reference = fn, backends = ['native', 'cpu'] } = {}) {
  tf.tidy(() => {
    const points = args.map((arg, i) => (arg instanceof tf.Tensor ? arg : spread(arg, i)));
    const expected = onBackend('cpu', () => differences(reference, points));
    for (const backend of backends) {
      const { value, slopes } = onBackend(backend, () => privateGradient(fn, points));
      expect(Math.abs(value - expected.value)).toBeLessThan(1e-4 * (1 + Math.abs(expected.value)));
      if (!(distance(slopes, expected.slopes) <= 3e-3 * norm(expected.slopes) + 2e-4))
        expect({ backend, slopes }).toEqual({ backend, slopes: expected.slopes });
    }
  });
}
