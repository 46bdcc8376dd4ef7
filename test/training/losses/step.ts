import * as tf from '@tensorflow/tfjs';
import { train } from '../../../lib/training';
import { settings } from '../problem';

export const variablesOf = (model) =>
  model.variables ?? model.trainableWeights.map((weight) => weight.read());

/** One noiseless, unclipped step on all the rows, at a rate of 1. */
export const exactly = (rows: number, changes = {}) =>
  settings({
    loss: 'meanSquaredError',
    optimizer: tf.train.sgd(1),
    batchSize: rows,
    steps: 1,
    privacy: { noiseMultiplier: 0, clipNorm: 1e4 },
    ...changes,
  });

/** The mean gradient of that step, over all the variables in turn. */
export async function gradientOf(model, data, changes = {}, rows = 1): Promise<number[]> {
  const read = () => variablesOf(model).flatMap((variable) => [...variable.dataSync()]);
  const before = read();
  await train(model, data, exactly(rows, changes));
  return read().map((value, i) => before[i] - value);
}
