import { checkChoice, checkInteger, checkNumber, ConfigurationError } from '../../base/errors';
import { exposure, LEAST_NOISE, once } from './basic-kinds';
import type { Kinds } from './kind';
import type { MechanismUse } from './mechanism';
import type { DpsgdData, ProcessData, Release, Sampled } from './process-data';

const MAX_TRIALS = 10_000;
const MAX_DATASET_SIZE = 1e11;
/** More noise than this is priced as this much, which keeps σ² far from overflow. */
const MOST_NOISE = 1e12;
/** Below this σ the likelihood ratios of an allocation near overflow, and amplify next to nothing. */
const LEAST_ALLOCATION_NOISE = 0.1;

function checkRelease(owner: string, inner: ProcessData): Release {
  if (inner.kind === 'gaussian' || inner.kind === 'adaclip' || inner.kind === 'nonprivate') {
    return inner;
  }
  throw new ConfigurationError(
    `dpsgd.${owner} takes dpsgd.gaussian, dpsgd.adaclip or nonprivate, got ${inner.kind}. Sample one release, then repeat or compose the result.`,
  );
}

function checkRate(value: unknown): number {
  const hint =
    typeof value === 'number' && value > 1 ? 'Did you mean batchSize / datasetSize?' : '';
  return checkNumber('sampleRate', value, { min: 0, max: 1 }, hint);
}

/** The noise multiplier of the one Gaussian that equals the release. */
function effectiveNoise(release: Release): number {
  if (release.kind === 'nonprivate') return 0;
  if (release.kind === 'gaussian') return Math.min(release.noiseMultiplier, MOST_NOISE);
  // Andrew et al. 2021, theorem 1: each group also releases a count of sensitivity ½.
  const countNoise = release.fractionNoiseStd * release.expectedBatchSize;
  return (effectiveNoise(release.inner) ** -2 + release.groups / (4 * countNoise ** 2)) ** -0.5;
}

function gaussian(sigma: number, count = 1): MechanismUse[] {
  return sigma < LEAST_NOISE ? exposure(1) : [{ mechanism: { type: 'gaussian', sigma }, count }];
}

/** A release that holds the record a Binomial(trials, sampleRate) number of times. */
function binomialMixture({ inner, sampleRate: rate }: Sampled, trials: number): MechanismUse[] {
  const sigma = effectiveNoise(inner);
  if (rate === 0) return [];
  if (rate === 1) return gaussian(sigma / trials);
  if (sigma < LEAST_NOISE) {
    return exposure(trials === 1 ? rate : -Math.expm1(trials * Math.log1p(-rate)));
  }
  return once({ type: 'binomialMixture', sigma, rate, trials });
}

export const dpsgdKinds: Kinds<DpsgdData> = {
  gaussian: {
    fields: ['noiseMultiplier'],
    parse: ({ noiseMultiplier }) => ({
      kind: 'gaussian',
      noiseMultiplier: checkNumber('noiseMultiplier', noiseMultiplier, { min: 0 }),
    }),
    lower: (data) => gaussian(effectiveNoise(data)),
  },

  adaclip: {
    fields: ['inner', 'fractionNoiseStd', 'expectedBatchSize', 'groups'],
    parse({ inner: given, fractionNoiseStd, expectedBatchSize, groups }, parseInner) {
      const inner = parseInner(given);
      if (inner.kind !== 'gaussian' && inner.kind !== 'nonprivate') {
        throw new ConfigurationError(
          `dpsgd.adaclip takes dpsgd.gaussian or nonprivate, got ${inner.kind}. It goes inside the sampler: dpsgd.poisson(dpsgd.adaclip(...), ...).`,
        );
      }
      return {
        kind: 'adaclip',
        inner,
        fractionNoiseStd: checkNumber('fractionNoiseStd', fractionNoiseStd, { above: 0 }),
        expectedBatchSize: checkNumber('expectedBatchSize', expectedBatchSize, { above: 0 }),
        groups: checkInteger('groups', groups, { min: 1 }),
      };
    },
    lower: (data) => gaussian(effectiveNoise(data)),
  },

  poisson: {
    fields: ['inner', 'sampleRate', 'truncatedBatchSize', 'datasetSize'],
    parse({ inner, sampleRate, truncatedBatchSize, datasetSize }, parseInner) {
      const plain = {
        kind: 'poisson',
        inner: checkRelease('poisson', parseInner(inner)),
        sampleRate: checkRate(sampleRate),
      } as const;
      if (truncatedBatchSize === undefined && datasetSize === undefined) return plain;
      const hint = 'Give both truncatedBatchSize and datasetSize, or neither.';
      return {
        ...plain,
        truncatedBatchSize: checkInteger(
          'truncatedBatchSize',
          truncatedBatchSize,
          { min: 1 },
          hint,
        ),
        datasetSize: checkInteger(
          'datasetSize',
          datasetSize,
          { min: 1, max: MAX_DATASET_SIZE },
          hint,
        ),
      };
    },
    lower(data) {
      const { sampleRate: rate, truncatedBatchSize: cap = Infinity, datasetSize = 0 } = data;
      const sigma = effectiveNoise(data.inner);
      if (cap >= datasetSize || rate === 0 || sigma < LEAST_NOISE) return binomialMixture(data, 1);
      return once({ type: 'truncatedPoisson', sigma, rate, cap, datasetSize });
    },
  },

  parallelPoisson: {
    fields: ['inner', 'sampleRate', 'workers'],
    parse: ({ inner, sampleRate, workers }, parseInner) => ({
      kind: 'parallelPoisson',
      inner: checkRelease('parallelPoisson', parseInner(inner)),
      sampleRate: checkRate(sampleRate),
      workers: checkInteger('workers', workers, { min: 1, max: MAX_TRIALS }),
    }),
    lower: (data) => binomialMixture(data, data.workers),
  },

  groupPoisson: {
    fields: ['inner', 'sampleRate', 'groupSize'],
    parse: ({ inner, sampleRate, groupSize }, parseInner) => ({
      kind: 'groupPoisson',
      inner: checkRelease('groupPoisson', parseInner(inner)),
      sampleRate: checkRate(sampleRate),
      groupSize: checkInteger('groupSize', groupSize, { min: 1, max: MAX_TRIALS }),
    }),
    lower: (data) => binomialMixture(data, data.groupSize),
  },

  kOutOfT: {
    fields: ['inner', 'k', 't', 'allocation'],
    parse({ inner, k, t, allocation }, parseInner) {
      const steps = checkInteger('t', t, { min: 1, max: 1e10 });
      return {
        kind: 'kOutOfT',
        inner: checkRelease('kOutOfT', parseInner(inner)),
        k: checkInteger('k', k, { min: 0, max: steps }),
        t: steps,
        allocation: checkChoice('allocation', allocation, ['block', 'total']),
      };
    },
    // A uniform k-subset is a mixture of block schemes, so one price serves both allocations.
    lower({ inner, k, t }) {
      if (k === 0) return [];
      const sigma = effectiveNoise(inner);
      if (sigma < LEAST_ALLOCATION_NOISE) return gaussian(sigma, k);
      const blocks = (steps: number, count: number): MechanismUse[] => {
        if (count === 0) return [];
        if (steps === 1) return gaussian(sigma, count);
        return [{ mechanism: { type: 'allocation', sigma, steps }, count }];
      };
      const longer = t % k;
      const length = (t - longer) / k;
      return [...blocks(length, k - longer), ...blocks(length + 1, longer)];
    },
  },
};
