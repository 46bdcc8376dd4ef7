import { type Key, purposeKey, RandomStream } from '../../../base/random';
import { Decimal } from '../../../base/numerics/decimal';
import type { Grid, Noise, Statistic } from './calibration';
import type { Collected } from './collected';
import { sampler, tailRadius } from '../../../base/random/discrete-noise';
import { binsOf, type Label, MAX_CELLS, type Query, selectsGroups, weightOf } from './query';
import { readTable, type Rows } from './table';
import { tally } from './tally';

/** One noisy figure of an answer. */
export interface Cell {
  /** Present with `groupBy`. */
  readonly group?: Label;
  /** A histogram's category, or the lower edge of its bin. */
  readonly bin?: Label;
  /** The statistic with its noise. A count is not clamped, so it may be negative. */
  readonly value: number;
  /** Holds the value before noise, which is the one after the contract has been enforced. */
  readonly interval: readonly [number, number];
}

/** The noisy result of a query. */
export interface Answer {
  /** One for each group that is shown and, in a histogram, for each of its bins. */
  readonly cells: readonly Cell[];
  /** Of each interval, taken alone. */
  readonly confidence: number;
  /** The noisy number of units that a group needed in order to appear. */
  readonly threshold?: number;
  /** The groups of a public list that fell short of it. */
  readonly suppressed?: readonly Label[];
  /** How many selected groups passed it, and were left out to stay within the cap on cells. */
  readonly omitted?: number;
}

type Estimate = Pick<Cell, 'value' | 'interval'>;

/** A group that is to be shown, with its noisy counts. */
interface Candidate {
  readonly group: number;
  readonly label: Label;
  readonly counted?: Estimate;
  readonly support?: number;
}

/**
 * The best supported groups that fit under the cap, by name. It looks only at noisy counts that
 * passed the threshold, which are paid for. The order in which groups were met would tell whose row
 * came first.
 */
function withinCap(passed: Candidate[], cellsEach: number): Candidate[] {
  const byName = (a: Candidate, b: Candidate): number => (a.label < b.label ? -1 : 1);
  let room = MAX_CELLS;
  const fits = ({ label }: Candidate): boolean => {
    const cells = cellsEach * weightOf([label]);
    if (cells > room) return false;
    room -= cells;
    return true;
  };
  const ranked = passed.toSorted((a, b) => b.support! - a.support! || byName(a, b));
  return ranked.filter(fits).sort(byName);
}

function around(value: number, radius: number): Estimate {
  return { value, interval: [value - radius, value + radius] };
}

function scaled({ value, interval }: Estimate, { resolution }: Grid): Estimate {
  const scale = (steps: number): number => Decimal(steps).times(resolution).toNumber();
  return { value: scale(value), interval: [scale(interval[0]), scale(interval[1])] };
}

/** The interval holds every quotient of a total and a count from their own intervals. */
function ratio(
  total: Estimate,
  rows: Estimate,
  { centre }: Grid,
  [low, high]: readonly [number, number],
): Estimate {
  const meanOf = (sum: number, count: number): number =>
    Math.min(high, Math.max(low, centre + sum / Math.max(1, count)));
  const corners = total.interval.flatMap((sum) => rows.interval.map((n) => meanOf(sum, n)));
  return {
    value: meanOf(total.value, rows.value),
    interval: [Math.min(...corners), Math.max(...corners)],
  };
}

/** Runs the mechanism. True statistics go no further than the line that adds their noise. */
export function answerQuery(query: Query, noise: Noise, rows: Rows | Collected, key: Key): Answer {
  const { scales, grid, support } = noise;
  const table = readTable(query, rows);
  const truth = tally(query, grid, table, new RandomStream(purposeKey(key, 'contributions')));

  const random = new RandomStream(purposeKey(key, 'noise'));
  // Two tails for each statistic, and a mean needs two statistics to be in their intervals.
  const tail = (1 - query.confidence) / (query.kind === 'mean' ? 4 : 2);
  const noisy = Object.fromEntries(
    Object.entries(scales).map(([statistic, scale]) => {
      const draw = sampler(query.noise, scale, random);
      // A total was rounded by up to one step.
      const radius = tailRadius(query.noise, scale, tail) + (statistic === 'total' ? 1 : 0);
      return [statistic, (value: number) => around(draw(value), radius)];
    }),
  ) as Record<Statistic, (value: number) => Estimate>;

  const bins = binsOf(query);
  function cellsOf(group: number, counted: Estimate | undefined): Cell[] {
    if (query.kind === 'histogram') {
      const countIn = (bin: number): number => truth.bins.get(group * bins.length + bin) ?? 0;
      return bins.map((bin, index) => ({ bin, ...noisy.bins(countIn(index)) }));
    }
    if (query.kind === 'count') return [counted!];
    const total = scaled(noisy.total(truth.total[group]), grid!);
    return [query.kind === 'sum' ? total : ratio(total, counted!, grid!, query.bounds)];
  }

  const selects = selectsGroups(query);
  const passed: Candidate[] = [];
  const suppressed: Label[] = [];
  table.labels.forEach((label, group) => {
    // A group whose rows were all dropped is no candidate: δ covers only those that a unit kept.
    if (selects && truth.units[group] === 0) return;
    const counted = scales.rows === undefined ? undefined : noisy.rows(truth.rows[group]);
    const units = support?.statistic === 'units' ? noisy.units(truth.units[group]) : counted;
    if (!support || units!.value >= support.threshold) {
      passed.push({ group, label, counted, support: units?.value });
    } else if (!selects) suppressed.push(label);
  });
  const shown = selects ? withinCap(passed, Math.max(1, weightOf(bins))) : passed;

  return {
    cells: shown.flatMap(({ group, label, counted }) => {
      const cells = cellsOf(group, counted);
      return query.groupBy === undefined ? cells : cells.map((cell) => ({ group: label, ...cell }));
    }),
    confidence: query.confidence,
    ...(support && { threshold: support.threshold }),
    ...(support && query.groups && { suppressed }),
    ...(shown.length < passed.length && { omitted: passed.length - shown.length }),
  };
}
