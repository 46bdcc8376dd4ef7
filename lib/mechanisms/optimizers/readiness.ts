import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../../base/errors';
import { describeOptimizer, scheduleOf } from './description';
import { takePlainStep } from './fused';
import { ScheduledOptimizer } from './scheduled';
import { stepsBeforeZero } from './schedules';
import { isKnownOptimizer } from './state';

export function checkNotDisposed(optimizer: tf.Optimizer): void {
  // TensorFlow.js's optimizers keep no flag, but each holds a scalar or slots.
  const gone = (held: unknown): boolean =>
    [held, Object(held).variable].some((each) => each instanceof tf.Tensor && each.isDisposed);
  if (ScheduledOptimizer.isDisposed(optimizer) || Object.values(optimizer).flat().some(gone)) {
    throw new ConfigurationError('This optimizer has been disposed. Make a new one.');
  }
}

/** A new optimizer of the same settings, unless it is of a class that may hold more than those. */
export function twinOf(optimizer: tf.Optimizer): tf.Optimizer | undefined {
  if (!isKnownOptimizer(optimizer)) return undefined;
  const Kind = optimizer.constructor as typeof tf.Optimizer &
    tf.serialization.SerializableConstructor<tf.Optimizer>;
  return Kind.fromConfig(Kind, optimizer.getConfig());
}

/** TensorFlow.js's momentum optimizer leaves its rate's scalar behind. */
export function disposeWholly(optimizer: tf.Optimizer): void {
  optimizer.dispose();
  for (const held of Object.values(optimizer)) if (held instanceof tf.Tensor) held.dispose();
}

/** Outside these, a mean of squares can turn negative or a divisor reach zero, at any later step. */
function isInRange(optimizer: tf.Optimizer): boolean {
  const config = optimizer.getConfig() as Record<string, number | undefined>;
  const { beta1, beta2, rho, decay, epsilon, initialAccumulatorValue } = config;
  // Adamax's decay slows its rate, and may be of any size.
  const shares = [beta1, beta2, rho, optimizer.constructor === tf.RMSPropOptimizer ? decay : 0];
  return (
    shares.every((share = 0) => share >= 0 && share <= 1) &&
    [decay, epsilon, initialAccumulatorValue].every((value = 0) => value >= 0)
  );
}

function survivesStep(twin: tf.Optimizer): boolean {
  const weight = tf.tidy(() => tf.variable(tf.ones([2]), true, 'hushgrad/rehearsal'));
  try {
    tf.tidy(() => takePlainStep(twin, weight, tf.tensor1d([1, 0])));
    return weight.dataSync().every(Number.isFinite);
  } finally {
    weight.dispose();
    disposeWholly(twin);
  }
}

/** Takes a step with an optimizer of the same settings. TensorFlow.js checks none of them. */
export function checkStaysFinite(optimizer: tf.Optimizer): void {
  if (!isKnownOptimizer(optimizer)) return;
  const config = optimizer.getConfig();
  const hasRate = typeof config.learningRate !== 'object' || scheduleOf(optimizer) !== undefined;
  if (hasRate && isInRange(optimizer) && survivesStep(twinOf(optimizer)!)) return;
  const remedy = hasRate
    ? 'Give it a learning rate, betas and decays from 0 to below 1, and no negative setting.'
    : "Give it a number as its rate. Only hushgrad's sgd, adam and adamW take a schedule.";
  throw new ConfigurationError(
    `An optimizer with the settings ${describe(config)} turns the weights to NaN, so the run ` +
      `would spend its budget for nothing. ${remedy}`,
  );
}

/**
 * Refuses an optimizer that would leave the weights as they are for more than the share `idle` of
 * `steps`. `steerable` says that the caller's code may yet set the rate.
 */
export function checkLearns(
  optimizer: tf.Optimizer,
  steps: number,
  { idle, steerable }: { idle: number; steerable: boolean },
): void {
  const schedule = scheduleOf(optimizer);
  if (!schedule) {
    if (steerable || describeOptimizer(optimizer).config.learningRate !== 0) return;
    throw new ConfigurationError(
      "The optimizer's learning rate is 0, so the run would spend its budget and learn nothing. " +
        'Give it a positive rate.',
    );
  }
  const { iterations } = optimizer;
  const useful = Math.max(0, stepsBeforeZero(schedule) - iterations);
  if (useful > 0 && steps - useful <= idle * steps) return;
  const remedy =
    iterations > 0
      ? 'It goes on from the steps of an earlier run: make a new optimizer for this one.'
      : 'Give the schedule as many steps as the run, or a final rate above zero.';
  throw new ConfigurationError(
    `The optimizer's schedule has ${useful} step(s) left before its learning rate is zero, so most ` +
      `of this run's ${steps} would spend the budget and learn nothing. ${remedy}`,
  );
}
