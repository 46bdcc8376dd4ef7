// Tiny seeded models of every type, and what transformers computes for them (fixtures/make.py).
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { loadNetwork } from '../../../lib/tasks/pretrained/network';
import { crossEntropy } from '../../../lib/tfjs/fused';
import fixture from './fixtures/networks.json';
import { folderOf, seeded } from './models';

export const cases = Object.fromEntries(
  Object.entries(fixture.cases).map(([name, spec]) => [
    name,
    { ...spec, shapes: fixture.files[spec.shapes] },
  ]),
);

export const TYPES = ['bert', 'roberta', 'distilbert', 'gpt2', 'llama', 'vit', 'dinov2'];
export const taskOf = (type) => cases[`${type}, all weights`].task;

/** The files by which sentence-transformers declares a pooling with those settings. */
export const poolingFiles = (settings) => ({
  'modules.json': [
    { path: '', type: 'sentence_transformers.models.Transformer' },
    { path: '1_Pooling', type: 'sentence_transformers.models.Pooling' },
    { path: '2_Normalize', type: 'sentence_transformers.models.Normalize' },
  ],
  '1_Pooling/config.json': settings,
});

function withFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

/**
 * A folder with a model of `type`, 8 wide and 2 deep, as its task's class saves it: a classifier has a
 * head for 3 classes. ViT takes 6 × 6 pixels, and DINOv2 any size. `positions` is the config's number,
 * `config` changes other fields, `rename` gives a tensor's name or leaves it out, and `files` adds
 * texts, buffers or JSON by their paths.
 */
export function tinyModel(
  type,
  { vocabulary = 13, positions = 11, config = {}, rename = undefined, files = {} } = {},
) {
  const spec = cases[`${type}, all weights`];
  const rowsOf = (name) =>
    (/word_embeddings|wte|embed_tokens/.test(name) && vocabulary) ||
    (/position_embeddings\.weight|wpe/.test(name) && positions);
  const shapes = Object.entries(spec.shapes).map(([name, [rows, ...rest]]) => [
    name,
    [rowsOf(name) || rows, ...rest],
  ]);
  const sizes = spec.pixels
    ? {}
    : {
        vocab_size: vocabulary,
        [type === 'gpt2' ? 'n_positions' : 'max_position_embeddings']: positions,
      };
  const folder = folderOf(
    { ...spec, shapes: Object.fromEntries(shapes) },
    { ...sizes, ...config },
    rename,
  );
  return withFiles(folder, files);
}

/** A case's network with its seeded adapters and head, its batch, and functions of any rows of that batch. */
export function problem(spec, options = {}, folder = undefined) {
  const { task, method, pooling } = spec;
  const declared = pooling
    ? poolingFiles({ pooling_mode: pooling === 'first' ? 'cls' : pooling })
    : {};
  const network = loadNetwork(folder ?? withFiles(folderOf(spec), declared), {
    task,
    method,
    ...(task !== 'generate' && { classes: 3, keepHead: true }),
    ...options,
  });
  for (const { variable, moduleName } of network.parts.values()) {
    if (!/lora_|^linear/.test(moduleName)) continue;
    tf.tidy(() => variable.assign(tf.tensor(seeded(moduleName, variable.shape), variable.shape)));
  }
  const mode = { training: true };
  const logits = (...rows) =>
    network.apply(task === 'generate' ? rows[0] : rows.slice(0, -1), mode);
  const losses = (...rows) =>
    task === 'generate'
      ? network.nextTokenLoss(...rows, mode)
      : crossEntropy(logits(...rows), rows.at(-1));
  const images = spec.pixels ? [tf.tensor(seeded('pixels', spec.pixels), spec.pixels)] : [];
  return {
    network,
    trained: network.variables.filter((variable) => variable.trainable),
    batch: [...images, ...spec.inputs.map((values) => tf.tensor(values, undefined, 'int32'))],
    logits,
    losses,
    loss: (...rows) => losses(...rows).sum(),
  };
}
