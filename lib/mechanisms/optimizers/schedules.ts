import { checkChoice, checkInteger, checkNumber, checkOptions } from '../../base/errors';

/** A learning rate that depends on the step. It is plain data, and goes to JSON as it is. */
export type Schedule =
  | {
      readonly kind: 'linear' | 'cosine';
      readonly from: number;
      readonly to: number;
      readonly steps: number;
    }
  | { readonly kind: 'warmup'; readonly steps: number; readonly learningRate: LearningRate };

/** A constant rate, or a schedule from `warmup`, `cosine` or `linear`. */
export type LearningRate = number | Schedule;

export interface DecayOptions {
  /** The rate of step 0. */
  from: number;
  /** The rate from step `steps` on. The default is 0. */
  to?: number;
  /** How many steps it takes to go from `from` to `to`. */
  steps: number;
}

export interface WarmupOptions {
  /** How many steps the rise takes. */
  steps: number;
  /** What follows the warm-up. A schedule counts its steps from there. */
  learningRate: LearningRate;
}

function decay(kind: 'linear' | 'cosine', options: DecayOptions): Schedule {
  checkOptions(kind, options, ['from', 'to', 'steps']);
  const { from, to = 0, steps } = options;
  return Object.freeze({
    kind,
    from: checkNumber('from', from, { min: 0 }),
    to: checkNumber('to', to, { min: 0 }),
    steps: checkInteger('steps', steps, { min: 1 }),
  });
}

/** A straight line between two rates. */
export function linear(options: DecayOptions): Schedule {
  return decay('linear', options);
}

/** Half a cosine wave between two rates. */
export function cosine(options: DecayOptions): Schedule {
  return decay('cosine', options);
}

/** Rises in equal parts to the first rate of `learningRate`. Step 0 is not 0: it costs privacy too. */
export function warmup(options: WarmupOptions): Schedule {
  checkOptions('warmup', options, ['steps', 'learningRate']);
  return Object.freeze({
    kind: 'warmup',
    steps: checkInteger('steps', options.steps, { min: 0 }),
    learningRate: checkLearningRate(options.learningRate),
  });
}

/** A checked and frozen copy. */
export function checkLearningRate(value: unknown): LearningRate {
  if (typeof value !== 'object' || value === null) {
    const hint = 'A schedule from warmup, cosine or linear will also do.';
    return checkNumber('learningRate', value, { min: 0 }, hint);
  }
  const { kind, ...options } = value as Schedule;
  checkChoice("A schedule's kind", kind, ['warmup', 'cosine', 'linear']);
  return kind === 'warmup'
    ? warmup(options as WarmupOptions)
    : decay(kind, options as DecayOptions);
}

/** The rate of a step, counting from 0. */
export function rateAt(rate: LearningRate, step: number): number {
  if (typeof rate === 'number') return rate;
  if (rate.kind === 'warmup') {
    if (step >= rate.steps) return rateAt(rate.learningRate, step - rate.steps);
    return (rateAt(rate.learningRate, 0) * (step + 1)) / rate.steps;
  }
  const progress = Math.min(step / rate.steps, 1);
  const left = rate.kind === 'linear' ? 1 - progress : (1 + Math.cos(Math.PI * progress)) / 2;
  return rate.from * left + rate.to * (1 - left);
}

/** The step from which the rate stays at zero, or Infinity. */
export function stepsBeforeZero(rate: LearningRate): number {
  if (typeof rate === 'number') return rate > 0 ? Infinity : 0;
  if (rate.kind !== 'warmup') return rate.to > 0 ? Infinity : rate.from && rate.steps;
  const after = stepsBeforeZero(rate.learningRate);
  return after && rate.steps + after;
}
