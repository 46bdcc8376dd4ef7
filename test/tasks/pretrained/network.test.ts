import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { key } from '../../../lib';
import { generateTokens } from '../../../lib/tasks/pretrained/generation';
import { TokenSampler } from '../../../lib/tasks/pretrained/generation-sampling';
import { loadNetwork } from '../../../lib/tasks/pretrained/network';
import { flat, norm, relativeError } from '../../mechanisms/clipping/reference';
import {
  expectGradients,
  expectOutputs,
  expectPadded,
  forbidWarnings,
  unclipped,
  values,
} from './comparisons';
import { framed } from './files';
import { folderOf } from './models';
import { TYPES, cases, poolingFiles, problem, taskOf, tinyModel } from './tiny';

jest.mock('../../../lib/training/models/padding', () => {
  const actual = jest.requireActual('../../../lib/training/models/padding');
  return { ...actual, findPadding: jest.fn(actual.findPadding) };
});

forbidWarnings();

const EVALUATING = { training: false };
const load = (type, options = {}, folder = {}) =>
  loadNetwork(typeof folder === 'string' ? folder : tinyModel(type, folder), {
    task: taskOf(type),
    ...(taskOf(type) !== 'generate' && { classes: 3 }),
    ...options,
  });
const namesOf = (network, wanted) =>
  [...network.parts].filter(([, part]) => wanted(part)).map(([name]) => name);

test.each(Object.entries(cases))("%s: has transformers' outputs and names", (_, spec) => {
  const made = problem(spec);
  expectOutputs(spec, made);
  expect(made.network.className).toBe(spec.className);
  const saved = [...made.network.parts.values()]
    .filter(({ storedName }) => storedName)
    .map(({ savedName }) => savedName);
  const unused = spec.pooling ? /pooler/ : /mask_token/;
  expect(saved.sort()).toEqual(
    Object.keys(spec.shapes)
      .filter((name) => !unused.test(name))
      .sort(),
  );
});

test.each(['llama, all weights', 'dinov2, SwiGLU, enlarged'])(
  "%s: has transformers' gradients",
  (name) => expectGradients(cases[name]),
);

test("RoBERTa gives the padding token's row and its position no gradient", () => {
  const grads = unclipped(problem(cases['roberta, all weights']));
  const unmoved = (table) =>
    grads[`roberta.embeddings.${table}_embeddings.weight`]
      .arraySync()
      .flatMap((row, i) => (norm(row) === 0 ? i : []));
  expect(unmoved('word')).toEqual([1, 9, 11]);
  expect(unmoved('position')).toEqual([0, 1, 7, 8, 9, 10]);
});

test("train pads RoBERTa's ragged rows, though its trial rows are all padding", () =>
  expectPadded('roberta', { pooling: 'mean' }));

describe.each(TYPES)('%s', (type) => {
  const spec = cases[`${type}, all weights`];

  test('loads with no prefix, or by the names in memory', () => {
    const inMemory = new Map(
      [...load(type).parts.values()].map((part) => [part.savedName, part.moduleName]),
    );
    const folder = folderOf(spec, {}, (name) =>
      inMemory.get(name)?.replace(/^(model|transformer|\w*bert\w?|vit|dinov2)\./, ''),
    );
    expectOutputs(spec, problem(spec, {}, folder));
  });

  test('holds a tensor for each weight, and none once disposed', () => {
    const { batch } = problem(spec);
    const before = tf.memory().numTensors;
    const network = load(type);
    network.apply(spec.task === 'generate' ? batch[0] : batch.slice(0, -1), EVALUATING).dispose();
    expect(tf.memory().numTensors).toBe(before + network.variables.length);
    network.dispose();
    expect(tf.memory().numTensors).toBe(before);
  });

  if (spec.task === 'generate') return;

  test("trains the head alone on features, and gives the whole model's logits", () => {
    const { network, trained, batch } = problem(spec, { method: 'head' });
    expect(trained).toEqual(network.head.variables);
    const features = network.features(batch.slice(0, -1));
    expect(features.shape).toEqual([4, network.featureWidth]);
    expect(
      relativeError(values(network.head.apply(features, EVALUATING)), spec.logits),
    ).toBeLessThan(2e-5);
  });

  test('keeps a stored head only if asked to and if it fits', () => {
    const folder = tinyModel(type);
    const heads = [{ keepHead: true }, {}, { keepHead: true, classes: 2 }].map((options) => {
      const network = load(type, options, folder);
      return [
        network.keptHead,
        namesOf(network, (part) => part.role === 'head' && part.storedName).length > 0,
      ];
    });
    expect(heads).toEqual([
      [true, true],
      [false, false],
      [false, false],
    ]);
  });
});

