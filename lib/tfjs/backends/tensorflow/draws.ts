/** Draws from TensorFlow's stateless operations. Their generator, Philox, is not cryptographic. */
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../../base/errors';
import type { Shape } from '../../../compiler/graph/node';
import { indexKey } from '../../../base/random';
import type { Key } from '../../../base/random';
import type { Draws } from '../device-backend';
import { keyWords } from '../key-words';
import { activeTensorflowBackend } from './backend';

/** A power of two, so that TensorFlow's remainder is exactly uniform. */
const TOSS_RANGE = 2 ** 30;

export function tensorflowDraws(): Draws {
  const backend = activeTensorflowBackend();
  if (!backend) {
    throw new ConfigurationError(
      `unsafeDeviceDraws is for the tensorflow backend, but the backend is ${tf.getBackend()}. Leave it out: the cuda backend draws on the GPU with the secure generator.`,
    );
  }
  const { TF_ATTR_TYPE: type, TF_FLOAT, TF_INT32 } = backend.binding;

  const draw = (
    name: string,
    dtype: number,
    key: Key,
    shape: Shape,
    ...range: number[]
  ): tf.Tensor =>
    tf.tidy(() => {
      // From a child, so that recovering the seed tells nothing of the key's own stream.
      const seed = new Int32Array(keyWords(indexKey(key, 0)).buffer, 0, 2);
      return backend.executeSingleOutput(
        name,
        [
          { name: 'dtype', type, value: dtype },
          { name: 'T', type, value: TF_INT32 },
          { name: 'Tseed', type, value: TF_INT32 },
        ],
        [
          tf.tensor1d([...shape], 'int32'),
          tf.tensor1d(seed.slice(), 'int32'),
          ...range.map((end) => tf.scalar(end, 'int32')),
        ],
      );
    });

  return {
    gaussian: (key, shape, scale) =>
      tf.tidy(() => tf.mul(draw('StatelessRandomNormal', TF_FLOAT, key, shape), scale)),
    uniform: (key, shape) => draw('StatelessRandomUniform', TF_FLOAT, key, shape),
    subset(key, size, rate) {
      // Rounded down: a record never joins more often than the accountant assumes.
      const threshold = Math.floor(rate * TOSS_RANGE);
      const joins = tf.tidy(() => {
        const tosses = draw('StatelessRandomUniformInt', TF_INT32, key, [size], 0, TOSS_RANGE);
        return tf.less(tosses, tf.scalar(threshold, 'int32')).dataSync();
      });
      const members: number[] = [];
      for (let at = joins.indexOf(1); at >= 0; at = joins.indexOf(1, at + 1)) members.push(at);
      return new Int32Array(members);
    },
  };
}
