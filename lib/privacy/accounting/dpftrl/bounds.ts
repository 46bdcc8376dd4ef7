// Upper confidence bounds from Monte Carlo: a whole distribution, or the answer to a single query.
import { bisect } from '../../../base/numerics/bisection';
import { addon, gridOf } from '../addon';
import type { Query } from '../kind';
import type { MassesPair } from '../mechanism';
import type { Settings } from '../settings';
import type { Task } from '../task';
import { pessimisticMasses, sampleCount, upperMean } from './confidence';
import { LossHistogram } from './histogram';
import { type LossModel, sampleLosses } from './sampling';

/** A loss is below −40 with probability under e^−40. */
const LEAST_LOSS = -40;

/** The number of plain samples that the settings ask for, given an ε query's δ if there is one. */
export function plainCount(settings: Settings, delta = 1): number {
  const resolution = delta > 0 ? Math.min(settings.mcResolution, delta / 2) : settings.mcResolution;
  return sampleCount(resolution, settings.mcFailureProbability);
}

/** Distributions that are pessimistic at every loss at once, and so can be composed. */
export function* confidenceBand(
  model: LossModel,
  sigma: number,
  settings: Settings,
  delta: number | undefined,
): Task<MassesPair> {
  const { seed, mcFailureProbability } = settings;
  const { step, maxSize } = gridOf(settings);
  const reach = Math.min(2 ** 19, Math.floor((maxSize - 1) / 2));
  const [remove, add] = [0, 1].map(() => ({
    histogram: new LossHistogram(step, reach, LEAST_LOSS),
    tilt: 0,
  }));
  const count = plainCount(settings, delta);
  yield* sampleLosses(model, { sigma, seed, count, remove, add });
  return {
    remove: pessimisticMasses(remove.histogram, count, mcFailureProbability),
    add: pessimisticMasses(add.histogram, count, mcFailureProbability),
  };
}

/** A single query reads only positive losses, on as fine a grid as holds them. */
export function queryHistogram(): LossHistogram {
  return new LossHistogram(2 ** -22, 2 ** 17, 0);
}

/** The least j at which `holds`, given that it holds from there on; Infinity if at none below 2^52. */
export function firstIndex(holds: (j: number) => boolean): number {
  let high = 1;
  for (; !holds(high); high *= 2) if (high >= 2 ** 52) return Infinity;
  const midpoint = (a: number, b: number): number => Math.floor((a + b) / 2);
  return bisect((j) => !holds(j), [-1, high], { midpoint })[1];
}

/**
 * One direction's answer. δ(ε) is the mean of weight·(1 − e^(ε − loss))₊, which is at most
 * `ceiling(ε)`, so Hoeffding's inequality bounds it. That bound never rises with ε, so solving for
 * ε errs only if the bound fails at the one true answer, and needs no union over ε.
 */
export function answerFrom(
  histogram: LossHistogram,
  count: number,
  query: Query,
  settings: Settings,
  ceiling: (epsilon: number) => number,
): number {
  const { step } = histogram;
  const sums = histogram.hockeySticks();
  const level = Math.LN2 - Math.log(settings.mcFailureProbability);
  const deltaAt = (j: number, epsilon: number): number => {
    const most = ceiling(epsilon);
    return most * upperMean((sums[j] ?? 0) / count / most, count, level);
  };
  if (query.metric === 'delta') return deltaAt(Math.floor(query.epsilon / step), query.epsilon);
  return step * firstIndex((j) => deltaAt(j, j * step) <= query.delta);
}

/** The answer for a loss that is at most that of a Gaussian with ratio `mu`, plus `shift` ≥ 0. */
export function gaussianAnswer(query: Query, mu: number, shift = 0): number {
  if (query.metric === 'delta') {
    return query.epsilon < shift ? 1 : addon().gaussianDelta(mu, query.epsilon - shift);
  }
  return query.delta === 1 ? 0 : shift + addon().gaussianEpsilon(mu, query.delta);
}
