// Single queries by importance sampling. docs/reference/dp-ftrl.md gives the arguments.
import type { Query } from '../kind';
import type { Settings } from '../settings';
import type { Task } from '../task';
import { answerFrom, firstIndex, gaussianAnswer, plainCount, queryHistogram } from './bounds';
import { type LossModel, sampleLosses } from './sampling';

/** Under a tilt of order θ, a sample with the loss L weighs at most e^(cumulant(θ) − θ·L). */
export type Cumulant = (tilt: number) => number;

export interface Normal {
  readonly mean: number;
  readonly variance: number;
}

/** A mechanism at one σ, with what is known of its losses before sampling. */
export interface TiltableMechanism {
  readonly model: LossModel;
  readonly sigma: number;
  readonly removeCumulant: Cumulant;
  /** A mean is at least the geometric mean, so the loss of adding is at most this variable. */
  readonly addEnvelope: Normal;
  /** A guess at ε from draws of its own. It steers the tilt, and a poor one never voids a bound. */
  guessEpsilon(delta: number, seed: number): Task<number>;
}

/** Tilted samples resolve this many times what the plain ones would, where that takes fewer. */
const SURPLUS = 3;
/** Where tilting would need fewer, this many are still drawn, for a tighter bound. */
const LEAST_SAMPLES = 2 ** 18;
const LEAST_TILT = 1e-6;
/** Keeps the weights, whose exponents are differences, accurate. */
export const MAX_TILT = 1000;

export function normalCumulant({ mean, variance }: Normal): Cumulant {
  return (tilt) => tilt * (mean + (tilt * variance) / 2);
}

export function cumulantOf(subject: TiltableMechanism, direction: 'remove' | 'add'): Cumulant {
  return direction === 'remove' ? subject.removeCumulant : normalCumulant(subject.addEnvelope);
}

/** The most that weight·(1 − e^(ε − L))₊ can be, rounded up and kept clear of underflow. */
function ceiling(cumulant: number, tilt: number, epsilon: number): number {
  const log = cumulant - tilt * epsilon - tilt * Math.log1p(1 / tilt) - Math.log1p(tilt);
  return Math.exp(Math.min(600, Math.max(-600, log + 1e-9)));
}

function bestTilt(cumulant: Cumulant, epsilon: number): number {
  let [best, least] = [LEAST_TILT, Infinity];
  for (let tilt = LEAST_TILT; tilt <= MAX_TILT; tilt *= 1.05) {
    const most = ceiling(cumulant(tilt), tilt, epsilon);
    if (most < least) [best, least] = [tilt, most];
  }
  return best;
}

/** An estimate, not a bound, of the ε for removal at any δ, from draws that nothing else uses. */
export function* pilot(
  model: LossModel,
  { tilt, ...request }: { sigma: number; seed: number; count: number; tilt: number },
): Task<(delta: number) => number> {
  const histogram = queryHistogram();
  yield* sampleLosses(model, { ...request, pilot: true, remove: { histogram, tilt } });
  const sums = histogram.hockeySticks();
  return (delta) => histogram.step * firstIndex((j) => !(sums[j] > delta * request.count));
}

/** One direction's answer, tilted towards `epsilon`, which must not depend on the draws. */
export function* tiltedAnswer(
  subject: TiltableMechanism,
  direction: 'remove' | 'add',
  epsilon: number,
  query: Query,
  settings: Settings,
): Task<number> {
  const tilt = bestTilt(cumulantOf(subject, direction), epsilon);
  const cumulant = cumulantOf(subject, direction)(tilt);
  const plain = plainCount(settings, query.metric === 'epsilon' ? query.delta : undefined);
  // The bound depends on count / ceiling.
  const enough = Math.ceil(SURPLUS * plain * ceiling(cumulant, tilt, epsilon));
  const count = Math.min(plain, Math.max(enough, LEAST_SAMPLES));
  const histogram = queryHistogram();
  const { model, sigma } = subject;
  const { seed } = settings;
  yield* sampleLosses(model, { sigma, seed, count, [direction]: { histogram, tilt } });
  return answerFrom(histogram, count, query, settings, (at) => ceiling(cumulant, tilt, at));
}

/** The answer for adding a record, without sampling. */
export function addBound(
  { addEnvelope: { mean, variance } }: TiltableMechanism,
  query: Query,
): number {
  return gaussianAnswer(query, Math.sqrt(variance), Math.max(0, mean - variance / 2));
}

/** The worse of the two directions. An ε query needs 0 < δ < 1. */
export function* sampledAnswer(
  subject: TiltableMechanism,
  query: Query,
  settings: Settings,
): Task<number> {
  const epsilon =
    query.metric === 'delta'
      ? query.epsilon
      : yield* subject.guessEpsilon(query.delta, settings.seed);
  const removing = yield* tiltedAnswer(subject, 'remove', epsilon, query, settings);
  const addAtMost = addBound(subject, query);
  if (addAtMost <= removing) return removing;
  const adding = yield* tiltedAnswer(subject, 'add', epsilon, query, settings);
  return Math.max(removing, Math.min(adding, addAtMost));
}
