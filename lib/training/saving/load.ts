import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, FormatError, HushgradError } from '../../base/errors';
import { withFolderLock } from '../../base/folders/lock';
import { localPath, pathWithin } from '../../base/folders/path';
import { REPORT_FILE, checkIsFile, isObject, openSealed } from '../../base/folders/seal';
import '../../tfjs/layers';
import { assignExactly, buildAll } from '../../tfjs/layers/structure';
import { repairCausalModel } from '../../tfjs/tracing/causal';
import { type Details, MODEL_FILE } from './format';
import { noteLoaded } from './provenance';
import { layerAt } from './topology';

type Stored = tf.io.ModelJSON & { hushgrad?: Details };

const BYTES: Record<string, number> = {
  float32: 4,
  int32: 4,
  bool: 1,
  uint8: 1,
  uint16: 2,
  float16: 2,
};

/** The shards of one group. TensorFlow.js would read too few bytes, or too many, without a word. */
function readGroup(
  folder: string,
  { paths, weights }: tf.io.WeightsManifestConfig[number],
): ArrayBuffer[] {
  const source = join(folder, MODEL_FILE);
  const files = paths.map((name) => pathWithin(folder, name, source));
  files.forEach(checkIsFile);
  const shards = files.map((path) => new Uint8Array(readFileSync(path)).buffer);
  const found = shards.reduce((sum, { byteLength }) => sum + byteLength, 0);
  const expected = weights.reduce(
    (sum, { shape, dtype, quantization }) =>
      sum + tf.util.sizeFromShape(shape) * BYTES[quantization?.dtype ?? dtype],
    0,
  );
  if (found === expected) return shards;
  throw new FormatError(
    `${source} lists ${expected} bytes in ${files.join(', ')}, which has ${found}.`,
  );
}

function readFolder(folder: string): { json: Stored; shards: ArrayBuffer[]; report?: object } {
  const { index, report } = openSealed(folder, MODEL_FILE);
  const json = index as unknown as Stored;
  if (
    !isObject(json.modelTopology) ||
    !Array.isArray(json.weightsManifest) ||
    json.format === 'graph-model'
  ) {
    throw new FormatError(
      `${join(folder, MODEL_FILE)} is not a layers model of TensorFlow.js, with weights.`,
    );
  }
  return {
    json,
    shards: json.weightsManifest.flatMap((group) => readGroup(folder, group)),
    report,
  };
}

async function build(json: Stored, shards: ArrayBuffer[]): Promise<tf.LayersModel> {
  const specs = tf.io.getWeightSpecs(json.weightsManifest);
  // TensorFlow.js cannot load an empty list of weights from no buffer.
  const data = shards.length > 0 ? shards : new ArrayBuffer(0);
  const model = await tf.loadLayersModel(
    tf.io.fromMemory(tf.io.getModelArtifactsForJSONSync(json, specs, data)),
  );
  buildAll(model);
  repairCausalModel(model);
  // Loading applies each constraint once more, which moves the weight.
  const constrained = model.weights.filter((weight) => Reflect.get(weight, 'constraint'));
  if (constrained.length > 0) {
    tf.tidy(() => {
      const values = tf.io.decodeWeights(data, specs);
      for (const weight of constrained)
        if (values[weight.originalName]) assignExactly(weight, values[weight.originalName]);
    });
  }
  return model;
}

function freeze(model: tf.LayersModel, { frozenLayers, frozenWeights }: Details): void {
  for (const path of frozenLayers) layerAt(model, path)!.trainable = false;
  const frozen = new Set(frozenWeights);
  for (const weight of model.weights) weight.trainable = !frozen.has(weight.originalName);
}

function folderOf(given: string | URL): string {
  const path = localPath('folder', given);
  const found = statSync(path, { throwIfNoEntry: false });
  if (found?.isDirectory()) return path;
  if (found && basename(path) === MODEL_FILE) return dirname(path);
  throw new ConfigurationError(`There is no folder ${path} to load a model from.`);
}

/**
 * Opens a folder that `saveModel`, the command line or TensorFlow.js wrote, and refuses one whose
 * files were not saved together. It knows the layers of `hushgrad/layers`.
 */
export async function loadModel(folder: string | URL): Promise<tf.LayersModel> {
  try {
    const path = folderOf(folder);
    const { json, shards, report } = await withFolderLock(path, () => readFolder(path));
    const model = await build(json, shards);
    if (json.hushgrad) freeze(model, json.hushgrad);
    if (report) noteLoaded(model, report, join(path, REPORT_FILE), json.hushgrad?.reportOrigin);
    return model;
  } catch (cause) {
    if (cause instanceof HushgradError) throw cause;
    const { message, syscall } = cause as NodeJS.ErrnoException;
    if (syscall) throw new ConfigurationError(`Cannot read the model: ${message}`, { cause });
    throw new FormatError(`${MODEL_FILE} in ${folder} cannot be loaded: ${message}`, { cause });
  }
}
