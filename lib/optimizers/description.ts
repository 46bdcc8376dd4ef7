import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../errors';
import type { Workload } from '../strategies';
import { Adam } from './adam';
import { type LearningRate, rateAt } from './schedules';
import { Sgd } from './sgd';

export function checkOptimizer(value: unknown): tf.Optimizer {
  if (typeof (value as tf.Optimizer | undefined)?.applyGradients === 'function') {
    return value as tf.Optimizer;
  }
  throw new ConfigurationError(
    `optimizer must be a TensorFlow.js optimizer, such as sgd({ learningRate: 0.1 }) or tf.train.adam(), got ${describe(value)}.`,
  );
}

/** An optimizer's kind and hyperparameters, as plain JSON. */
export type OptimizerDescription = {
  readonly name: string;
  readonly config: tf.serialization.ConfigDict;
};

export function describeOptimizer(optimizer: tf.Optimizer): OptimizerDescription {
  // A user's subclass need define neither.
  const name = optimizer.getClassName?.() ?? optimizer.constructor.name;
  return { name, config: JSON.parse(JSON.stringify(optimizer.getConfig?.() ?? {})) };
}

/**
 * How the optimizer turns gradients into parameter changes over a run, for a strategy to be
 * optimised against. Adam's first moment counts as momentum; its scaling by the second moment
 * depends on the data, and is left out. Anything unknown counts as plain gradient descent.
 */
export function workloadOf(optimizer: tf.Optimizer, steps: number): Workload {
  const { momentum, beta1, learningRate } = describeOptimizer(optimizer).config;
  const beta = momentum ?? beta1;
  // TensorFlow.js makes `instanceof` true of any optimizer, whichever class is asked about.
  const ours = optimizer.constructor === Sgd || optimizer.constructor === Adam;
  const scheduled = ours && typeof learningRate !== 'number';
  return {
    momentum: typeof beta === 'number' && beta > 0 && beta < 1 ? beta : 0,
    ...(scheduled && {
      learningRates: Array.from({ length: steps }, (_, step) =>
        rateAt(learningRate as LearningRate, step),
      ),
    }),
  };
}
