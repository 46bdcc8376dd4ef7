// From a query's contract to its noise. Nothing here sees the data.
import {
  calibrate,
  compose,
  discreteGaussian,
  discreteLaplace,
  type DpProcess,
  epsDelta,
  epsilonBudget,
} from '../../accounting';
import { ConfigurationError } from '../../../base/errors';
import { Decimal, numberAbove, numberBelow } from '../../../base/numerics/decimal';
import { tailRadius } from '../../../base/random/discrete-noise';
import { binsOf, type Query, selectsGroups } from './query';

/** The integers that are kept for each group: its units, rows, total, and rows in each bin. */
export type Statistic = 'units' | 'rows' | 'total' | 'bins';

/** A group's total is a whole number of `resolution`s, which one unit moves by at most `steps`. */
export interface Grid {
  /** Subtracted from each value first. For a mean it is the middle of the bounds. */
  readonly centre: number;
  readonly resolution: number;
  readonly steps: number;
}

/** Stored with the charge, so that the answer gets the noise that was paid for. */
export interface Noise {
  /** The Laplace scale or the Gaussian σ of each statistic that is released. */
  readonly scales: Readonly<Partial<Record<Statistic, number>>>;
  readonly grid?: Grid;
  /** A group is published only if its noisy `statistic` is at least `threshold`. */
  readonly support?: { readonly statistic: 'units' | 'rows'; readonly threshold: number };
}

/** The most by which one unit moves a statistic within one group, summed over its cells. */
type Sensitivities = [Statistic, number][];

/** The accountant lists the values of discrete noise, up to this sensitivity and this σ. */
const MAX_DISCRETE = 1e6;
/** A Gaussian's σ is a multiple of its steps, so it gets fewer. */
const DEFAULT_STEPS = { laplace: MAX_DISCRETE, gaussian: 1e4 };

function gridOf(query: Query): Grid | undefined {
  if (query.kind !== 'sum' && query.kind !== 'mean') return undefined;
  const [low, high] = query.bounds;
  const centre = query.kind === 'mean' ? (low + high) / 2 : 0;
  const reach = query.perUnit.rowsPerGroup * Math.max(high - centre, centre - low);
  // A power of ten leaves whole numbers and cents as they are.
  const exponent = Math.max(-30, Math.ceil(Math.log10(reach / DEFAULT_STEPS[query.noise])));
  const { resolution = Number(`1e${exponent}`) } = query;
  const steps = Math.max(1, Decimal(reach).div(resolution).round(0).toNumber());
  if (steps > MAX_DISCRETE) {
    throw new ConfigurationError(
      `One unit's total may span ${MAX_DISCRETE} steps of the resolution, got ${steps}. Use a resolution of at least ${reach / MAX_DISCRETE}.`,
    );
  }
  return { centre, resolution, steps };
}

function supportOf(query: Query): 'units' | 'rows' | undefined {
  if (query.minSupport === undefined && !selectsGroups(query)) return undefined;
  // With one row a unit, a count of rows that is released anyway is the count of units.
  const countsRows = query.kind === 'count' || query.kind === 'mean';
  return countsRows && query.perUnit.rowsPerGroup === 1 ? 'rows' : 'units';
}

function sensitivitiesOf(query: Query, grid: Grid | undefined): Sensitivities {
  const { kind, perUnit } = query;
  const all: Sensitivities = [];
  if (supportOf(query) === 'units') all.push(['units', 1]);
  if (kind === 'count' || kind === 'mean') all.push(['rows', perUnit.rowsPerGroup]);
  if (kind === 'histogram') all.push(['bins', perUnit.rowsPerGroup]);
  if (grid) all.push(['total', grid.steps]);
  return all;
}

/** The most groups that one unit can touch. */
function groupsOf({ perUnit, groups }: Query): number {
  return Math.min(perUnit.groups, groups?.length ?? Infinity);
}

