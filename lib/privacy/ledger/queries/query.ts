// A query is plain JSON in a canonical form, so its text is its identity.
import {
  checkChoice,
  checkInteger,
  checkNumber,
  checkOptions,
  ConfigurationError,
  describe,
} from '../../../base/errors';
import { checkText } from '../text';

/** A group or a category. In a list, 7 and '7' are the same. */
export type Label = string | number | boolean;

export interface CountOptions {
  /** The column that says whose row it is. */
  unitColumn: string;
  /** What the query is charged. A smaller ε gives more noise. */
  epsilon: number;
  /** Needed for Gaussian noise and for `groupBy` without `groups`, and refused otherwise. */
  delta?: number;
  /** Discrete Laplace, the default, or discrete Gaussian. */
  noise?: 'laplace' | 'gaussian';
  /** A column. The query is answered for each of its values. */
  groupBy?: string;
  /** The public list of groups. Without it, groups are selected by a private threshold. */
  groups?: readonly Label[];
  /** What one unit may contribute; the rest is dropped at random. Both are 1 by default. */
  perUnit?: { groups?: number; rowsPerGroup?: number };
  /** Suppresses a group whose noisy number of units is below this. */
  minSupport?: number;
  /** Of each interval. The default is 0.95. */
  confidence?: number;
}

export interface SumOptions extends CountOptions {
  /** The column that holds the values. */
  column: string;
  /** Values are clamped to these. */
  bounds: readonly [number, number];
  /** A total is rounded at random to a multiple of this, since the noise is discrete. */
  resolution?: number;
}

export interface HistogramOptions extends CountOptions {
  /** The column whose values are put in bins. */
  column: string;
  /** Bin i is [edges[i], edges[i + 1]). Values outside go to the nearer end bin. */
  edges?: readonly number[];
  /** In place of `edges`. Other values are dropped. */
  categories?: readonly Label[];
}

/** A query as it may be written in JSON. */
export type QueryJSON =
  | ({ kind: 'count' } & CountOptions)
  | ({ kind: 'sum' | 'mean' } & SumOptions)
  | ({ kind: 'histogram' } & HistogramOptions);

/** A checked query, with its defaults filled in. */
export type Query = Readonly<
  QueryJSON & {
    delta: number;
    noise: 'laplace' | 'gaussian';
    perUnit: Readonly<{ groups: number; rowsPerGroup: number }>;
    confidence: number;
  }
>;

export const MAX_CELLS = 1_000_000;
const NAME_LENGTH = 100;
const MAX_BINS = 10_000;
const MAX_PER_UNIT = 10_000;
const MAGNITUDE = { min: -1e15, max: 1e15 };

const COMMON = [
  'unitColumn',
  'epsilon',
  'delta',
  'noise',
  'groupBy',
  'groups',
  'perUnit',
  'minSupport',
  'confidence',
];
const NUMERIC = ['column', 'bounds', 'resolution'];
const OWN = {
  count: [],
  sum: NUMERIC,
  mean: NUMERIC,
  histogram: ['column', 'edges', 'categories'],
};

function checkList(name: string, value: unknown, min: number, max: number): unknown[] {
  if (Array.isArray(value) && value.length >= min && value.length <= max) return Array.from(value);
  const length = min === max ? min : `${min} to ${max}`;
  throw new ConfigurationError(`${name} must be a list of ${length}, got ${describe(value)}.`);
}

function checkLabels(name: string, value: unknown, max: number): readonly Label[] {
  const seen = new Set<string>();
  const labels = checkList(name, value, 1, max).map((label) => {
    if (typeof label !== 'string' && typeof label !== 'boolean' && !Number.isFinite(label)) {
      throw new ConfigurationError(
        `${name} must hold strings, finite numbers or booleans, got ${describe(label)}.`,
      );
    }
    if (seen.has(String(label))) {
      throw new ConfigurationError(`${name} lists ${describe(label)} twice. Remove one.`);
    }
    seen.add(String(label));
    return label as Label;
  });
  return Object.freeze(labels);
}

function checkIncreasing(name: string, value: unknown, max: number): readonly number[] {
  const list = checkList(name, value, 2, max).map((x) =>
    checkNumber(`Each of ${name}`, x, MAGNITUDE),
  );
  if (list.every((x, i) => i === 0 || x > list[i - 1])) return Object.freeze(list);
  throw new ConfigurationError(`${name} must be increasing, got ${describe(value)}.`);
}

function checkGrouping(options: CountOptions): Pick<Query, 'groupBy' | 'groups' | 'perUnit'> {
  const { groupBy, groups, perUnit = {} } = options;
  checkOptions('perUnit', perUnit, ['groups', 'rowsPerGroup']);
  const { groups: perUnitGroups = 1, rowsPerGroup = 1 } = perUnit;
  checkInteger('perUnit.groups', perUnitGroups, { min: 1, max: MAX_PER_UNIT });
  checkInteger('perUnit.rowsPerGroup', rowsPerGroup, { min: 1, max: MAX_PER_UNIT });
  const contract = Object.freeze({ groups: perUnitGroups, rowsPerGroup });
  if (groupBy === undefined) {
    if (groups === undefined && perUnitGroups === 1) return { perUnit: contract };
    throw new ConfigurationError('groups and perUnit.groups need groupBy, the column to group by.');
  }
  return {
    groupBy: checkText('groupBy', groupBy),
    ...(groups !== undefined && { groups: checkLabels('groups', groups, MAX_CELLS) }),
    perUnit: contract,
  };
}

