import type * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import type { TrainableModel } from './model';

/** What a run in progress changes, and what it only reads. */
const running = new Set<{ changes: Set<object>; reads: Set<object> }>();

/**
 * Keeps other runs off the model and the optimizer until the returned function is called. Runs that
 * took turns on them would each report their own ε, for weights that cost both. Frozen weights may
 * be shared.
 */
export function claim({ variables, frozen }: TrainableModel, optimizer: tf.Optimizer): () => void {
  const own = { changes: new Set([...variables, optimizer]), reads: new Set(frozen) };
  for (const { changes, reads } of running) {
    const clash =
      [...own.changes].find((part) => changes.has(part) || reads.has(part)) ??
      frozen.find((variable) => changes.has(variable));
    if (!clash) continue;
    throw new ConfigurationError(
      `Another call to train is using ${clash === optimizer ? 'this optimizer' : "this model's weights"}. ` +
        'Await it first, or give each run a model and an optimizer of its own.',
    );
  }
  running.add(own);
  return () => running.delete(own);
}
