import { type ProcessJSON, processFromJSON } from '../accounting';
import type { Task } from '../accounting/task';
import { ConfigurationError } from '../errors';
import { Plan } from './plan/plan';
import { type Pricing, worstOf } from './plan/pricing';
import { atNearbySizes } from './plan/truncation';
import { type Report, type Spent, readReport } from './report';

/** The place of a run among several on the same data. */
export interface SeriesOptions {
  /** The report of the last run on this data. The new report's `total` then covers them all. */
  after?: Report;
  /** Declares the later runs now, in order, so that they compose more tightly than by summing. */
  followedBy?: readonly Plan[];
}

export interface Series {
  readonly spent?: Spent;
  readonly declared?: readonly ProcessJSON[];
}

export function checkSeries({ after, followedBy }: SeriesOptions, unit: Report['unit']): Series {
  if (after === undefined) {
    if (followedBy === undefined) return {};
    if (!Array.isArray(followedBy) || !followedBy.every((next) => next instanceof Plan)) {
      throw new ConfigurationError('privacy.followedBy must be a list of results of plan().');
    }
    return { declared: followedBy.map(({ process }) => process.toJSON()) };
  }
  if (followedBy !== undefined) {
    throw new ConfigurationError(
      'Only the first run can have privacy.followedBy: runs must be declared before any begins.',
    );
  }
  const spent = readReport(after);
  if (spent.unit !== unit) {
    throw new ConfigurationError(
      `The earlier run protects each ${spent.unit} and this one each ${unit}, so their ` +
        'guarantees cannot be added.',
    );
  }
  return { spent };
}

/** a + b, rounded up. */
function sumUp(a: number, b: number): number {
  const sum = a + b;
  return sum - a < b || sum - b < a ? sum * (1 + Number.EPSILON) : sum;
}

/**
 * Composing privacy loss distributions needs the list of mechanisms to be independent of their
 * outputs. So it is used only for a run that is, to the digit, the next one declared.
 */
export function* addToSeries(
  { spent, declared }: Series,
  pricing: Pricing,
): Task<Pick<Report, 'total' | 'followedBy'>> {
  if (!spent) return { followedBy: declared };
  const before = spent.total;
  const runs = before.runs + 1;
  const [next, ...rest] = spent.followedBy;
  const own = processFromJSON(pricing.process);
  if (before.process && JSON.stringify(next) === JSON.stringify(own)) {
    const { delta } = pricing;
    const composed = processFromJSON(before.process).compose(own);
    const { process: all, epsilon } = yield* worstOf(atNearbySizes(composed), delta);
    const failureProbability = all.failureProbability();
    return {
      total: { epsilon, delta, runs, method: 'pld', failureProbability, process: all.toJSON() },
      followedBy: rest.length > 0 ? rest : undefined,
    };
  }
  return {
    total: {
      epsilon: sumUp(before.epsilon, pricing.epsilon),
      delta: sumUp(before.delta, pricing.delta),
      runs,
      method: 'sum',
      failureProbability: sumUp(before.failureProbability, pricing.failureProbability),
    },
  };
}
