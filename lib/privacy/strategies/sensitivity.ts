import { bandCount, prefixNorms, type ResolvedStrategy, toeplitzColumn } from './matrix';
import type { Participation } from './participation';

type ParticipationBounds = Required<Omit<Participation, 'steps'>>;

/** Bounds that read all of X = CᵀC are used while they take at most this many operations. */
const GRAM_WORK = 2 ** 28;

/** Rounds a norm up past the error of sums over `steps` terms. */
function roundUp(norm: number, steps: number): number {
  return norm * (1 + (steps + 8) * 2 ** -50);
}

function sumOfSquares(values: Float64Array): number {
  return values.reduce((sum, value) => sum + value * value, 0);
}

/** An upper bound, tight to rounding, on the largest norm of a column of C. */
export function largestColumnNorm(strategy: ResolvedStrategy): number {
  const norm = strategy.normalized ? 1 : Math.sqrt(sumOfSquares(toeplitzColumn(strategy)));
  return roundUp(norm, strategy.steps);
}

/** The largest sum of |values| over the steps of one allowed pattern. */
function bestPattern(
  values: Float64Array,
  { minSep, maxParticipations }: ParticipationBounds,
): number {
  const n = values.length;
  let [fewer, best] = [new Float64Array(n + 1), new Float64Array(n + 1)];
  for (let count = 0; count < maxParticipations; count++) {
    [fewer, best] = [best, fewer];
    for (let i = n - 1; i >= 0; i--) {
      best[i] = Math.max(best[i + 1], Math.abs(values[i]) + fewer[Math.min(n, i + minSep)]);
    }
  }
  return best[0];
}

/**
 * ‖C·x‖² for the earliest pattern x, which is the worst when the coefficients are non-negative and
 * never increase (Kalinin and Lampert 2024).
 */
function earliestPattern(
  column: Float64Array,
  { minSep, maxParticipations }: ParticipationBounds,
): number {
  const sums = Float64Array.from(column);
  for (let t = minSep; t < sums.length; t++) sums[t] += sums[t - minSep];
  const span = minSep * maxParticipations;
  return sumOfSquares(sums.map((sum, t) => (t < span ? sum : sum - sums[t - span])));
}

/** The least non-increasing sequence that is at least |values| everywhere. */
function envelope(values: Float64Array): Float64Array {
  const bound = values.map(Math.abs);
  for (let j = bound.length - 2; j >= 0; j--) bound[j] = Math.max(bound[j], bound[j + 1]);
  return bound;
}

/** The rows of X from the last to the first, each in the same array. */
function* gramRows(column: Float64Array, normalized: boolean): Generator<[number, Float64Array]> {
  const n = column.length;
  const lastRow = column.slice().reverse();
  const scales = prefixNorms(column)
    .reverse()
    .map((norm) => (normalized ? 1 / norm : 1));
  // Down a diagonal of a Toeplitz matrix's X, each entry has one term fewer than the one before.
  const diagonals = new Float64Array(2 * n);
  const row = new Float64Array(n);
  for (let i = n - 1; i >= 0; i--) {
    for (let j = 0; j < n; j++) {
      row[j] = (diagonals[n + j - i] += lastRow[i] * lastRow[j]) * scales[i] * scales[j];
    }
    yield [i, row];
  }
}

/**
 * The a-th step of any pattern is no earlier than a·minSep, and its m-th successor at least
 * m·minSep later. So each of its terms of X is at most the largest |X| that is as late and as far
 * from the diagonal. Exact when X is non-negative and falls both along and away from the diagonal.
 */
function gramEnvelope(
  column: Float64Array,
  normalized: boolean,
  pattern: ParticipationBounds,
): number {
  const { minSep, maxParticipations } = pattern;
  const largest = new Float64Array(column.length);
  let total = 0;
  for (const [i, row] of gramRows(column, normalized)) {
    for (let j = i; j < row.length; j++) {
      const size = Math.abs(row[j]);
      if (size > largest[j - i]) largest[j - i] = size;
    }
    const later = maxParticipations - 1 - i / minSep;
    if (i % minSep !== 0 || later < 0) continue;
    const atGap = envelope(largest);
    total += largest[0];
    for (let m = 1; m <= later; m++) total += 2 * atGap[m * minSep];
  }
  return total;
}

/** The two-stage bound of Choquette-Choo et al. 2023: the best pattern of each row, then of rows. */
function twoStage(column: Float64Array, normalized: boolean, pattern: ParticipationBounds): number {
  const rows = new Float64Array(column.length);
  for (const [i, row] of gramRows(column, normalized)) rows[i] = bestPattern(row, pattern);
  return bestPattern(rows, pattern);
}

/**
 * For unit columns, by Cauchy-Schwarz: a column meets the one g steps later only from its entry g
 * on, so |X| is at most the norm of that tail, which is largest for the first column.
 */
function tailBound(
  column: Float64Array,
  { minSep, maxParticipations }: ParticipationBounds,
): number {
  const tails = prefixNorms(column.slice().reverse()).reverse();
  let total = maxParticipations;
  for (let m = 1; m < maxParticipations; m++) {
    total += (2 * (maxParticipations - m) * tails[m * minSep]) / tails[0];
  }
  return total;
}

function squaredSensitivity(strategy: ResolvedStrategy, pattern: ParticipationBounds): number {
  const { steps, normalized } = strategy;
  const { minSep, maxParticipations } = pattern;
  const column = toeplitzColumn(strategy);
  if (maxParticipations === 1) return normalized ? 1 : sumOfSquares(column);
  // Columns that do not overlap add their squared norms, which never increase with the step.
  if ((bandCount(strategy) ?? Infinity) <= minSep && !normalized) {
    return earliestPattern(column.map(Math.abs), pattern);
  }
  const bounds: number[] = [];
  if (normalized) {
    bounds.push(tailBound(column, pattern));
  } else {
    const monotone = envelope(column);
    bounds.push(earliestPattern(monotone, pattern));
    if (monotone.every((value, j) => value - column[j] <= 1e-14 * monotone[0])) return bounds[0];
  }
  if (steps ** 2 <= GRAM_WORK) bounds.push(gramEnvelope(column, normalized, pattern));
  if (steps ** 2 * maxParticipations <= GRAM_WORK / 16) {
    bounds.push(twoStage(column, normalized, pattern));
  }
  return Math.min(...bounds);
}

const known = new WeakMap<ResolvedStrategy, Map<string, number>>();

/**
 * An upper bound on how far one record with contributions of norm at most 1 can move C·x. Every
 * rule tests the coefficients themselves, so it holds wherever they came from. `pattern` must
 * have passed `checkParticipation`.
 */
export function sensitivityOf(strategy: ResolvedStrategy, pattern: ParticipationBounds): number {
  const values = known.get(strategy) ?? new Map<string, number>();
  const key = `${pattern.minSep} ${pattern.maxParticipations}`;
  const value =
    values.get(key) ?? roundUp(Math.sqrt(squaredSensitivity(strategy, pattern)), strategy.steps);
  known.set(strategy, values.set(key, value));
  return value;
}
