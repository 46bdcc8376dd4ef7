import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { adam, dryRun, sgd, train, unsafeCheckData } from '../../../lib';
import { openLedger } from '../../../lib/ledger';
import {
  type Changes,
  MECHANISMS,
  dropoutModel,
  linearModel,
  points,
  settings,
  stoppingAt,
  weightsOf,
} from '../problem';

const folder = mkdtempSync(join(tmpdir(), 'hushgrad-'));
afterAll(() => rmSync(folder, { recursive: true }));
const data = points(64);
const about = { id: 'run', dataset: 'rows', unit: 'row', version: '1', purpose: 'test' };

function approved(epsilon: number, path = ':memory:') {
  const ledger = openLedger(path);
  ledger.approve({ dataset: 'rows', unit: 'row', budget: { epsilon, delta: 0.05 } });
  return { ledger, ...about };
}

function sequenceModel(): tf.Sequential {
  return tf.sequential({
    layers: [
      tf.layers.embedding({ inputDim: 5, outputDim: 2, inputShape: [null], maskZero: true }),
      tf.layers.dense({ units: 3 }),
    ],
  });
}

function lists(rows: number[][]) {
  const offsets = [0];
  for (const row of rows) offsets.push(offsets.at(-1)! + row.length);
  return { values: Int32Array.from(rows.flat()), offsets };
}

describe('dryRun', () => {
  test.each<[string, Changes]>([
    ['a budget', { privacy: { epsilon: 2, noiseMultiplier: undefined } }],
    ['a budget that stops the run', { privacy: { epsilon: 0.3 } }],
    ...['truncated', 'adaptive', 'bandMf', 'blt'].map((name) => [
      name,
      { privacy: MECHANISMS[name] },
    ]),
    ['an audit', { audit: { canaries: 16 }, steps: undefined, epochs: 1 }],
  ] as never)('gives the plan that train reports: %s', async (_, changes) => {
    const [model, options] = [linearModel(), settings(changes)];
    const { plan, stepsLeft } = await dryRun(model, data, options);
    const { report } = await train(model, data, options);
    expect([plan, stepsLeft]).toEqual([
      { ...report, version: undefined, id: undefined },
      report.steps,
    ]);
  });

  test('leaves no trace in the model, the optimizer, the ledger or the folder', async () => {
    const own = mkdtempSync(join(folder, 'trace-'));
    const ledger = approved(10, join(own, 'ledger'));
    const checkpoint = { path: join(own, 'run') };
    const validation = { ...points(8, 2), public: true } as const;
    const common = () => ({
      optimizer: tf.train.momentum(0.1, 0.9),
      weightAverage: {},
      validation,
    });
    const [model, onStep] = [dropoutModel(), jest.fn()];
    const options = settings({ ...common(), ledger, checkpoint, onStep });
    const state = () => [
      weightsOf(model),
      readdirSync(own),
      readFileSync(join(own, 'ledger')).toString('hex'),
      [tf.memory().numTensors, options.optimizer.iterations, onStep.mock.calls.length],
      [tf.engine(), tf.backend()].map((each) => Object.keys(each).sort()),
    ];
    const before = state();
    const seen = new Set<string>();
    const watch = setInterval(() => seen.add(`${weightsOf(model)}`), 0);
    const dry = await dryRun(model, data, options).finally(() => clearInterval(watch));
    expect(state()).toEqual(before);
    expect([...seen]).toEqual([`${before[0]}`]);

    const { report } = await train(model, data, options);
    const other = dropoutModel();
    await train(other, data, settings(common()));
    expect([weightsOf(model), report.total]).toEqual([weightsOf(other), undefined]);
    expect(dry.ledger).toEqual({ accepted: true, spent: report.ledger!.spent });
    const next = await dryRun(model, data, settings());
    expect(next.plan.total).toMatchObject({ runs: 2, delta: 0.02 });
  });

  test('says why a ledger would refuse, and that a paid run resumes for free', async () => {
    const [ledger, checkpoint] = [approved(1), { path: join(folder, 'paused') }];
    const options = (changes = {}) => settings({ ledger, checkpoint, ...changes });
    const { report } = await train(linearModel(), data, options(stoppingAt(10)));
    const stored = readFileSync(checkpoint.path);
    expect(await dryRun(linearModel(), data, options())).toMatchObject({
      stepsLeft: 14,
      ledger: { accepted: true, spent: report.ledger!.spent },
    });
    expect(readFileSync(checkpoint.path).equals(stored)).toBe(true);
    await expect(dryRun(linearModel(), data, options({ steps: 9 }))).rejects.toThrow(/another run/);

    const afresh = options({ checkpoint: undefined, steps: 60 });
    const { ledger: verdict } = await dryRun(linearModel(), data, afresh);
    const refusal = await train(linearModel(), data, afresh).catch((error) => error);
    expect(verdict).toEqual({ accepted: false, reason: refusal.message });
  });

  test.each<[Changes, RegExp]>([
    [{ optimizer: sgd({ learningRate: 0 }) }, /rate is 0/],
    [{ loss: 'meanSquaredError' }, /shape/],
    [{ maxLength: 4 }, /maxLength/],
    [{ lossWeights: [1, 2] }, /lossWeights lists 2/],
    [{ checkpoint: { path: join(folder, 'no', 'run') } }, /Cannot write/],
    [{ signal: AbortSignal.abort() }, /aborted/],
  ])('refuses as train does: %#', async (changes, message) => {
    for (const call of [dryRun, train])
      await expect(call(linearModel(), data, settings(changes))).rejects.toThrow(message);
    expect(existsSync(join(folder, 'no'))).toBe(false);
  });

  test('never counts the records, and no error gives their number', async () => {
    for (const noiseMultiplier of [0, 1]) {
      const options = settings({ datasetSize: undefined, privacy: { noiseMultiplier } });
      await expect(dryRun(linearModel(), data, options)).rejects.toThrow(/needs datasetSize/);
    }
    const { x, y } = points(57);
    for (const faulty of [
      { x, y: y.subarray(1) },
      { x: x.subarray(1), y },
      { x: tf.zeros([57, 3]), y },
      { x, y, userIds: [1, 2] },
    ]) {
      const error = await dryRun(linearModel(), faulty, settings()).catch((error) => error);
      expect([error.code, error.message.match(/5[67]|22[78]/)]).toEqual([
        'ERR_CONFIGURATION',
        null,
      ]);
    }
  });

  test('asks a source for its first row alone, and gives the same for any rows', async () => {
    const asked: number[] = [];
    const results = [];
    for (const [rows, row] of [
      [20, [1]],
      [300, [4, 9, 2, 2, 1, 1, 1]],
    ] as [number, number[]][]) {
      const source = {
        length: rows,
        userIds: Array.from({ length: rows }, (_, i) => i % 11),
        get: (indices) => (asked.push(...indices), { x: lists([row]), y: lists([row]) }),
      };
      const options = settings({ maxLength: 6, maxRowsPerUser: 3, steps: 3 });
      const { seconds, ...rest } = await dryRun(sequenceModel(), source, options);
      expect(seconds.total).toBeGreaterThan(seconds.setUp);
      results.push(rest);
    }
    expect([asked, results[0]]).toEqual([[0, 0], results[1]]);
    expect(results[0].assumptions.join()).toMatch(/row has 6 positions.*user has 3 rows/);
  });

  test('counts the copies of the weights that a run holds', async () => {
    const privacy = MECHANISMS.bandMf;
    const options = settings({ optimizer: adam(), weightAverage: {}, privacy });
    const [plain, full] = await Promise.all(
      [settings(), options].map(async (each) => (await dryRun(linearModel(), data, each)).bytes),
    );
    // Ten weights. Adam has two moments, and four bands remember three steps.
    expect([plain.weights, plain.state, full.state]).toEqual([40, 0, 40 * (2 + 1 + 3)]);
    expect(plain.step).toBeGreaterThan(8 * 4 * 4);
  });
});

