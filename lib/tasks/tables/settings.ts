import { cosine, adam } from '../../mechanisms/optimizers';
import type { TrainOptions } from '../../training';
import { auditAt } from '../job';

export interface LengthFlags {
  model: 'mlp' | 'linear';
  batchSize?: number;
  epochs?: number;
  learningRate?: number;
  audit?: boolean;
}

const EPOCHS = 30;
const MOST_STEPS = 2000;
const LEAST_BATCH = 64;
const LEARNING_RATE = { mlp: 0.02, linear: 0.1 };

/** The size that stands in for a noisy count until that is known, and that the count is raised to. */
export function leastSize({ batchSize }: LengthFlags): number {
  return batchSize ?? LEAST_BATCH;
}

/** The defaults depend on the public size alone, so that choosing them spends nothing. */
export function scheduleOf(
  flags: LengthFlags,
  size: number,
): Pick<TrainOptions, 'batchSize' | 'epochs' | 'optimizer' | 'audit'> {
  const audit = auditAt(flags, size);
  const batchSize =
    flags.batchSize ?? Math.min(size, 4096, Math.max(LEAST_BATCH, Math.round(size / 20)));
  const epochs = flags.epochs ?? Math.min(EPOCHS, Math.ceil((MOST_STEPS * batchSize) / size));
  const steps = Math.max(1, Math.round((epochs * size) / batchSize));
  const from = flags.learningRate ?? LEARNING_RATE[flags.model];
  const learningRate = cosine({ from, to: from / 20, steps });
  return { batchSize, epochs, audit, optimizer: adam({ learningRate }) };
}
