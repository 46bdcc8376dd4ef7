import * as tf from '@tensorflow/tfjs';
import { key, sgd, train } from '../../../lib';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import {
  distance,
  flat,
  norm,
  onBackend,
  relativeError,
} from '../../mechanisms/clipping/reference';
import { cases, folderOf, load, problem } from './models';

const values = (tensor) => Array.from(tensor.dataSync());
const [BERT, GPT2] = [cases['bert, all weights'], cases['gpt2, all weights']];

/** The sum of the examples' gradients through the compiled step, with a bound that clips none. */
function unclipped({ model, trained, loss }, batch) {
  const clip = clippedGrad(loss, { variables: trained, clipNorm: 1e4, key: key(1) });
  const { grads } = clip(...batch);
  clip.dispose();
  const named = [...model.named].filter(([, variable]) => variable.trainable);
  return Object.fromEntries(named.map(([name, variable]) => [name, grads[variable.name]]));
}

describe.each(Object.entries(cases))('%s', (_, spec) => {
  test.each(['native', 'cpu'])("gives transformers' logits and losses on %s", (backend) =>
    onBackend(backend, () => {
      const { logits, losses, batch } = problem(spec);
      expect(relativeError(values(logits(...batch)), spec.logits)).toBeLessThan(2e-5);
      expect(relativeError(values(losses(...batch)), spec.losses)).toBeLessThan(2e-5);
    }),
  );

  // With all weights, this covers the tied table's two gradients and the padding token's row.
  test('trains the weights that transformers trains, with its gradients', () => {
    const made = problem(spec);
    const grads = unclipped(made, made.batch);
    expect(Object.keys(grads).sort()).toEqual(Object.keys(spec.gradients).sort());
    const wrong = Object.entries(spec.gradients).filter(
      ([name, wanted]) => !(distance(values(grads[name]), wanted) < 2e-4 * norm(wanted) + 1e-5),
    );
    expect(wrong.map(([name]) => name)).toEqual([]);
  });
});

describe('BERT', () => {
  test("gives the padding token's row no gradient, even where the token is seen", () => {
    const made = problem(BERT);
    const rows = unclipped(made, made.batch)['embeddings.word_embeddings.weight'].arraySync();
    expect(rows.flatMap((row, token) => (norm(row) === 0 ? token : []))).toEqual([3, 9, 11]);
  });

  test.each([1, 3, 7])('takes %i tokens, and masked ones change nothing', (length) => {
    const { logits } = problem(BERT);
    const ids = tf.tensor([[1, 5, 8, 2, 7, 7, 4]], undefined, 'int32');
    const alone = logits(ids.slice(0, [1, length]), tf.ones([1, length], 'int32'));
    const padded = logits(ids, tf.range(0, 7).less(length).toInt().expandDims());
    expect(relativeError(values(padded), values(alone))).toBeLessThan(1e-5);
  });

  test('reads names with no prefix, or with gamma and beta', () => {
    const older = (name) =>
      name
        .replace('bert.', '')
        .replace('Norm.weight', 'Norm.gamma')
        .replace('Norm.bias', 'Norm.beta');
    const { logits, batch } = problem(BERT, {}, folderOf(BERT, {}, older));
    expect(relativeError(values(logits(...batch)), BERT.logits)).toBeLessThan(2e-5);
  });

  test('draws a missing head and the adapters from the key', () => {
    const folder = folderOf(BERT, {}, (name) => !name.startsWith('classifier') && name);
    const fresh = (seed) =>
      flat(
        load(BERT, { method: 'lora', key: key(seed) }, folder).variables.filter((v) => v.trainable),
      );
    expect(fresh(1)).toEqual(fresh(1));
    expect(fresh(1)).not.toEqual(fresh(2));
  });
});

describe('GPT-2', () => {
  test('counts neither a masked position nor a label that names no token', () => {
    const { model, batch } = problem(GPT2);
    const [ids, labels] = batch;
    const hidden = model.body.apply(ids.slice(0, [-1, 5]), { training: true });
    const [next, mask] = [ids.slice([0, 1]), labels.slice([0, 1]).greaterEqual(0)];
    const tooLarge = tf.where(mask, next, tf.fill(next.shape, 13, 'int32'));
    for (const losses of [
      model.headLoss(next, hidden, mask.toFloat()),
      model.headLoss(tooLarge, hidden),
    ]) {
      expect(relativeError(values(losses), GPT2.losses)).toBeLessThan(2e-5);
    }
  });

  test('gives a text with no label a loss and a gradient of zero', () => {
    const made = problem(GPT2);
    const batch = [made.batch[0], tf.fill([4, 6], -100, 'int32')];
    expect(values(made.losses(...batch))).toEqual([0, 0, 0, 0]);
    expect(norm(flat(unclipped(made, batch)))).toBe(0);
  });
});

