// b-min-sep sampling with banded noise (Dong and Ganesh 2026, arXiv:2602.09338).
import { bandCount, type ResolvedStrategy, sensitivityOf, toeplitzColumn } from '../../strategies';
import { digest } from '../cache';
import type { Query } from '../kind';
import type { Settings } from '../settings';
import type { Task } from '../task';
import { addon } from './addon';
import { gaussianAnswer, plainAnswer } from './bounds';
import type { LossModel } from './sampling';

/** The chance p that a free record joins, when it takes part in a share p₀ of the steps. */
export function joinProbability(participationRate: number, minSep: number): number {
  return Math.min(1, participationRate / (1 - (minSep - 1) * participationRate));
}

/** The sensitivity for a record that joins as often as a separation of `minSep` allows. */
export function unamplifiedSensitivity(strategy: ResolvedStrategy, minSep: number): number {
  return sensitivityOf(strategy, { minSep, maxParticipations: Math.ceil(strategy.steps / minSep) });
}

export function minSepModel(strategy: ResolvedStrategy, participationRate: number): LossModel {
  const { steps } = strategy;
  const bands = toeplitzColumn(strategy).slice(0, bandCount(strategy)).map(Math.abs);
  const join = joinProbability(participationRate, bands.length);
  return {
    // The draws that calibration keeps do not depend on the rate.
    key: digest(['bMinSep', strategy]),
    dimension: steps,
    cost: steps * (1 + bands.length / 32),
    sample: (...batch) => addon().sampleBMinSep(bands, steps, join, ...batch),
  };
}

export function* bMinSepAnswer(
  strategy: ResolvedStrategy,
  participationRate: number,
  sigma: number,
  query: Query,
  settings: Settings,
): Task<number> {
  const mu = unamplifiedSensitivity(strategy, bandCount(strategy)!) / sigma;
  const unamplified = gaussianAnswer(query, mu);
  if (unamplified === 0 || unamplified === Infinity) return unamplified;
  const model = minSepModel(strategy, participationRate);
  return Math.min(unamplified, yield* plainAnswer(model, sigma, query, settings));
}
