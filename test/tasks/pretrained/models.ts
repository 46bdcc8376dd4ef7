// The tiny models of fixtures/make.py.
import * as tf from '@tensorflow/tfjs';
import { loadNetwork } from '../../../lib/tasks/pretrained/network';
import { crossEntropy } from '../../../lib/tfjs/fused';
import { folderWith, safetensors } from './files';
import fixture from './fixtures/transformers.json';

export const { cases } = fixture;

/** Values in [-1, 1) from a Lehmer generator that starts at a hash of the name. */
export function seeded(name, shape) {
  let state = Buffer.from(name).reduce((hash, byte) => (hash * 31 + byte) % 2147483647, 1);
  return new Float32Array(tf.util.sizeFromShape(shape)).map(
    () => ((state = (state * 48271) % 2147483647) >> 15) / 2 ** 15 - 1,
  );
}

/** `rename` gives a tensor's name in the file, or nothing to leave it out. */
export function folderOf({ config, shapes }, changes = {}, rename = (name) => name) {
  const tensors = Object.entries(shapes)
    .filter(([name]) => rename(name))
    .map(([name, shape]) => {
      const values = seeded(name.replace(/^(bert|transformer)\./, ''), shape);
      return [rename(name), { dtype: 'F32', shape, values }];
    });
  return folderWith({
    'config.json': JSON.stringify({ ...config, ...changes }),
    'model.safetensors': safetensors(Object.fromEntries(tensors)),
  });
}

export function load(spec, options = {}, folder = folderOf(spec)) {
  return spec.config.model_type === 'bert'
    ? loadNetwork(folder, {
        task: 'classify',
        keepHead: true,
        classes: 3,
        method: spec.method,
        ...options,
      })
    : loadNetwork(folder, { task: 'generate', method: spec.method, ...options });
}

/** A model with seeded adapters, its batch, and functions of any rows of that batch. */
export function problem(spec, options = {}, folder = undefined) {
  const model = load(spec, options, folder);
  for (const [name, variable] of model.named) {
    if (name.includes('lora_'))
      variable.assign(tf.tensor(seeded(name, variable.shape), variable.shape));
  }
  const mode = { training: true };
  const isBert = spec.config.model_type === 'bert';
  const logits = (ids, mask) => model.apply(isBert ? [ids, mask] : ids, mode);
  const losses = isBert
    ? (ids, mask, labels) => crossEntropy(logits(ids, mask), labels)
    : (ids, labels) => model.nextTokenLoss(ids, labels, mode);
  return {
    model,
    trained: model.variables.filter((variable) => variable.trainable),
    batch: spec.inputs.map((values) => tf.tensor(values, undefined, 'int32')),
    logits,
    losses,
    loss: (...rows) => losses(...rows).sum(),
  };
}