describe.each([
  ['bert', BERT],
  ['gpt2', GPT2],
])('%s', (type, spec) => {
  test('is unchanged by new adapters', () => {
    const { batch } = problem(spec);
    const inputs = type === 'bert' ? batch.slice(0, 2) : batch[0];
    const logits = load(spec, { method: 'lora' }).apply(inputs, { training: true });
    expect(relativeError(values(logits), spec.logits)).toBeLessThan(2e-5);
  });

  const RATES = {
    bert: ['hidden_dropout_prob', 'attention_probs_dropout_prob', 'classifier_dropout'],
    gpt2: ['embd_pdrop', 'attn_pdrop', 'resid_pdrop'],
  }[type];
  test.each(RATES)('drops out by %s, in training alone', (name) => {
    const rates = Object.fromEntries(RATES.map((each) => [each, each === name ? 0.5 : 0]));
    const lora = cases[`${type}, LoRA`];
    const made = problem(lora, { dropout: true }, folderOf(lora, rates));
    const inputs = type === 'bert' ? made.batch.slice(0, 2) : made.batch[0];
    const logits = made.model.apply(inputs, { training: false });
    expect(relativeError(values(logits), lora.logits)).toBeLessThan(2e-5);
    const grads = unclipped(made, made.batch);
    const dropped = Object.keys(lora.gradients).flatMap((each) => values(grads[each]));
    expect(norm(dropped)).toBeGreaterThan(0);
    expect(relativeError(dropped, Object.values(lora.gradients).flat())).toBeGreaterThan(0.01);
  });

  test('learns through train, and its frozen weights stay', async () => {
    const { model, batch, loss } = problem(cases[`${type}, LoRA`]);
    const frozen = model.variables.filter((variable) => !variable.trainable);
    const [before, weights] = [loss(...batch).arraySync(), flat(frozen)];
    const [learner, data, criterion] =
      type === 'bert'
        ? [model, { x: batch.slice(0, 2), y: batch[2] }, 'softmaxCrossEntropy']
        : [
            model.body,
            { x: batch[0].slice(0, [-1, 5]), y: batch[1].slice([0, 1]) },
            model.headLoss,
          ];
    await train(learner, data, {
      loss: criterion,
      optimizer: sgd({ learningRate: 0.1 }),
      batchSize: 4,
      steps: 20,
      privacy: { noiseMultiplier: 0.2, delta: 1e-5, clipNorm: 1 },
      key: key(1),
      progress: false,
    });
    expect(loss(...batch).arraySync()).toBeLessThan(0.98 * before);
    expect(flat(frozen)).toEqual(weights);
  });
});

describe('refusals', () => {
  test.each([
    [BERT, { model_type: 'albert' }, 'ERR_UNSUPPORTED_MODEL'],
    [BERT, { position_embedding_type: 'relative_key' }, 'ERR_UNSUPPORTED_MODEL'],
    [BERT, { is_decoder: true }, 'ERR_UNSUPPORTED_MODEL'],
    [BERT, { hidden_act: 'toString' }, 'ERR_UNSUPPORTED_MODEL'],
    [BERT, { pruned_heads: { 0: [1] } }, 'ERR_UNSUPPORTED_MODEL'],
    [BERT, { hidden_size: '8' }, 'ERR_FORMAT'],
    [BERT, { num_attention_heads: 3 }, 'ERR_FORMAT'],
    [GPT2, { model_type: undefined }, 'ERR_UNSUPPORTED_MODEL'],
    [GPT2, { add_cross_attention: true }, 'ERR_UNSUPPORTED_MODEL'],
    [GPT2, { scale_attn_weights: false }, 'ERR_UNSUPPORTED_MODEL'],
    [GPT2, { scale_attn_by_inverse_layer_idx: true }, 'ERR_UNSUPPORTED_MODEL'],
    [GPT2, { quantization_config: { bits: 4 } }, 'ERR_UNSUPPORTED_MODEL'],
    [GPT2, { n_head: 0 }, 'ERR_FORMAT'],
  ])('name the setting (%#)', (spec, change, code) => {
    const message = expect.stringContaining(`has ${Object.keys(change)[0]} = `);
    expect(() => load(spec, {}, folderOf(spec, change))).toThrow(
      expect.objectContaining({ code, message }),
    );
  });

  test.each([
    [{ num_hidden_layers: 1e9 }, {}, /no tensor 'encoder.layer.2.attention/],
    [{ intermediate_size: 5 }, {}, /has shape \[ 6, 8 \].* call for \[ 5, 8 \]/],
    [{}, { classes: 1 }, /classes must be/],
    [{}, { method: { kind: 'lora', rank: 0 } }, /method.rank must be/],
    [{}, { method: { kind: 'lora', targets: 'query' } }, /method.targets must list/],
    [{}, { method: { kind: 'lora', targets: ['query', 'alue'] } }, /method.targets has 'alue'/],
    [{}, { dropOut: true }, /no option 'dropOut'/],
  ])('leave no tensor behind: %j %j', (change, options, message) => {
    const before = tf.memory().numTensors;
    expect(() => load(BERT, options, folderOf(BERT, change))).toThrow(message);
    expect(tf.memory().numTensors).toBe(before);
  });

  test('cover inputs of the wrong shape', () => {
    const [bert, gpt2] = [problem(BERT), problem(GPT2)];
    const ids = (...shape) => tf.ones(shape, 'int32');
    expect(() => bert.logits(ids(1, 8), ids(1, 8))).toThrow(/1 to 7 tokens/);
    expect(() => bert.logits(ids(1, 4), ids(1, 5))).toThrow(/two inputs of one shape/);
    expect(() => bert.model.apply(ids(1, 4), { training: true })).toThrow(/two inputs/);
    expect(() => gpt2.logits(ids(1, 8))).toThrow(/1 to 7 tokens/);
    expect(() => gpt2.logits(ids(4))).toThrow(/\[texts, tokens\]/);
    expect(() => gpt2.losses(ids(1, 1), ids(1, 1))).toThrow(/at least 2 tokens/);
  });
});
