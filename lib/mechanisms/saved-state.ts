import { isDeepStrictEqual } from 'node:util';
import { ConfigurationError, describe, FormatError } from '../base/errors';
import { type ExportedKey, importKey, type Key } from '../base/random';

interface SavedState {
  readonly version: 1;
  readonly settings: object;
  readonly key: ExportedKey;
  readonly position: number;
}

/** Checks what the state of every noise and sampler holds, for a run of `steps`, and returns its key. */
export function openState(
  owner: 'noise' | 'sampler',
  state: SavedState,
  settings: object,
  steps: number,
): Key {
  if (state?.version !== 1) {
    throw new FormatError(`A ${owner} state has version 1, got ${describe(state?.version)}.`);
  }
  if (!isDeepStrictEqual({ ...state.settings }, { ...settings })) {
    throw new ConfigurationError(
      `The state is of the ${owner} ${describe(state.settings)}, but this one is ${describe(settings)}. Resume with the same settings.`,
    );
  }
  const { position } = state;
  if (!Number.isSafeInteger(position) || position < 0 || position > steps) {
    throw new FormatError(`The ${owner} state is damaged: its position is ${describe(position)}.`);
  }
  return importKey(state.key);
}
