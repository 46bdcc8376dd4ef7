import { checkDrawOptions, type DrawOptions } from '../../tfjs/backends';
import { checkInteger, checkNumber, checkOptions, ConfigurationError } from '../../base/errors';
import { indexKey, type Key, RandomStream } from '../../base/random';
import { poissonBatch } from './poisson-batch';
import { checkDatasetSize, KeyedSampler, type Sampler } from './sampler';

export interface PoissonSamplerOptions extends DrawOptions {
  /** The true number of records. Indices run from 0 to one below it. */
  datasetSize: number;
  /** The probability that a record joins a step (on each worker). */
  sampleRate: number;
  /** The number of batches in the whole run, over all epochs. */
  steps: number;
  /** Cuts a larger batch to a uniform subset of this size. Give `dpsgd.poisson` the same. */
  truncatedBatchSize?: number;
  /** Each of this many workers samples the whole dataset, as `dpsgd.parallelPoisson` prices it. */
  workers?: number;
  /** Gives only this worker's draws, from 0. Without it a batch is every worker's, in turn. */
  worker?: number;
  /** Draws the batches. The default is a fresh secret key. */
  key?: Key;
}

const MAX_WORKERS = 2 ** 16;

/** Each record joins each step independently. A batch may be empty, and is then a step like any. */
export function poissonSampler(options: PoissonSamplerOptions): Sampler {
  checkOptions('poissonSampler', options, [
    'datasetSize',
    'sampleRate',
    'steps',
    'truncatedBatchSize',
    'workers',
    'worker',
    'key',
    'unsafeDeviceDraws',
  ]);
  const { datasetSize, sampleRate, steps, truncatedBatchSize, workers = 1, worker } = options;
  checkDatasetSize(datasetSize);
  const hint = sampleRate > 1 ? 'Did you mean batchSize / datasetSize?' : undefined;
  checkNumber('sampleRate', sampleRate, { min: 0, max: 1 }, hint);
  checkInteger('steps', steps, { min: 0 });
  checkInteger('workers', workers, { min: 1, max: MAX_WORKERS });
  if (worker !== undefined) checkInteger('worker', worker, { min: 0, below: workers });
  if (truncatedBatchSize !== undefined) {
    checkInteger('truncatedBatchSize', truncatedBatchSize, { min: 1 });
    if (workers > 1) {
      throw new ConfigurationError(
        'No accountant covers truncatedBatchSize together with workers. Use one or the other.',
      );
    }
  }
  const draws = checkDrawOptions(options);
  const cap = truncatedBatchSize ?? datasetSize;
  const chosen = worker === undefined ? Array.from({ length: workers }, (_, w) => w) : [worker];

  const settings = { datasetSize, sampleRate, steps, cap, workers, worker: worker ?? 'all' };
  return new KeyedSampler({ kind: 'poisson', ...settings, ...draws }, options.key, (key) => {
    const random = new RandomStream(key);
    const workerKeys = chosen.map((index) => indexKey(key, index));
    return (step) =>
      concatenate(
        workerKeys.map((workerKey) =>
          poissonBatch(draws, random, indexKey(workerKey, step), datasetSize, sampleRate, cap),
        ),
      );
  });
}

function concatenate(parts: Int32Array[]): Int32Array {
  if (parts.length === 1) return parts[0];
  const whole = new Int32Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}
