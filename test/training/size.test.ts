import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { dpsgd, processFromJSON } from '../../lib/accounting';
import { verifyReport } from '../../lib/privacy/report/verification';
import { BudgetExceededError, ConfigurationError } from '../../lib/base/errors';
import { key, purposeKey, RandomStream } from '../../lib/base/random';
import { sampler } from '../../lib/base/random/discrete-noise';
import { plan, train } from '../../lib/training';
import { noisyCount } from '../../lib/privacy/planning/size';
import { folder } from '../base/csv/files';
import { about, approved } from '../privacy/ledger/scratch';
import {
  type Changes,
  MECHANISMS,
  linearModel,
  points,
  settings,
  stoppingAt,
  weightsOf,
} from './problem';

const data = points(1000);
const delta = 1e-2;
const budget = { noiseMultiplier: undefined, epsilon: 1 };
const undeclared = (changes: Changes = {}) =>
  settings({ datasetSize: undefined, batchSize: 50, steps: 6, ...changes });
const reportOf = async (changes?: Changes, given: object = data) =>
  (await train(linearModel(), given as never, undeclared(changes))).report;
const stepsAt = (size: number, sigma = 2, steps = 6) =>
  dpsgd.poisson(dpsgd.gaussian(sigma), { sampleRate: 50 / size }).repeat(steps);

test('the count has discrete Laplace noise of a fiftieth of ε', () => {
  // The scale is 1 / 0.5, rounded up. The sampler's own tests hold it to the mass function.
  for (let seed = 0; seed < 50; seed++) {
    const random = new RandomStream(purposeKey(key(seed), 'count'));
    expect(noisyCount(1000, 1, 25, key(seed))).toMatchObject({
      datasetSize: sampler('laplace', 2.0000000000000018, random)(1000),
      countEpsilon: 0.5,
    });
  }
  const small = Array.from(
    { length: 50 },
    (_, seed) => noisyCount(10, 32, 1, key(seed)).datasetSize,
  );
  expect(Math.min(...small)).toBe(32);
});

test('a run is the one that declaring its noisy count would give, and costs the count more', async () => {
  const [counted, declared] = [linearModel(), linearModel()];
  const { report } = await train(counted, data, undeclared());
  const { datasetSize } = report;
  await train(declared, data, undeclared({ datasetSize }));
  expect(datasetSize).not.toBe(1000);
  expect(weightsOf(counted)).toEqual(weightsOf(declared));
  expect(report).toMatchObject({ datasetSizeFrom: 'noisy', countEpsilon: 0.02 });
  expect(report.epsilon).toBeCloseTo(stepsAt(datasetSize).epsilonAt(delta) + 0.02, 12);
  expect(processFromJSON(report.process).epsilonAt(delta)).toBe(report.epsilon);
  expect(JSON.stringify({ ...report, accountantSettings: 0 })).not.toMatch(/\b1000\b|exact/);
});

test('with a budget, the count is paid from inside it, as verify and the ledger see', async () => {
  const ledger = approved(1, delta);
  const report = await reportOf({ privacy: budget, ledger: { ledger, id: 'run', ...about } });
  const rest = stepsAt(report.datasetSize, report.noiseMultiplier).epsilonAt(delta);
  expect([report.epsilon, report.countEpsilon]).toEqual([1, 0.02]);
  expect(rest).toBeLessThanOrEqual(0.98);
  expect(rest).toBeGreaterThan(0.979);
  expect(ledger.entry('run')).toMatchObject({ cost: { epsilon: 1 }, process: report.process });
  expect(verifyReport(report, 'report')).toMatchObject({
    verified: true,
    recomputed: expect.closeTo(rest + 0.02, 12),
  });
  const process = stepsAt(report.datasetSize, report.noiseMultiplier).toJSON();
  for (const forged of [{ epsilon: 0.99 }, { process }, { process, countEpsilon: undefined }]) {
    expect(verifyReport({ ...report, ...forged }, 'report').verified).toBe(false);
  }
});

test('ε so far includes the count, and a budget that ends the run does too', async () => {
  const seen: number[] = [];
  const privacy = { epsilon: 0.5 };
  const report = await reportOf({
    steps: 200,
    privacy,
    onStep: ({ epsilon }) => seen.push(epsilon),
  });
  const after = (steps: number) => stepsAt(report.datasetSize, 2, steps).epsilonAt(delta) + 0.01;
  expect(seen.at(-1)).toBeCloseTo(after(report.steps), 12);
  expect(report.epsilon).toBeLessThanOrEqual(0.5);
  expect(after(report.steps + 1)).toBeGreaterThan(0.5);
});

