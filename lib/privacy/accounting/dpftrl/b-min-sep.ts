// b-min-sep sampling with banded noise (Dong and Ganesh 2026, arXiv:2602.09338).
import { bisect } from '../../../base/numerics/bisection';
import { bandCount, type ResolvedStrategy, sensitivityOf, toeplitzColumn } from '../../strategies';
import { digest } from '../cache';
import type { Query } from '../kind';
import type { Settings } from '../settings';
import type { Task } from '../task';
import { addon } from './addon';
import { gaussianAnswer } from './bounds';
import type { LossModel } from './sampling';
import { pilot, sampledAnswer, type TiltableMechanism } from './tilting';

export interface MinSepModel extends LossModel {
  /** The first entries of the first column of |C|. */
  readonly bands: Float64Array;
  readonly participationRate: number;
}

const PILOT_SAMPLES = 2 ** 16;
/** The pilot resolves these two, and ε is extrapolated from them to a smaller δ. */
const PILOT_DELTAS = [3e-3, 3e-4];

/** The chance p that a free record joins, when it takes part in a share p₀ of the steps. */
export function joinProbability(participationRate: number, minSep: number): number {
  return Math.min(1, participationRate / (1 - (minSep - 1) * participationRate));
}

/** The sensitivity for a record that joins as often as a separation of `minSep` allows. */
export function unamplifiedSensitivity(strategy: ResolvedStrategy, minSep: number): number {
  return sensitivityOf(strategy, { minSep, maxParticipations: Math.ceil(strategy.steps / minSep) });
}

/**
 * How often a tilted record joins, and the cumulant that goes with it. Each participation gains a
 * factor e^reward in the tilt. If a skip is at most e^r times likelier under p than under p′, and a
 * rewarded join at most e^(b·r), a whole pattern is at most e^r for each step that it spans. The
 * search only makes r small: r is worked out afterwards from the p′ that it found.
 */
function tiltedJoin(
  { bands, participationRate, dimension: steps }: MinSepModel,
  sigma: number,
  tilt: number,
): { join: number; cumulant: number } {
  const b = bands.length;
  const p = joinProbability(participationRate, b);
  const reward = (tilt * (1 + tilt) * bands.reduce((sum, c) => sum + c * c, 0)) / (2 * sigma ** 2);
  const bySkip = (join: number): number => (join === p ? 0 : Math.log1p((join - p) / (1 - join)));
  const byJoin = (join: number): number => (reward - Math.log(join / p)) / b;
  const [join] = bisect((at) => bySkip(at) < byJoin(at), [p, Math.max(p, 1 - 1e-6)], {
    maxHalvings: tilt > 0 ? 40 : 0,
    midpoint: (low, high) => Math.sqrt(low) * Math.sqrt(high),
  });
  const warmStart = Math.log1p((b - 1) * join) - Math.log1p((b - 1) * p);
  return { join, cumulant: (steps + b - 1) * Math.max(bySkip(join), byJoin(join)) + warmStart };
}

export function minSepModel(strategy: ResolvedStrategy, participationRate: number): MinSepModel {
  const { steps } = strategy;
  const bands = toeplitzColumn(strategy).slice(0, bandCount(strategy)).map(Math.abs);
  const model: MinSepModel = {
    // The draws that calibration keeps do not depend on the rate.
    key: digest(['bMinSep', strategy]),
    dimension: steps,
    cost: steps * (1 + bands.length / 32),
    bands,
    participationRate,
    sample(...batch) {
      const [, , , sigma, , , , , removeTilt] = batch;
      const joins = Float64Array.of(
        joinProbability(participationRate, bands.length),
        tiltedJoin(model, sigma, removeTilt).join,
      );
      return addon().sampleBMinSep(bands, steps, joins, ...batch);
    },
  };
  return model;
}

export function tiltableMinSep(model: MinSepModel, sigma: number): TiltableMechanism {
  const { bands, participationRate: rate, dimension: steps } = model;
  // ‖C‖² and ‖C·1‖², row by row. With the warm start, the record is in every step at the same rate.
  let [rowSum, rowSquares, squares, squaredSums] = [0, 0, 0, 0];
  for (let t = 0; t < steps; t++) {
    rowSum += bands[t] ?? 0;
    rowSquares += (bands[t] ?? 0) ** 2;
    squares += rowSquares;
    squaredSums += rowSum ** 2;
  }
  const precision = (1 + 1e-9) / sigma ** 2;
  return {
    model,
    sigma,
    removeCumulant: (tilt) => tiltedJoin(model, sigma, tilt).cumulant,
    addEnvelope: {
      mean: (rate * squares * precision) / 2,
      variance: rate ** 2 * squaredSums * precision,
    },
    *guessEpsilon(delta, seed) {
      const epsilonAt = yield* pilot(model, { sigma, seed, count: PILOT_SAMPLES, tilt: 0 });
      if (delta >= PILOT_DELTAS[1]) return epsilonAt(delta);
      // ε grows as the normal quantile of δ does, or faster.
      const [near, far, goal] = [...PILOT_DELTAS, delta].map((at) => Math.sqrt(-Math.log(at)));
      const [low, high] = PILOT_DELTAS.map(epsilonAt);
      return high + ((high - low) * (goal - far)) / (far - near);
    },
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
  const subject = tiltableMinSep(minSepModel(strategy, participationRate), sigma);
  return Math.min(unamplified, yield* sampledAnswer(subject, query, settings));
}
