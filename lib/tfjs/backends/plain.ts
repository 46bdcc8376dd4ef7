/** TensorFlow.js's plain `cpu` backend, which ours extend so that its kernels run on their tensors. */
import * as tf from '@tensorflow/tfjs';
import type { Words } from '../../compiler/devices/device';

export const PLAIN = 'cpu';

export interface Stored {
  values: tf.TypedArray;
  dtype: tf.DataType;
  refCount: number;
}

/** What we use of its class, which the package does not export. */
export interface PlainBackend<Entry extends Stored> extends tf.KernelBackend {
  data: tf.DataStorage<Entry>;
  firstUse: boolean;
}

export const PlainBackend = tf.findBackendFactory(PLAIN)().constructor as new <
  Entry extends Stored = Stored,
>() => PlainBackend<Entry>;

/** The array in which a device holds such elements. */
export function wordArray(dtype: tf.DataType): Int32ArrayConstructor | Float32ArrayConstructor {
  return dtype === 'int32' ? Int32Array : Float32Array;
}

/** A tensor's values as a device takes them, with no copy where they already are so. */
export function asWords(values: tf.TypedArray, dtype: tf.DataType): Words {
  const Type = wordArray(dtype);
  return values[Symbol.toStringTag] === Type.name ? (values as Words) : new Type(values);
}
