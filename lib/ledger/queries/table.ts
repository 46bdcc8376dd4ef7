// Reads rows into columns of numbers. A row that cannot be used is dropped without a word, since an
// error or a tally of them would tell of one unit's data.
import { ConfigurationError } from '../../errors';
import type { Label, Query } from './query';

export type Rows = Iterable<object>;

/** The usable rows. Units and groups are numbered from 0. */
export interface Table {
  readonly unitCount: number;
  readonly labels: readonly Label[];
  readonly units: number[];
  readonly groups: number[];
  /** A clamped value, or the number of a bin. */
  readonly values: number[];
}

/** A Map holds at most 2^24 keys. */
const MAX_ROWS = 16_000_000;

function tooMany(): never {
  throw new ConfigurationError(`A release reads at most ${MAX_ROWS} rows.`);
}

/** The message leaves the value out, as it may be private. */
export function checkRows(rows: unknown): void {
  if (typeof rows !== 'object' || rows === null || !(Symbol.iterator in rows)) {
    throw new ConfigurationError(
      `rows must be an array or another iterable of objects, got a value of type ${typeof rows}.`,
    );
  }
  if (Array.isArray(rows) && rows.length > MAX_ROWS) tooMany();
}

function textOf(cell: unknown): string | undefined {
  if (typeof cell === 'string') return cell;
  const plain = typeof cell === 'boolean' || typeof cell === 'bigint' || Number.isFinite(cell);
  return plain ? String(cell) : undefined;
}

function numberOf(cell: unknown): number {
  if (typeof cell === 'number') return cell;
  if (typeof cell === 'string') return cell.trim() === '' ? NaN : Number(cell);
  return typeof cell === 'boolean' || typeof cell === 'bigint' ? Number(cell) : NaN;
}

function indexOf(labels: readonly Label[] = []): Map<string | undefined, number> {
  return new Map(labels.map((label, index) => [String(label), index]));
}

function numbered(index: Map<string | undefined, number>, text: string): number {
  const known = index.get(text);
  if (known !== undefined) return known;
  return index.set(text, index.size).size - 1;
}

function binOf(edges: readonly number[], value: number): number {
  if (Number.isNaN(value)) return NaN;
  let [low, high] = [0, edges.length - 2];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (value >= edges[middle]) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Gives NaN for a row that is to be dropped. */
function valueReader(query: Query): (row: Record<string, unknown>) => number {
  if (query.kind === 'count') return () => 0;
  const { column } = query;
  if (query.kind !== 'histogram') {
    const [low, high] = query.bounds;
    return (row) => Math.min(high, Math.max(low, numberOf(row[column])));
  }
  const { edges } = query;
  if (edges) return (row) => binOf(edges, numberOf(row[column]));
  const categories = indexOf(query.categories);
  return (row) => categories.get(textOf(row[column])) ?? NaN;
}

export function readTable(query: Query, rows: Rows): Table {
  const { unitColumn, groupBy } = query;
  const valueOf = valueReader(query);
  const [unitIndex, groupIndex] = [indexOf(), indexOf(query.groups)];
  const [units, groups, values]: number[][] = [[], [], []];
  let read = 0;

  for (const row of rows as Iterable<Record<string, unknown>>) {
    if (++read > MAX_ROWS) tooMany();
    if (typeof row !== 'object' || row === null) continue;
    const unit = textOf(row[unitColumn]);
    const value = valueOf(row);
    if (!unit || Number.isNaN(value)) continue;
    let group: number | undefined = 0;
    if (groupBy !== undefined) {
      const label = textOf(row[groupBy]);
      if (label === undefined) continue;
      group = query.groups ? groupIndex.get(label) : numbered(groupIndex, label);
      if (group === undefined) continue;
    }
    units.push(numbered(unitIndex, unit));
    groups.push(group);
    values.push(value);
  }

  const labels =
    groupBy === undefined ? [''] : (query.groups ?? ([...groupIndex.keys()] as string[]));
  return { unitCount: unitIndex.size, labels, units, groups, values };
}
