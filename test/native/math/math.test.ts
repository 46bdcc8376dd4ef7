import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import fc from 'fast-check';

const native = path.join(__dirname, '../../../native');
const folder = mkdtempSync(path.join(tmpdir(), 'hushgrad-math-'));
afterAll(() => rmSync(folder, { recursive: true }));

const builds = {
  // With the processor's widest vectors, and fused where it can fuse, as the addons are.
  native: ['-march=native', '-ffp-contract=fast'],
  // The same bits on every processor.
  unfused: ['-ffp-contract=off'],
};

beforeAll(() => {
  const sources = [path.join(__dirname, 'probe.cc'), path.join(native, 'math/arrays.cc')];
  for (const [build, flags] of Object.entries(builds)) {
    const options = ['-std=gnu++20', '-O2', '-fno-math-errno', '-I', native, ...flags];
    execFileSync(process.env.CXX ?? 'g++', [
      ...options,
      ...sources,
      '-o',
      path.join(folder, build),
    ]);
  }
});

function probe(build: string, name: string, inputs: ArrayLike<number>) {
  const input = Buffer.from(Float64Array.from(inputs).buffer);
  const bytes = execFileSync(path.join(folder, build), [name], { input, maxBuffer: 2 ** 26 });
  const both = new Float64Array(Uint8Array.prototype.slice.call(bytes).buffer);
  expect(both).toHaveLength(2 * inputs.length);
  return { values: both.subarray(0, inputs.length), errors: both.subarray(inputs.length) };
}

const POINTS = 20_011;

/** Evenly spaced points, with both ends. */
const evenly = (low: number, high: number): number[] =>
  Array.from({ length: POINTS + 1 }, (_, i) => Math.min(high, low + ((high - low) * i) / POINTS));

const bitsOf = (x: number): bigint => new BigInt64Array(Float64Array.of(x).buffer)[0];
const fromBits = (bits: bigint): number => new Float64Array(BigInt64Array.of(bits).buffer)[0];

/** As many points between each two powers of 2, with both ends. */
function byExponent(low: number, high: number): number[] {
  const [first, span] = [bitsOf(low), bitsOf(high) - bitsOf(low)];
  return Array.from({ length: POINTS + 1 }, (_, i) =>
    fromBits(first + (span * BigInt(i)) / BigInt(POINTS)),
  );
}

const around = (x: number): number[] => [-1n, 0n, 1n].map((step) => fromBits(bitsOf(x) + step));
const signed = (points: number[]): number[] => points.flatMap((x) => [x, -x]);

/** The whole range, small arguments, and each point at which the power of 2 changes. */
const forExp = (low: number, high: number): number[] =>
  [
    ...evenly(low, high),
    ...signed(byExponent(1e-30, 1)),
    ...Array.from({ length: 2048 }, (_, n) => around((n - 1023.5) * Math.LN2)).flat(),
  ].filter((x) => x >= low && x <= high);

/** The whole range, the neighbours of 1, and each point at which the power of 2 changes. */
const forLog = (low: number, high: number): number[] =>
  [
    ...byExponent(low, high),
    ...evenly(0.5, 2),
    ...signed(byExponent(1e-16, 0.1)).map((x) => 1 + x),
    ...Array.from({ length: 2046 }, (_, n) =>
      around(fromBits(bitsOf(Math.SQRT2) + (BigInt(n - 1022) << 52n))),
    ).flat(),
  ].filter((x) => x >= low && x <= high);

const floats = (points: number[]): number[] => points.map(Math.fround);

const [UNIT, FLOAT_UNIT] = [2 ** -53, 2 ** -24];
const LEAST_NORMAL = 2.2250738585072014e-308;
const LAST_FLOAT = 3.4028234663852886e38;
const LAST_FLOAT_EXPONENT = 88.72283172607422;
const uniforms = [...evenly(0, 1 - UNIT), ...byExponent(1e-20, 1e-3)];

/** The inputs of each function, and the relative error that its header states. */
const stated: Record<string, [number[], (x: number) => number]> = {
  'accounting exp': [forExp(-708, 709), () => 3 * UNIT],
  'accounting log': [forLog(LEAST_NORMAL, Number.MAX_VALUE), () => 6 * UNIT],
  'accounting tail': [
    signed([...evenly(0, 37.5), ...byExponent(1e-20, 1)]),
    (z) => (8 + (z * z) / 2) * UNIT,
  ],
  'monte carlo exp': [forExp(-700, 700), () => 1e-14],
  'monte carlo log': [forLog(LEAST_NORMAL, Number.MAX_VALUE), () => 1e-14],
  'noise log': [floats(forLog(1e-30, 1)), () => 4 * FLOAT_UNIT],
  'tensor exp': [floats(forExp(-87, LAST_FLOAT_EXPONENT)), () => 2 * FLOAT_UNIT],
  'tensor log': [floats(forLog(1.5e-45, LAST_FLOAT)), () => 4 * FLOAT_UNIT],
  'tensor tanh': [
    floats(signed([...evenly(0, 12), ...byExponent(1e-37, LAST_FLOAT)])),
    () => 4 * FLOAT_UNIT,
  ],
};