test('a missing pooler is trained with the head, and saved in the base model', () => {
  const network = load(
    'bert',
    { method: 'head', keepHead: true },
    { rename: (name) => !name.includes('pooler') && name },
  );
  const trained = [...network.parts.values()].filter(({ variable }) => variable.trainable);
  expect(trained.map(({ role, savedName }) => `${role} ${savedName}`)).toEqual(
    ['bert.pooler.dense', 'classifier'].flatMap((name) => [
      `head ${name}.weight`,
      `head ${name}.bias`,
    ]),
  );
  expect(network.keptHead).toBe(false);
  const inputs = [tf.tensor([[4, 5]]), tf.ones([1, 2])];
  const [weight, bias, last] = trained.map(({ variable }) => variable);
  const wanted = network
    .features(inputs)
    .matMul(weight, false, true)
    .add(bias)
    .tanh()
    .matMul(last, false, true);
  expect(relativeError(values(network.apply(inputs, EVALUATING)), values(wanted))).toBeLessThan(
    1e-5,
  );
});

test.each(['gpt2, LoRA', 'vit, oblong, LoRA on others'])(
  '%s: its adapters merge as they describe',
  (name) => {
    const made = problem(cases[name]);
    for (const { a, b, scale, weight, layout } of made.network.adapters.values()) {
      const update = b.matMul(a).mul(scale);
      weight.assign(weight.add(layout === 'out-in' ? update : update.transpose()));
      b.assign(tf.zerosLike(b));
    }
    expectOutputs(cases[name], made);
  },
);

test('a tied table may be stored as the output layer, but not differently twice', () => {
  const network = load(
    'llama',
    {},
    { rename: (name) => name.replace('model.embed_tokens', 'lm_head') },
  );
  expect(flat([network.decoder.table])).toEqual(flat([load('llama').decoder.table]));
  const folder = folderOf(cases['gpt2, untied'], { tie_word_embeddings: true });
  expect(() => load('gpt2', {}, folder)).toThrow(/different 'lm_head.weight'/);
});

describe('pooling', () => {
  const flags = (...names) =>
    Object.fromEntries(names.map((name) => [`pooling_mode_${name}`, true]));
  const declaring = (settings) => ({ files: settings ? poolingFiles(settings) : {} });

  test.each([
    [undefined, undefined, 'first', false],
    [undefined, 'mean', 'mean', true],
    [{ ...flags('mean_tokens'), pooling_mode_cls_token: false }, undefined, 'mean', true],
    [flags('mean_tokens'), 'first', 'first', false],
    [flags('cls_token'), undefined, 'first', true],
    [{ pooling_mode: 'cls' }, 'first', 'first', true],
    [{ pooling_mode: ['mean'] }, undefined, 'mean', true],
    [{ pooling_mode: 'max' }, 'mean', 'mean', true],
    [{ pooling_mode: 'max' }, 'first', 'first', false],
  ])('declared as %j and given as %s', (settings, given, pooling, pooled) => {
    const network = load('bert', { pooling: given, keepHead: true }, declaring(settings));
    expect([network.pooling, network.pooled]).toEqual([pooling, pooled]);
    expect(norm(flat(network.head.variables)) === 0).toBe(pooled);
  });

  test.each([
    [flags('max_tokens'), /pooling 'max', which is not/],
    [flags('cls_token', 'mean_tokens'), /'cls\+mean'/],
    [{ pooling_mode: 'lasttoken' }, /'lasttoken'/],
    [{ pooling_mode: 3 }, /config.json must hold/],
  ])('%j is refused', (settings, message) => {
    expect(() => load('bert', {}, declaring(settings))).toThrow(message);
  });

  test.each([
    ['../other', /outside its folder/],
    ['1_Pooling', /config.json is missing/],
  ])('is not taken as absent if its path is %s', (path, message) => {
    const files = { 'modules.json': [{ path, type: 'sentence_transformers.models.Pooling' }] };
    expect(() => load('bert', {}, { files })).toThrow(message);
  });
});

