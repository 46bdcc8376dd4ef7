// What network.test.ts checks of a few cases, and network.slow.test.ts of the rest.
import * as tf from '@tensorflow/tfjs';
import { key, sgd, train } from '../../../lib';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { loadNetwork } from '../../../lib/tasks/pretrained/network';
import * as padding from '../../../lib/training/models/padding';
import { flat, norm, relativeError } from '../../mechanisms/clipping/reference';
import { seeded } from './models';
import { problem, taskOf, tinyModel } from './tiny';

export const values = (tensor) => Array.from(tensor.dataSync());

/** Fails each test in which a step was not compiled. */
export function forbidWarnings() {
  let warn;
  beforeEach(() => (warn = jest.spyOn(process, 'emitWarning').mockClear()));
  afterEach(() => expect(warn.mock.calls.filter(([text]) => /slow/.test(text))).toEqual([]));
}

export function expectOutputs(spec, made = problem(spec)) {
  const all = made.logits(...made.batch);
  const logits = spec.task === 'generate' ? all.slice([0, all.shape[1] - 1]) : all;
  expect(relativeError(values(logits), spec.logits)).toBeLessThan(2e-5);
  expect(relativeError(values(made.losses(...made.batch)), spec.losses)).toBeLessThan(2e-5);
}

/** The sum of the examples' gradients through the compiled step, by the names in transformers' memory. */
export function unclipped({ network, trained, loss, batch }) {
  const clip = clippedGrad(loss, { variables: trained, clipNorm: 1e4, key: key(1) });
  const { grads } = clip(...batch);
  clip.dispose();
  const parts = [...network.parts.values()].filter(({ variable }) => variable.trainable);
  return Object.fromEntries(parts.map((part) => [part.moduleName, grads[part.variable.name]]));
}

export function expectGradients(spec) {
  const grads = unclipped(problem(spec));
  expect(Object.keys(grads).sort()).toEqual(Object.keys(spec.gradients).sort());
  const wrong = Object.entries(spec.gradients).filter(([name, wanted]) => {
    const [own, probe] = [values(grads[name]), seeded('probe', grads[name].shape)];
    const digest = [norm(own), own.reduce((sum, value, i) => sum + value * probe[i], 0)];
    return !digest.every((value, i) => Math.abs(value - wanted[i]) < 3e-4 * wanted[0] + 2e-5);
  });
  expect(wrong.map(([name]) => name)).toEqual([]);
}

const TEXTS = [
  [2, 5, 5, 12, 0, 2],
  [4, 8],
  [6, 11, 1, 6],
  [7, 3, 7],
];

/** Ragged rows must be found fit to pad, and give the step that rows padded beforehand give. */
export async function expectPadded(type, options, typed = false) {
  const task = taskOf(type);
  const folder = tinyModel(type, { positions: 24 });
  const ragged = (rows) => ({
    values: Int32Array.from(rows.flat()),
    offsets: Int32Array.of(0, ...rows.map((_, i) => rows.slice(0, i + 1).flat().length)),
  });
  const padded = (rows, fill) =>
    tf.tensor(
      rows.map((row) => [...row, ...Array(7 - row.length).fill(fill)]),
      undefined,
      'int32',
    );
  async function change(column, more) {
    const network = loadNetwork(folder, {
      task,
      key: key(2),
      ...(task === 'classify' && { classes: 3 }),
      ...options,
    });
    const before = flat(network.variables);
    const of = (part, fill) => column(TEXTS.map(part), fill);
    const texts = () => [
      of((ids) => ids, 3),
      of((ids) => ids.map(() => 1), 0),
      ...(typed ? [of((ids) => ids.map((_, i) => +(i > 1)), 0)] : []),
    ];
    const [model, data, loss] =
      task === 'classify'
        ? [network, { x: texts(), y: tf.tensor1d([0, 2, 1, 2], 'int32') }, 'softmaxCrossEntropy']
        : [
            network.body,
            { x: of((ids) => ids.slice(0, -1), 0), y: of((ids) => ids.slice(1), -100) },
            network.headLoss,
          ];
    await train(model, data, {
      loss,
      optimizer: sgd({ learningRate: 1 }),
      batchSize: 4,
      steps: 2,
      privacy: { noiseMultiplier: 0.2, delta: 1e-5, clipNorm: 1 },
      key: key(1),
      progress: false,
      ...more,
    });
    return flat(network.variables).map((value, i) => value - before[i]);
  }
  padding.findPadding.mockClear();
  const fromRagged = await change(ragged, { maxLength: 20 });
  expect(await padding.findPadding.mock.results[0].value).toBeDefined();
  expect(relativeError(fromRagged, await change(padded))).toBeLessThan(1e-4);
}
