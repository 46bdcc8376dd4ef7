import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError, checkFunction, checkOptions } from '../base/errors';
import { indexKey, keyOrSecret, purposeKey } from '../base/random';
import type { Key } from '../base/random';
import { checkBatch } from './batch-arguments';
import { isTaped } from './fused/call';
import { MappedTrace } from './mapped';
import { mapWithGradient } from './mapped-gradient';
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
    const flat = (example: tf.Tensor[]): tf.Tensor[] => flatten((like = fn(...(example as Args))));
    // Traced at every call, so that it sees the tensors that its closure holds now.
    const traced = trace(
      flat,
      args.map(({ shape, dtype }) => ({ shape: shape.slice(1), dtype })),
    );
    // An empty batch draws nothing, so it takes no key.
    const own = indexKey(key, count > 0 ? calls++ : calls);
    // A trace does best with the primitives, whose gradients factor, wherever those are right.
    const byPrimitives = count === 0 || !isTaped() || (activeRecorder() && traced.keepsGradient);
    const stacked =
      (byPrimitives ? undefined : mapWithGradient(flat, traced, args, own)) ??
      new MappedTrace(traced).run(args, own);
    return unflatten(like, stacked) as Stacked<T>;
  };
}
