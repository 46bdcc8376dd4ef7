import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../../base/errors';
import { describeOptimizer, scheduleOf } from './description';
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

/** Takes a step with an optimizer of the same settings. TensorFlow.js checks none of them. */
export function checkStaysFinite(optimizer: tf.Optimizer): void {
  if (!isKnownOptimizer(optimizer)) return;
  const Kind = optimizer.constructor as typeof tf.Optimizer &
    tf.serialization.SerializableConstructor<tf.Optimizer>;
  const twin = Kind.fromConfig(Kind, optimizer.getConfig());
  const weight = tf.tidy(() => tf.variable(tf.scalar(1), true, 'hushgrad/rehearsal'));
  try {
    tf.tidy(() => twin.applyGradients([{ name: weight.name, tensor: tf.scalar(1) }]));
    if (Number.isFinite(weight.dataSync()[0])) return;
  } finally {
    weight.dispose();
    twin.dispose();
  }
  throw new ConfigurationError(
    `An optimizer with the settings ${describe(optimizer.getConfig())} turns the weights to NaN, ` +
      'so the run would spend its budget for nothing. Give it a learning rate, and betas below 1.',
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
