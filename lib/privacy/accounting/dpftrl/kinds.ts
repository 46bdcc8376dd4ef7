// The kinds of DP-FTRL. Each holds its resolved matrix and nothing derived from it, so every
// norm and sensitivity is computed from the coefficients that the noise uses.
import { checkInteger, checkNumber, ConfigurationError } from '../../../base/errors';
import {
  bandCount,
  checkParticipation,
  checkRecipe,
  checkResolvedStrategy,
  largestColumnNorm,
  type ResolvedStrategy,
  sensitivityOf,
  toeplitzColumn,
} from '../../strategies';
import type { Fields, Kinds } from '../kind';
import type { DpftrlData, GaussianData, Noise, Term } from '../process-data';
import { bMinSepAnswer, minSepModel, unamplifiedSensitivity } from './b-min-sep';
import { ballsInBinsAnswer, binModel } from './balls-in-bins';
import { confidenceBand } from './bounds';
import { checkBinLimits, checkBins, checkParticipationRate, requireBands } from './pairings';

/** With less noise than this beside a column's norm, ε is in the thousands, sampled or not. */
const LEAST_SAMPLED_NOISE = 0.01;
/** With more, the losses are near their own rounding, and ε is next to 0 without sampling. */
const MOST_SAMPLED_NOISE = 1e6;

function parseMultiplier({ noiseMultiplier }: Fields): number {
  return checkNumber('noiseMultiplier', noiseMultiplier, { min: 0 });
}

function parseNoise(fields: Fields): Noise {
  return {
    noiseMultiplier: parseMultiplier(fields),
    strategy: checkResolvedStrategy(fields.strategy),
  };
}

/** The noise as one Gaussian release with the given sensitivity. */
function release({ noiseMultiplier }: Noise, sensitivity: number): GaussianData {
  const scaled = Math.min(noiseMultiplier / sensitivity, Number.MAX_VALUE);
  return { kind: 'gaussian', noiseMultiplier: scaled };
}

function unamplified(noise: Noise, minSep: number): Term[] {
  return [{ process: release(noise, unamplifiedSensitivity(noise.strategy, minSep)), count: 1 }];
}

function isWorthSampling({ noiseMultiplier, strategy }: Noise): boolean {
  const ratio = noiseMultiplier / largestColumnNorm(strategy);
  return ratio >= LEAST_SAMPLED_NOISE && ratio <= MOST_SAMPLED_NOISE;
}

function isDiagonal(strategy: ResolvedStrategy): boolean {
  return toeplitzColumn(strategy).every((value, j) => j === 0 || value === 0);
}

/** Choquette-Choo et al. 2023: the columns that one group uses do not overlap. */
function cyclicPoisson(noise: Noise, sampleRate: number): Term[] {
  const { strategy } = noise;
  const inner = release(noise, largestColumnNorm(strategy));
  const count = Math.ceil(strategy.steps / bandCount(strategy)!);
  return [{ process: { kind: 'poisson', inner, sampleRate }, count }];
}

export function refuseRecipe(): never {
  throw new ConfigurationError(
    'dpftrl.mfGaussian has no run to price. Give it { steps, minSep, maxParticipations }, or pass it to dpftrl.poisson, dpftrl.ballsInBins or dpftrl.bMinSep.',
  );
}

export const dpftrlKinds: Kinds<DpftrlData> = {
  mfRecipe: {
    fields: ['noiseMultiplier', 'recipe'],
    wholeRun: true,
    parse: (fields) => ({
      kind: 'mfRecipe',
      noiseMultiplier: parseMultiplier(fields),
      recipe: checkRecipe(fields.recipe),
    }),
    rewrite: refuseRecipe,
  },

  mfGaussian: {
    fields: ['noiseMultiplier', 'strategy', 'minSep', 'maxParticipations'],
    wholeRun: true,
    parse(fields) {
      const noise = parseNoise(fields);
      const { minSep, maxParticipations } = checkParticipation('dpftrl.mfGaussian', {
        steps: noise.strategy.steps,
        minSep: checkInteger('minSep', fields.minSep),
        maxParticipations: checkInteger('maxParticipations', fields.maxParticipations),
      });
      return { kind: 'mfGaussian', ...noise, minSep, maxParticipations };
    },
    rewrite: (data) => [{ process: release(data, sensitivityOf(data.strategy, data)), count: 1 }],
  },

  cyclicPoisson: {
    fields: ['noiseMultiplier', 'strategy', 'sampleRate'],
    wholeRun: true,
    parse(fields) {
      const noise = parseNoise(fields);
      const bands = requireBands('dpftrl.poisson', noise.strategy.name, bandCount(noise.strategy));
      const hint = `It is the rate within the active group: ${bands} × batchSize / datasetSize.`;
      const sampleRate = checkNumber('sampleRate', fields.sampleRate, { min: 0, max: 1 }, hint);
      return { kind: 'cyclicPoisson', ...noise, sampleRate };
    },
    rewrite: (data) => cyclicPoisson(data, data.sampleRate),
  },

  ballsInBins: {
    fields: ['noiseMultiplier', 'strategy', 'bins'],
    wholeRun: true,
    parse(fields) {
      const noise = parseNoise(fields);
      const bins = checkBins(fields.bins, noise.strategy.steps);
      if (!isDiagonal(noise.strategy)) checkBinLimits(bins, noise.strategy.steps);
      return { kind: 'ballsInBins', ...noise, bins };
    },
    rewrite(data) {
      const { strategy, bins } = data;
      if (isDiagonal(strategy)) {
        // Each bin's epochs add up to one Gaussian, and the record picks one bin.
        const inner = release(data, largestColumnNorm(strategy) * Math.sqrt(strategy.steps / bins));
        const process = { kind: 'kOutOfT', inner, k: 1, t: bins, allocation: 'block' } as const;
        return [{ process, count: 1 }];
      }
      return bins > 1 && isWorthSampling(data) ? undefined : unamplified(data, bins);
    },
    answer: ({ strategy, bins, noiseMultiplier }, query, settings) =>
      ballsInBinsAnswer(binModel(strategy, bins), noiseMultiplier, query, settings),
    supply: ({ strategy, bins, noiseMultiplier }, settings, delta) =>
      confidenceBand(binModel(strategy, bins), noiseMultiplier, settings, delta),
    monteCarlo: () => true,
  },

  bMinSep: {
    fields: ['noiseMultiplier', 'strategy', 'participationRate'],
    wholeRun: true,
    parse(fields) {
      const noise = parseNoise(fields);
      const { name, steps } = noise.strategy;
      const bands = requireBands('dpftrl.bMinSep', name, bandCount(noise.strategy));
      const participationRate = checkParticipationRate(fields.participationRate, bands, steps);
      return { kind: 'bMinSep', ...noise, participationRate };
    },
    rewrite(data) {
      const bands = bandCount(data.strategy)!;
      if (data.participationRate === 0) return [];
      if (bands === 1) return cyclicPoisson(data, data.participationRate);
      return isWorthSampling(data) ? undefined : unamplified(data, bands);
    },
    answer: ({ strategy, participationRate, noiseMultiplier }, query, settings) =>
      bMinSepAnswer(strategy, participationRate, noiseMultiplier, query, settings),
    supply: ({ strategy, participationRate, noiseMultiplier }, settings, delta) =>
      confidenceBand(minSepModel(strategy, participationRate), noiseMultiplier, settings, delta),
    monteCarlo: () => true,
  },
};
