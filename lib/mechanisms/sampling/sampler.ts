import { BudgetExceededError, checkInteger, ConfigurationError } from '../../base/errors';
import { exportKey, type ExportedKey, type Key, keyOrSecret, purposeKey } from '../../base/random';
import { openState } from '../saved-state';

/** The batches of one run, as record indices. They are secret: amplification depends on that. */
export interface Sampler extends Iterable<Int32Array> {
  /** The number of batches in the run. */
  readonly steps: number;
  /** The step whose batch comes next. A loop that was left early goes on from here. */
  readonly position: number;
  /** Moves to `step`, to resume a run that had the same key. */
  seek(step: number): void;
  /** The key and the position, as plain JSON. It is as sensitive as the data. */
  state(): SamplerState;
  /** Goes on from the `state()` of a sampler with the same settings. */
  restore(state: SamplerState): void;
}

/** A sampler's key and position, for a checkpoint. It is as sensitive as the data. */
export type SamplerState = {
  readonly version: 1;
  readonly settings: Settings;
  readonly key: ExportedKey;
  readonly position: number;
  /** The sequential sampler's: how many batches the records were dealt to. */
  readonly epoch?: number;
};

/** Everything but the key that the batches depend on. */
type Settings = {
  readonly kind: string;
  readonly steps: number;
  readonly [name: string]: string | number;
};

/** The batch of each step. Whatever it caches, the result depends on the step alone. */
export type BatchAt = (step: number) => Int32Array;

/** Indices are 32-bit, as TensorFlow.js's are. */
export const MAX_INDEX = 2 ** 31 - 1;

export function checkDatasetSize(datasetSize: unknown): number {
  return checkInteger('datasetSize', datasetSize, { min: 0, max: MAX_INDEX });
}

/** Adds the position, and the rules for moving it, to a distribution over batches. */
export class KeyedSampler implements Sampler {
  readonly #settings: Settings;
  readonly #start: (key: Key) => BatchAt;
  #key: Key;
  #keyWasGiven: boolean;
  #batchAt?: BatchAt;
  #position = 0;
  #spent = false;

  constructor(settings: Settings, key: Key | undefined, start: (key: Key) => BatchAt) {
    this.#settings = settings;
    this.#start = start;
    this.#key = keyOrSecret(key);
    this.#keyWasGiven = key !== undefined;
  }

  get steps(): number {
    return this.#settings.steps;
  }

  get position(): number {
    return this.#position;
  }

  seek(step: number): void {
    checkInteger('The step to seek', step, { min: 0, max: this.steps });
    // A fresh key would deal the records into new groups, and so break their separation.
    if (!this.#keyWasGiven && step !== this.#position) {
      throw new ConfigurationError(
        'This sampler drew its own key, so seek() cannot resume an earlier run. Pass the key of that run, or use state() and restore().',
      );
    }
    this.#position = step;
    this.#spent = false;
  }

  state(): SamplerState {
    const settings = { ...this.#settings };
    return { version: 1, settings, key: exportKey(this.#key), position: this.#position };
  }

  restore(state: SamplerState): void {
    this.#key = openState('sampler', state, this.#settings, this.steps);
    this.#keyWasGiven = true;
    this.#batchAt = undefined;
    this.seek(state.position);
  }

  *[Symbol.iterator](): Iterator<Int32Array> {
    if (this.#spent) {
      throw new BudgetExceededError(
        `This sampler has given all of its ${this.steps} batches. One sampler spans the whole run: set steps to the total over all epochs, and loop over it once.`,
      );
    }
    while (this.#position < this.steps) {
      this.#batchAt ??= this.#start(purposeKey(this.#key, `sampler ${this.#settings.kind}`));
      const batch = this.#batchAt(this.#position);
      this.#spent = ++this.#position === this.steps;
      yield batch;
    }
  }
}

/** Random access to a chain whose steps must be drawn in order, by starting it again if need be. */
export function replayed(start: () => BatchAt): BatchAt {
  let advance: BatchAt;
  let next = Infinity;
  return (step) => {
    if (step < next) [advance, next] = [start(), 0];
    while (next < step) advance(next++);
    return advance(next++);
  };
}
