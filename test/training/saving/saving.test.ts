import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as tf from '@tensorflow/tfjs';
import { FormatError, loadModel, saveModel, sgd, train } from '../../../lib';
import { verifyFiles } from '../../../lib/privacy/report/files';

const { dense } = tf.layers;
const root = fs.mkdtempSync(join(tmpdir(), 'hushgrad-saving-'));
afterAll(() => fs.rmSync(root, { recursive: true }));
const fresh = () => fs.mkdtempSync(join(root, 'model '));
const read = (folder, name) => JSON.parse(fs.readFileSync(join(folder, name), 'utf8'));
const edit = (folder, name, change) => {
  const json = read(folder, name);
  change(json);
  fs.writeFileSync(join(folder, name), JSON.stringify(json));
};
const verify = (folder) => verifyFiles(read(folder, 'report.json'), join(folder, 'report.json'));
const stack = (...layers) => tf.sequential({ layers });
const small = (more = {}) => stack(dense({ inputShape: [2], units: 2, ...more }));
const x = tf.tensor([
  [1, 2],
  [3, -1],
]);
const outputs = (model, input = x) => model.predict(input).arraySync();

async function trained(model = small(), privacy = {}, { userIds = undefined, ...options } = {}) {
  const { report } = await train(
    model,
    { x, y: x, userIds },
    {
      loss: 'meanSquaredError',
      optimizer: tf.train.sgd(0.1),
      batchSize: 2,
      steps: 1,
      privacy: { noiseMultiplier: 10, delta: 1e-3, clipNorm: 1, ...privacy },
      ...options,
    },
  );
  return { model, report };
}
async function saved(model, report?) {
  const folder = fresh();
  await saveModel(model, folder, { report });
  return folder;
}
function plainlyLoaded(folder) {
  const json = read(folder, 'model.json');
  const weightData = new Uint8Array(fs.readFileSync(join(folder, 'weights.bin'))).buffer;
  const weightSpecs = json.weightsManifest[0].weights;
  return tf.loadLayersModel(tf.io.fromMemory({ ...json, weightSpecs, weightData }));
}
function copyOf(folder) {
  const copy = fresh();
  fs.cpSync(folder, copy, { recursive: true });
  return copy;
}

let first, second, folder, other;
beforeAll(async () => {
  [first, second] = [await trained(), await trained()];
  [folder, other] = [
    await saved(first.model, first.report),
    await saved(second.model, second.report),
  ];
});

test('a saved model loads here and in plain TensorFlow.js, with its report beside it', async () => {
  expect(fs.readdirSync(folder).sort()).toEqual(['model.json', 'report.json', 'weights.bin']);
  const url = pathToFileURL(folder);
  for (const source of [folder, url.href, `${url.href}/model.json`])
    expect(outputs(await loadModel(source))).toEqual(outputs(first.model));
  expect(outputs(await plainlyLoaded(folder))).toEqual(outputs(first.model));
  expect(read(folder, 'report.json')).toMatchObject(JSON.parse(JSON.stringify(first.report)));
  expect(verify(folder)).toEqual({
    files: ['model.json', 'weights.bin'],
    faults: [],
    warnings: [],
  });
});

test.each([
  ['by itself', [4, 1], (layer) => layer],
  ['in timeDistributed', [1, 4, 1], (layer) => tf.layers.timeDistributed({ layer })],
])('a loaded model predicts with a causal convolution %s', async (_, shape, wrap) => {
  const causal = { filters: 1, kernelSize: 2, padding: 'causal', kernelInitializer: 'ones' };
  const model = stack(tf.layers.inputLayer({ inputShape: shape }), wrap(tf.layers.conv1d(causal)));
  const loaded = await loadModel(await saved(model));
  expect(loaded.outputs[0].shape).toEqual([null, ...shape]);
  expect(outputs(loaded, tf.tensor([1, 2, 3, 4], [1, ...shape])).flat(3)).toEqual([1, 3, 5, 7]);
});

test('the stored run is counted once, by privacy.after or by its weights', async () => {
  const after = read(folder, 'report.json');
  for (const [model, privacy] of [
    [small(), { after }],
    [await loadModel(folder), {}],
    [await loadModel(folder), { after }],
  ]) {
    const { report } = await trained(model, privacy);
    expect(report.total.runs).toBe(2);
    expect(verify(await saved(model, report)).warnings).toEqual([]);
  }
});

