import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dpsgd, lambdaCgdStrategy, processFromJSON } from '../../lib/accounting';
import { FormatError } from '../../lib/base/errors';
import { key } from '../../lib/base/random';
import { type Report, plan, train } from '../../lib/training';
import { type Changes, MECHANISMS, linearModel, points, settings, weightsOf } from './problem';

const data = points(64);
const userIds = data.y.map((_, row) => row % 16);
const delta = 1e-2;
const step = dpsgd.poisson(dpsgd.gaussian(2), { sampleRate: 1 / 8 });

async function reportOf(changes?: Changes): Promise<Report> {
  return (await train(linearModel(), data, settings(changes))).report;
}

test.each(Object.keys(MECHANISMS))('anyone can recompute ε from the JSON of %s', async (name) => {
  const report = await reportOf({ privacy: MECHANISMS[name] });
  const stored: Report = JSON.parse(JSON.stringify(report));
  expect(stored).toStrictEqual(report);
  const process = processFromJSON(stored.process);
  expect(process.epsilonAt(stored.delta, stored.accountantSettings)).toBe(report.epsilon);
  expect(report.mechanism).toBe(MECHANISMS[name].strategy ? 'DP-FTRL' : 'DP-SGD');
  expect(report.monteCarlo?.confidence).toBe(
    ['bsr', 'lambdaCgd'].includes(name) ? 1 - 1e-6 : undefined,
  );
});

test('it says what the guarantee rests on', async () => {
  expect(await reportOf()).toMatchObject({
    epsilon: step.repeat(24).epsilonAt(delta),
    unit: 'example',
    neighbours: 'add-or-remove',
    sampling: { kind: 'poisson', sampleRate: 1 / 8 },
    treatedAsPublic: expect.arrayContaining(['the declared datasetSize']),
    scope: expect.stringMatching(/covers this run alone/),
    seeded: true,
    unsafeStatistics: false,
  });
  const declared = await reportOf({ datasetSize: 80, key: key(), unsafeStatistics: true });
  expect(declared).toMatchObject({
    sampling: { sampleRate: 0.1 },
    datasetSize: 80,
    datasetSizeFrom: 'declared',
    seeded: false,
    unsafeStatistics: true,
  });
  expect(JSON.stringify({ ...declared, id: undefined })).not.toMatch(/\b64\b/);
});

test('with user ids, sizes and the unit are users', async () => {
  const { report } = await train(
    linearModel(),
    { ...data, userIds },
    settings({ privacy: { noiseMultiplier: 0 } }),
  );
  expect(report).toMatchObject({ unit: 'user', datasetSize: 16, sampling: { sampleRate: 0.5 } });
});

test('a budget ends the run before the step that would exceed it', async () => {
  const epsilon = step.repeat(10).epsilonAt(delta) + 1e-6;
  const onStep = jest.fn();
  const report = await reportOf({ privacy: { epsilon }, onStep });
  expect(report).toMatchObject({ steps: 10, stoppedBy: 'budget' });
  expect(report.epsilon).toBeLessThanOrEqual(epsilon);
  expect(onStep).toHaveBeenCalledTimes(10);
});

