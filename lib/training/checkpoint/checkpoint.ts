import { createHmac } from 'node:crypto';
import { ConfigurationError } from '../../errors';
import { type ExportedKey, type Key, exportKey } from '../../random';
import { bufferCount } from '../../strategies';
import type { LearnerState } from '../learner';
import { type Choice, matrixOf } from '../plan/choice';
import type { Request } from '../plan/request';
import type { ValidationResult } from '../validation';
import { MAX_FILE_BYTES, readCheckpointFile } from './file';
import { type RunSettings, differences } from './settings';

/** What stays the same throughout a run. */
export interface RunIdentity {
  readonly settings: RunSettings;
  /** A digest of the training data. */
  readonly data: string;
  readonly key: ExportedKey;
  /** The price, whose process holds the strategy's coefficients. Resuming does not recompute it. */
  readonly choice: Choice;
}

export interface Checkpoint extends RunIdentity {
  /** The steps that have been taken, and so spent. */
  readonly step: number;
  readonly state: LearnerState;
  readonly validation: ValidationResult[];
}

/** The weights, the slots of the largest optimizer, and their average. */
const COPIES_OF_WEIGHTS = 5;

function refuse(path: string, reason: string): never {
  throw new ConfigurationError(
    `The checkpoint ${path} belongs to another run: ${reason}. Going on would use its noise for ` +
      'other gradients, which voids the guarantee. Resume it as it was, or choose another path.',
  );
}

/** The checkpoint at `path`, if there is one. It must be of a run with these settings. */
export async function openCheckpoint(
  path: string,
  settings: RunSettings,
  key: Key | undefined,
): Promise<Checkpoint | undefined> {
  const checkpoint = (await readCheckpointFile(path)) as Checkpoint | undefined;
  if (!checkpoint) return undefined;
  const changed = differences(checkpoint.settings, settings);
  if (key && exportKey(key).hex !== checkpoint.key.hex) changed.push('key differs');
  return changed.length > 0 ? refuse(path, changed.join('; ')) : checkpoint;
}

/** Names the run in a ledger. It is keyed, so it tells nothing of the data or of the key. */
export function bindingOf({ key, settings, data }: RunIdentity): string {
  const run = JSON.stringify(['ledger binding', settings, data]);
  return createHmac('sha256', key.hex).update(run).digest('hex');
}

export function checkSameData(path: string, checkpoint: Checkpoint, data: string): void {
  if (checkpoint.data !== data) refuse(path, 'the data differs');
}

/** Optimizer slots and noise buffers appear only once steps are taken, so the size is foreseen. */
export function checkCheckpointSize(request: Request, choice: Choice): void {
  const streams = request.privacy.secondMoments ? 2 : 1;
  const buffers = choice.strategy ? streams * bufferCount(matrixOf(choice)) : 0;
  const bytes = 4 * request.parameterCount! * (COPIES_OF_WEIGHTS + buffers);
  if (bytes > MAX_FILE_BYTES) {
    throw new ConfigurationError(
      `A checkpoint holds up to 2 GiB, and this run's may need ${bytes} bytes. ` +
        'Use a strategy with fewer buffers, or train without a checkpoint.',
    );
  }
}
