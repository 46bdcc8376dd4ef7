import * as tf from '@tensorflow/tfjs';
import { gaussianNoise } from '../../../lib/mechanisms/noise';
import { adam, adamW, cosine, sgd, warmup } from '../../../lib/mechanisms/optimizers';
import { key } from '../../../lib/base/random';
import { oneGroup } from '../noise/sums';

const schedule = warmup({ steps: 2, learningRate: cosine({ from: 0.1, steps: 10 }) });

export const optimizers: Record<string, () => tf.Optimizer> = {
  'tf sgd': () => tf.train.sgd(0.1),
  'tf momentum': () => tf.train.momentum(0.1, 0.9, true),
  'tf adagrad': () => tf.train.adagrad(0.1),
  'tf adadelta': () => tf.train.adadelta(0.5),
  'tf rmsprop': () => tf.train.rmsprop(0.1, 0.9, 0.5),
  'tf centred rmsprop': () => tf.train.rmsprop(0.1, 0.9, 0.5, 1e-7, true),
  'tf adam': () => tf.train.adam(0.1),
  'tf adamax': () => tf.train.adamax(0.1, 0.9, 0.999, 1e-7, 0.1),
  sgd: () => sgd({ learningRate: schedule }),
  momentum: () => sgd({ learningRate: schedule, momentum: 0.9 }),
  adam: () => adam({ learningRate: 0.1 }),
  adamW: () => adamW({ learningRate: schedule }),
};

export const START = [1, -2, 3, 0.5, -1];

/** Two fresh variables, with new names, that hold `values`. */
export function variablesOf(values = START): tf.Variable[] {
  return tf.tidy(() => [
    tf.variable(tf.tensor2d(values.slice(0, 4), [2, 2])),
    tf.variable(tf.scalar(values[4])),
  ]);
}

export function weightsOf(variables: tf.Variable[]): number[] {
  return variables.flatMap((variable) => [...variable.dataSync()]);
}

/** Noisy steps down ½‖w‖², whose gradient is w. The noise depends on the step alone. */
export function descend(
  optimizer: tf.Optimizer,
  variables: tf.Variable[],
  steps: number,
): number[] {
  for (let step = 0; step < steps; step++) {
    tf.tidy(() => {
      const noise = gaussianNoise({ noiseMultiplier: 0.3, key: key(optimizer.iterations) });
      const grads = Object.fromEntries(
        variables.map((variable) => [variable.name, variable.clone()]),
      );
      optimizer.applyGradients(noise.add(oneGroup(grads, 1)).grads);
    });
  }
  return weightsOf(variables);
}