function processOf(query: Query, sensitivities: Sensitivities, scales: number[]): DpProcess {
  const parts = sensitivities.flatMap(([statistic, sensitivity], index) => {
    const scale = scales[index];
    const cells = statistic === 'bins' ? Math.min(sensitivity, binsOf(query).length) : 1;
    if (query.noise === 'gaussian') {
      // However r rows fall into bins, the i-th fullest holds at most ⌊r/i⌋. The noise is
      // log-concave, so a smaller shift is no easier to detect than a larger one.
      return Array.from({ length: cells }, (_, i) =>
        discreteGaussian({ sigma: scale, sensitivity: Math.floor(sensitivity / (i + 1)) }),
      );
    }
    // Shifts that sum to r have a loss of at most r/scale, in whichever bins they fall.
    return cells === 1
      ? discreteLaplace({ scale, sensitivity })
      : epsDelta(numberAbove(Decimal(sensitivity).div(scale)));
  });
  return compose(...parts).repeat(groupsOf(query));
}

/** Each statistic gets an equal share of ε. Scales round up, so the shares sum to at most ε. */
function laplaceScales(query: Query, sensitivities: Sensitivities): number[] {
  const shares = sensitivities.length * groupsOf(query);
  // Bins are described by their ε and not by their scale, so a number must hold that exactly.
  const share = Decimal(query.epsilon).div(shares).prec(15, Decimal.roundDown);
  return sensitivities.map(([statistic, sensitivity]) =>
    numberAbove(
      statistic === 'bins'
        ? Decimal(sensitivity).div(share)
        : Decimal(sensitivity).times(shares).div(query.epsilon),
    ),
  );
}

/** One multiplier serves all the statistics. The accountant checks the very σ that is used. */
function gaussianScales(query: Query, sensitivities: Sensitivities, delta: number): number[] {
  const { epsilon } = query;
  const scalesAt = (multiplier: number): number[] =>
    sensitivities.map(([, sensitivity]) => Number((multiplier * sensitivity).toPrecision(7)));
  const family = (multiplier: number): DpProcess =>
    processOf(query, sensitivities, scalesAt(multiplier));

  // ρ-zCDP gives ε ≤ ρ + 2√(ρ ln(1/δ)), which brackets the search. Bins add under a factor of 2.
  const log = -Math.log(delta);
  const rootRho = epsilon / (Math.sqrt(log + epsilon) + Math.sqrt(log));
  const enough = Math.sqrt(sensitivities.length * groupsOf(query)) / rootRho;
  const widest = Math.max(...sensitivities.map(([, sensitivity]) => sensitivity));
  const max = Math.min(enough, MAX_DISCRETE / widest);
  if (max < enough && family(max).epsilonAt(delta) > epsilon) {
    throw new ConfigurationError(
      `This query needs a discrete Gaussian with σ above ${MAX_DISCRETE} steps. Use a coarser resolution, a larger epsilon, or noise: 'laplace'.`,
    );
  }
  // With so little noise, adding a unit gives a loss above ε nearly always.
  const min = Math.min(max / 2, 0.1 / Math.sqrt(1 + epsilon));
  const search = { min, max, tolerance: 1e-3 };
  return scalesAt(calibrate(epsilonBudget(epsilon, delta), family, search).param);
}

/** The noise that makes `query` (ε, δ)-differentially private, and the process that it then is. */
export function calibrateQuery(query: Query): { noise: Noise; process: DpProcess } {
  const selects = selectsGroups(query);
  const gaussian = query.noise === 'gaussian';
  const delta = selects && gaussian ? numberBelow(Decimal(query.delta).times(0.5)) : query.delta;
  const grid = gridOf(query);
  const sensitivities = sensitivitiesOf(query, grid);
  const list = gaussian
    ? gaussianScales(query, sensitivities, delta)
    : laplaceScales(query, sensitivities);
  const scales = Object.fromEntries(sensitivities.map(([name], i) => [name, list[i]]));
  const process = processOf(query, sensitivities, list);

  const statistic = supportOf(query);
  if (!statistic) return { noise: { scales, grid }, process };
  // A group that exists through one unit alone has a count of 1, and passes 2 + r only if its noise
  // exceeds r. The unit's groups share δ by the union bound.
  const least = selects
    ? 2 + tailRadius(query.noise, scales[statistic], delta / groupsOf(query))
    : 0;
  const threshold = Math.max(least, query.minSupport ?? 0);
  return {
    noise: { scales, grid, support: { statistic, threshold } },
    process: selects ? process.compose(epsDelta(0, delta)) : process,
  };
}
