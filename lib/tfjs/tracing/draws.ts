import * as tf from '@tensorflow/tfjs';
import { secureDraws } from '../backends';
import { keyWords } from '../backends/key-words';
import type { Device } from '../../compiler/devices/device';
import { drawnRows } from '../../compiler/graph/draws';
import { input } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { batchedInput } from '../../compiler/passes/batch';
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

/**
 * The nodes of a trace's draws for a chunk of `count` examples, and the inputs that they need. Where
 * the device can draw, those are a key for each and the examples' numbers, and otherwise the values.
 */
export function drawNodes(
  { draws }: Trace,
  count: number,
  device: Device | undefined,
): Record<'shared' | 'sliced' | 'values', Node[]> {
  if (!device?.draws || draws.size === 0) {
    const values = [...draws.keys()].map((node) => batchedInput(node, count));
    return { shared: [], sliced: values, values };
  }
  const rows = input({ shape: [count], dtype: 'int32' });
  const keys = [...draws].map(() => input({ shape: [8], dtype: 'int32' }));
  const values = [...draws].map(([{ shape }, distribution], i) =>
    drawnRows(distribution, keys[i], rows, shape),
  );
  return { shared: keys, sliced: [rows], values };
}

/** The tensors for the inputs of `drawNodes`. Either way the draws are those of `drawFor`. */
export function drawInputs(
  trace: Trace,
  count: number,
  key: Key,
  device: Device | undefined,
): [shared: tf.Tensor[], sliced: tf.Tensor[]] {
  if (!device?.draws) return [[], drawFor(trace, count, key)];
  const keys = [...trace.draws].map((_, i) =>
    tf.tensor(new Int32Array(keyWords(indexKey(key, i)))),
  );
  return [keys, [tf.tensor(new Int32Array(count).map((_, row) => row))]];
}
