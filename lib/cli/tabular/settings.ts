import { cosine, adam } from '../../optimizers';
import type { TrainOptions } from '../../training';

export interface LengthFlags {
  model: 'mlp' | 'linear';
  batchSize?: number;
  epochs?: number;
  learningRate?: number;
}

const EPOCHS = 30;
const MOST_STEPS = 2000;
const LEARNING_RATE = { mlp: 0.02, linear: 0.1 };

/** The defaults depend on the public size alone, so that choosing them spends nothing. */
export function scheduleOf(
  flags: LengthFlags,
  size: number,
): Pick<TrainOptions, 'batchSize' | 'epochs' | 'optimizer'> {
  const batchSize = flags.batchSize ?? Math.min(size, 4096, Math.max(64, Math.round(size / 20)));
  const epochs = flags.epochs ?? Math.min(EPOCHS, Math.ceil((MOST_STEPS * batchSize) / size));
  const steps = Math.max(1, Math.round((epochs * size) / batchSize));
  const from = flags.learningRate ?? LEARNING_RATE[flags.model];
  const learningRate = cosine({ from, to: from / 20, steps });
  return { batchSize, epochs, optimizer: adam({ learningRate }) };
}
