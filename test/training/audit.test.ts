import * as tf from '@tensorflow/tfjs';
import { dpsgd } from '../../lib/accounting';
import { gradientScores, lossScores, oneRun } from '../../lib/auditing';
import { ConfigurationError } from '../../lib/base/errors';
import { bandMfStrategy } from '../../lib/privacy/strategies';
import { type AuditOptions, train } from '../../lib/training';
import { checkAudit } from '../../lib/training/audit';
import { checkPrivacy } from '../../lib/training/plan/privacy';
import {
  type Changes,
  FEATURES,
  MECHANISMS,
  dropoutModel,
  linearModel,
  points,
  settings,
  weightsOf,
} from './problem';

const RECORDS = 400;

/** One weight a record, which only that record's gradient moves. */
function memoriser() {
  const table = tf.variable(tf.zeros([RECORDS, 1]));
  return {
    table,
    model: { variables: [table], apply: (ids: tf.Tensor) => tf.gather(table, ids) },
    data: { x: tf.range(0, RECORDS, 1, 'int32'), y: tf.ones([RECORDS, 1]) },
  };
}

const memorising = (audit: AuditOptions, privacy: Changes['privacy']) =>
  settings({
    loss: 'meanSquaredError',
    datasetSize: undefined,
    batchSize: 50,
    steps: 40,
    audit,
    privacy,
  });

function expectClose(actual: Float64Array, expected: ArrayLike<number>) {
  expect(actual).toHaveLength(expected.length);
  actual.forEach((value, i) => expect(value).toBeCloseTo(expected[i], 4));
}

test('trains on every record but the out canaries, and exposes a run with no noise', async () => {
  const { table, model, data } = memoriser();
  const candidates = Array.from({ length: 300 }, (_, i) => 100 + i);
  const options = memorising({ canaries: 300, candidates }, { noiseMultiplier: 0, delta: 1e-5 });
  const { flip, attackAuc, epsilon } = (await train(model, data, { ...options, steps: 80 })).audit!;
  expect([...flip.canaryIndices]).toEqual(candidates);
  const moved = [...table.dataSync()].flatMap((weight, index) => (weight === 0 ? [] : index));
  expect(moved).toEqual([...flip.trainIndices]);
  expect(attackAuc).toBe(1);
  expect(epsilon).toBeGreaterThan(2);
});

test.each([
  ['DP-SGD', undefined],
  ['DP-FTRL', bandMfStrategy({ bands: 2 })],
])('puts the audited ε beside the theoretical one for %s', async (mechanism, strategy) => {
  const { model, data } = memoriser();
  const privacy = { noiseMultiplier: 1, delta: 1e-5, strategy };
  const { report, audit } = await train(model, data, memorising({ canaries: RECORDS }, privacy));
  expect(report).toMatchObject({ mechanism, datasetSize: RECORDS / 2, expectedBatchSize: 50 });
  expect(audit).toMatchObject({ theoreticalEpsilon: report.epsilon, delta: 1e-5 });
  expect(audit!.epsilon).toBeGreaterThan(0.5);
  expect(audit!.gdpEpsilon).toBeGreaterThan(audit!.epsilon);
  expect(audit!.gdpEpsilon).toBeLessThan(report.epsilon);
});

test('prices the expected size, however the coins fell', async () => {
  const options = settings({ audit: { canaries: 48 } });
  const { report, audit } = await train(linearModel(), points(64), options);
  expect(audit!.flip.trainIndices.length).not.toBe(40);
  const process = dpsgd.poisson(dpsgd.gaussian(2), { sampleRate: 8 / 40 }).repeat(24);
  expect(report.process).toEqual(process.toJSON());
  expect(report.treatedAsPublic.join()).toContain('canaries');
});

