/** A model as a tree of layers, by which the weights and flags of a copy are matched to its own. */
import * as tf from '@tensorflow/tfjs';

type Layer = tf.layers.Layer;
type Holder = Layer & Partial<Record<'layer' | 'forwardLayer' | 'backwardLayer', Layer>>;

/** The layers directly inside `layer`, each under a key that it has in a copy too. */
export function childrenOf(layer: Holder): [key: string, layer: Layer][] {
  if (layer instanceof tf.LayersModel) return layer.layers.map((child) => [child.name, child]);
  const fields = {
    TimeDistributed: ['layer'] as const,
    Bidirectional: ['forwardLayer', 'backwardLayer'] as const,
  }[layer.getClassName()];
  return fields?.map((field) => [field, layer[field]!]) ?? [];
}

/** In the order in which they were made. `layer.weights` moves a weight that is frozen. */
export function ownWeights(layer: Layer): tf.LayerVariable[] {
  if (childrenOf(layer).length > 0) return [];
  return [...new Set(layer.weights)].sort((a, b) => a.id - b.id);
}

/** A wrapper keeps the flag that it was made with, but answers with that of the layer inside. */
export function isFrozen(layer: Layer): boolean {
  return !layer.trainable || (layer as unknown as { trainable_: boolean }).trainable_ === false;
}

export const isWeightFrozen = (weight: tf.LayerVariable): boolean =>
  !weight.trainable || !(weight.read() as tf.Variable).trainable;

/** Building a Sequential resets the flags of its weights, so it must come before they are set. */
export function buildAll(layer: Layer): void {
  for (const [, child] of childrenOf(layer)) buildAll(child);
  if (layer instanceof tf.Sequential && !layer.built) layer.build();
}

/** Unlike `write`, this applies no constraint, so the values stay exact. */
export function assignExactly(weight: tf.LayerVariable, values: tf.Tensor): void {
  (weight.read() as tf.Variable).assign(values);
}
