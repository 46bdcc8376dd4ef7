// The participation game of Benthall and Cummings (FAccT 2026).
import { checkChoice, checkInteger, checkNumber, checkOptions } from '../../base/errors';

/** What a subject gains by a choice: `share` is 1 to report and 0 to stay out. */
export type Utility = (share: 0 | 1, concern: number, sigma: number) => number;

export interface SubjectOptions {
  /** The default is 'linear', except under the welfare objective, where it is 'bounded'. */
  utility?: 'linear' | 'bounded' | Utility;
  /** What sharing is worth under the two named utilities. The default is 1. */
  benefit?: number;
  /** The standard deviation of the privacy concern, whose mean is 0. The default is 1. */
  concernDeviation?: number;
}

export interface GameOptions extends SubjectOptions {
  /** How many people decide whether to report, up to 100 million. */
  subjects: number;
  /** Who adds the noise: each subject ('local'), or the analyst, once ('central'). */
  trust: 'local' | 'central';
  /** The width of the uniform range in which subjects' values lie. The default is 1. */
  spread?: number;
  /** Of the population value. The default is the standard normal. */
  prior?: { mean?: number; deviation?: number };
  /** Between a subject's concern and the normal score of their value. The default is 0. */
  correlation?: number;
}

export type Subject = Readonly<Required<SubjectOptions>>;

export interface Game extends Readonly<Required<Omit<GameOptions, 'prior'>>> {
  readonly prior: { readonly mean: number; readonly deviation: number };
}

export const SUBJECT_OPTIONS = ['utility', 'benefit', 'concernDeviation'];
export const GAME_OPTIONS = [
  ...SUBJECT_OPTIONS,
  'subjects',
  'trust',
  'spread',
  'prior',
  'correlation',
];

const MAX_SUBJECTS = 100_000_000;
const SCALE = { min: 1e-9, max: 1e9 };

export function checkSigma(sigma: unknown, name = 'sigma'): number {
  return checkNumber(name, sigma, { min: 1e-30, max: 1e30 });
}

export function checkSubject(options: SubjectOptions): Subject {
  const { utility = 'linear', benefit = 1, concernDeviation = 1 } = options;
  if (typeof utility !== 'function') checkChoice('utility', utility, ['linear', 'bounded']);
  return {
    utility,
    benefit: checkNumber('benefit', benefit, SCALE),
    // The bounded utility holds e^(deviation²/2), which must not overflow.
    concernDeviation: checkNumber('concernDeviation', concernDeviation, {
      ...SCALE,
      ...(utility === 'bounded' && { max: 20 }),
    }),
  };
}

export function checkGame(options: GameOptions): Game {
  const { spread = 1, prior = {}, correlation = 0 } = options;
  checkOptions('prior', prior, ['mean', 'deviation']);
  const { mean = 0, deviation = 1 } = prior;
  return {
    ...checkSubject(options),
    subjects: checkInteger('subjects', options.subjects, { min: 1, max: MAX_SUBJECTS }),
    trust: checkChoice('trust', options.trust, ['local', 'central']),
    spread: checkNumber('spread', spread, SCALE),
    prior: {
      mean: checkNumber('prior.mean', mean, { min: -SCALE.max, max: SCALE.max }),
      deviation: checkNumber('prior.deviation', deviation, { ...SCALE, min: 0 }),
    },
    correlation: checkNumber('correlation', correlation, { min: -0.99, max: 0.99 }),
  };
}