describe.each(['loss', 'gradient'] as const)('the %s score', (score) => {
  const { x, y } = points(64);
  const columns = [tf.tensor(x, [64, FEATURES]), tf.oneHot(y, 2).toFloat()];
  const lossOf = (model: tf.LayersModel) => (input: tf.Tensor, label: tf.Tensor) =>
    tf
      .logSoftmax(model.apply(input) as tf.Tensor)
      .mul(label)
      .sum()
      .neg() as tf.Scalar;
  const variablesOf = (model: tf.LayersModel) =>
    model.trainableWeights.map((weight) => weight.read() as tf.Variable);
  const options = () => settings({ audit: { canaries: 30, score, significance: 0.1 } });

  test('is the change since the untrained model, with dropout off', async () => {
    const model = dropoutModel();
    const { flip, estimate } = (await train(model, { x, y }, options())).audit!;
    const scoresOf = (subject: tf.LayersModel, more = {}) =>
      score === 'loss'
        ? lossScores(lossOf(subject), columns, { flip, ...more })
        : gradientScores(lossOf(subject), columns, {
            flip,
            variables: variablesOf(subject),
            ...more,
          });
    const expected = oneRun(scoresOf(model, { reference: scoresOf(dropoutModel()) }), flip);
    expectClose(estimate.inScores, expected.inScores);
    expectClose(estimate.outScores, expected.outScores);
    expect(estimate.significance).toBe(0.1);
  });

  test("is of a user's total loss", async () => {
    const model = linearModel();
    const userIds = y.map((_, row) => row % 32);
    const { flip, estimate } = (await train(model, { x, y, userIds }, options())).audit!;
    const scoreOf = (subject: tf.LayersModel, user: number) => {
      const [input, label] = columns.map((column) => column.gather([user, user + 32]));
      const total = () => lossOf(subject)(input, label);
      const { value, grads } = tf.variableGrads(total, variablesOf(subject));
      const squared = tf.addN(Object.values(grads).map((grad) => grad.square().sum()));
      return -(score === 'loss' ? value : squared).dataSync()[0];
    };
    const untrained = linearModel();
    const change = (user: number) => scoreOf(model, user) - scoreOf(untrained, user);
    expectClose(estimate.outScores, Array.from(flip.outIndices, change));
  });

  test('is the same from a data source and with repeated views, and leaks no tensor', async () => {
    const [input, label] = [columns[0], tf.tensor(y)];
    const get = (rows: Int32Array) => ({ x: input.gather(rows), y: label.gather(rows) });
    const doubled = { x: tf.stack([input, input], 1), y };
    const models = [linearModel(), linearModel(), linearModel()];
    const [plain, fetching, viewing] = [options(), options(), { ...options(), views: 2 }];
    const expected = (await train(models[0], { x, y }, plain)).audit!.estimate.inScores;
    const fetched = await train(models[1], { length: 64, get }, fetching);
    const before = tf.memory().numTensors;
    const viewed = await train(models[2], doubled, viewing);
    expect(tf.memory().numTensors).toBe(before);
    expectClose(fetched.audit!.estimate.inScores, expected);
    expectClose(viewed.audit!.estimate.inScores, expected);
  });
});

test.each<[string, Changes]>([
  ['audit.canaries', { audit: { canaries: 65 } }],
  ['must be an object', { audit: true as never }],
  ['no option', { audit: { canaries: 9, seed: 1 } as never }],
  ['audit.score', { audit: { canaries: 9, score: 'norm' as never } }],
  ['significance', { audit: { canaries: 9, significance: 0.95 } }],
  ['candidates[1]', { audit: { canaries: 2, candidates: [0, 64] } }],
  ['truncatedBatchSize', { audit: { canaries: 9 }, privacy: MECHANISMS.truncated }],
  ['checkpoint', { audit: { canaries: 9 }, checkpoint: { path: 'never-written' } }],
])('refuses before any step: %s', async (words, changes) => {
  const model = linearModel();
  const run = train(model, points(64), settings(changes));
  await expect(run).rejects.toThrow(ConfigurationError);
  await expect(run).rejects.toThrow(words);
  expect(weightsOf(model)).toEqual(weightsOf(linearModel()));
});

test('is not charged to a ledger as if it were private', () => {
  const privacy = checkPrivacy(settings().privacy);
  expect(() => checkAudit({ canaries: 9 }, privacy, { ledger: {} })).toThrow('no charge');
});

test('a run with no audit has none in its result', async () => {
  expect(await train(linearModel(), points(64), settings())).not.toHaveProperty('audit');
});
