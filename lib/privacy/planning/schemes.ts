import { type DpProcess, dpftrl, dpsgd } from '../accounting';
import { checkBinLimits } from '../accounting/dpftrl/pairings';
import { ConfigurationError } from '../../base/errors';
import { type Strategy, bandsOf, withDefaultWorkload } from '../strategies';
import type { Sampling } from './options';
import { type PricingRequest, stepsOf } from './request';

/** A sampler with the values that it runs at. */
export type SamplingParameters = Readonly<
  | { kind: 'poisson'; sampleRate: number; truncatedBatchSize?: number; workers?: number }
  | { kind: 'kOutOfT'; k: number; t: number; allocation: 'block' | 'total' }
  | { kind: 'cyclicPoisson'; groups: number; sampleRate: number }
  | { kind: 'ballsInBins'; bins: number }
  | { kind: 'bMinSep'; minSep: number; participationRate: number }
  | { kind: 'sequential'; minSep: number; maxParticipations: number }
>;

/** The process of a run. Only a scheme that is priced by the step takes notice of `steps`. */
export type Family = (noiseMultiplier: number, steps: number) => DpProcess;

/** A sampler paired with a kind of noise, before the noise multiplier is known. */
export interface Scheme {
  readonly sampling: SamplingParameters;
  readonly strategy?: Strategy;
  readonly steps: number;
  /** The public divisor of each batch's sum. */
  readonly expectedBatchSize: number;
  /** The budget must hold for each of these. */
  readonly families: readonly Family[];
}

/** How far rounding to whole bins or turns may move the batch size before it is refused. */
const BATCH_TOLERANCE = 0.25;

function honoured(
  { batchSize }: PricingRequest,
  { kind }: Pick<Sampling, 'kind'>,
  expectedBatchSize: number,
): number {
  if (Math.abs(expectedBatchSize / batchSize - 1) <= BATCH_TOLERANCE) return expectedBatchSize;
  throw new ConfigurationError(
    `With sampling '${kind}' and this length of run, batches would hold about ` +
      `${Math.round(expectedBatchSize)} records, not ${batchSize}. Use that batchSize, or ` +
      'another sampling.',
  );
}

/** One step's release, with the counts of adaptive clipping inside it: they share its batch. */
function releaseOf(
  { privacy, clipGroups }: PricingRequest,
  expectedBatchSize: number,
  sigma: number,
): DpProcess {
  const { clipping } = privacy;
  if (clipping.kind !== 'adaptive') return dpsgd.gaussian(sigma);
  return dpsgd.adaclip(dpsgd.gaussian(sigma), {
    fractionNoiseStd: clipping.fractionNoiseStd,
    expectedBatchSize,
    groups: clipGroups,
  });
}

function poisson(request: PricingRequest, truncatedBatchSize: number | undefined): Scheme {
  const { datasetSize, batchSize } = request;
  const sampleRate = batchSize / datasetSize;
  if (truncatedBatchSize !== undefined && truncatedBatchSize < batchSize) {
    throw new ConfigurationError(
      `truncatedBatchSize must be at least batchSize, ${batchSize}, got ${truncatedBatchSize}. ` +
        'It costs little only when it is several standard deviations above.',
    );
  }
  // The truncated price depends on the size with the protected record in: the dataset's when that
  // record is removed, and one more when it is added. Either can be the worse.
  const caps =
    truncatedBatchSize === undefined
      ? [{}]
      : [datasetSize, datasetSize + 1].map((size) => ({ truncatedBatchSize, datasetSize: size }));
  return {
    sampling: { kind: 'poisson', sampleRate, ...(truncatedBatchSize && { truncatedBatchSize }) },
    steps: stepsOf(request, datasetSize / batchSize),
    expectedBatchSize: batchSize,
    families: caps.map(
      (cap) => (sigma, steps) =>
        dpsgd.poisson(releaseOf(request, batchSize, sigma), { sampleRate, ...cap }).repeat(steps),
    ),
  };
}

/** A record can be drawn by several workers in one step. `sampleRate` is each worker's. */
function parallelPoisson(request: PricingRequest, workers: number): Scheme {
  const { datasetSize, batchSize } = request;
  const rates = { sampleRate: batchSize / datasetSize / workers, workers };
  const family: Family = (sigma, steps) =>
    dpsgd.parallelPoisson(releaseOf(request, batchSize, sigma), rates).repeat(steps);
  return {
    sampling: { kind: 'poisson', ...rates },
    steps: stepsOf(request, datasetSize / batchSize),
    expectedBatchSize: batchSize,
    families: [family],
  };
}

function kOutOfT(request: PricingRequest, allocation: 'block' | 'total' = 'block'): Scheme {
  const { datasetSize, batchSize } = request;
  const t = stepsOf(request, datasetSize / batchSize);
  const k = Math.max(1, Math.round((t * batchSize) / datasetSize));
  const sampling = { kind: 'kOutOfT', k, t, allocation } as const;
  const expectedBatchSize = honoured(request, sampling, (datasetSize * k) / t);
  const family: Family = (sigma) =>
    dpsgd.kOutOfT(releaseOf(request, expectedBatchSize, sigma), { k, t, allocation });
  return { sampling, steps: t, expectedBatchSize, families: [family] };
}

