import type { DpProcess } from '../accounting';
import { runOf, type Sampling } from '../accounting/dpftrl/run';
import { checkDrawOptions, type DrawOptions } from '../backend';
import { checkOptions, ConfigurationError } from '../errors';
import { indexKey, type Key, RandomStream } from '../random';
import { poissonBatch } from './poisson-batch';
import { type BatchAt, checkDatasetSize, KeyedSampler, replayed, type Sampler } from './sampler';
import { bernoulliSubset, independentBins } from './subsets';

/** The samplers of DP-FTRL take all but the dataset's size from the process that prices the run. */
export interface WholeRunSamplerOptions {
  process: DpProcess;
  datasetSize: number;
  key?: Key;
}

type Scheme = Sampling['scheme'];
type SamplingOf<S extends Scheme> = Extract<Sampling, { scheme: S }>;

const pairings: Record<Scheme, { sampler: string; process: string }> = {
  cyclicPoisson: { sampler: 'cyclicPoissonSampler', process: 'dpftrl.poisson' },
  ballsInBins: { sampler: 'ballsInBinsSampler', process: 'dpftrl.ballsInBins' },
  bMinSep: { sampler: 'bMinSepSampler', process: 'dpftrl.bMinSep' },
  fixed: { sampler: 'sequentialSampler', process: 'dpftrl.mfGaussian' },
};

function samplerFor<S extends Scheme>(
  scheme: S,
  options: WholeRunSamplerOptions & DrawOptions,
  start: (key: Key, sampling: SamplingOf<S>, datasetSize: number, steps: number) => BatchAt,
): Sampler {
  const own = pairings[scheme];
  const drawOptions = scheme === 'cyclicPoisson' ? ['unsafeDeviceDraws'] : [];
  checkOptions(own.sampler, options, ['process', 'datasetSize', 'key', ...drawOptions]);
  const datasetSize = checkDatasetSize(options.datasetSize);
  const { sampling, steps } = runOf(own.sampler, options.process);
  if (sampling.scheme !== scheme) {
    const given = pairings[sampling.scheme];
    throw new ConfigurationError(
      `${own.sampler} is priced by ${own.process}, but the process is a ${given.process}. Use ${given.sampler} with it.`,
    );
  }
  const settings = { kind: scheme, ...sampling, datasetSize, steps, ...checkDrawOptions(options) };
  return new KeyedSampler(settings, options.key, (key) =>
    start(key, sampling as SamplingOf<S>, datasetSize, steps),
  );
}

/** Each record keeps one uniform group. The groups take turns, and each turn is Poisson sampled. */
export function cyclicPoissonSampler(options: WholeRunSamplerOptions & DrawOptions): Sampler {
  return samplerFor('cyclicPoisson', options, (key, { groups, sampleRate }, datasetSize) => {
    const random = new RandomStream(key);
    const draws = checkDrawOptions(options);
    const membersOf = independentBins(random, datasetSize, groups);
    return (step) => {
      const members = membersOf(step % groups);
      const chosen = poissonBatch(draws, random, indexKey(key, step), members.length, sampleRate);
      return chosen.map((offset) => members[offset]);
    };
  });
}

/** Each record keeps one uniform bin, and the bins take turns. */
export function ballsInBinsSampler(options: WholeRunSamplerOptions): Sampler {
  return samplerFor('ballsInBins', options, (key, { bins }, datasetSize) =>
    takingTurns(key, datasetSize, bins),
  );
}

/**
 * The same batches in the same order in every epoch, which need not stay secret. An epoch is
 * `minSep` steps, or longer where `maxParticipations` epochs would not fill the run. Records are
 * dealt to batches independently: cutting the list into equal parts would move other records when
 * one is removed, and the guarantee would no longer be for adding or removing one.
 */
export function sequentialSampler(options: WholeRunSamplerOptions): Sampler {
  return samplerFor('fixed', options, (key, { minSep, maxParticipations }, datasetSize, steps) => {
    const epoch = Math.max(Math.min(minSep, steps), Math.ceil(steps / maxParticipations));
    return takingTurns(key, datasetSize, epoch);
  });
}

function takingTurns(key: Key, datasetSize: number, bins: number): BatchAt {
  const membersOf = independentBins(new RandomStream(key), datasetSize, bins);
  return (step) => membersOf(step % bins).slice();
}

/** A record that is free joins with a fixed probability, and then sits out `minSep` − 1 steps. */
export function bMinSepSampler(options: WholeRunSamplerOptions): Sampler {
  return samplerFor('bMinSep', options, (key, { minSep, joinProbability }, datasetSize) =>
    replayed(() => {
      const random = new RandomStream(key);
      const freeAt = new Int32Array(datasetSize);
      // The warm start is the chain's stationary law, which the accountant assumes.
      const waitingOdds = (minSep - 1) * joinProbability;
      for (const record of bernoulliSubset(random, datasetSize, waitingOdds / (1 + waitingOdds))) {
        freeAt[record] = 1 + random.below(minSep - 1);
      }
      // Tossing for every record and ignoring those that wait is the same as tossing for the free.
      return (step) => {
        const tossed = bernoulliSubset(random, datasetSize, joinProbability);
        const batch = tossed.filter((record) => freeAt[record] <= step);
        for (const record of batch) freeAt[record] = step + minSep;
        return batch;
      };
    }),
  );
}
