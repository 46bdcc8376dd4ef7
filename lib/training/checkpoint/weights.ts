import * as tf from '@tensorflow/tfjs';
import type { TrainableModel } from '../models/model';

/** Variables are kept by position, as their names are not stable. */
export type StoredWeights = (Float32Array | Int32Array)[];

const weightsOf = ({ variables, frozen }: TrainableModel): tf.Variable[] => [
  ...variables,
  ...frozen,
];

export function storeWeights(model: TrainableModel): StoredWeights {
  return weightsOf(model).map(
    (weight) => new (weight.dtype === 'float32' ? Float32Array : Int32Array)(weight.dataSync()),
  );
}

export function restoreWeights(model: TrainableModel, stored: StoredWeights): void {
  tf.tidy(() =>
    weightsOf(model).forEach((weight, position) =>
      weight.assign(tf.tensor(stored[position], weight.shape, weight.dtype)),
    ),
  );
}
