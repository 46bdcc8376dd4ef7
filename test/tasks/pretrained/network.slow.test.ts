import { key, sgd, train } from '../../../lib';
import {
  expectMatchesLoop,
  flat,
  onBackend,
  relativeError,
} from '../../mechanisms/clipping/reference';
import {
  expectGradients,
  expectOutputs,
  expectPadded,
  forbidWarnings,
  unclipped,
  values,
} from './comparisons';
import { folderOf } from './models';
import { cases, problem } from './tiny';

jest.mock('../../../lib/training/models/padding', () => {
  const actual = jest.requireActual('../../../lib/training/models/padding');
  return { ...actual, findPadding: jest.fn(actual.findPadding) };
});

forbidWarnings();

describe.each(Object.entries(cases))('%s', (name, spec) => {
  test("gives transformers' outputs on the cpu backend", () =>
    onBackend('cpu', () => expectOutputs(spec)));

  test('trains the weights that transformers trains, with its gradients', () =>
    expectGradients(spec));

  // The positions are shared by the batch, tables are tied, and texts count different numbers of tokens.
  if (/weights|mean|SwiGLU|llama, LoRA/.test(name)) {
    test('clips as a loop over examples does', () => {
      const { loss, trained, batch } = problem(spec);
      expectMatchesLoop(loss, trained, batch, { chunkSize: 3 });
    });
  }
});

test.each([
  ['bert', { method: 'lora' }, true],
  ['bert', { method: 'full', pooling: 'mean' }, true],
  ['roberta', { method: 'full' }, true],
  ['roberta', { method: 'lora', pooling: 'mean' }, false],
  ['roberta', { method: 'lora' }, false],
  ['distilbert', { method: 'bias' }, true],
  ['distilbert', { method: 'lora' }, false],
  ['gpt2', { method: 'lora' }, false],
  ['llama', { method: 'lora' }, false],
  ['llama', { method: 'full' }, false],
])('train pads the ragged rows of %s with %j', (type, options, typed) =>
  expectPadded(type, options, typed),
);

const ENCODER = ['hidden_dropout_prob', 'attention_probs_dropout_prob'];
describe.each(
  Object.entries({
    roberta: [...ENCODER, 'classifier_dropout'],
    distilbert: ['dropout', 'attention_dropout', 'seq_classif_dropout'],
    llama: ['attention_dropout'],
    vit: ENCODER,
    dinov2: [...ENCODER, 'drop_path_rate'],
  }),
)('%s', (type, names) => {
  test.each(names)('drops out by %s, if asked and in training alone', (name) => {
    const spec = cases[`${type}, LoRA`];
    const folder = folderOf(
      spec,
      Object.fromEntries(names.map((each) => [each, each === name ? 0.5 : 0])),
    );
    const [plain, dropping] = [false, true].map((dropout) => problem(spec, { dropout }, folder));
    expectOutputs(spec, plain);
    const inputs = spec.task === 'generate' ? plain.batch[0] : plain.batch.slice(0, -1);
    expect(values(dropping.network.apply(inputs, { training: false }))).toEqual(
      values(plain.logits(...plain.batch)),
    );
    expect(relativeError(flat(unclipped(dropping)), flat(unclipped(plain)))).toBeGreaterThan(0.01);
  });
});

test.each(['roberta', 'vit', 'dinov2'])(
  '%s: train gives the same head from features as from inputs',
  async (type) => {
    async function change(fromFeatures) {
      const { network, batch } = problem(cases[`${type}, LoRA`], { method: 'head' });
      const [before, inputs] = [flat(network.variables), batch.slice(0, -1)];
      const x = fromFeatures ? network.features(inputs) : inputs;
      await train(
        fromFeatures ? network.head : network,
        { x, y: batch.at(-1) },
        {
          loss: 'softmaxCrossEntropy',
          optimizer: sgd({ learningRate: 1 }),
          batchSize: 4,
          steps: 2,
          privacy: { noiseMultiplier: 0.2, delta: 1e-5, clipNorm: 1 },
          key: key(1),
          progress: false,
        },
      );
      return flat(network.variables).map((value, i) => value - before[i]);
    }
    expect(relativeError(await change(true), await change(false))).toBeLessThan(1e-4);
  },
);