const from = (name) => (copy) => fs.copyFileSync(join(other, name), join(copy, name));
test.each([
  ['weights.bin', from('weights.bin')],
  ['weights.bin', (copy) => fs.rmSync(join(copy, 'weights.bin'))],
  ['report.json', from('report.json')],
  ['report.json', (copy) => edit(copy, 'report.json', (json) => (json.epsilon /= 2))],
  ['report.json', (copy) => edit(copy, 'report.json', (json) => delete json.files)],
  ['model.json', (copy) => edit(copy, 'model.json', (json) => delete json.hushgrad)],
  [
    'model.json',
    (copy) =>
      edit(
        copy,
        'model.json',
        (json) => (json.modelTopology.config.layers[0].config.activation = 'relu'),
      ),
  ],
  [
    'model.json has format 2',
    (copy) => edit(copy, 'model.json', (json) => (json.hushgrad.version = 2)),
  ],
])('a mismatch is refused, and names %s: %#', async (name, damage) => {
  const copy = copyOf(folder);
  damage(copy);
  const error = await loadModel(copy).catch((caught) => caught);
  expect(error).toBeInstanceOf(FormatError);
  expect(error.message).toContain(join(copy, name));
  expect(verify(copy).faults).toEqual([expect.stringContaining(name)]);
});

describe('a report', () => {
  test('of another model, of an earlier run, or of weights that have changed is refused', async () => {
    await expect(saved(first.model, second.report)).rejects.toThrow(/another model/);
    const { model, report } = await trained();
    const later = await trained(model);
    await expect(saved(model, report)).rejects.toThrow(/earlier run/);
    await expect(saved(model, later)).rejects.toThrow(FormatError);
  });

  test('is refused after a later run that protects another unit', async () => {
    const byUser = { userIds: [0, 1] };
    const { model, report } = await trained(small(), {}, byUser);
    const byExample = await trained(model);
    await expect(saved(model, report)).rejects.toThrow(/earlier run/);
    expect(verify(await saved(model, byExample.report)).warnings).toEqual([]);
    const last = await trained(model, {}, byUser);
    await expect(saved(model, byExample.report)).rejects.toThrow(/earlier run/);
    expect(verify(await saved(model, last.report)).warnings).toEqual([]);
  });

  test('of a stopped run is refused once that run has gone on', async () => {
    const [model, checkpoint] = [small(), { path: join(fresh(), 'run') }];
    const oneStep = async () => {
      const stop = new AbortController();
      const options = { steps: 3, checkpoint, signal: stop.signal, onStep: () => stop.abort() };
      return (await trained(model, {}, options)).report;
    };
    const early = await oneStep();
    const loaded = await loadModel(await saved(model, early));
    const later = await oneStep();
    await expect(saved(model, early)).rejects.toThrow(/after step 1, and has since been resumed/);
    await expect(saved(await loadModel(await saved(model, later)), early)).rejects.toThrow(
      /resumed/,
    );
    expect(verify(await saved(loaded, early)).warnings).toEqual([]);
  });

  test.each([() => tf.train.sgd(0.1), () => sgd({ learningRate: 0.1 })])(
    'is refused after model.fit',
    async (optimizer) => {
      const { model, report } = await trained();
      model.compile({ loss: 'meanSquaredError', optimizer: optimizer() });
      await model.fit(x, x, { verbose: 0 });
      await expect(saved(model, report)).rejects.toThrow(/has changed since/);
    },
  );

  test('for weights that no known run made is marked as taken on trust, for good', async () => {
    const once = await saved(small(), first.report);
    const twice = await saved(await loadModel(once), first.report);
    for (const each of [once, twice])
      expect(verify(each).warnings).toEqual([expect.stringMatching(/on trust/)]);
  });

  test("goes when a model is saved without one, and the user's files stay", async () => {
    const copy = copyOf(folder);
    fs.writeFileSync(join(copy, 'notes.txt'), 'mine');
    await saveModel(second.model, copy);
    expect(fs.readdirSync(copy).sort()).toEqual(['model.json', 'notes.txt', 'weights.bin']);
    fs.writeFileSync(join(copy, 'report.json'), '{"mine":1}');
    await saveModel(first.model, copy);
    await expect(saveModel(first.model, copy, { report: first.report })).rejects.toThrow(
      /would be lost/,
    );
    expect(read(copy, 'report.json')).toEqual({ mine: 1 });
    expect(outputs(await loadModel(copy))).toEqual(outputs(first.model));
  });
});

test('seeds and optimizers are not written, and constraints do not move a loaded weight', async () => {
  const model = small({
    kernelInitializer: tf.initializers.randomNormal({ stddev: 5, seed: 918273 }),
    kernelConstraint: 'unitNorm',
    activation: 'gelu_new',
  });
  model.add(tf.layers.dropout({ rate: 0.5, seed: 918273 }));
  model.compile({ loss: 'meanSquaredError', optimizer: 'adam' });
  model.setUserDefinedMetadata({ seed: 7 });
  const copy = await saved(model);
  expect(JSON.stringify(read(copy, 'model.json'))).not.toMatch(/918273|optimizer/);
  const loaded = await loadModel(copy);
  expect([outputs(loaded), loaded.getUserDefinedMetadata()]).toEqual([outputs(model), { seed: 7 }]);
});