test.each(Object.keys(MECHANISMS).filter((name) => name !== 'truncated'))(
  '%s pays for its count',
  async (name) => {
    const changes = { batchSize: 150, steps: undefined, epochs: 1, privacy: MECHANISMS[name] };
    const report = await reportOf(changes);
    const declared = await reportOf({ ...changes, datasetSize: report.datasetSize });
    expect(report.epsilon).toBeCloseTo(declared.epsilon + 0.02, 12);
    expect(verifyReport(JSON.parse(JSON.stringify(report)), 'report').faults).toEqual([]);
  },
);

test('users are counted, not their rows, and every record is still sampled', async () => {
  const userIds = data.y.map((_, row) => row >> 1);
  const [rows, users] = [await reportOf(), await reportOf({}, { ...data, userIds })];
  expect(rows.datasetSize - users.datasetSize).toBe(500);

  const asked = new Set<number>();
  const get = (indices: Int32Array) => (
    indices.forEach((i) => asked.add(i)),
    points(indices.length)
  );
  const report = await reportOf({ batchSize: 2000, steps: 1 }, { length: 1000, get });
  expect([report.datasetSize, asked.size]).toEqual([2000, 1000]);
});

test('truncation asks for the size, and a run without noise counts exactly', async () => {
  const truncated = { sampling: { kind: 'poisson', truncatedBatchSize: 80 } } as const;
  await expect(reportOf({ privacy: truncated })).rejects.toThrow(/Declare it as datasetSize/);
  expect(await reportOf({ privacy: { noiseMultiplier: 0 } })).toMatchObject({
    datasetSize: 1000,
    datasetSizeFrom: 'data',
  });
});

test('a resumed run keeps its count', async () => {
  const changes = { key: undefined, privacy: budget, checkpoint: { path: join(folder, 'count') } };
  const first = await reportOf({ ...changes, ...stoppingAt(2) });
  expect(await reportOf(changes)).toEqual({
    ...first,
    steps: 6,
    stoppedBy: undefined,
    epsilonSoFar: undefined,
  });
});

describe('a later run', () => {
  test('uses the count again, and the total holds it once', async () => {
    const first = await reportOf({ key: undefined });
    const second = await reportOf({
      key: undefined,
      privacy: { after: JSON.parse(JSON.stringify(first)) },
    });
    const third = await reportOf({ key: undefined, privacy: { after: second } });
    expect([third.datasetSize, third.countEpsilon]).toEqual([first.datasetSize, undefined]);
    expect(third.total!.epsilon).toBeCloseTo(
      3 * stepsAt(first.datasetSize).epsilonAt(delta) + 0.02,
      12,
    );
    expect(verifyReport(third, 'report').verified).toBe(true);
  });

  test('counts again for a ledger that has not paid for the first count', async () => {
    const ledger = approved(5, 0.1);
    const charged = (id: string, after?) =>
      reportOf({ privacy: { after }, ledger: { ledger, id, ...about } });
    const second = await charged('b', await reportOf());
    expect([second.countEpsilon, (await charged('c', second)).countEpsilon]).toEqual([
      0.02,
      undefined,
    ]);
  });

  test('counts again for another ledger of the same names, and after an exact count', async () => {
    const charged = (after?) =>
      reportOf({ privacy: { after }, ledger: { ledger: approved(5, 0.1), id: 'run', ...about } });
    expect((await charged(await charged())).countEpsilon).toBe(0.02);
    const after = await reportOf({ privacy: { noiseMultiplier: 0 } });
    expect((await reportOf({ privacy: { after } })).countEpsilon).toBe(0.02);
  });

  test('that was declared has the size that it was planned for', async () => {
    const privacy = { noiseMultiplier: 2, delta };
    const first = await reportOf({
      privacy: { followedBy: [plan({ datasetSize: 900, batchSize: 50, steps: 6, privacy })] },
    });
    const { total, datasetSize } = await reportOf({ privacy: { after: first } });
    expect([total!.method, datasetSize]).toEqual(['pld', 900]);
    expect(total!.epsilon).toBeCloseTo(
      stepsAt(first.datasetSize).compose(stepsAt(900)).epsilonAt(delta) + 0.02,
      12,
    );
  });
});

test.each<[string, () => Changes, unknown]>([
  ['the budget', () => ({ privacy: { noiseMultiplier: 0.3, epsilon: 1 } }), BudgetExceededError],
  ['the sampler', () => ({ steps: 2, privacy: { sampling: 'kOutOfT' } }), ConfigurationError],
  [
    'the ledger',
    () => ({ ledger: { ledger: approved(0.01, 0.1), id: 'run', ...about } }),
    BudgetExceededError,
  ],
  ['the schedule', () => ({ optimizer: tf.train.sgd(0) }), ConfigurationError],
])('a refusal by %s reads the same whatever the count', async (_, changes, kind) => {
  const errors = [];
  for (const seed of [1, 2])
    errors.push(await reportOf({ ...changes(), key: key(seed) }).catch((error) => error));
  expect(errors[0]).toBeInstanceOf(kind);
  expect([errors[0].message, errors[0].cause]).toEqual([errors[1].message, undefined]);
});
