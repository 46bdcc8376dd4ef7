// The layers of a model as model.json holds them, and the names by which TensorFlow.js loads its weights.
import * as tf from '@tensorflow/tfjs';
import { isObject } from '../../base/folders/seal';
import { childrenOf, ownWeights } from '../../tfjs/layers/structure';

interface Entry {
  class_name: string;
  name?: string;
  config: { name: string; layers?: Entry[]; input_layers?: Link[]; output_layers?: Link[] };
  inbound_nodes?: Link[][];
}
type Link = [layer: string, ...place: unknown[]];

/** A layer of the model, and the keys that lead to it in a loaded copy. */
export interface Placed {
  readonly layer: tf.layers.Layer;
  readonly path: string[];
}

export interface Topology {
  readonly json: object;
  /** Outer layers come first. A layer that nested models share is there once for each. */
  readonly layers: Placed[];
  readonly weights: { name: string; weight: tf.LayerVariable }[];
}

const isInitializer = (field: string, value: unknown): value is Entry =>
  field.endsWith('initializer') && isObject(value) && isObject(value.config);

/** The same seed may have made the key of a run, and so would give its noise away. */
function withoutSeeds(field: string, value: unknown): unknown {
  const { class_name: kind, config } = (value ?? {}) as Entry;
  const draws = isInitializer(field, value) || ['Dropout', 'SpatialDropout1D'].includes(kind);
  return draws && 'seed' in config ? { ...value!, config: { ...config, seed: null } } : value;
}

function rename(model: Entry, entry: Entry, name: string): void {
  const { layers = [], input_layers: inputs = [], output_layers: outputs = [] } = model.config;
  const links = [
    ...inputs,
    ...outputs,
    ...layers.flatMap((own) => own.inbound_nodes?.flat() ?? []),
  ];
  for (const link of links) if (link[0] === entry.config.name) link[0] = name;
  if (entry.name) entry.name = name;
  entry.config.name = name;
}

/**
 * Lists the layers. TensorFlow.js names a weight after its layer alone, so it cannot load layers of
 * one name from two nested models. The later of those is renamed in `entry`.
 */
function place(at: Placed, entry: Entry | undefined, taken: Set<string>): Placed[] {
  const inner = childrenOf(at.layer).flatMap(([key, layer], i) => {
    const listed = at.layer instanceof tf.LayersModel && entry;
    const own = listed ? listed.config.layers![i] : undefined;
    if (listed && own && layer.weights.length > 0 && !(layer instanceof tf.LayersModel)) {
      const siblings = listed.config.layers!.filter((other) => other !== own);
      const clashes = (name: string): boolean =>
        taken.has(name) || siblings.some(({ config }) => config.name === name);
      for (let count = 2; clashes(key); count++) key = `${layer.name}_${count}`;
      rename(listed, own, key);
      taken.add(key);
    }
    return place({ layer, path: [...at.path, key] }, own, taken);
  });
  return [at, ...inner];
}

export function layerAt(
  model: tf.layers.Layer,
  path: readonly string[],
): tf.layers.Layer | undefined {
  return path.reduce<tf.layers.Layer | undefined>(
    (layer, key) => layer && new Map(childrenOf(layer)).get(key),
    model,
  );
}

/** The model as it will be loaded, with its weights disposed of. Not every class need be registered here. */
async function rebuilt(json: object): Promise<tf.LayersModel | undefined> {
  const modelTopology = JSON.parse(JSON.stringify(json), (field, value) =>
    isInitializer(field, value) ? { class_name: 'Zeros', config: {} } : value,
  );
  const variables = (): tf.Tensor[] => Object.values(tf.engine().registeredVariables);
  const before = new Set(variables());
  // The model is built before this call returns, so every new variable is its own, even if it fails.
  const building = tf.models.modelFromJSON({ modelTopology });
  tf.dispose(variables().filter((variable) => !before.has(variable)));
  return building.catch(() => undefined);
}

export async function topologyOf(model: tf.LayersModel): Promise<Topology> {
  const json = JSON.parse(model.toJSON() as string, withoutSeeds) as Entry;
  const layers = place({ layer: model, path: [] }, json, new Set());
  // A weight's own name comes from where its layer was first built, which may be another model.
  const copy = await rebuilt(json);
  const weights = layers.flatMap(({ layer, path }) => {
    const twin = copy && layerAt(copy, path);
    const twins = twin ? ownWeights(twin) : [];
    return ownWeights(layer).map((weight, i) => ({
      name: (twins[i] ?? weight).originalName,
      weight,
    }));
  });
  return { json, layers, weights };
}
