import fc from 'fast-check';
import { ConfigurationError, count, histogram, mean, type Query, sum } from '../../../lib/ledger';
import { answerQuery } from '../../../lib/privacy/ledger/queries/answer';
import { calibrateQuery } from '../../../lib/privacy/ledger/queries/calibration';
import { readTable } from '../../../lib/privacy/ledger/queries/table';
import { tally } from '../../../lib/privacy/ledger/queries/tally';
import { key, purposeKey, RandomStream } from '../../../lib/base/random';
import { sampler } from '../../../lib/base/random/discrete-noise';

const base = { unitColumn: 'u', epsilon: 1 };
const numeric = { ...base, column: 'v', bounds: [0, 10] } as const;
const gaussian = { noise: 'gaussian', delta: 1e-5 } as const;
const grouped = { groupBy: 'g', groups: ['a', 'b', 'c'], perUnit: { groups: 2, rowsPerGroup: 3 } };
const people = (n: number, g = 'a') => Array.from({ length: n }, (_, u) => ({ u: g + u, g, v: 3 }));

function answers(query: Query, rows: object[], runs: number) {
  const { noise } = calibrateQuery(query);
  return Array.from({ length: runs }, (_, seed) => answerQuery(query, noise, rows, key(seed)));
}

test('with next to no noise, answers are those of the clamped, usable rows', () => {
  const cells = [1, '2.5', true, 99, -Infinity, NaN, '', null, {}];
  const rows = [...cells.map((v, u) => ({ u, v })), { u: null, v: 5 }, { u: '0', v: 1 }];
  const values = (query: Query) =>
    answers({ ...query, epsilon: 1000 }, rows, 1)[0].cells.map(({ value }) => value);
  expect(values(count(base))).toEqual([9]);
  expect(values(sum({ ...numeric, resolution: 0.5 }))).toEqual([14.5]);
  expect(values(mean({ ...numeric, resolution: 0.5 }))).toEqual([2.9]);
  expect(values(histogram({ ...base, column: 'v', edges: [0, 1, 2, 3] }))).toEqual([1, 2, 2]);
  expect(values(histogram({ ...base, column: 'v', categories: [99, '1', 7] }))).toEqual([1, 1, 0]);
});

test('no rows of one unit get past the contract', () => {
  const query = sum({ ...numeric, ...grouped, resolution: 1 });
  const { grid } = calibrateQuery(query).noise;
  const row = fc.record({ g: fc.constantFrom('a', 'b', 'c', 'd'), v: fc.double() });
  const property = fc.property(fc.array(row, { size: 'medium' }), (own) => {
    const table = readTable(query, [...people(1), ...own.map((row) => ({ ...row, u: 'x' }))]);
    const { units, rows, total } = tally(query, grid, table, new RandomStream(key(1)));
    [units[0], rows[0], total[0]] = [units[0] - 1, rows[0] - 1, total[0] - 3];
    expect(units.reduce((a, b) => a + b)).toBeLessThanOrEqual(2);
    rows.forEach((kept, group) => {
      expect(kept).toBeLessThanOrEqual(3 * units[group]);
      expect(Math.abs(total[group])).toBeLessThanOrEqual(10 * kept);
    });
  });
  fc.assert(property, { seed: 1 });
});

test('the row that is kept is chosen evenly', () => {
  const query = count({ ...base, ...grouped, perUnit: {}, epsilon: 1000 });
  const rows = grouped.groups.flatMap((g) => Array.from({ length: 3000 }, (_, u) => ({ u, g })));
  for (const { value } of answers(query, rows, 1)[0].cells) {
    expect(Math.abs(value - 1000)).toBeLessThan(100);
  }
});

test('the contract sets the noise', () => {
  const scales = (query: Query) => calibrateQuery(query).noise.scales;
  expect(scales(count({ ...base, ...grouped, minSupport: 5 }))).toEqual({ units: 4, rows: 12 });
  expect(scales(mean({ ...numeric, ...grouped, resolution: 1 }))).toEqual({ rows: 12, total: 60 });
  // dp_accounting gives ε = 2.01134 for the discrete Gaussian of σ = 2, and 1.99309 for the other.
  expect(scales(count({ ...base, ...gaussian, epsilon: 2.01134 })).rows).toBeCloseTo(2, 2);
});

