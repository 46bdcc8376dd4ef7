import {
  ConfigurationError,
  checkChoice,
  checkInteger,
  checkNumber,
  checkOptions,
} from '../../base/errors';
import { type Strategy, checkStrategy } from '../strategies';

/** How batches are drawn. A bare name stands for `{ kind: name }`. */
export type Sampling =
  | { readonly kind: 'poisson'; readonly truncatedBatchSize?: number }
  | { readonly kind: 'kOutOfT'; readonly allocation?: 'block' | 'total' }
  | { readonly kind: 'cyclicPoisson' | 'ballsInBins' | 'bMinSep' | 'sequential' };

/** How each record's gradient is bounded. A bare name stands for `{ kind: name }`. */
export type Clipping =
  | { readonly kind: 'fixed' }
  | { readonly kind: 'auto'; readonly gamma?: number }
  | {
      readonly kind: 'adaptive';
      readonly fractionNoiseStd?: number;
      readonly targetClippedFraction?: number;
      readonly learningRate?: number;
      readonly minClipNorm?: number;
      readonly maxClipNorm?: number;
    };

/** The privacy options that a price depends on. */
export interface PricingOptions {
  /** The budget. Alone, it sets the noise; with `noiseMultiplier`, it limits the steps. */
  epsilon?: number;
  /** The δ at which ε holds. It should be well below 1 / `datasetSize`. */
  delta: number;
  /** Fixes the noise, in units of the clip norm. If left out, it is calibrated to `epsilon`. */
  noiseMultiplier?: number;
  /** How a gradient is brought within `clipNorm`. The default is 'fixed'. */
  clipping?: Clipping | Clipping['kind'];
  /**
   * The default is 'poisson' for DP-SGD, 'cyclicPoisson' for a banded strategy, and otherwise
   * 'ballsInBins', or 'sequential' past that accountant's limits.
   */
  sampling?: Sampling | Sampling['kind'];
  /** Correlates the noise across steps (DP-FTRL). Without one, the noise is independent (DP-SGD). */
  strategy?: Strategy | 'auto';
  /** The bytes of noise buffers that `strategy: 'auto'` may use. The default is 1 GiB. */
  memoryLimit?: number;
  /** Also releases the squared gradients, for `adam` and `adamW`, within the same ε. */
  secondMoments?: boolean;
}

/** Privacy options that have been checked, with the short forms written out. */
export interface CheckedPricing extends Readonly<PricingOptions> {
  readonly clipping: Clipping;
  readonly sampling?: Sampling;
  readonly secondMoments: boolean;
}

const PRIVACY_OPTIONS = [
  'epsilon',
  'delta',
  'noiseMultiplier',
  'clipping',
  'sampling',
  'strategy',
  'memoryLimit',
  'secondMoments',
];

const SAMPLING_OPTIONS: Record<Sampling['kind'], string[]> = {
  poisson: ['truncatedBatchSize'],
  kOutOfT: ['allocation'],
  cyclicPoisson: [],
  ballsInBins: [],
  bMinSep: [],
  sequential: [],
};

export const ADAPTIVE_TUNING = [
  'fractionNoiseStd',
  'targetClippedFraction',
  'learningRate',
  'minClipNorm',
  'maxClipNorm',
];

const CLIPPING_OPTIONS: Record<Clipping['kind'], string[]> = {
  fixed: [],
  auto: ['gamma'],
  adaptive: ADAPTIVE_TUNING,
};

function checkVariant<T extends { kind: string }>(
  name: string,
  given: T | T['kind'],
  variants: Record<T['kind'], string[]>,
): T {
  const variant = (typeof given === 'object' && given ? { ...given } : { kind: given }) as T;
  const kind: T['kind'] = checkChoice(name, variant.kind, Object.keys(variants));
  checkOptions(`${name} '${kind}'`, variant, ['kind', ...variants[kind]]);
  return variant;
}

function checkStrategyChoice(privacy: CheckedPricing): void {
  const { strategy, memoryLimit, clipping } = privacy;
  if (strategy !== undefined && clipping.kind === 'adaptive') {
    throw new ConfigurationError(
      'Correlated noise needs one bound for the whole run, so privacy.strategy cannot go with ' +
        "adaptive clipping. Use clipping 'fixed' or 'auto', or leave the strategy out.",
    );
  }
  if (strategy !== 'auto') {
    if (strategy !== undefined) checkStrategy("privacy.strategy, unless it is 'auto',", strategy);
    if (memoryLimit === undefined) return;
    throw new ConfigurationError("privacy.memoryLimit applies only to strategy: 'auto'.");
  }
  if (memoryLimit !== undefined) checkInteger('privacy.memoryLimit', memoryLimit, { min: 0 });
  if (privacy.noiseMultiplier !== undefined || privacy.sampling !== undefined) {
    throw new ConfigurationError(
      "strategy: 'auto' chooses the noise and the sampler for a budget. Give privacy.epsilon, " +
        'and leave out noiseMultiplier and sampling.',
    );
  }
}

/** `extras` are further options that the caller checks itself. */
export function checkPricing(
  given: PricingOptions,
  extras: readonly string[] = [],
): CheckedPricing {
  checkOptions('privacy', given, [...PRIVACY_OPTIONS, ...extras]);
  const { epsilon, noiseMultiplier, sampling, strategy, memoryLimit } = given;
  const { clipping = 'fixed', secondMoments = false } = given;
  if (epsilon === undefined && noiseMultiplier === undefined) {
    throw new ConfigurationError('privacy needs epsilon, noiseMultiplier, or both.');
  }
  if (epsilon !== undefined) checkNumber('privacy.epsilon', epsilon, { above: 0 });
  if (noiseMultiplier !== undefined) {
    checkNumber('privacy.noiseMultiplier', noiseMultiplier, { min: 0 });
  }
  const hint = 'It should be well below 1 / datasetSize.';
  const privacy: CheckedPricing = {
    epsilon,
    delta: checkNumber('privacy.delta', given.delta, { above: 0, below: 1 }, hint),
    noiseMultiplier,
    clipping: checkVariant<Clipping>('privacy.clipping', clipping, CLIPPING_OPTIONS),
    sampling:
      sampling === undefined
        ? undefined
        : checkVariant<Sampling>('privacy.sampling', sampling, SAMPLING_OPTIONS),
    strategy,
    memoryLimit,
    secondMoments: checkChoice('privacy.secondMoments', secondMoments, [true, false]),
  };
  checkStrategyChoice(privacy);
  return privacy;
}
