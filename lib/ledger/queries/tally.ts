// Enforces the contribution contract. What is kept of a unit depends on that unit's rows and on
// fresh randomness alone, so adding or removing it changes no other unit's part.
import type { RandomStream } from '../../random';
import type { Grid } from './calibration';
import { binsOf, type Query } from './query';
import type { Table } from './table';

/** The true statistics, by group. All are integers below 2^53, so their sums are exact. */
export interface Tally {
  readonly units: Float64Array;
  readonly rows: Float64Array;
  readonly total: Float64Array;
  /** Keyed by group × bins + bin. Empty cells are absent. */
  readonly bins: ReadonlyMap<number, number>;
}

/** A counting sort: unit u has the rows order[starts[u]] to order[starts[u + 1] − 1], shuffled. */
function shuffleByUnit(
  { units, unitCount }: Table,
  random: RandomStream,
): { order: Int32Array; starts: Int32Array } {
  const starts = new Int32Array(unitCount + 1);
  for (const unit of units) starts[unit + 1]++;
  for (let unit = 0; unit < unitCount; unit++) starts[unit + 1] += starts[unit];
  const order = new Int32Array(units.length);
  const placed = new Int32Array(unitCount);
  units.forEach((unit, row) => {
    const earlier = placed[unit]++;
    const place = starts[unit] + (earlier && random.below(earlier + 1));
    order[starts[unit] + earlier] = order[place];
    order[place] = row;
  });
  return { order, starts };
}

export function tally(
  query: Query,
  grid: Grid | undefined,
  table: Table,
  random: RandomStream,
): Tally {
  const { perUnit } = query;
  const binCount = binsOf(query).length;
  const byGroup = (): Float64Array => new Float64Array(table.labels.length);
  const [units, rows, total, unitRows, unitTotal] = Array.from({ length: 5 }, byGroup);
  const bins = new Map<number, number>();
  const { order, starts } = shuffleByUnit(table, random);

  for (let unit = 0; unit < table.unitCount; unit++) {
    const touched: number[] = [];
    for (let at = starts[unit]; at < starts[unit + 1]; at++) {
      const group = table.groups[order[at]];
      const value = table.values[order[at]];
      if (unitRows[group] === perUnit.rowsPerGroup) continue;
      if (unitRows[group] === 0) {
        if (touched.length === perUnit.groups) continue;
        touched.push(group);
      }
      unitRows[group]++;
      if (grid) unitTotal[group] += value - grid.centre;
      if (binCount > 0) {
        const cell = group * binCount + value;
        bins.set(cell, (bins.get(cell) ?? 0) + 1);
      }
    }
    for (const group of touched) {
      units[group]++;
      rows[group] += unitRows[group];
      if (grid) {
        // Clamping the integer makes the sensitivity hold whatever the float sum rounded to.
        const steps = Math.round(unitTotal[group] / grid.resolution);
        total[group] += Math.max(-grid.steps, Math.min(grid.steps, steps));
      }
      unitRows[group] = unitTotal[group] = 0;
    }
  }
  return { units, rows, total, bins };
}
