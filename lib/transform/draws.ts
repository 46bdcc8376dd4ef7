import type * as tf from '@tensorflow/tfjs';
import { filledTensor } from '../backend';
import { fillGaussian, fillUniform, indexKey } from '../random';
import type { Key } from '../random';
import { activeRecorder } from './trace';
import type { Trace } from './trace';

/** Fresh values for each of a trace's random inputs, for `count` examples. */
export function drawFor({ draws }: Trace, count: number, key: Key): tf.Tensor[] {
  return [...draws].map(([node, distribution], i) => {
    const shape = [count, ...node.shape];
    const fill = distribution === 'uniform' ? fillUniform : fillGaussian;
    return (
      activeRecorder()?.draw(distribution, shape) ??
      filledTensor(shape, (values) => fill(indexKey(key, i), values))
    );
  });
}
