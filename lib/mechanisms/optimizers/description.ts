import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../../base/errors';
import type { Workload } from '../../privacy/strategies';
import { Adam } from './adam';
import { type Schedule, rateAt } from './schedules';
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

/** Sets each hyperparameter that is not as described, as a caller did between two steps. */
export function adoptHyperparameters(
  optimizer: tf.Optimizer,
  { config }: OptimizerDescription,
): void {
  const now = describeOptimizer(optimizer).config;
  for (const [name, value] of Object.entries(config)) {
    if (JSON.stringify(value) === JSON.stringify(now[name])) continue;
    // TensorFlow.js's SGD and momentum keep the rate in a tensor too.
    const { setLearningRate } = optimizer as Partial<tf.SGDOptimizer>;
    if (name === 'learningRate' && setLearningRate)
      setLearningRate.call(optimizer, value as number);
    else Reflect.set(optimizer, name, value);
  }
}

/** The schedule of one of our optimizers, unless its rate is constant. */
export function scheduleOf(optimizer: tf.Optimizer): Schedule | undefined {
  // TensorFlow.js makes `instanceof` true of any optimizer, whichever class is asked about.
  const ours = optimizer.constructor === Sgd || optimizer.constructor === Adam;
  const rate = ours ? (optimizer as Sgd | Adam).learningRate : undefined;
  return typeof rate === 'object' ? rate : undefined;
}

/**
 * How the optimizer turns gradients into parameter changes over a run, for a strategy to be
 * optimised against. Adam's first moment counts as momentum; its scaling by the second moment
 * depends on the data, and is left out. Anything unknown counts as plain gradient descent.
 */
export function workloadOf(optimizer: tf.Optimizer, steps: number): Workload {
  const { momentum, beta1 } = describeOptimizer(optimizer).config;
  const beta = momentum ?? beta1;
  const schedule = scheduleOf(optimizer);
  return {
    momentum: typeof beta === 'number' && beta > 0 && beta < 1 ? beta : 0,
    ...(schedule && {
      learningRates: Array.from({ length: steps }, (_, step) => rateAt(schedule, step)),
    }),
  };
}