test.each([
  [count(base), 'rows', 100],
  [sum({ ...numeric, resolution: 1 }), 'total', 300],
  [sum({ ...numeric, ...gaussian, resolution: 1 }), 'total', 300],
  [histogram({ ...base, column: 'v', categories: [3] }), 'bins', 100],
] as const)('an answer gets the noise that was paid for (%#)', (query, statistic, truth) => {
  const scale = calibrateQuery(query).noise.scales[statistic]!;
  const expected = Array.from({ length: 20 }, (_, seed) =>
    sampler(query.noise, scale, new RandomStream(purposeKey(key(seed), 'noise')))(truth),
  );
  expect(answers(query, people(100), 20).map(({ cells }) => cells[0].value)).toEqual(expected);
});

test('a Gaussian histogram is private however the rows of a unit split between bins', () => {
  const options = { ...base, ...gaussian, column: 'v', edges: [0, 1, 2] };
  const sigma = calibrateQuery(histogram({ ...options, perUnit: { rowsPerGroup: 2 } })).noise.scales
    .bins!;
  const weight = (x: number, y: number) => Math.exp(-(x * x + y * y) / (2 * sigma ** 2));
  for (const a of [1, 2]) {
    let [excess, total] = [0, 0];
    for (let x = -100; x <= 100; x++) {
      for (let y = -100; y <= 100; y++) {
        total += weight(x, y);
        excess += Math.max(0, weight(x, y) - Math.E * weight(x - a, y - (2 - a)));
      }
    }
    expect(excess / total).toBeLessThanOrEqual(1e-5);
  }
});

test.each([
  [count({ ...base, epsilon: 0.1 }), 100, 0.98],
  [sum(numeric), 300, 0.98],
  [sum({ ...numeric, ...gaussian }), 300, 0.98],
  [mean(numeric), 3, 1],
])('intervals cover the truth at their confidence (%#)', (query, truth, most) => {
  const covering = answers(query, people(100), 600).filter(
    ({ cells: [{ interval }] }) => interval[0] <= truth && truth <= interval[1],
  );
  expect(covering.length / 600).toBeGreaterThan(0.92);
  expect(covering.length / 600).toBeLessThanOrEqual(most);
});

test('a Gaussian sum of small totals on a coarse grid is unbiased', () => {
  const query = sum({ ...numeric, ...gaussian, bounds: [0, 200], perUnit: { rowsPerGroup: 100 } });
  const { noise } = calibrateQuery(query);
  expect(noise.grid!.resolution).toBe(10);
  const rows = Array.from({ length: 200_000 }, (_, u) => ({
    u,
    v: [1, 1, 1, 1, 1, 2, 2, 2, 6, 6][u % 10],
  }));
  const table = readTable(query, rows);
  expect(tally(query, noise.grid, table, new RandomStream(key(1))).total[0]).toBe(46_000);
  const { interval } = answerQuery(query, noise, table, key(1)).cells[0];
  expect(interval[0]).toBeLessThan(460_000);
  expect(interval[1]).toBeGreaterThan(460_000);
});

test.each([
  [sum({ ...numeric, resolution: 7, epsilon: 1000 }), 300, 0.5],
  [sum({ ...numeric, resolution: 1000, epsilon: 1000 }), 300, 70],
  [sum({ ...numeric, ...gaussian, resolution: 10, epsilon: 5 }), 300, 1.5],
  [mean({ ...numeric, resolution: 7, epsilon: 1000 }), 3, 0.005],
  [mean({ ...numeric, ...gaussian, resolution: 5, epsilon: 5 }), 3, 0.02],
])('a coarse resolution biases nothing, and is inside the interval (%#)', (query, truth, slack) => {
  const cells = answers(query, people(100), 400).map(({ cells }) => cells[0]);
  const average = cells.reduce((total, { value }) => total + value, 0) / 400;
  expect(Math.abs(average - truth)).toBeLessThan(slack);
  const covering = cells.filter(({ interval }) => interval[0] <= truth && truth <= interval[1]);
  expect(covering.length / 400).toBeGreaterThanOrEqual(0.95);
});

