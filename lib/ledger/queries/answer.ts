import { type Key, purposeKey, RandomStream } from '../../random';
import { Decimal } from '../amounts';
import type { Grid, Noise, Statistic } from './calibration';
import { sampler, tailRadius } from './discrete-noise';
import { binsOf, type Label, type Query, selectsGroups } from './query';
import { readTable, type Rows } from './table';
import { tally } from './tally';

export interface Cell {
  readonly group?: Label;
  /** A histogram's category, or the lower edge of its bin. */
  readonly bin?: Label;
  readonly value: number;
  /** Holds the value before noise, which is the one after the contract has been enforced. */
  readonly interval: readonly [number, number];
}

export interface Answer {
  readonly cells: readonly Cell[];
  /** Of each interval, taken alone. */
  readonly confidence: number;
  /** The noisy number of units that a group needed in order to appear. */
  readonly threshold?: number;
  /** The groups of a public list that fell short of it. */
  readonly suppressed?: readonly Label[];
}

type Estimate = Pick<Cell, 'value' | 'interval'>;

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
export function answerQuery(query: Query, noise: Noise, rows: Rows, key: Key): Answer {
  const { scales, grid, support } = noise;
  const table = readTable(query, rows);
  const truth = tally(query, grid, table, new RandomStream(purposeKey(key, 'contributions')));

  const random = new RandomStream(purposeKey(key, 'noise'));
  // Two tails for each statistic, and a mean needs two statistics to be in their intervals.
  const tail = (1 - query.confidence) / (query.kind === 'mean' ? 4 : 2);
  const noisy = Object.fromEntries(
    Object.entries(scales).map(([statistic, scale]) => {
      const draw = sampler(query.noise, scale, random);
      const radius = tailRadius(query.noise, scale, tail);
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
  const published: [Label, Cell[]][] = [];
  const suppressed: Label[] = [];
  table.labels.forEach((label, group) => {
    // A group whose rows were all dropped is no candidate: δ covers only those that a unit kept.
    if (selects && truth.units[group] === 0) return;
    const counted = scales.rows === undefined ? undefined : noisy.rows(truth.rows[group]);
    const units = support?.statistic === 'units' ? noisy.units(truth.units[group]) : counted;
    if (support && units!.value < support.threshold) suppressed.push(label);
    else published.push([label, cellsOf(group, counted)]);
  });
  // The order in which groups were met would tell whose row came first.
  if (selects) published.sort(([a], [b]) => (a < b ? -1 : 1));

  return {
    cells: published.flatMap(([group, cells]) =>
      query.groupBy === undefined ? cells : cells.map((cell) => ({ group, ...cell })),
    ),
    confidence: query.confidence,
    ...(support && { threshold: support.threshold }),
    ...(support && query.groups && { suppressed }),
  };
}
