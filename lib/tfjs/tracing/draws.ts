import type * as tf from '@tensorflow/tfjs';
import { secureDraws } from '../backends';
import { indexKey } from '../../base/random';
import type { Key } from '../../base/random';
import { activeRecorder } from './trace';
import type { Trace } from './trace';

/** Fresh values for each of a trace's random inputs, for `count` examples. */
export function drawFor({ draws }: Trace, count: number, key: Key): tf.Tensor[] {
  return [...draws].map(([node, distribution], i) => {
    const shape = [count, ...node.shape];
    return (
      activeRecorder()?.draw(distribution, shape) ??
      (distribution === 'uniform'
        ? secureDraws().uniform(indexKey(key, i), shape)
        : secureDraws().gaussian(indexKey(key, i), shape, 1))
    );
  });
}
