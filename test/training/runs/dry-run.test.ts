import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { adam, dryRun, sgd, train } from '../../../lib';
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
