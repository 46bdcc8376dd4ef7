import { ConfigurationError } from '../../../base/errors';
import { bandCount, type ResolvedStrategy } from '../../strategies';
import { checkProcess } from '../process';
import type { DpftrlData } from '../process-data';
import { joinProbability } from './b-min-sep';
import { refuseRecipe } from './kinds';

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
export function runOf(owner: string, process: unknown): MatrixRun {
  const { data } = checkProcess(owner, process);
  if (data.kind === 'mfRecipe') refuseRecipe();
  if (!('strategy' in data)) {
    throw new ConfigurationError(
      `${owner} needs the process of one whole run, from dpftrl.mfGaussian, dpftrl.poisson, dpftrl.ballsInBins or dpftrl.bMinSep, got ${data.kind}.`,
    );
  }
  const { noiseMultiplier, strategy } = data;
  return { noiseMultiplier, steps: strategy.steps, strategy, sampling: samplingOf(data) };
}

function samplingOf(data: Exclude<DpftrlData, { kind: 'mfRecipe' }>): Sampling {
  switch (data.kind) {
    case 'mfGaussian':
      return { scheme: 'fixed', minSep: data.minSep, maxParticipations: data.maxParticipations };
    case 'cyclicPoisson':
      return { scheme: data.kind, groups: bandCount(data.strategy)!, sampleRate: data.sampleRate };
    case 'ballsInBins':
      return { scheme: data.kind, bins: data.bins };
    case 'bMinSep': {
      const { participationRate } = data;
      const minSep = bandCount(data.strategy)!;
      const join = joinProbability(participationRate, minSep);
      return { scheme: data.kind, minSep, participationRate, joinProbability: join };
    }
  }
}
