import * as tf from '@tensorflow/tfjs';
import '../../tfjs/backends';
import { type Schema, featureCount, labelOf } from '.';
import { FormatError } from '../../base/errors';
import { loadModel } from '../../training/saving/load';

/** With no `hidden` layers, this is logistic or linear regression. */
export function buildModel(schema: Schema, hidden: number[], seed?: number): tf.LayersModel {
  const label = labelOf(schema);
  const layers = hidden.map((units, index) =>
    tf.layers.dense({
      name: `hidden_${index + 1}`,
      units,
      activation: 'relu',
      // TensorFlow.js takes the seed 0 for none.
      kernelInitializer: tf.initializers.glorotUniform({
        seed: seed === undefined ? undefined : seed + index + 1,
      }),
    }),
  );
  const output = tf.layers.dense({
    name: 'output',
    kernelInitializer: 'zeros',
    ...(label.type === 'category'
      ? { units: label.categories.length, activation: 'softmax' }
      : { units: 1 }),
  });
  const input = tf.layers.inputLayer({ name: 'features', inputShape: [featureCount(schema)] });
  return tf.sequential({ name: 'tabular', layers: [input, ...layers, output] });
}

export async function loadTableModel(folder: string, schema: Schema): Promise<tf.LayersModel> {
  const model = await loadModel(folder);
  const label = labelOf(schema);
  const outputs = label.type === 'category' ? label.categories.length : 1;
  if (model.inputs[0].shape[1] !== featureCount(schema) || model.outputs[0].shape[1] !== outputs) {
    throw new FormatError(`The schema in ${folder} is not the one that its model was trained on.`);
  }
  return model;
}