describe.each(Object.keys(builds))('the %s build', (build) => {
  test.each(Object.keys(stated))('%s is within its stated error of long double', (name) => {
    const [inputs, allowed] = stated[name];
    const { errors } = probe(build, name, inputs);
    expect(inputs.filter((x, i) => !(errors[i] <= allowed(x))).slice(0, 5)).toEqual([]);
  });

  test.each(['monte carlo sine', 'monte carlo cosine'])("%s is Box and Muller's", (name) => {
    const { values, errors } = probe(build, name, uniforms);
    expect(uniforms.filter((_, i) => !(errors[i] < 1e-13)).slice(0, 5)).toEqual([]);
    expect(values.every((value) => Math.abs(value) <= 8.58)).toBe(true);
  });

  test.each([
    ['accounting exp', [-Infinity, -Number.MAX_VALUE, -1e16, -746, -708.0000000000001], 0],
    ['accounting exp', [0, -0, Number.MIN_VALUE], 1],
    ['accounting log', [-Infinity, -1, -0, 0, Number.MIN_VALUE, 2.225e-308], -Infinity],
    ['accounting log', [1], 0],
    ['accounting tail', signed([37.7, 40, 41, 1e300, Infinity]), 0],
    ['tensor exp', [-Infinity, -LAST_FLOAT, -1e9, -104, -87.00001], 0],
    ['tensor exp', [88.72284, 89, 1e9, LAST_FLOAT, Infinity], Infinity],
    ['tensor log', [0, -0], -Infinity],
    ['tensor log', [Infinity], Infinity],
    ['tensor log', [-1e-45, -1, -Infinity], NaN],
    ['tensor tanh', [-Infinity, -11], -1],
    ['tensor tanh', [-0], -0],
  ])('%s of %p is %p', (name, inputs, expected) => {
    expect([...probe(build, name, inputs).values]).toEqual(inputs.map(() => expected));
  });

  test("the accountant's exp stays at e^709 above its range", () => {
    const inputs = [709, 709.0000000000001, 710, 1e16, Number.MAX_VALUE, Infinity];
    const { values } = probe(build, 'accounting exp', inputs);
    expect([...values]).toEqual(inputs.map(() => values[0]));
  });

  test.each(['accounting exp', 'accounting tail', 'tensor exp', 'tensor log', 'tensor tanh'])(
    '%s passes on a NaN, whatever its bits',
    (name) => {
      const payloads = [0n, 1n, 0x400n, 0xfffn, 0x3ffffffffffffn];
      const bits = BigInt64Array.from(payloads, (payload) => bitsOf(NaN) | payload);
      const { values } = probe(build, name, new Float64Array(bits.buffer));
      expect([...values]).toEqual(payloads.map(() => NaN));
    },
  );
});

test('bisection ends on the least safe double', () => {
  const bounds = fc.sample(fc.double({ min: -1e307, max: 1e308, noNaN: true }), {
    seed: 1,
    numRuns: 500,
  });
  const { values } = probe('native', 'least double from', bounds);
  expect(bounds.filter((bound, i) => values[i] !== bound)).toEqual([]);
});

// Stored schedules and checkpoints depend on these bits. The digests are those of version 0.1.0.
test.each([
  ['accounting exp', '2b6f45d341d2aac0'],
  ['accounting log', '28a23d413341b9e9'],
  ['monte carlo exp', '98ee8e109d470191'],
  ['monte carlo log', '045bf22831a09036'],
  ['monte carlo sine', '337b53720e3332ee'],
  ['monte carlo cosine', '67f68d8f15a1df57'],
  ['tensor exp', 'c48c098512f78cd5'],
  ['tensor log', '06543f6d1f63f29d'],
  ['tensor tanh', 'd4bdca1ad6b6dc88'],
])('%s keeps its bits', (name, digest) => {
  const { values } = probe('unfused', name, stated[name]?.[0] ?? uniforms);
  expect(createHash('sha256').update(values).digest('hex').slice(0, 16)).toBe(digest);
});
