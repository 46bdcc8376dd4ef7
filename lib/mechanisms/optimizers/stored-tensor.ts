import { types } from 'node:util';
import * as tf from '@tensorflow/tfjs';

export type StoredTensor = { readonly shape: number[]; readonly values: Float32Array };

/** A copy: a CPU backend hands out its own memory. */
export function storeTensor(tensor: tf.Tensor): StoredTensor {
  return { shape: [...tensor.shape], values: new Float32Array(tensor.dataSync()) };
}

export function isStoredTensor(value: unknown): value is StoredTensor {
  const { shape, values } = (value ?? {}) as Partial<StoredTensor>;
  return (
    Array.isArray(shape) &&
    shape.every((length) => Number.isInteger(length) && length >= 0) &&
    types.isFloat32Array(values) &&
    values.length === tf.util.sizeFromShape(shape)
  );
}

export function loadTensor({ shape, values }: StoredTensor): tf.Tensor {
  return tf.tensor(new Float32Array(values), shape, 'float32');
}