describe('refusals', () => {
  test.each([
    ['bert', { model_type: 't5' }, {}, /model_type = 't5', which is not implemented/],
    ['gpt2', {}, { task: 'classify', classes: 2 }, /'gpt2' cannot do the task 'classify'/],
    ['vit', {}, { task: 'toString' }, /task must be one of/],
    ['gpt2', {}, { method: 'head' }, /method is 'head'/],
    ['gpt2', {}, { classes: 2 }, /classes does not apply/],
    ['vit', {}, { pooling: 'mean' }, /pooling does not apply/],
    ['bert', {}, { pooling: 'max' }, /pooling must be/],
    ['bert', {}, { classes: undefined }, /classes must be/],
    ['llama', {}, { method: 'bias' }, /this model has no biases/],
    ['llama', { rope_scaling: { type: 'longrope' } }, {}, /rope_scaling.type = 'longrope'/],
    ['llama', { rope_parameters: { rope_type: 'toString' } }, {}, /rope_type = 'toString'/],
    ['llama', { rope_scaling: { type: 'linear' } }, {}, /rope_scaling.factor = undefined/],
    ['llama', { partial_rotary_factor: 0.5 }, {}, /partial_rotary_factor = 0.5/],
    ['llama', { num_key_value_heads: 3 }, {}, /num_key_value_heads = 3/],
    ['llama', { head_dim: 3 }, {}, /head_dim = 3/],
    ['llama', { head_dim: 2 ** 30 }, {}, /has shape/],
    ['llama', { tie_word_embeddings: false }, {}, /no tensor 'lm_head.weight'/],
    ['roberta', { pad_token_id: 10 }, {}, /pad_token_id = 10/],
    ['distilbert', { n_layers: 1e300 }, {}, /n_layers = 1e\+300/],
    ['vit', { num_channels: 1 }, {}, /num_channels = 1/],
    ['vit', { image_size: 2e9 }, {}, /has shape/],
    ['dinov2', { image_size: [4, 10] }, {}, /image_size = /],
    ['dinov2', { mlp_ratio: 1e300 }, {}, /has shape/],
  ])('%s with %j and %j', (type, config, options, message) => {
    const before = tf.memory().numTensors;
    expect(() => load(type, options, { config })).toThrow(message);
    expect(tf.memory().numTensors).toBe(before);
  });

  test('weights beyond the memory are not read', () => {
    const folder = tinyModel('llama');
    const path = join(folder, 'model.safetensors');
    const header = framed({
      huge: { dtype: 'BF16', shape: [2 ** 20, 2 ** 20], data_offsets: [0, 2 ** 41] },
    });
    writeFileSync(path, header);
    truncateSync(path, header.length + 2 ** 41);
    expect(() => load('llama', {}, folder)).toThrow(/take 4398.0 GB as float32/);
  });

  test.each([
    ['vit', [[1, 8, 8, 3]], /images of 6 × 6 pixels/],
    ['vit', [[1, 3, 6, 6]], /\[images, height, width, 3\]/],
    ['dinov2', [[1, 1, 8, 3]], /at least 2 × 2/],
    [
      'roberta',
      [
        [1, 10],
        [1, 10],
      ],
      /1 to 9 tokens/,
    ],
    [
      'bert',
      [
        [1, 4],
        [1, 4],
        [1, 3],
      ],
      /of one shape/,
    ],
  ])('%s with inputs of %j', (type, shapes, message) => {
    expect(() =>
      load(type).apply(
        shapes.map((shape) => tf.ones(shape)),
        EVALUATING,
      ),
    ).toThrow(message);
  });
});

