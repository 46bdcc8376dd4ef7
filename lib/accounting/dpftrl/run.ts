import type { ResolvedStrategy } from '../../strategies';

/** How one record's steps are chosen. Records are independent of each other. */
export type Sampling =
  /** Any schedule, even a public one, that keeps to these bounds: the sequential sampler's. */
  | { readonly scheme: 'fixed'; readonly minSep: number; readonly maxParticipations: number }
  /** One uniform group g of `groups`, kept; joins steps t ≡ g (mod groups) at `sampleRate`. */
  | { readonly scheme: 'cyclicPoisson'; readonly groups: number; readonly sampleRate: number }
  /** One uniform bin i of `bins`, kept; joins every step t ≡ i (mod bins). */
  | { readonly scheme: 'ballsInBins'; readonly bins: number }
  /**
   * Joins with `joinProbability` (p) when free, then sits out `minSep` − 1 steps. At the start it
   * waits 0, 1, …, minSep − 1 steps with odds 1 : p : … : p. `participationRate` is the mean, p₀.
   */
  | {
      readonly scheme: 'bMinSep';
      readonly minSep: number;
      readonly participationRate: number;
      readonly joinProbability: number;
    };

/** All that a run's noise and sampler must do for its process to describe it. */
export interface MatrixRun {
  /** Step t adds noiseMultiplier · sensitivity · (C⁻¹z)_t. It does not include the norm of C. */
  readonly noiseMultiplier: number;
  readonly steps: number;
  readonly strategy: ResolvedStrategy;
  readonly sampling: Sampling;
}

/**
 * The run that a whole-run `dpftrl` process prices. Anything else is a ConfigurationError that
 * names `owner`, the function that was given it.
 */
export declare function runOf(owner: string, process: unknown): MatrixRun;