/** Whether the groups come from the data, so that publishing one costs δ. */
export function selectsGroups({ groupBy, groups }: CountOptions): boolean {
  return groupBy !== undefined && groups === undefined;
}

function checkDelta(options: CountOptions): number {
  const { delta = 0, noise } = options;
  const reason = selectsGroups(options)
    ? 'Selecting groups from the data costs δ. Give a delta, or a public list as groups.'
    : noise === 'gaussian' && 'Gaussian noise costs δ.';
  if (reason) return checkNumber('delta', delta, { min: 1e-30, below: 1 }, reason);
  if (delta === 0) return 0;
  throw new ConfigurationError(
    `Laplace noise on public groups has no use for delta, got ${describe(delta)}. Leave it out, or set noise: 'gaussian'.`,
  );
}

function checkNumeric({ column, bounds, resolution }: SumOptions): object {
  return {
    column: checkText('column', column),
    bounds: checkIncreasing('bounds', bounds, 2),
    ...(resolution !== undefined && {
      resolution: checkNumber('resolution', resolution, { min: 1e-30, max: MAGNITUDE.max }),
    }),
  };
}

function checkBins({ column, edges, categories }: HistogramOptions): object {
  if ((edges === undefined) === (categories === undefined)) {
    throw new ConfigurationError('histogram needs either edges or categories, and not both.');
  }
  return {
    column: checkText('column', column),
    ...(edges === undefined
      ? { categories: checkLabels('categories', categories, MAX_BINS) }
      : { edges: checkIncreasing('edges', edges, MAX_BINS + 1) }),
  };
}

/** What each bin is called in an answer: its category, or its lower edge. */
export function binsOf(query: Query): readonly Label[] {
  return query.kind === 'histogram' ? (query.categories ?? query.edges!.slice(0, -1)) : [];
}

/** How many cells these names count for. Every cell repeats its group's name and its bin's. */
export function weightOf(labels: readonly Label[]): number {
  const weight = (label: Label): number =>
    Math.max(1, Math.ceil(String(label).length / NAME_LENGTH));
  return labels.reduce<number>((sum, label) => sum + weight(label), 0);
}

/** The column that is summed or binned. */
export function valueColumnOf(query: Query): { name: string; isNumeric: boolean } | undefined {
  if (query.kind === 'count') return undefined;
  return { name: query.column, isNumeric: query.kind !== 'histogram' || !query.categories };
}

function queryOf(kind: Query['kind'], options: CountOptions): Query {
  checkOptions(kind, options, [...COMMON, ...OWN[kind]]);
  const { noise = 'laplace', confidence = 0.95, minSupport } = options;
  const query = Object.freeze({
    kind,
    unitColumn: checkText('unitColumn', options.unitColumn),
    ...(OWN[kind] === NUMERIC && checkNumeric(options as SumOptions)),
    ...(kind === 'histogram' && checkBins(options as HistogramOptions)),
    ...checkGrouping(options),
    epsilon: checkNumber('epsilon', options.epsilon, { min: 1e-6, max: 1000 }),
    noise: checkChoice('noise', noise, ['laplace', 'gaussian']),
    delta: checkDelta(options),
    ...(minSupport !== undefined && {
      minSupport: checkInteger('minSupport', minSupport, { min: 1 }),
    }),
    confidence: checkNumber('confidence', confidence, { above: 0, below: 1 }),
  }) as Query;
  const cells = (query.groups ? weightOf(query.groups) : 1) * Math.max(1, weightOf(binsOf(query)));
  if (cells > MAX_CELLS) {
    throw new ConfigurationError(
      `An answer may have ${MAX_CELLS} cells, got ${cells}. Use fewer groups or bins, or shorter names: a cell counts once for each ${NAME_LENGTH} characters.`,
    );
  }
  return query;
}

/** Checks a query that may have come from JSON. */
export function parseQuery(value: unknown): Query {
  if (typeof value !== 'object' || value === null) {
    throw new ConfigurationError(
      `query must come from count, sum, mean or histogram, or be its JSON, got ${describe(value)}.`,
    );
  }
  const { kind, ...options } = value as QueryJSON;
  return queryOf(checkChoice('query.kind', kind, Object.keys(OWN) as Query['kind'][]), options);
}

/** The number of rows. */
export function count(options: CountOptions): Query {
  return queryOf('count', options);
}

/** The total of a column. */
export function sum(options: SumOptions): Query {
  return queryOf('sum', options);
}

/** The mean of a column over rows, as a noisy total over a noisy count. */
export function mean(options: SumOptions): Query {
  return queryOf('mean', options);
}

/** The number of rows in each bin of a column. */
export function histogram(options: HistogramOptions): Query {
  return queryOf('histogram', options);
}
