// The layers within a model, at any depth, and which of their weights are frozen.
import * as tf from '@tensorflow/tfjs';
import { isFrozen } from '../../tfjs/layers/structure';
import { descendsFrom } from '../../tfjs/stock-layers';

type Layer = tf.layers.Layer;

/** `trainable_` is where a constructor puts its option. */
type Wrapper = Layer & { layer: Layer; trainable_: boolean };

/** The layers of a model, and otherwise whatever layers are in fields: cells, wrapped layers, blocks. */
function partsOf(layer: Layer): Layer[] {
  if (layer instanceof tf.LayersModel) return layer.layers;
  const isPlain = (value: unknown): value is object =>
    value instanceof Object && Object.getPrototypeOf(value) === Object.prototype;
  return Object.values(layer)
    .flat(2)
    .flatMap((value: unknown) => (isPlain(value) ? Object.values(value) : value))
    .filter((value) => value instanceof tf.layers.Layer);
}

/** `root` and every layer within it, each once. It does not look inside those that `isLeaf` picks. */
export function layersIn(root: Layer, isLeaf?: (layer: Layer) => boolean): Layer[] {
  const found = new Set([root]);
  for (const layer of found) {
    if (!isLeaf?.(layer)) partsOf(layer).forEach((part) => found.add(part));
  }
  return [...found];
}

export const titleOf = (layer: Layer): string => `"${layer.name}" (${layer.getClassName()})`;

/** A wrapper's `trainable` ignores the constructor's option, which could be neither undone nor saved. */
function joinOption(wrapper: Wrapper): void {
  const prototype: object = Object.getPrototypeOf(wrapper);
  Object.defineProperty(wrapper, 'trainable', {
    configurable: true,
    get: () => wrapper.trainable_ && Reflect.get(prototype, 'trainable', wrapper),
    set(trainable: boolean) {
      Reflect.set(prototype, 'trainable', trainable, wrapper);
      wrapper.trainable_ = true;
    },
  });
}

/** TensorFlow.js ignores a wrapper's own option, and the layer that a bidirectional one has copied. */
function staysFixed(layer: Layer): boolean {
  const wraps = descendsFrom(layer, 'timeDistributed') || descendsFrom(layer, 'bidirectional');
  if (!wraps) return !layer.trainable;
  const wrapper = layer as Wrapper;
  if (!wrapper.trainable_) joinOption(wrapper);
  return isFrozen(wrapper) || !wrapper.layer.trainable;
}

/** The weights that learn, in TensorFlow.js's order. One that is frozen anywhere is frozen everywhere. */
export function trainedWeights(model: tf.LayersModel): tf.LayerVariable[] {
  const frozen = new Set(
    layersIn(model)
      .filter(staysFixed)
      .flatMap(({ weights }) => weights),
  );
  return [...new Set(model.trainableWeights)].filter(
    (weight) => !frozen.has(weight) && (weight.read() as tf.Variable).trainable,
  );
}

/** Building a Sequential marks the weights of all its layers as trainable, which is undone here. */
export function build(model: tf.LayersModel): void {
  if (model.built) return;
  const frozen = model.weights.filter(({ trainable }) => !trainable);
  const stopped = model.weights
    .map((weight) => weight.read() as tf.Variable)
    .filter(({ trainable }) => !trainable);
  model.build(model.inputs[0].shape);
  for (const weight of [...frozen, ...stopped]) weight.trainable = false;
}
