// A large frozen weight is stored as its digest, and the program must bring it again. Small ones are
// stored whole, so that a program may draw them afresh, as a layer's initialiser does.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { frozenDigest } from '../models/frozen-digest';
import { isShaped } from '../models/lineage';
import type { TrainableModel } from '../models/model';
import type { Ranks } from '../ranks/ranks';

/**
 * The values of each variable, or their digest. The trained come before the frozen, and all are kept
 * by position, as their names are not stable.
 */
export type StoredWeights = (Float32Array | Int32Array | string)[];

/** For each frozen weight that is not stored whole. */
export type Digests = ReadonlyMap<tf.Variable, string>;

/** This many frozen values may be stored whole, or as many as are trained if that is more. */
const FEW_VALUES = 250_000;

const weightsOf = ({ variables, frozen }: TrainableModel): tf.Variable[] => [
  ...variables,
  ...frozen,
];

/**
 * The frozen weights that a digest stands for. A run keeps to what its checkpoint has: one that was
 * restored from there may be nowhere else.
 */
export function hashedWeights(model: TrainableModel, stored?: StoredWeights): tf.Variable[] {
  if (stored) return weightsOf(model).filter((_, position) => typeof stored[position] === 'string');
  const trained = model.variables.reduce((sum, { size }) => sum + size, 0);
  let room = Math.max(FEW_VALUES, trained);
  // What a private run has shaped may be nowhere else, and cannot be made again for free.
  const smallestFirst = model.frozen
    .filter((weight) => !isShaped(weight))
    .sort((a, b) => a.size - b.size);
  return smallestFirst.filter(({ size }) => (room -= size) < 0);
}

/** The digests that a run starts with. They are rank 0's, since every rank is given its weights. */
export async function digestsAtStart(
  model: TrainableModel,
  stored: StoredWeights | undefined,
  ranks: Pick<Ranks, 'decide'>,
  signal?: AbortSignal,
): Promise<Digests> {
  const weights = hashedWeights(model, stored);
  const own: string[] = [];
  for (const weight of weights) own.push(await frozenDigest(model, weight, signal));
  const digests = await ranks.decide(() => own);
  return new Map(weights.map((weight, i) => [weight, digests[i]]));
}

export function checkSameFrozen(
  path: string,
  model: TrainableModel,
  stored: StoredWeights,
  digests: Digests,
): void {
  const changed = weightsOf(model).filter(
    (weight, position) => digests.has(weight) && digests.get(weight) !== stored[position],
  );
  if (changed.length === 0) return;
  const [{ name, shape }, others] = [changed[0], changed.length - 1];
  throw new ConfigurationError(
    `The checkpoint ${path} belongs to a run with other frozen weights: ${name} of shape ` +
      `[${shape.join(', ')}] differs${others > 0 ? `, and ${others} more` : ''}. It holds only a ` +
      'hash of large frozen weights, so load those that the run began with. If your program draws ' +
      'them at random, seed or save them. Starting again is a second run, which spends the budget again.',
  );
}

/** Less any weight that has changed since the start, as by `onStep`: no program could bring that. */
export async function stillTrue(model: TrainableModel, digests: Digests): Promise<Digests> {
  const kept = new Map(digests);
  for (const [weight, digest] of digests) {
    if ((await frozenDigest(model, weight)) !== digest) kept.delete(weight);
  }
  return kept;
}

export function storeWeights(model: TrainableModel, digests: Digests): StoredWeights {
  return weightsOf(model).map(
    (weight) =>
      digests.get(weight) ??
      new (weight.dtype === 'float32' ? Float32Array : Int32Array)(weight.dataSync()),
  );
}

export function restoreWeights(model: TrainableModel, stored: StoredWeights): void {
  tf.tidy(() =>
    weightsOf(model).forEach((weight, position) => {
      const values = stored[position];
      if (typeof values !== 'string') weight.assign(tf.tensor(values, weight.shape, weight.dtype));
    }),
  );
}

/** Runs `work` on those stored frozen weights that fit the model, and then puts its own back. */
export async function withStoredFrozen<T>(
  model: TrainableModel,
  stored: StoredWeights | undefined,
  work: () => Promise<T>,
): Promise<T> {
  const own = new Map<tf.Variable, tf.Tensor>();
  try {
    model.frozen.forEach((weight, i) => {
      const values = stored?.[model.variables.length + i];
      if (typeof values !== 'object' || values.length !== weight.size) return;
      own.set(weight, weight.clone());
      tf.tidy(() => weight.assign(tf.tensor(values, weight.shape, weight.dtype)));
    });
    return await work();
  } finally {
    for (const [weight, values] of own) {
      weight.assign(values);
      values.dispose();
    }
  }
}
