// The test of Steinke, Nasr and Jagielski (2023), which holds for every (ε, δ)-private mechanism:
//   p = F(u) + 2mδ · maxᵢ (F(u + i) − F(u)) / i,
// for u errors among r guesses on m canaries, where F is the CDF of Binomial(r, 1 / (1 + e^ε)).
import { checkNumber } from '../../base/errors';
import { binomialCdf } from '../../base/numerics/distributions';
import type { Evidence, Outcome } from './guesses';
import { largestRejected } from './inversion';

/** maxᵢ (F(u + i) − F(u)) / i, for u below the median. */
function steepestRise({ guesses, errors }: Outcome, rate: number): number {
  // It is a running mean of masses, so it rises up to the mode, and on until a mass falls below it.
  let end = Math.max(errors + 1, Math.floor((guesses + 1) * rate));
  const upToEnd = binomialCdf(end, guesses, rate);
  let mass = upToEnd - binomialCdf(end - 1, guesses, rate);
  let rise = upToEnd - binomialCdf(errors, guesses, rate);
  for (; end < guesses; end++) {
    mass *= ((guesses - end) / (end + 1)) * (rate / (1 - rate));
    if (mass * (end - errors) <= rise) break;
    rise += mass;
  }
  return rise / (end - errors);
}

/** The δ at which p reaches `level`: every smaller δ is rejected. It is 0 if none is. */
function criticalDelta(outcome: Outcome, level: number, epsilon: number): number {
  const rate = 1 / (1 + Math.exp(epsilon));
  const slack = level - binomialCdf(outcome.errors, outcome.guesses, rate);
  return slack > 0 ? slack / (2 * outcome.canaries * steepestRise(outcome, rate)) : 0;
}

/** Lower bounds that assume nothing about the mechanism. */
export class EpsDeltaBound {
  readonly #evidence: Evidence;

  /** Not for direct use: it comes from `estimate.epsDelta()`. */
  constructor(evidence: Evidence) {
    this.#evidence = evidence;
  }

  /** The run is not (ε, δ)-private for any ε below this. `delta` may be 0. */
  epsilonAt(delta: number): number {
    checkNumber('delta', delta, { min: 0, max: 1 });
    return largestRejected(
      this.#evidence,
      (outcome, level) => (epsilon) => delta < Math.min(1, criticalDelta(outcome, level, epsilon)),
    );
  }

  /** The run is not (ε, δ)-private for any δ below this. */
  deltaAt(epsilon: number): number {
    checkNumber('epsilon', epsilon, { min: 0 });
    const { outcomes, level } = this.#evidence;
    const deltas = outcomes.map((outcome) => criticalDelta(outcome, level, epsilon));
    return Math.min(1, Math.max(0, ...deltas));
  }
}
