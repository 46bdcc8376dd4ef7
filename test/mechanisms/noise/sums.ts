import * as tf from '@tensorflow/tfjs';
import type { BoundedSum, Clipped } from '../../../lib/mechanisms/clipping/clipped';

/** A sum of zeros, with one variable a group. Each is given as [size, sensitivity]. */
export function zeroSum(
  variables: Record<string, [number, number]>,
): BoundedSum & { adaptive: false } {
  const entries = Object.entries(variables);
  return {
    grads: Object.fromEntries(entries.map(([name, [size]]) => [name, tf.zeros([size])])),
    sensitivity: Math.hypot(...entries.map(([, [, sensitivity]]) => sensitivity)),
    groups: entries.map(([name, [, sensitivity]]) => ({ names: [name], sensitivity })),
    adaptive: false,
  };
}

export function oneGroup(grads: tf.NamedTensorMap, sensitivity: number): Clipped {
  return {
    grads,
    sensitivity,
    groups: [{ names: Object.keys(grads), sensitivity }],
    adaptive: false,
  };
}

export function valuesOf({ grads }: { grads: tf.NamedTensorMap }): number[] {
  return Object.values(grads).flatMap((tensor) => [...tensor.dataSync()]);
}
