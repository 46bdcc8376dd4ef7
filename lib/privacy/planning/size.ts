// The number of records that a run is planned with. The exact one would tell neighbours apart,
// through the report, the sampling rate and the divisor.
import { sampler } from '../../base/random/discrete-noise';
import { HushgradError } from '../../base/errors';
import { type Key, RandomStream, purposeKey } from '../../base/random';
import { MAX_RECORDS } from './request';

export interface Size {
  readonly datasetSize: number;
  /** 'data' is the exact number, which only a run without noise takes anew. */
  readonly from: 'declared' | 'noisy' | 'data';
  /** The pure ε of a count that this run pays for. */
  readonly countEpsilon?: number;
}

const SHARE_OF_BUDGET = 1 / 50;
const WITHOUT_BUDGET = 0.02;

/** `records` plus discrete Laplace noise, and at least `least`. */
export function noisyCount(
  records: number,
  least: number,
  budget: number | undefined,
  key: Key,
): Size {
  const countEpsilon = budget === undefined ? WITHOUT_BUDGET : budget * SHARE_OF_BUDGET;
  // Upwards, past the rounding of the quotient and of the decimal that the sampler takes it for.
  const scale = (1 + 4 * Number.EPSILON) / countEpsilon;
  const noisy = sampler('laplace', scale, new RandomStream(purposeKey(key, 'count')))(records);
  const datasetSize = Math.min(MAX_RECORDS, Math.max(least, noisy));
  return { datasetSize, from: 'noisy', countEpsilon };
}

/**
 * `error` with no figure but those of `known`. A refused run pays for nothing, so it must not show
 * its count, nor the steps, the rate or the ε that follow from it.
 */
export function withoutCount(error: unknown, known: readonly unknown[]): unknown {
  if (!(error instanceof HushgradError)) return error;
  const figure = /(?<![\w./])\d+(\.\d+)?(e[+-]?\d+)?\b/g;
  const text = error.message.replace(figure, (found) => (known.includes(+found) ? found : '…'));
  const Kind = error.constructor as new (message: string) => HushgradError;
  return new Kind(
    `${text} No datasetSize was declared, so the run was planned for a noisy count, and figures ` +
      'that may follow from it are left out. Declare a round datasetSize to see them.',
  );
}
