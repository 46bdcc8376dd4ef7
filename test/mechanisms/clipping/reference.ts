import * as tf from '@tensorflow/tfjs';
import '../../../lib/tfjs/backends';
import { clippedGrad } from '../../../lib/mechanisms/clipping';

let seed = 0;
export const randn = (shape, stddev = 1) => tf.randomNormal(shape, 0, stddev, 'float32', ++seed);
export const variable = (shape, stddev = 0.3) => tf.variable(randn(shape, stddev));
export const randint = (shape, below) => tf.randomUniform(shape, 0, below, 'int32', ++seed);

export const flat = (grads) => Object.values(grads).flatMap((grad) => Array.from(grad.dataSync()));
export const norm = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
export const distance = (a, b) => norm(a.map((value, i) => value - b[i]));
export const relativeError = (actual, expected) =>
  actual.length === expected.length ? distance(actual, expected) / norm(expected) : Infinity;
export const addUp = (vectors) =>
  vectors.reduce((sum, vector) => sum.map((value, i) => value + vector[i]));
export const shrink = (vector, bound) => {
  const scale = Math.min(1, bound / norm(vector));
  return vector.map((value) => value * scale);
};

export function onBackend(name, fn) {
  tf.backend(); // none has a name until one is in use
  const previous = tf.getBackend();
  tf.setBackend(name);
  try {
    return fn();
  } finally {
    tf.setBackend(previous);
  }
}

/** Each example's gradient, one example at a time, with none of our kernels unless `backend` says so. */
export function loopGradients(loss, variables, batch, backend = 'cpu') {
  return onBackend(backend, () =>
    Array.from({ length: batch[0].shape[0] }, (_, i) => {
      let gradient;
      tf.tidy(() => {
        const { grads } = tf.variableGrads(
          () => loss(...batch.map((x) => tf.slice(x, i, 1))),
          variables,
        );
        gradient = flat(
          variables.map((variable) => grads[variable.name] ?? tf.zerosLike(variable)),
        );
      });
      return gradient;
    }),
  );
}

/** Compares the clipped sum with the loop's, variable by variable, at a bound that clips about half. */
export function expectMatchesLoop(loss, variables, batch, options = {}, loopBackend = 'cpu') {
  const gradients = loopGradients(loss, variables, batch, loopBackend);
  const clipNorm = gradients.map(norm).sort((a, b) => a - b)[(gradients.length - 1) >> 1];
  const expected = addUp(gradients.map((gradient) => shrink(gradient, clipNorm)));
  const clip = clippedGrad(loss, { variables, clipNorm, ...options });
  const actual = flat(clip(...batch).grads);
  clip.dispose();

  expect(relativeError(actual, expected)).toBeLessThan(1e-4);
  let start = 0;
  for (const { size } of variables) {
    const [own, wanted] = [actual, expected].map((values) => values.slice(start, start + size));
    expect(distance(own, wanted)).toBeLessThan(1e-4 * norm(wanted) + 2e-5 * clipNorm);
    start += size;
  }
}

/** Gives a model repeatable weights, none of them zero, and returns those that it trains. */
export function randomise(model, stddev = 0.4) {
  for (const weight of model.trainableWeights) weight.write(randn(weight.shape, stddev));
  return model.trainableWeights.map((weight) => weight.read());
}

/** A loss to which every output matters in its own way. */
export function probeLoss(model) {
  return (...inputs) =>
    tf.addN(
      [model.apply(inputs.length === 1 ? inputs[0] : inputs, { training: true })]
        .flat()
        .map((output) => {
          const targets = tf.sin(tf.range(0, output.size));
          return tf.sum(tf.square(tf.sub(tf.reshape(output, [-1]), targets)));
        }),
    );
}
