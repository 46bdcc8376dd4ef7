import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, UnsupportedModelError, describe } from '../../base/errors';
import { GROUP_OPTIONS, groupNormalization } from './group-normalization';
import {
  assignExactly,
  buildAll,
  childrenOf,
  isFrozen,
  isWeightFrozen,
  ownWeights,
} from './structure';

type Layer = tf.layers.Layer;
type Copy = (layer: Layer) => Layer;

const MOST_GROUPS = 32;
/** A group of a few values keeps little of them: two become ±1. */
const LEAST_CHANNELS = 8;

function groupsFor(channels: number): number {
  let groups = Math.min(MOST_GROUPS, Math.floor(channels / LEAST_CHANNELS));
  while (groups > 1 && channels % groups !== 0) groups--;
  return Math.max(groups, 1);
}

function replacementOf(layer: Layer): Layer {
  const channels = layer.weights[0].shape[0]!;
  if (channels === 1 && layer.inputSpec[0].ndim === 2) {
    throw new UnsupportedModelError(
      `Layer "${layer.name}" normalises one value an example, which group normalisation would always make zero. Remove the layer.`,
    );
  }
  const shared = [...GROUP_OPTIONS, 'name', 'batchInputShape', 'dtype'];
  const settings = Object.entries(layer.getConfig()).filter(([name]) => shared.includes(name));
  return groupNormalization({ ...Object.fromEntries(settings), groups: groupsFor(channels) });
}

const inputLike = ({ shape, dtype, sourceLayer }: tf.SymbolicTensor): tf.SymbolicTensor =>
  tf.input({ batchShape: shape, dtype, name: sourceLayer.name });

function copySequential({ name, layers, inputs }: tf.Sequential, copy: Copy): Layer {
  const copies = layers.map(copy);
  const [first] = copies;
  // A Sequential makes its own input only for a first layer that is new, and knows its shape.
  const starts =
    first instanceof tf.LayersModel ||
    first.getClassName() === 'InputLayer' ||
    (first.batchInputShape && first.inboundNodes.length === 0);
  if (!starts) copies.unshift(inputLike(inputs[0]).sourceLayer);
  return tf.sequential({ name, layers: copies });
}

function copyGraph({ name, inputs, outputs }: tf.LayersModel, copy: Copy): Layer {
  const twins = new Map(inputs.map((input) => [input, inputLike(input)]));
  function twinOf(tensor: tf.SymbolicTensor): tf.SymbolicTensor {
    if (!twins.has(tensor)) {
      const { inputTensors, outputTensors, callArgs } =
        tensor.sourceLayer.inboundNodes[tensor.nodeIndex];
      const given = inputTensors.map(twinOf);
      // An RNN's initial state is among its inputs too.
      const args = Object.entries(callArgs ?? {}).filter(([, value]) => typeof value !== 'object');
      const layer = copy(tensor.sourceLayer);
      const made = [
        layer.apply(given.length > 1 ? given : given[0], Object.fromEntries(args)),
      ].flat();
      outputTensors.forEach((output, i) => twins.set(output, made[i] as tf.SymbolicTensor));
    }
    return twins.get(tensor)!;
  }
  return tf.model({ name, inputs: inputs.map(twinOf), outputs: outputs.map(twinOf) });
}

function copyOf(layer: Layer, copy: Copy): Layer {
  if (layer instanceof tf.Sequential) return copySequential(layer, copy);
  if (layer instanceof tf.LayersModel) return copyGraph(layer, copy);
  if (layer.getClassName() === 'BatchNormalization') return replacementOf(layer);
  if (layer.getClassName() === 'TimeDistributed')
    return tf.layers.timeDistributed({
      ...layer.getConfig(),
      layer: copy(childrenOf(layer)[0][1]),
    });
  const Class = layer.constructor as tf.serialization.SerializableConstructor<Layer>;
  return Class.fromConfig(Class, layer.getConfig());
}

/** Gives `to` the weights and the flags of `from`, outer layers first. */
function fill(from: Layer, to: Layer): void {
  if (isFrozen(from)) to.trainable = false;
  const children = new Map(childrenOf(to));
  for (const [key, child] of childrenOf(from))
    if (children.has(key)) fill(child, children.get(key)!);
  // Batch normalisation's moving statistics come last, and have no twins.
  const weights = ownWeights(from).slice(
    0,
    from.getClassName() === 'BatchNormalization' ? -2 : undefined,
  );
  const twins = ownWeights(to);
  const shapes = (all: tf.LayerVariable[]): string => all.map(({ shape }) => shape).join(';');
  if (shapes(weights) !== shapes(twins)) {
    throw new UnsupportedModelError(
      `Layer "${from.name}" cannot be copied: its getConfig() does not make a layer with the same weights.`,
    );
  }
  weights.forEach((weight, i) => {
    assignExactly(twins[i], weight.read());
    twins[i].trainable = !isWeightFrozen(weight);
  });
}

/**
 * A copy of `model` with group normalisation in place of each batch normalisation. It has the same
 * names, weights and frozen flags, and is not compiled. `model` is left as it is.
 */
export function withGroupNormalization<Model extends tf.LayersModel>(model: Model): Model {
  if (!(model instanceof tf.LayersModel) || model.outputs.length === 0) {
    throw new ConfigurationError(
      `model must be a tf.LayersModel that has layers, got ${describe(model)}.`,
    );
  }
  const copies = new Map<Layer, Layer>();
  const copy: Copy = (layer) => {
    if (!copies.has(layer)) {
      const made = copyOf(layer, copy);
      made.setFastWeightInitDuringBuild(true);
      copies.set(layer, made);
    }
    return copies.get(layer)!;
  };
  const result = copy(model);
  buildAll(result);
  fill(model, result);
  return result as Model;
}