describe('several runs on the same data', () => {
  const privacy = { noiseMultiplier: 2, delta };
  const later = (steps: number) => plan({ datasetSize: 64, batchSize: 8, steps, privacy });

  test('are summed when the second was not declared', async () => {
    const first = await reportOf();
    const second = await reportOf({ steps: 10, privacy: { after: first } });
    expect(second.total).toMatchObject({ method: 'sum', runs: 2, delta: 2 * delta });
    expect(second.total!.epsilon).toBeCloseTo(first.epsilon + second.epsilon, 12);
  });

  test('are remembered, whatever is done to their reports', async () => {
    const model = linearModel();
    const next = async () => (await train(model, data, settings())).report;
    const { epsilon } = await next();
    const { total } = await next();
    total.parts.shift();
    total.parts[0].epsilon = 0;
    expect((await next()).total).toMatchObject({ runs: 3, epsilon: expect.closeTo(3 * epsilon) });
  });

  test('add up their chances of a wrong Monte Carlo bound', async () => {
    const after = await reportOf({ privacy: MECHANISMS.lambdaCgd });
    const { total } = await reportOf({ privacy: { ...MECHANISMS.lambdaCgd, after } });
    expect(total).toMatchObject({ method: 'sum', failureProbability: 2e-6 });
  });

  test('compose as one run when they were, until one departs from the list', async () => {
    const first = await reportOf({ privacy: { followedBy: [later(10), later(6), later(5)] } });
    const second = await reportOf({ steps: 10, privacy: { after: first } });
    const third = await reportOf({ steps: 6, privacy: { after: second } });
    const epsilon = step.repeat(40).epsilonAt(delta);
    expect(third.total).toMatchObject({ method: 'pld', runs: 3, delta, epsilon });

    const fourth = await reportOf({ steps: 4, privacy: { after: third } });
    const fifth = await reportOf({ steps: 5, privacy: { after: fourth } });
    expect(fifth.total).toMatchObject({ method: 'sum', runs: 5 });
    expect(fifth.total!.epsilon).toBeCloseTo(
      step.repeat(45).epsilonAt(delta) + fourth.epsilon + fifth.epsilon,
      12,
    );
  });

  test('with truncation, cover both sizes of the dataset, as does ε so far', async () => {
    const worst = (steps: number): number =>
      Math.max(
        ...[64, 65].map((datasetSize) => {
          const cut = { sampleRate: 1 / 8, truncatedBatchSize: 10, datasetSize };
          return dpsgd.poisson(dpsgd.gaussian(2), cut).repeat(steps).epsilonAt(delta);
        }),
      );
    const truncated = { ...privacy, ...MECHANISMS.truncated };
    const followedBy = [plan({ datasetSize: 64, batchSize: 8, steps: 24, privacy: truncated })];
    const onStep = jest.fn();
    const after = await reportOf({ privacy: { ...truncated, followedBy }, onStep });
    const { total } = await reportOf({ privacy: { ...truncated, after } });
    expect(onStep.mock.calls[4][0].epsilon).toBe(worst(5));
    expect(total!.method).toBe('pld');
    expect(total!.epsilon).toBeGreaterThanOrEqual(worst(48));
  });

  test('draw different noise even from one key', async () => {
    const endings = new Set<string>();
    let after: Report | undefined;
    for (let run = 0; run < 4; run++) {
      const model = linearModel();
      ({ report: after } = await train(model, data, settings({ steps: 2, privacy: { after } })));
      endings.add(weightsOf(model).join());
    }
    expect(endings.size).toBe(4);
  });

  test('stay unbounded after a run without noise, also through JSON', async () => {
    const after = JSON.parse(JSON.stringify(await reportOf({ privacy: { noiseMultiplier: 0 } })));
    expect((await reportOf({ privacy: { after } })).total!.epsilon).toBe(Infinity);
  });

  test('must protect the same unit, and be declared by the first', async () => {
    const after = await reportOf();
    const byUser = train(linearModel(), { ...data, userIds }, settings({ privacy: { after } }));
    await expect(byUser).rejects.toThrow(/each example and this one each user/);
    await expect(reportOf({ privacy: { after, followedBy: [] } })).rejects.toThrow(/first run/);
  });
});

describe('the stored format', () => {
  const stored = (): Report =>
    JSON.parse(readFileSync(join(__dirname, 'fixtures', 'report-v1.json'), 'utf8'));

  test('version 1 still opens', async () => {
    const after = stored();
    expect(processFromJSON(after.process).epsilonAt(after.delta)).toBeCloseTo(after.epsilon, 3);
    const report = await reportOf({ steps: 10, privacy: { after } });
    expect(report.total).toMatchObject({
      method: 'pld',
      epsilon: step.repeat(34).epsilonAt(delta),
    });
    expect(Object.keys(await reportOf({ privacy: { followedBy: [] } }))).toEqual(
      expect.arrayContaining(Object.keys(after)),
    );
  });

  test.each([{ version: 2 }, { epsilon: -1 }, { epsilon: undefined }, { process: {} }])(
    'a report with %j is refused',
    async (damage) => {
      const after = { ...stored(), ...damage } as Report;
      await expect(reportOf({ privacy: { after } })).rejects.toThrow(FormatError);
    },
  );

  test.each([{ process: undefined }, { process: undefined, method: 'sum' }])(
    'declared runs are not dropped from a total with %j',
    async (damage) => {
      const first = await reportOf({ steps: 10 });
      const { epsilon, process } = first;
      const total = { epsilon, delta, runs: 2, failureProbability: 0, method: 'pld', process };
      await reportOf({ privacy: { after: { ...stored(), total } as Report } });
      const after = { ...stored(), total: { ...total, ...damage } } as Report;
      await expect(reportOf({ privacy: { after } })).rejects.toThrow(FormatError);
    },
  );
});

test('after a Monte Carlo calibration it claims the budget, which is all that the search proves', () => {
  const privacy = { epsilon: 2, delta, strategy: lambdaCgdStrategy({ lambda: 0.5 }) };
  const { epsilon, process } = plan({ datasetSize: 64, batchSize: 8, epochs: 2, privacy });
  expect(process.failureProbability()).toBeGreaterThan(0);
  expect(process.epsilonAt(delta)).toBeLessThan(2);
  expect(epsilon).toBe(2);
});
