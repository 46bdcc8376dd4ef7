import * as tf from '@tensorflow/tfjs';
import {
  ConfigurationError,
  UnsupportedModelError,
  checkFunction,
  checkOptions,
} from '../base/errors';
import { indicesInRange } from '../compiler/graph/indexing';
import { inOrder } from '../compiler/graph/traversal';
import { indexKey, keyOrSecret, purposeKey } from '../base/random';
import type { Key } from '../base/random';
import { batch } from '../compiler/passes/batch';
import { checkBatch } from './batch-arguments';
import { drawFor } from './tracing/draws';
import { ChunkedFunction } from './interpreter/chunked-function';
import { activeRecorder, trace } from './tracing/trace';

export interface VmapOptions {
  /** For dropout and noise layers. By default a fresh secret key. */
  key?: Key;
}

type Results = tf.Tensor | tf.Tensor[] | tf.NamedTensorMap;
/** `T` with one more axis on each tensor. */
type Stacked<T> = T extends tf.Tensor ? tf.Tensor : { [K in keyof T]: tf.Tensor };

function flatten(results: Results): tf.Tensor[] {
  const tensors: unknown[] =
    results instanceof tf.Tensor ? [results] : Object.values(results ?? {});
  if (tensors.length > 0 && tensors.every((tensor) => tensor instanceof tf.Tensor)) return tensors;
  throw new UnsupportedModelError(
    'The function given to vmap must return a tensor, or an array or object of tensors.',
  );
}

function unflatten(like: Results, tensors: tf.Tensor[]): Results {
  if (like instanceof tf.Tensor) return tensors[0];
  return Array.isArray(like)
    ? tensors
    : Object.fromEntries(Object.keys(like).map((name, i) => [name, tensors[i]]));
}

/**
 * Maps `fn` over the first axis of its arguments, in batched operations instead of a loop. `fn` sees
 * one entry of each, without that axis, and its results are stacked along a new first axis.
 */
export function vmap<Args extends tf.Tensor[], T extends Results>(
  fn: (...example: Args) => T,
  options: VmapOptions = {},
): (...batch: { [K in keyof Args]: tf.Tensor }) => Stacked<T> {
  checkFunction('The argument of vmap', fn);
  checkOptions('vmap', options, ['key']);
  const key = purposeKey(keyOrSecret(options.key), 'vmap');
  let calls = 0;

  return (...args) => {
    const count = checkBatch('a vmapped function', args);
    let like: Results = [];
    // Traced at every call, so that it sees the tensors that its closure holds now.
    const traced = trace(
      (example) => flatten((like = fn(...(example as Args)))),
      args.map(({ shape, dtype }) => ({ shape: shape.slice(1), dtype })),
    );
    const { outputs, captured, draws } = traced;
    // An enclosing trace has only placeholders to check.
    const inRange = activeRecorder() ? undefined : indicesInRange(inOrder(outputs));
    const mapped = new ChunkedFunction((size) => {
      const batched = batch(
        inRange ? [...outputs, inRange] : outputs,
        [...traced.arguments, ...draws.keys()],
        size,
      );
      return {
        shared: [...captured.keys()],
        sliced: batched.inputs,
        stacked: batched.outputs,
        summed: [],
      };
    }, 'throw');

    const stacked = tf.tidy(() => {
      if (count === 0) return outputs.map(({ shape, dtype }) => tf.zeros([0, ...shape], dtype));
      const results = mapped.run(
        [...captured.values()],
        [...args, ...drawFor(traced, count, indexKey(key, calls++))],
        count,
      );
      const failed = inRange ? (results.pop() as tf.Tensor).dataSync().indexOf(0) : -1;
      if (failed >= 0)
        throw new ConfigurationError(
          `Entry ${failed} of the batch makes tf.gather use an index out of range.`,
        );
      return results;
    });
    return unflatten(like, stacked) as Stacked<T>;
  };
}
