import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { replace } from '../../tfjs/tracing/replace';
import type { Link } from './losses';

/** A model's outputs, and for each the mask that its layers carried to it, as zeros and ones. */
export interface Prediction {
  readonly outputs: tf.Tensor[];
  readonly masks: (tf.Tensor | undefined)[];
}

type Layer = tf.layers.Layer;
type Undo = () => void;

/** The layers that produce an output, from the outermost wrapper or nested model inwards. */
function producers(layer: Layer, index: number): Layer[] {
  if (layer instanceof tf.LayersModel) {
    const { sourceLayer, outputTensorIndex } = layer.outputs[index];
    return [layer, ...producers(sourceLayer, outputTensorIndex ?? 0)];
  }
  if (layer.getClassName() !== 'TimeDistributed') return [layer];
  return [layer, ...producers((layer as Layer & { layer: Layer }).layer, 0)];
}

/** Whether anything but one output of the model depends on this layer. */
function isReused(layer: Layer): boolean {
  // A nested model has one node of its own besides those of its uses.
  const uses = layer.inboundNodes.length - (layer instanceof tf.LayersModel ? 1 : 0);
  return uses > 1 || layer.outboundNodes.length > 0;
}

const LINEAR = { apply: (x: tf.Tensor) => x, getClassName: () => 'linear' };

/** Makes an output that ends in `link` give its logits instead. */
function removeLink(model: tf.LayersModel, index: number, link: Link): Undo | undefined {
  const chain = producers(model, index).slice(1);
  const last = chain[chain.length - 1];
  const isSoftmaxLayer = last.getClassName() === 'Softmax';
  const { activation, axis = -1 } = last.getConfig();
  if ((isSoftmaxLayer ? 'softmax' : activation) !== link) return undefined;
  const lastAxis = axis === -1 || axis === model.outputs[index].shape.length - 1;
  if (chain.some(isReused) || !lastAxis || !(isSoftmaxLayer || Object.hasOwn(last, 'activation'))) {
    throw new UnsupportedModelError(
      `${link}CrossEntropy needs logits, but layer "${last.name}" applies ${link} in a way that ` +
        'cannot be set aside. End the model without that activation, or give a loss function.',
    );
  }
  return isSoftmaxLayer
    ? replace(last, 'call', () => (input) => [input].flat()[0])
    : replace(last as Layer & { activation?: unknown }, 'activation', () => LINEAR);
}

/** TensorFlow.js computes each layer's mask and then discards it, so it is copied on its way. */
function copyMask(output: tf.SymbolicTensor, keep: (mask: tf.Tensor) => void): Undo {
  const layer = output.sourceLayer;
  return replace(layer, 'computeMask', (computeMask) => (...args) => {
    const result = computeMask.apply(layer, args);
    const mask = [result].flat()[output.outputTensorIndex ?? 0];
    if (mask) keep(tf.keep(mask.toFloat()));
    return result;
  });
}

/**
 * Runs a model for a loss. Where `links` names an output's final activation, that output is given
 * as logits. The model is as it was once this returns.
 */
export function applyLayers(
  model: tf.LayersModel,
  inputs: tf.Tensor[],
  links: (output: number) => Link | undefined,
  training: boolean,
): Prediction {
  const kept: (tf.Tensor | undefined)[] = [];
  const undo: (Undo | undefined)[] = [];
  try {
    model.outputs.forEach((output, index) => {
      const link = links(index);
      undo.push(link && removeLink(model, index, link));
      undo.push(
        copyMask(output, (mask) => {
          kept[index]?.dispose();
          kept[index] = mask;
        }),
      );
    });
    const result = model.apply(inputs.length === 1 ? inputs[0] : inputs, { training });
    return { outputs: [result].flat() as tf.Tensor[], masks: kept.map((mask) => mask?.clone()) };
  } finally {
    undo.reverse().forEach((restore) => restore?.());
    kept.forEach((mask) => mask?.dispose());
  }
}
