import { labelFinder } from '../../../base/csv/labels';
import { NumberList } from '../../../base/csv/number-list';
import type { DecimalMark } from '../../../base/csv/numbers';
import type { Label, Query } from './query';

type Finder = (cell: Label) => number | undefined;

const YES_NO = ['0', '1', 'false', 'true'];

function finderOf(labels: readonly Label[], mark: DecimalMark): Finder {
  const find = labelFinder(labels.map(String), mark);
  const isYesNo = labels.every((label) => YES_NO.includes(String(label)));
  const findAnswer = labelFinder(YES_NO, mark);
  return (cell) => {
    const place = find(String(cell));
    if (place !== undefined || !isYesNo) return place;
    // SQLite and MySQL give booleans as 0 and 1.
    const answer = findAnswer(String(cell));
    return answer === undefined ? undefined : find(YES_NO[(answer + 2) % 4]);
  };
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
function valueCoder(query: Query, mark: DecimalMark): (cell: Label | undefined) => number {
  if (query.kind === 'count') return () => 0;
  if (query.kind !== 'histogram') {
    const [low, high] = query.bounds;
    return (cell) => Math.min(high, Math.max(low, Number(cell)));
  }
  const { edges } = query;
  if (edges) return (cell) => binOf(edges, Number(cell));
  const find = finderOf(query.categories!, mark);
  return (cell) => (cell === undefined ? NaN : (find(cell) ?? NaN));
}

/** The rows that one query can use, as columns of numbers. Units and groups are numbered from 0. */
export class Collected {
  unitCount = 0;
  readonly units = new NumberList(Int32Array);
  readonly groups = new NumberList(Int32Array);
  /** A clamped value, or the number of a bin. */
  readonly values = new NumberList(Float64Array);
  readonly labels: Label[];
  private readonly codeOf: (cell: Label | undefined) => number;
  private readonly findListed?: Finder;
  private readonly met = new Map<string, number>();

  constructor(
    private readonly query: Query,
    mark: DecimalMark,
  ) {
    this.labels = query.groupBy === undefined ? [''] : [...(query.groups ?? [])];
    this.codeOf = valueCoder(query, mark);
    this.findListed = query.groups && finderOf(query.groups, mark);
  }

  /**
   * `value` is a number, or a category. A row that is missing a cell, or is in no listed group or
   * category, is dropped without a word: an error or a tally of them would tell of one unit's data.
   */
  add(unit: number, group: Label | undefined, value: Label | undefined): void {
    const code = this.codeOf(value);
    const place = Number.isNaN(code) ? undefined : this.placeOf(group);
    if (place === undefined) return;
    this.unitCount = Math.max(this.unitCount, unit + 1);
    this.units.push(unit);
    this.groups.push(place);
    this.values.push(code);
  }

  private placeOf(group: Label | undefined): number | undefined {
    if (this.query.groupBy === undefined) return 0;
    if (group === undefined) return undefined;
    if (this.findListed) return this.findListed(group);
    // With no list, each spelling is a group. Showing one for several would tell whose row came first.
    const label = typeof group === 'string' ? group : String(group);
    let place = this.met.get(label);
    if (place === undefined) this.met.set(label, (place = this.labels.push(label) - 1));
    return place;
  }
}