test('under one rounding, a unit moves a total by at most its steps', () => {
  const values = fc.array(fc.oneof(fc.double({ min: -11, max: 11 }), fc.constantFrom(-10, 10)));
  const resolutions = fc.constantFrom(1e-5, 0.1, 0.3, 10 / 3, 10, 50);
  const property = fc.property(values, resolutions, fc.nat(), (list, resolution, seed) => {
    const query = sum({ ...numeric, bounds: [-10, 10], resolution });
    const { grid } = calibrateQuery(query).noise;
    const rows = list.map((v, u) => ({ u, v }));
    const [all, others] = [rows, rows.slice(1)].map(
      (some) => tally(query, grid, readTable(query, some), new RandomStream(key(seed))).total[0],
    );
    expect(Math.abs(all - others)).toBeLessThanOrEqual(grid!.steps);
    const exact = list.reduce((total, v) => total + (Math.max(-10, Math.min(10, v)) || 0), 0);
    expect(Math.abs(all - exact / resolution)).toBeLessThan(1.000001);
  });
  fc.assert(property, { seed: 1 });
});

test('selected groups that would pass the cap on cells give way to better supported ones', () => {
  const edges = Array.from({ length: 1001 }, (_, i) => i);
  const query = histogram({
    ...base,
    column: 'v',
    edges,
    groupBy: 'g',
    delta: 1e-6,
    epsilon: 1000,
  });
  // A name this long fills half of the cap.
  const [a, b, c] = [...'abc'].map((letter) => letter.repeat(50_000));
  const rows = [3, 4, 5].flatMap((n, i) =>
    people(n, `${i}`).map((row) => ({ ...row, g: [a, b, c][i] })),
  );
  const [{ cells, omitted }] = answers(query, rows, 1);
  expect([cells.length, omitted]).toEqual([2000, 1]);
  const filled = cells.filter(({ value }) => value !== 0);
  expect(filled.map(({ group, bin, value }) => [String(group)[0], bin, value])).toEqual([
    ['b', 3, 4],
    ['c', 3, 5],
  ]);
});

test('minimum support is decided on the noisy count', () => {
  const query = count({ ...base, epsilon: 0.2, groupBy: 'g', groups: ['a', 'b'], minSupport: 5 });
  const all = answers(query, people(8), 200);
  expect(all.some(({ suppressed }) => suppressed!.includes('a'))).toBe(true);
  expect(all.some(({ suppressed }) => !suppressed!.includes('b'))).toBe(true);
  expect(all.flatMap(({ cells }) => cells).every(({ value }) => value >= 5)).toBe(true);
});

test.each(['laplace', 'gaussian'] as const)('%s selection keeps within δ, in order', (noise) => {
  const query = count({ ...base, groupBy: 'g', perUnit: { groups: 2 }, delta: 0.1, noise });
  const alone = ['z', 'y', 'x', 'w'].map((g) => ({ u: 1, g }));
  const all = answers(query, [...alone, ...people(40, 'b'), ...people(40)], 800);
  const exposed = all.filter(({ cells }) => cells.length > 2).length;
  expect(exposed).toBeGreaterThan(0);
  expect(exposed / 800).toBeLessThan(noise === 'laplace' ? 0.12 : 0.06);
  expect(all.map(({ cells }) => `${cells[0].group}${cells[1].group}`)).toEqual(all.map(() => 'ab'));
  expect(calibrateQuery(query).process.deltaAt(1 + 1e-12)).toBeLessThanOrEqual(0.1 + 1e-12);
});

test.each([
  { epsilon: 0 },
  { epsilon: NaN },
  { delta: 1e-6 },
  { noise: 'gaussian' },
  { groupBy: 'g' },
  { groups: ['a'] },
  { groupBy: 'g', groups: [1, '1'] },
  { bounds: [1, 1] },
  { bounds: [0, Infinity] },
  { perUnit: { rows: 2 } },
  { resolution: 1e-9 },
  { ...gaussian, epsilon: 0.001 },
])('%j is refused', (change) => {
  expect(() => calibrateQuery(sum({ ...numeric, ...(change as object) }))).toThrow(
    ConfigurationError,
  );
});

test("a Laplace histogram's process costs no more than its query, with or without selection", () => {
  const shape = { unitColumn: 'unit', column: 'value', edges: [0, 1, 2, 3] };
  for (const epsilon of [0.1, 0.3, 0.7, 1]) {
    for (const rowsPerGroup of [2, 3, 7]) {
      for (const selection of [{}, { groupBy: 'group', delta: 1e-6 }]) {
        const query = histogram({ ...shape, ...selection, epsilon, perUnit: { rowsPerGroup } });
        const { process } = calibrateQuery(query);
        expect(process.epsilonAt(query.delta)).toBeLessThanOrEqual(epsilon);
      }
    }
  }
});
