// Which samplers have a proof with which matrices, and within what limits.
import { checkInteger, checkNumber, ConfigurationError } from '../../../base/errors';
import type { StrategyName } from '../../strategies';

const MAX_BINS = 4096;
/** The Gram matrix of the bins takes about steps × (steps + bins²) operations. */
const MAX_GRAM_WORK = 1e11;
const MAX_MIN_SEP = 1024;
const MAX_MIN_SEP_STEPS = 100_000;

/** Returns `bands`, which is undefined for a matrix that is not banded. */
export function requireBands(owner: string, name: StrategyName, bands: number | undefined): number {
  if (bands !== undefined) return bands;
  throw new ConfigurationError(
    `${owner} needs a banded strategy (identityStrategy, bandMfStrategy or bsrStrategy), got ${name}Strategy. That pairs with dpftrl.ballsInBins, or with no sampling: dpftrl.mfGaussian(noiseMultiplier, strategy, { steps, minSep, maxParticipations }).`,
  );
}

export function checkBins(value: unknown, steps: number): number {
  const bins = checkInteger('bins', value, { min: 1 });
  if (steps % bins === 0) return bins;
  throw new ConfigurationError(
    `steps must be a multiple of bins, got ${steps} steps and ${bins} bins. Run whole epochs, such as ${Math.ceil(steps / bins) * bins} steps.`,
  );
}

/** The limits of Monte Carlo for balls in bins. Independent noise is priced without it. */
export function checkBinLimits(bins: number, steps: number): void {
  const hint = 'Use larger batches or fewer steps, or a banded strategy with dpftrl.poisson.';
  checkInteger('With correlated noise, bins', bins, { min: 1, max: MAX_BINS }, hint);
  const work = steps * (steps + bins ** 2);
  checkNumber('With correlated noise, steps × (steps + bins²)', work, { max: MAX_GRAM_WORK }, hint);
}

export function checkParticipationRate(value: unknown, bands: number, steps: number): number {
  if (bands > 1) {
    const hint = 'dpftrl.poisson has no such limit.';
    checkInteger('For dpftrl.bMinSep, the number of bands', bands, { max: MAX_MIN_SEP }, hint);
    checkInteger('For dpftrl.bMinSep, steps', steps, { max: MAX_MIN_SEP_STEPS }, hint);
  }
  return checkNumber(
    'participationRate',
    value,
    { min: 0, max: 1 / bands },
    `It is batchSize / datasetSize, and with ${bands} bands a record can join at most one step in ${bands}.`,
  );
}
