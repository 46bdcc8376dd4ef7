import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../errors';
import { describeOptimizer, scheduleOf } from './description';
import { ScheduledOptimizer } from './scheduled';
import { stepsBeforeZero } from './schedules';

export function checkNotDisposed(optimizer: tf.Optimizer): void {
  // TensorFlow.js's optimizers keep no flag, but each holds a scalar or slots.
  const gone = (held: unknown): boolean =>
    [held, Object(held).variable].some((each) => each instanceof tf.Tensor && each.isDisposed);
  if (ScheduledOptimizer.isDisposed(optimizer) || Object.values(optimizer).flat().some(gone)) {
    throw new ConfigurationError('This optimizer has been disposed. Make a new one.');
  }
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
    // JSON has made null of NaN, and has dropped a rate that was never given.
    const { learningRate } = describeOptimizer(optimizer).config;
    const missing = learningRate === undefined && Object.hasOwn(optimizer, 'learningRate');
    if (steerable || !(missing || learningRate === null || learningRate === 0)) return;
    throw new ConfigurationError(
      `The optimizer's learning rate is ${describe(Reflect.get(optimizer, 'learningRate'))}, so ` +
        'the run would spend its budget and learn nothing. Give it a positive rate.',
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
