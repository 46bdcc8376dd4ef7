import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import '../../tfjs/backends';
import { type Schema, featureCount, labelOf } from '.';
import { FormatError } from '../../base/errors';
import { readJson, toJson } from '../../base/json-file';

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

/** Writes model.json and weights.bin, as TensorFlow.js's own handlers do. */
export async function saveModel(model: tf.LayersModel, folder: string): Promise<void> {
  await model.save(
    tf.io.withSaveHandler(async (artifacts) => {
      const { weightData, weightSpecs, ...rest } = artifacts;
      const weightsManifest = [{ paths: ['weights.bin'], weights: weightSpecs }];
      const weights = tf.io.CompositeArrayBuffer.join(weightData);
      writeFileSync(join(folder, 'weights.bin'), Buffer.from(weights));
      // An initialiser's seed follows from --seed, which also decides the noise.
      const unseeded = JSON.stringify(rest, (name, value) => (name === 'seed' ? null : value));
      writeFileSync(
        join(folder, 'model.json'),
        toJson({ ...JSON.parse(unseeded), weightsManifest }),
      );
      return { modelArtifactsInfo: tf.io.getModelArtifactsInfoForJSON(artifacts) };
    }),
  );
}

export async function loadModel(folder: string, schema: Schema): Promise<tf.LayersModel> {
  const json = readJson(join(folder, 'model.json')) as tf.io.ModelJSON;
  const weightData = new Uint8Array(readFileSync(join(folder, 'weights.bin'))).buffer;
  let model: tf.LayersModel;
  try {
    const weightSpecs = tf.io.getWeightSpecs(json.weightsManifest);
    const artifacts = tf.io.getModelArtifactsForJSONSync(json, weightSpecs, weightData);
    model = await tf.loadLayersModel(tf.io.fromMemory(artifacts));
  } catch (cause) {
    throw new FormatError(`The model in ${folder} is damaged: ${(cause as Error).message}`, {
      cause,
    });
  }
  const label = labelOf(schema);
  const outputs = label.type === 'category' ? label.categories.length : 1;
  if (model.inputs[0].shape[1] !== featureCount(schema) || model.outputs[0].shape[1] !== outputs) {
    throw new FormatError(`The schema in ${folder} is not the one that its model was trained on.`);
  }
  return model;
}