describe('unsafeCheckData', () => {
  /** The rows of each fault that has any. */
  const faultsIn = (found) =>
    Object.fromEntries(
      Object.entries<{ count?: number; rows?: number[] }>(found).flatMap(
        ([name, { count, rows }]) => (count ? [[name, rows]] : []),
      ),
    );
  /** With squared error at w = 0, a row's gradient is −2xy. */
  const line = () => {
    const w = tf.variable(tf.zeros([1, 1]));
    return { variables: [w], apply: (x) => tf.matMul(x, w) };
  };
  const column = (values: number[]) => ({
    values: Float32Array.from(values),
    shape: [values.length, 1],
  });
  const regression = (changes: Changes = {}) => settings({ loss: 'meanSquaredError', ...changes });

  test('finds each fault of a table, and changes and charges nothing', async () => {
    const { x, y } = points(64);
    [x[4 * 3], x[4 * 9 + 2], y[5], y[60]] = [NaN, -Infinity, -1, 2];
    const sampleWeight = new Float32Array(64).fill(1);
    [sampleWeight[7], sampleWeight[8], sampleWeight[11]] = [0, 3, NaN];
    const [model, ledger] = [dropoutModel(), approved(10)];
    const checkpoint = { path: join(folder, 'unchecked') };
    const options = settings({ ledger, checkpoint, maxSampleWeight: 2, datasetSize: undefined });
    const state = () => [weightsOf(model), tf.memory().numTensors, ledger.ledger.history()];
    const before = state();
    const found = await unsafeCheckData(model, { x, y, sampleWeight }, options);
    expect(faultsIn(found)).toEqual({
      badLabels: [5, 60],
      nonFiniteFeatures: [3, 9],
      badWeights: [8, 11],
      notComputed: [3, 9],
      zeroGradient: [5, 7, 11, 60],
    });
    expect([state(), existsSync(checkpoint.path)]).toEqual([before, false]);
  });

  test('streams a source once, with exact norms and bounded lists', async () => {
    const calls: number[] = [];
    const source = {
      length: 3000,
      get(indices) {
        calls.push(indices.length);
        const rows = [...indices];
        return {
          x: column(rows.map((row) => (row < 2000 ? row + 1 : NaN))),
          y: column(rows.map(() => 0.5)),
        };
      },
    };
    const options = regression({ chunkSize: 500, privacy: { clipNorm: 1500.5 } });
    const { gradientNorms, notComputed } = await unsafeCheckData(line(), source, options);
    expect(gradientNorms).toEqual({
      records: 2000,
      quantiles: {
        min: 1,
        p10: 200,
        p25: 500,
        median: 1000,
        p75: 1500,
        p90: 1800,
        p99: 1980,
        max: 2000,
      },
      clipNorm: 1500.5,
      shareAbove: 0.25,
    });
    expect(notComputed).toEqual({
      count: 1000,
      rows: Array.from({ length: 100 }, (_, i) => 2000 + i),
    });
    expect([Math.max(...calls), calls.reduce((a, b) => a + b)]).toEqual([500, 1 + 3000]);
  });

  test("sums a user's rows, less those that a run would leave out", async () => {
    const rows = {
      x: column([1, 5, 2, NaN, 100, 1e30, 7]),
      y: column([0.5, 0.5, 0.5, 0.5, NaN, 0.5, NaN]),
      userIds: ['a', 'b', 'a', 'b', 'a', 'c', 'd'],
    };
    const found = await unsafeCheckData(line(), rows, regression({ maxRowsPerUser: 2 }));
    expect(found).toMatchObject({ rows: 7, users: 4, unusedRows: 1 });
    expect(found.gradientNorms).toMatchObject({ records: 3, quantiles: { median: 3, max: 5 } });
    expect(faultsIn(found)).toEqual({
      badLabels: [6],
      nonFiniteFeatures: [3],
      notComputed: [3, 5],
      zeroGradient: [6],
    });
  });

  test('takes every view of a row', async () => {
    const x = tf.tensor([1, 3, 2, NaN, 1, 1], [3, 2, 1]);
    const found = await unsafeCheckData(
      line(),
      { x, y: column([0.5, 0.5, NaN]) },
      regression({ views: 2 }),
    );
    expect(faultsIn(found)).toEqual({
      badLabels: [2],
      nonFiniteFeatures: [1],
      notComputed: [1],
      zeroGradient: [2],
    });
    expect(found.gradientNorms.quantiles.max).toBeCloseTo(2, 5);
  });

  test('tells padding from bad labels, in rows of different lengths', async () => {
    const rows = [
      [
        [1, 2, 3],
        [0, -100, 2],
      ],
      [
        [1, 5],
        [0, 1],
      ],
      [[], []],
      [
        [1, 2],
        [0, 3],
      ],
      [
        [1, 0],
        [1, 3],
      ],
      [[4], [-1]],
      [
        [1, 1, 1, 1, 9],
        [0, 0, 0, 0, 9],
      ],
      [[-1], [0]],
    ];
    const [x, y] = [0, 1].map((side) => lists(rows.map((row) => row[side])));
    const found = await unsafeCheckData(sequenceModel(), { x, y }, settings({ maxLength: 4 }));
    expect(faultsIn(found)).toEqual({
      badLabels: [3, 5],
      idsOutOfRange: [1, 7],
      notComputed: [1, 2, 7],
      zeroGradient: [5],
    });
  });
});

test('lossWeights scales a step, and is part of a checkpoint', async () => {
  const stepOf = async (lossWeights, checkpoint?) => {
    const w = tf.variable(tf.zeros([2]));
    const model = { variables: [w], apply: (x) => tf.split(tf.mul(x, w), 2, 1) };
    const privacy = { noiseMultiplier: 0, clipNorm: 100 };
    const changes = { loss: 'meanSquaredError', batchSize: 1, steps: 1, privacy } as const;
    const rows = { x: tf.ones([1, 2]), y: [tf.ones([1, 1]), tf.ones([1, 1])] };
    await train(model, rows, settings({ ...changes, lossWeights, checkpoint }));
    return w.arraySync();
  };
  const checkpoint = { path: join(folder, 'weighted') };
  expect(await stepOf([1, 0.5], checkpoint)).toEqual([1, 0.5]);
  await expect(stepOf([1, 2], checkpoint)).rejects.toThrow(/lossWeights was/);
});
