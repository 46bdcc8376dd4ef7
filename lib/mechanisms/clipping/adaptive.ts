import { dpsgd } from '../../privacy/accounting';
import type { DpProcess } from '../../privacy/accounting';
import { ADAPTIVE_TUNING } from '../../privacy/planning/options';
import { checkNumber, checkOptions } from '../../base/errors';
import { fillGaussian, indexKey, purposeKey } from '../../base/random';
import { makeClipper } from './clipper';
import type { Clipper } from './clipper';
import { shrinkToBound } from './fixed';
import { checkBound, checkClipOptions } from './options';
import type { ClipNorm, ClipOptions } from './options';
import type { Loss } from './traced-loss';

export interface AdaptiveClipOptions extends Omit<ClipOptions, 'clipNorm'> {
  /** The first step's bound, by default 0.1. */
  clipNorm?: ClipNorm;
  /** Public. It divides the count of clipped records, and is the default of `normalizeBy`. */
  expectedBatchSize: number;
  /** The noise on the clipped fraction, by default 0.05. */
  fractionNoiseStd?: number;
  /** The fraction of records to clip, by default 0.5. */
  targetClippedFraction?: number;
  /** How fast the bound moves, by default 0.2. */
  learningRate?: number;
  /** The bound never falls below this, by default 0.01. */
  minClipNorm?: number;
  /** The bound never rises above this, by default 100. */
  maxClipNorm?: number;
}

export interface AdaptiveClipper extends Clipper {
  /** One step's release, gradient and counts together, to put inside an amplifier such as dpsgd.poisson. */
  process(noiseMultiplier: number): DpProcess;
}

/** Turns one process's counts and unit noise into the counts of all, and the one noise they get. */
export type CountPool = (
  counts: Float32Array,
  noise: Float32Array,
) => [counts: Float32Array, noise: Float32Array];

const OWN = ['expectedBatchSize', ...ADAPTIVE_TUNING];

/**
 * Moves the bound towards a quantile of the norms (Andrew et al. 2021). Every call releases a noisy
 * count for each group, so price its steps with `process`, not with a plain Gaussian.
 */
export function adaptiveClippedGrad(loss: Loss, options: AdaptiveClipOptions): AdaptiveClipper {
  return pooledAdaptiveClippedGrad(loss, options);
}

/** The same for a batch that is divided among processes. Each must call it at every step. */
export function pooledAdaptiveClippedGrad(
  loss: Loss,
  options: AdaptiveClipOptions,
  pool: CountPool = (counts, noise) => [counts, noise],
): AdaptiveClipper {
  checkOptions('adaptiveClippedGrad', options, Object.keys(options ?? {}));
  const expectedBatchSize = checkNumber('expectedBatchSize', options.expectedBatchSize, {
    above: 0,
  });
  const defaults = {
    clipNorm: options.clipNorm ?? 0.1,
    normalizeBy: options.normalizeBy ?? expectedBatchSize,
  };
  const settings = checkClipOptions('adaptiveClippedGrad', { ...options, ...defaults }, OWN);
  const fractionNoiseStd = checkNumber('fractionNoiseStd', options.fractionNoiseStd ?? 0.05, {
    above: 0,
  });
  const target = checkNumber('targetClippedFraction', options.targetClippedFraction ?? 0.5, {
    min: 0,
    max: 1,
  });
  const rate = checkNumber('learningRate', options.learningRate ?? 0.2, { above: 0 });
  const least = checkBound('minClipNorm', options.minClipNorm ?? 0.01);
  const most = checkNumber('maxClipNorm', checkBound('maxClipNorm', options.maxClipNorm ?? 100), {
    min: least,
  });
  const key = purposeKey(settings.key, 'clipped fraction');

  const clipper = makeClipper(loss, settings, shrinkToBound, (bounds, own, step) => {
    const [excess, noise] = pool(
      own,
      fillGaussian(indexKey(key, step), new Float32Array(bounds.length)),
    );
    return bounds.map((bound, group) => {
      // One record moves the centred count by ½, whether it is clipped or not, as the accountant assumes.
      const fraction = 0.5 + excess[group] / expectedBatchSize + fractionNoiseStd * noise[group];
      return Math.min(most, Math.max(least, bound * Math.exp(rate * (fraction - target))));
    });
  });
  const counts = { fractionNoiseStd, expectedBatchSize, groups: settings.bounds.length };
  return Object.assign(clipper, {
    process: (noiseMultiplier: number) => dpsgd.adaclip(dpsgd.gaussian(noiseMultiplier), counts),
  });
}