function fitted({ workload }: PricingRequest, strategy: Strategy, steps: number): Strategy {
  return workload ? withDefaultWorkload(strategy, workload(steps)) : strategy;
}

/** The samplers that keep a record's steps as far apart as the strategy has bands. */
function separated(
  request: PricingRequest,
  given: Strategy,
  kind: 'cyclicPoisson' | 'bMinSep',
): Scheme {
  const { datasetSize, batchSize } = request;
  const bands = bandsOf(given)!;
  const steps = stepsOf(request, datasetSize / batchSize);
  const strategy = fitted(request, given, steps);
  const sampleRate = (bands * batchSize) / datasetSize;
  const participationRate = batchSize / datasetSize;
  const isCyclic = kind === 'cyclicPoisson';
  const family: Family = (sigma) =>
    isCyclic
      ? dpftrl.poisson(dpftrl.mfGaussian(sigma, strategy), { sampleRate, steps })
      : dpftrl.bMinSep(dpftrl.mfGaussian(sigma, strategy), { participationRate, steps });
  return {
    sampling: isCyclic
      ? { kind, groups: bands, sampleRate }
      : { kind, minSep: bands, participationRate },
    strategy,
    steps,
    expectedBatchSize: batchSize,
    families: [family],
  };
}

function binsOf(request: PricingRequest): { bins: number; steps: number; epochs: number } {
  const bins = Math.round(request.datasetSize / request.batchSize);
  const steps = stepsOf(request, bins);
  return { bins, steps, epochs: Math.ceil(steps / bins) };
}

/** Whether the run is within the limits of the accountant for balls in bins. */
export function canAmplifyBins(request: PricingRequest): boolean {
  const { bins, epochs } = binsOf(request);
  try {
    checkBinLimits(bins, bins * epochs);
    return true;
  } catch (error) {
    if (error instanceof ConfigurationError) return false;
    throw error;
  }
}

/** The samplers that keep each record in one of the batches of an epoch. */
function binned(
  request: PricingRequest,
  given: Strategy,
  kind: 'ballsInBins' | 'sequential',
): Scheme {
  const { datasetSize } = request;
  const { bins, steps, epochs } = binsOf(request);
  const common = { steps, expectedBatchSize: honoured(request, { kind }, datasetSize / bins) };
  if (kind === 'sequential') {
    const pattern = { minSep: bins, maxParticipations: epochs };
    const strategy = fitted(request, given, steps);
    const family: Family = (sigma) => dpftrl.mfGaussian(sigma, strategy, { steps, ...pattern });
    return { ...common, sampling: { kind, ...pattern }, strategy, families: [family] };
  }
  // Balls in bins is priced for whole epochs. Stopping inside the last keeps that guarantee.
  const horizon = epochs * bins;
  const strategy = fitted(request, given, horizon);
  const family: Family = (sigma) =>
    dpftrl.ballsInBins(dpftrl.mfGaussian(sigma, strategy), { bins, steps: horizon });
  return { ...common, sampling: { kind, bins }, strategy, families: [family] };
}

/** The samplers with a proof for this noise, the default first, and what rules out the others. */
function validSampling(request: PricingRequest, strategy?: Strategy): [Sampling['kind'][], string] {
  if (!strategy) return [['poisson', 'kOutOfT'], 'independent noise (no privacy.strategy)'];
  const bands = bandsOf(strategy);
  const { name } = strategy.recipe;
  if (bands === undefined) return [['ballsInBins', 'sequential'], `the unbanded strategy ${name}`];
  if (bands * request.batchSize > request.datasetSize) {
    return [['ballsInBins', 'sequential'], `${bands} bands, more than datasetSize / batchSize`];
  }
  return [['cyclicPoisson', 'bMinSep', 'ballsInBins', 'sequential'], `the strategy ${name}`];
}

export function schemeOf(request: PricingRequest, strategy?: Strategy, chosen?: Sampling): Scheme {
  const [valid, noise] = validSampling(request, strategy);
  const kind = valid[0] === 'ballsInBins' && !canAmplifyBins(request) ? 'sequential' : valid[0];
  const sampling = chosen ?? ({ kind } as Sampling);
  if (!valid.includes(sampling.kind)) {
    throw new ConfigurationError(
      `No accountant covers sampling '${sampling.kind}' with ${noise}. ` +
        `Use one of ${valid.map((kind) => `'${kind}'`).join(', ')}.`,
    );
  }
  switch (sampling.kind) {
    case 'poisson':
      if (request.workers) return parallelPoisson(request, request.workers);
      return poisson(request, sampling.truncatedBatchSize);
    case 'kOutOfT':
      return kOutOfT(request, sampling.allocation);
    case 'cyclicPoisson':
    case 'bMinSep':
      return separated(request, strategy!, sampling.kind);
    case 'ballsInBins':
    case 'sequential':
      return binned(request, strategy!, sampling.kind);
  }
}
