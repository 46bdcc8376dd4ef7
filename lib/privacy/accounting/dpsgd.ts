// The processes of DP-SGD. Each prices one step, except kOutOfT, which prices t steps.
import { checkOptions } from '../../base/errors';
import { dpsgdKinds } from './dpsgd-kinds';
import { checkProcess, type DpProcess, processOf } from './process';
import type { DpsgdData } from './process-data';

// Defaults are filled in here, not in parsing, so that a field lost from stored JSON is an error.
function wrap(
  kind: DpsgdData['kind'],
  inner: DpProcess,
  options: object,
  defaults = {},
): DpProcess {
  const { data } = checkProcess(`dpsgd.${kind}`, inner);
  const names = dpsgdKinds[kind].fields.filter((name) => name !== 'inner');
  checkOptions(`dpsgd.${kind}`, options, names);
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return processOf({ ...defaults, ...Object.fromEntries(given), kind, inner: data });
}

/** Gaussian noise whose standard deviation is `noiseMultiplier` times the L2 sensitivity. */
export function gaussian(noiseMultiplier: number): DpProcess {
  return processOf({ kind: 'gaussian', noiseMultiplier });
}

/**
 * `inner` on a batch that holds each record with probability `sampleRate`. With `truncatedBatchSize`
 * and `datasetSize`, a larger batch is cut to a uniformly random subset of that size.
 */
export function poisson(
  inner: DpProcess,
  options: { sampleRate: number; truncatedBatchSize?: number; datasetSize?: number },
): DpProcess {
  return wrap('poisson', inner, options);
}

/** Each of `workers` samples the whole dataset, and noise is added once to the total. */
export function parallelPoisson(
  inner: DpProcess,
  options: { sampleRate: number; workers: number },
): DpProcess {
  return wrap('parallelPoisson', inner, options);
}

/** Poisson sampling of records, priced for a user who holds up to `groupSize` of them. */
export function groupPoisson(
  inner: DpProcess,
  options: { sampleRate: number; groupSize: number },
): DpProcess {
  return wrap('groupPoisson', inner, options);
}

/**
 * `t` steps, with each record in `k` of them: one in each of k near-equal blocks (`'block'`, the
 * default), or any k (`'total'`).
 */
export function kOutOfT(
  inner: DpProcess,
  options: { k: number; t: number; allocation?: 'block' | 'total' },
): DpProcess {
  return wrap('kOutOfT', inner, options, { allocation: 'block' });
}

/**
 * `inner` together with the noisy clipped fractions that adaptive clipping releases, one a group.
 * By default `fractionNoiseStd` is 0.05 and `groups` is 1.
 */
export function adaclip(
  inner: DpProcess,
  options: { fractionNoiseStd?: number; expectedBatchSize: number; groups?: number },
): DpProcess {
  return wrap('adaclip', inner, options, { fractionNoiseStd: 0.05, groups: 1 });
}
