import fs from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { openLedger } from '../../lib/ledger';
import { train } from '../../lib/training';
import type { Checkpoint } from '../../lib/training/checkpoint/checkpoint';
import { readCheckpointFile, writeCheckpointFile } from '../../lib/training/checkpoint/file';
import { newPath } from '../privacy/ledger/scratch';
import { expectClose } from './closeness';
import { frozenModel } from './frozen-problem';
import { type Changes, points, settings, stoppingAt } from './problem';

afterEach(() => jest.restoreAllMocks());

const LARGE_BYTES = 4 * 512 * 512;
const largeOf = (model: tf.Sequential) => model.layers[1].weights[0].read() as tf.Variable;
const fixture = (name: string): string => join(__dirname, 'fixtures', name);

/** Gives the trained model's outputs, which depend on all of its weights. */
async function run(model: tf.Sequential, path?: string, changes: Changes = {}) {
  const checkpoint = path === undefined ? undefined : { path, everySteps: 2 };
  await train(model, points(64), settings({ steps: 6, checkpoint, ...changes }));
  return [...(model.predict(tf.tensor(points(4, 9).x, [4, 4])) as tf.Tensor).dataSync()];
}

async function stopped(model = frozenModel(), changes: Changes = {}) {
  const path = newPath();
  await run(model, path, { ...stoppingAt(3), ...changes });
  return path;
}

let unbroken: number[];
beforeAll(async () => void (unbroken = await run(frozenModel())));

test('large frozen weights are left out, and small ones are restored', async () => {
  const path = await stopped();
  expect(fs.statSync(path).size).toBeLessThan(LARGE_BYTES / 10);
  expect(await run(frozenModel({ small: 5 }), path)).toEqual(unbroken);
});

test('many small frozen weights count as large', async () => {
  const frozen = Array.from({ length: 40 }, () => tf.variable(tf.ones([25_000]), false));
  const [w, path] = [tf.variable(tf.ones([4, 2])), newPath()];
  const model = { variables: [w, ...frozen], apply: (x) => x.matMul(w) };
  const data = { ...points(64), x: tf.tensor(points(64).x, [64, 4]) };
  await train(model, data, settings({ steps: 1, checkpoint: { path } }));
  expect(fs.statSync(path).size / 1e6).toBeCloseTo(1, 1);
});

test('other large ones are refused at no cost, down to one bit, and the run can go on', async () => {
  const ledger = openLedger(':memory:');
  const about = { dataset: 'points', unit: 'point' };
  ledger.approve({ ...about, budget: { epsilon: 9, delta: 0.1 } });
  const charged = { ledger: { ledger, ...about, id: 'run', version: '1', purpose: 'test' } };
  const path = await stopped(frozenModel(), charged);
  const [file, books] = [fs.readFileSync(path), ledger.export('json')];

  const nudged = frozenModel();
  const values = Float32Array.from(largeOf(nudged).dataSync());
  new Int32Array(values.buffer)[values.length - 1] ^= 1;
  largeOf(nudged).assign(tf.tensor(values, [512, 512]));
  for (const model of [nudged, frozenModel({ large: 4 })]) {
    const before = model.weights.map((weight) => weight.read().dataId);
    await expect(run(model, path, charged)).rejects.toThrow(
      `other frozen weights: ${largeOf(model).name} of shape [512, 512] differs. `,
    );
    expect(model.weights.every((weight, i) => weight.read().dataId === before[i])).toBe(true);
  }
  expect([fs.readFileSync(path).equals(file), ledger.export('json')]).toEqual([true, books]);
  expect(await run(frozenModel(), path, charged)).toEqual(unbroken);
});

test('a frozen weight is read once, however many checkpoints there are', async () => {
  const reads = async (steps: number) => {
    const model = frozenModel();
    const read = jest.spyOn(largeOf(model), 'dataSync');
    await run(model, newPath(), { steps });
    return read.mock.calls.length;
  };
  expect([await reads(2), await reads(8)]).toEqual([1, 1]);
});

test.each([
  ['is stored once onStep has changed it', 2, true],
  ['stays out if it is given the same values', 1, false],
])('a large frozen weight %s', async (_, factor, stored) => {
  function steered(path?: string, last = 6) {
    const [model, stop] = [frozenModel(), new AbortController()];
    const onStep = ({ step }) => {
      if (step === 1) largeOf(model).assign(largeOf(model).mul(tf.fill([512, 512], factor)));
      if (step === last) stop.abort();
    };
    return run(model, path, { onStep, signal: stop.signal });
  }
  const path = newPath();
  await steered(path, 3);
  expect(fs.statSync(path).size > LARGE_BYTES).toBe(stored);
  expect(await steered(path)).toEqual(await steered());
});

/** As version 2 wrote it, with every weight whole. */
async function stoppedWhole() {
  const model = frozenModel();
  const path = await stopped(model);
  const contents = (await readCheckpointFile(path)) as Checkpoint;
  const weights = contents.state.weights.map((stored) =>
    typeof stored === 'string' ? Float32Array.from(largeOf(model).dataSync()) : stored,
  );
  await writeCheckpointFile(path, { ...contents, state: { ...contents.state, weights } });
  return path;
}

test('a run that was restored from whole frozen weights goes on storing them', async () => {
  const path = await stoppedWhole();
  await run(frozenModel({ large: 4 }), path, stoppingAt(5));
  expect(await run(frozenModel({ large: 5 }), path)).toEqual(unbroken);
});

test('the disk needs room only for what is stored', async () => {
  const whole = await stoppedWhole();
  const disk = { bavail: LARGE_BYTES / 2, bsize: 1, blocks: 9 };
  jest.spyOn(fs, 'statfsSync').mockReturnValue(disk as never);
  expect(await run(frozenModel(), newPath())).toEqual(unbroken);
  await expect(run(frozenModel(), whole)).rejects.toThrow(/Make room/);
});

// The endings are those of unbroken runs of version 0.1.0.
test.each([
  ['frozen-v2.ckpt', { width: 8, small: 5, large: 6 }],
  ['frozen-v3.ckpt', { small: 5 }],
])('%s resumes', async (name, build) => {
  const path = newPath();
  fs.copyFileSync(fixture(name), path);
  const endings = JSON.parse(fs.readFileSync(fixture('frozen-endings.json'), 'utf8'));
  expectClose(await run(frozenModel(build), path), endings[name], 3);
});

test('large frozen weights that a private run has trained are stored whole', async () => {
  const model = frozenModel();
  model.layers[1].trainable = true;
  await run(model);
  model.layers[1].trainable = false;
  expect(fs.statSync(await stopped(model)).size).toBeGreaterThan(LARGE_BYTES);
});
