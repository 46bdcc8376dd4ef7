import { ConfigurationError, checkInteger, checkOptions, describe } from '../../base/errors';
import { type Key, RandomStream, keyOrSecret, purposeKey } from '../../base/random';
import { uniformSubset } from '../sampling/subsets';
import { checkIndices, placeOf, sortDistinct } from './indices';

export interface CoinFlipOptions {
  /** The number of records, canaries included. */
  datasetSize: number;
  /** How many records get a coin. */
  canaries: number;
  /** The indices that canaries are chosen from. The default is the whole dataset. */
  candidates?: ArrayLike<number>;
  /** Chooses the canaries and flips the coins. The default is a fresh secret key. */
  key?: Key;
}

/** How each canary's coin fell, by dataset index. */
export interface Coins {
  /** The canaries that are trained on. */
  readonly inIndices: ArrayLike<number>;
  /** The canaries that are held out. */
  readonly outIndices: ArrayLike<number>;
}

/** Every list is in ascending order, which does not depend on the coins. */
export interface CoinFlip extends Coins {
  /** Every record that got a coin. */
  readonly canaryIndices: Int32Array;
  /** The canaries that are trained on. */
  readonly inIndices: Int32Array;
  /** The canaries that are held out. */
  readonly outIndices: Int32Array;
  /** Every record but the "out" canaries. */
  readonly trainIndices: Int32Array;
  /** The size to plan with. `trainIndices.length` would let the coins set the rate and divisor. */
  readonly expectedTrainSize: number;
}

/** The flip holds several lists as long as the dataset. */
const MAX_DATASET_SIZE = 2 ** 28;

/** Chooses canaries, and flips an independent fair coin for each: the halves need not be equal. */
export function coinFlip(options: CoinFlipOptions): CoinFlip {
  checkOptions('coinFlip', options, ['datasetSize', 'canaries', 'candidates', 'key']);
  const size = checkInteger('datasetSize', options.datasetSize, { min: 1, max: MAX_DATASET_SIZE });
  const candidates =
    options.candidates === undefined
      ? undefined
      : sortDistinct('candidates', checkIndices('candidates', options.candidates, size));
  const count = checkInteger(
    'canaries',
    options.canaries,
    { min: 1, max: candidates?.length ?? size },
    `Each is a different one of the ${candidates ? 'candidates' : 'records'}.`,
  );
  const key = keyOrSecret(options.key);
  const stream = (purpose: string): RandomStream => new RandomStream(purposeKey(key, purpose));

  const pool = candidates ?? new Int32Array(size).map((_, index) => index);
  const canaryIndices = uniformSubset(stream('canaries'), pool, count);
  const coins = stream('coins');
  const isOut = new Uint8Array(size);
  for (const index of canaryIndices) isOut[index] = coins.word() & 1;

  const outIndices = canaryIndices.filter((index) => isOut[index]);
  const trainIndices = new Int32Array(size - outIndices.length);
  for (let index = 0, filled = 0; index < size; index++) {
    if (!isOut[index]) trainIndices[filled++] = index;
  }
  return Object.freeze({
    canaryIndices,
    inIndices: canaryIndices.filter((index) => !isOut[index]),
    outIndices,
    trainIndices,
    expectedTrainSize: expectedTrainSize(size, count),
  });
}

export function expectedTrainSize(datasetSize: number, canaries: number): number {
  return datasetSize - Math.floor(canaries / 2);
}

/** The canaries in ascending order, and 1 for each that is "in". */
export function readCoins(flip: Coins): { indices: Int32Array; isIn: Uint8Array } {
  if (flip?.inIndices === undefined || flip.outIndices === undefined) {
    throw new ConfigurationError(
      `flip must be the result of coinFlip(), or { inIndices, outIndices }, got ${describe(flip)}.`,
    );
  }
  const ins = checkIndices('flip.inIndices', flip.inIndices);
  const outs = checkIndices('flip.outIndices', flip.outIndices);
  if (ins.length === 0 || outs.length === 0) {
    throw new ConfigurationError(
      `An audit needs canaries on both sides, but ${ins.length} are in and ${outs.length} out. Use more canaries.`,
    );
  }
  const both = new Int32Array(ins.length + outs.length);
  both.set(ins);
  both.set(outs, ins.length);
  const indices = sortDistinct('the flip', both);
  const isIn = new Uint8Array(indices.length);
  for (const index of ins) isIn[placeOf(indices, index)] = 1;
  return { indices, isIn };
}