test('nested models keep their weights and frozen flags, though their layers have one name', async () => {
  const input = tf.input({ shape: [3, 2] });
  const tower = () => {
    const own = tf.input({ shape: [3, 2] });
    return tf.model({ inputs: own, outputs: dense({ name: 'same', units: 2 }).apply(own) });
  };
  const layers = [
    tower(),
    tower(),
    stack(dense({ name: 'same', inputShape: [3, 2], units: 2 })),
    tf.layers.timeDistributed({ layer: small().layers[0] }),
    tf.layers.bidirectional({ layer: tf.layers.simpleRNN({ units: 2 }) }),
  ];
  const model = tf.model({
    inputs: input,
    outputs: layers.reduce((y, layer) => layer.apply(y), input),
  });
  layers[1].trainable = layers[4].trainable = layers[2].weights[1].trainable = false;
  const [copy, rows] = [await saved(model), tf.ones([1, 3, 2])];
  const loaded = await loadModel(copy);
  for (const each of [loaded, await plainlyLoaded(copy)])
    expect(outputs(each, rows)).toEqual(outputs(model, rows));
  const learning = ({ layers }) => layers.map((layer) => layer.trainableWeights.length);
  expect(learning(loaded)).toEqual([0, 2, 0, 1, 2, 0]);
  loaded.layers[2].trainable = true;
  expect(learning(loaded)[2]).toBe(2);
});

test('shards load, unless they are short or lie outside the folder', async () => {
  const copy = await saved(first.model);
  const bytes = fs.readFileSync(join(copy, 'weights.bin'));
  fs.writeFileSync(join(copy, 'a'), bytes.subarray(0, 10));
  fs.writeFileSync(join(copy, 'b'), bytes.subarray(10));
  const withPaths = (...paths) => {
    edit(
      copy,
      'model.json',
      (json) => (delete json.hushgrad, (json.weightsManifest[0].paths = paths)),
    );
    return loadModel(copy);
  };
  expect(outputs(await withPaths('a', 'b'))).toEqual(outputs(first.model));
  await expect(withPaths('a')).rejects.toThrow(/lists 24 bytes/);
  for (const path of [
    join(folder, 'weights.bin'),
    `x/../../${folder.split('/').at(-1)}/weights.bin`,
  ])
    await expect(withPaths(path)).rejects.toThrow(/not a file in its folder/);
});

test('a model with no weights is saved too', async () => {
  expect(outputs(await loadModel(await saved(stack(tf.layers.reLU({ inputShape: [2] })))))).toEqual(
    [
      [1, 2],
      [3, 0],
    ],
  );
});

test.each([
  [() => saveModel({ variables: [], apply: (y) => y }, fresh()), /function is code/],
  [() => saveModel(small(), fresh(), { reports: 1 }), /no option 'reports'/],
  [() => saveModel(small(), 'indexeddb://model'), /path or a file:\/\/ URL/],
  [() => saveModel(small(), join(folder, 'weights.bin')), /Cannot save the model/],
  [() => loadModel(join(root, 'none')), /no folder/],
  [() => loadModel(fresh()), /model.json is missing/],
])('bad input is refused: %#', (call, message) => expect(call()).rejects.toThrow(message));

test('stored folders open', async () => {
  const stored = join(__dirname, 'fixtures/model-v1');
  const { tokens, predictions } = read(join(__dirname, 'fixtures'), 'model-v1-outputs.json');
  const model = await loadModel(stored);
  expect(outputs(model, tf.tensor(tokens)).flat(2)).toEqual(
    predictions.flat(2).map((value) => expect.closeTo(value, 4)),
  );
  expect(model.layers[0].trainable).toBe(false);
  expect(verify(stored)).toMatchObject({ faults: [], warnings: [] });
  const table = await loadModel(join(__dirname, '../../cli/fixtures/model-v1'));
  expect(table.outputs[0].shape).toEqual([null, 2]);
});

test('a layer of your own is saved before it is registered, and saving leaves no tensor', async () => {
  class Mine extends tf.layers.Layer {
    static className = 'Mine';
  }
  const model = stack(dense({ inputShape: [2], units: 2 }), new Mine());
  const before = tf.memory().numTensors;
  const copy = await saved(model);
  await saved(first.model);
  expect(tf.memory().numTensors).toBe(before);
  await expect(loadModel(copy)).rejects.toThrow(/Unknown layer: Mine/);
  tf.serialization.registerClass(Mine);
  expect(outputs(await loadModel(copy))).toEqual(outputs(model));
});