describe('generation', () => {
  const spec = cases['llama, yarn'];
  const { network } = problem(spec);

  test.each(Object.entries(cases).filter(([, each]) => each.greedy))(
    "%s: gives transformers' greedy texts, up to the last position",
    async (_, each) => {
      expect(await generateTokens(problem(each).network, each.prompts, { temperature: 0 })).toEqual(
        each.greedy,
      );
    },
  );

  test.each(['gpt2', 'llama'])(
    '%s continues long and short prompts as it does with no cache',
    async (type) => {
      const long = load(type, {}, { positions: 200, vocabulary: 40 });
      const prompts = [150, 3, 200, 110, 198, 9].map((length) =>
        Array.from({ length }, (_, i) => (i * i + length) % 40),
      );
      const added = await generateTokens(long, prompts, { temperature: 0, maxNewTokens: 5 });
      expect(added.map((tokens) => tokens.length)).toEqual([5, 5, 0, 5, 2, 5]);
      prompts.forEach((prompt, i) => {
        const next = values(
          long.apply(tf.tensor([[...prompt, ...added[i]]]), EVALUATING).argMax(2),
        );
        expect(added[i]).toEqual(next.slice(prompt.length - 1, -1));
      });
    },
  );

  test('ends a text before a stop token, and leaves no tensor', async () => {
    const before = tf.memory().numTensors;
    const added = await generateTokens(network, spec.prompts, {
      temperature: 0,
      stopTokens: [8, 2],
    });
    expect(added).toEqual(
      spec.greedy.map((all) =>
        all.slice(
          0,
          [...all, 8].findIndex((id) => id === 8 || id === 2),
        ),
      ),
    );
    expect(tf.memory().numTensors).toBe(before);
  });

  test("draws by the key and the text's place, whatever runs beside it", async () => {
    const draw = (prompts, seed) =>
      generateTokens(network, prompts, { temperature: 3, key: seed && key(seed) });
    const [first, second] = await draw([[4], [4]], 1);
    expect(first).not.toEqual(second);
    expect((await draw([[5, 6, 7], [4], [9]], 1))[1]).toEqual(second);
    expect(await draw([[4], [4]], 2)).not.toEqual([first, second]);
    expect(await draw([[4], [4]])).not.toEqual(await draw([[4], [4]]));
  });

  test('chooses each token of the nucleus as often as its probability says', () => {
    const logitsOf = fc.array(fc.integer({ min: -4, max: 4 }), { minLength: 1, maxLength: 9 });
    const property = fc.property(
      logitsOf,
      fc.constantFrom(0.3, 1, 5),
      fc.constantFrom(1e-9, 0.47, 0.91, 1),
      (logits, temperature, topP) => {
        const weights = logits.map((logit) => Math.exp(logit / temperature));
        const total = weights.reduce((sum, weight) => sum + weight);
        const kept = weights.map(() => 0);
        let mass = 0;
        for (const token of [...weights.keys()].sort((a, b) => weights[b] - weights[a])) {
          if (mass < topP * total) mass += kept[token] = weights[token];
        }
        const [sampler, given] = [
          new TokenSampler(logits.length, temperature, topP),
          Float32Array.from(logits),
        ];
        const shares = weights.map(() => 0);
        for (let i = 0.5; i < 200; i++) shares[sampler.choose(given, i / 200)] += 1 / 200;
        return shares.every(
          (share, token) => Math.abs(share - kept[token] / mass) <= (kept[token] && 0.0051),
        );
      },
    );
    fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test('lets the event loop abort it, and leaves no tensor', async () => {
    const before = tf.memory().numTensors;
    const stop = new AbortController();
    const after = (turns) =>
      setImmediate(() => (turns ? after(turns - 1) : stop.abort(new Error('enough'))));
    after(6);
    await expect(generateTokens(network, [[4]], { signal: stop.signal })).rejects.toThrow('enough');
    expect(tf.memory().numTensors).toBe(before);
  });

  test('says so if the weights are not finite', async () => {
    const broken = load('llama');
    broken.decoder.table.assign(tf.fill([13, 8], NaN));
    await expect(generateTokens(broken, [[4]])).rejects.toThrow(/not finite/);
  });

  test.each([
    [[[]], {}, /prompts of 1 to 11 tokens/],
    [[Array(12).fill(1)], {}, /prompts of 1 to 11 tokens/],
    [[[13]], {}, /ids from 0 to 12/],
    [[1, 2], {}, /must be a list/],
    [[[1]], { temperature: -1 }, /temperature must/],
    [[[1]], { topP: 0 }, /topP must/],
    [[[1]], { maxNewTokens: 1.5 }, /maxNewTokens must/],
    [[[1]], { stopTokens: 2 }, /stopTokens must/],
    [[[1]], { topK: 2 }, /no option 'topK'/],
  ])('refuses %j with %j', (prompts, options, message) =>
    expect(generateTokens(network, prompts, options)).rejects.toThrow(message),
  );
});
