// Every kind of process, as it is stored. A kind's meaning never changes, because stored JSON names it.
import type { Recipe, ResolvedStrategy } from '../strategies';

/** A process as plain, immutable data. */
export type ProcessData = BasicData | DpsgdData | DpftrlData;

/** `count` runs of a process that is not itself a composition. */
export interface Term {
  readonly process: ProcessData;
  readonly count: number;
}

export type BasicData =
  | { readonly kind: 'identity' }
  | { readonly kind: 'nonprivate' }
  | { readonly kind: 'epsDelta'; readonly epsilon: number; readonly delta: number }
  | { readonly kind: 'laplace'; readonly noiseMultiplier: number }
  | { readonly kind: 'discreteLaplace'; readonly scale: number; readonly sensitivity: number }
  | { readonly kind: 'discreteGaussian'; readonly sigma: number; readonly sensitivity: number }
  /**
   * A release of pure `epsilon` from which the other processes' parameters follow. It raises each
   * of their losses by that much: composing with its own distribution would need them fixed.
   */
  | { readonly kind: 'raisedLoss'; readonly epsilon: number }
  | { readonly kind: 'composition'; readonly terms: readonly Term[] };

export interface GaussianData {
  readonly kind: 'gaussian';
  readonly noiseMultiplier: number;
}

interface AdaclipData {
  readonly kind: 'adaclip';
  readonly inner: GaussianData | { readonly kind: 'nonprivate' };
  readonly fractionNoiseStd: number;
  readonly expectedBatchSize: number;
  readonly groups: number;
}

/** What a sampler can amplify: one Gaussian release, with σ = 0 for a non-private one. */
export type Release = AdaclipData['inner'] | AdaclipData;

export interface Sampled {
  readonly inner: Release;
  readonly sampleRate: number;
}

export type DpsgdData =
  | GaussianData
  | AdaclipData
  | (Sampled & {
      readonly kind: 'poisson';
      readonly truncatedBatchSize?: number;
      readonly datasetSize?: number;
    })
  | (Sampled & { readonly kind: 'parallelPoisson'; readonly workers: number })
  | (Sampled & { readonly kind: 'groupPoisson'; readonly groupSize: number })
  | {
      readonly kind: 'kOutOfT';
      readonly inner: Release;
      readonly k: number;
      readonly t: number;
      readonly allocation: 'block' | 'total';
    };

export interface Noise {
  readonly noiseMultiplier: number;
  readonly strategy: ResolvedStrategy;
}

export type DpftrlData =
  | { readonly kind: 'mfRecipe'; readonly noiseMultiplier: number; readonly recipe: Recipe }
  | (Noise & {
      readonly kind: 'mfGaussian';
      readonly minSep: number;
      readonly maxParticipations: number;
    })
  | (Noise & { readonly kind: 'cyclicPoisson'; readonly sampleRate: number })
  | (Noise & { readonly kind: 'ballsInBins'; readonly bins: number })
  | (Noise & { readonly kind: 'bMinSep'; readonly participationRate: number });
