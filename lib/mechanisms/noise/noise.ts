import type { Clipped } from '../clipping/clipped';
import { ConfigurationError } from '../../base/errors';
import type { ExportedKey } from '../../base/random';
import type { Sink } from '../finishing';
import type { Blocks } from './blocks';
import type { Layout } from './layout';
import type { Noised } from './noised';

/** The noise of one run. */
export interface Noise {
  /** The number of releases so far. */
  readonly position: number;
  /** Releases one step. It leaves `clipped` as it is, for the caller to dispose. */
  add(clipped: Clipped): Noised;
  /** A copy of all that later noise depends on, key included. It is as sensitive as the data. */
  state(): NoiseState;
  /** Goes on, to the bit, from the `state()` of noise with the same settings. */
  restore(state: NoiseState): void;
  /** Frees any buffers that are kept between steps. Call it when the run ends. */
  dispose(): void;
}

/** Makes what takes a release. `stddevs` is the deviation of the noise in each of the sum's blocks. */
export type SinkFor<S extends Sink> = (sum: Blocks, stddevs: readonly number[]) => S;

/** Noise as `train` uses it. */
export interface FeedingNoise extends Noise {
  /** Releases one step as `add` does, but into a sink, within one program. */
  feed<S extends Sink>(clipped: Clipped, sinkFor: SinkFor<S>): S;
}

export type NoiseSettings = { readonly [name: string]: string | number };

/** A tree of JSON values and typed arrays. */
export type NoiseState = {
  readonly version: 1;
  readonly settings: NoiseSettings;
  readonly key: ExportedKey;
  readonly position: number;
  /** Correlated noise only, once it has taken a step. */
  readonly layout?: Layout;
  /** Correlated noise only: the buffers of each stream. */
  readonly buffers?: Float32Array[][];
};

export function refuseDisposed(): never {
  throw new ConfigurationError('This noise has been disposed, and cannot be used again.');
}
