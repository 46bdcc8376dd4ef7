// Importance sampling for balls in bins. docs/dp-ftrl.md gives the arguments.
import type { Query } from '../kind';
import type { Settings } from '../settings';
import type { Task } from '../task';
import { answerFrom, firstIndex, plainCount, queryHistogram } from './bounds';
import { type LossModel, sampleLosses } from './sampling';

/**
 * One direction's loss L, with a tilt of order θ, has weights of at most e^(K(θ) − θ·L), where K is
 * the cumulant function of a normal variable with this mean and variance.
 */
export interface Direction {
  readonly name: 'remove' | 'add';
  readonly mean: number;
  readonly variance: number;
}

const PILOT_SAMPLES = 2 ** 14;
/** Where tilting would need fewer, this many are still drawn, for a tighter bound. */
const LEAST_SAMPLES = 2 ** 18;
/** Keeps the weights, whose exponents are differences, accurate. */
const MAX_TILT = 1000;

/** The most that weight·(1 − e^(ε − L))₊ can be, rounded up and kept clear of underflow. */
function ceiling({ mean, variance }: Direction, tilt: number, epsilon: number): number {
  const cumulant = tilt * (mean + (tilt * variance) / 2);
  const log = cumulant - tilt * epsilon - tilt * Math.log1p(1 / tilt) - Math.log1p(tilt);
  return Math.exp(Math.min(600, Math.max(-600, log + 1e-9)));
}

/** The tilt with the lowest ceiling at `epsilon`: the root of the derivative of its logarithm. */
function bestTilt({ mean, variance }: Direction, epsilon: number): number {
  let [low, high] = [1e-9, MAX_TILT];
  while (high > low * 1.001) {
    const tilt = Math.sqrt(low * high);
    if (mean + tilt * variance - Math.log1p(1 / tilt) > epsilon) high = tilt;
    else low = tilt;
  }
  return low;
}

/** A guess at ε from draws of its own. It steers the tilt, and a poor one costs only time. */
export function* pilotEpsilon(
  model: LossModel,
  sigma: number,
  { variance }: Direction,
  delta: number,
  seed: number,
): Task<number> {
  // Most of the way to the normal quantile of δ.
  const tilt = Math.min(MAX_TILT, 0.7 * Math.sqrt((-2 * Math.log(delta)) / variance));
  const histogram = queryHistogram();
  const count = PILOT_SAMPLES;
  yield* sampleLosses(model, { sigma, seed, count, pilot: true, remove: { histogram, tilt } });
  const sums = histogram.hockeySticks();
  return histogram.step * firstIndex((j) => !(sums[j] > delta * count));
}

/** One direction's answer, tilted towards `epsilon`, which must not depend on the draws. */
export function* tiltedAnswer(
  model: LossModel,
  sigma: number,
  direction: Direction,
  epsilon: number,
  query: Query,
  settings: Settings,
): Task<number> {
  const tilt = bestTilt(direction, epsilon);
  const plain = plainCount(settings, query.metric === 'epsilon' ? query.delta : undefined);
  // The bound depends on count / ceiling, so this many resolve what the plain ones would.
  const equivalent = Math.ceil(plain * ceiling(direction, tilt, epsilon));
  const count = Math.min(plain, Math.max(equivalent, LEAST_SAMPLES));
  const histogram = queryHistogram();
  const { seed } = settings;
  yield* sampleLosses(model, { sigma, seed, count, [direction.name]: { histogram, tilt } });
  return answerFrom(histogram, count, query, settings, (at) => ceiling(direction, tilt, at));
}
