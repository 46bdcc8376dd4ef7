/** Causal padding, which tf.layers.conv1d accepts, and then can neither run nor give the shape of. */
import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { childrenOf } from '../layers/structure';
import { replace } from './replace';

type Convolution = tf.layers.Layer & {
  padding: string;
  dataFormat: string;
  kernelSize: number[];
  dilationRate: number[];
};

const prototypeOf = (layer: tf.layers.Layer): Convolution => Object.getPrototypeOf(layer);
const named = { name: 'stock', filters: 1, kernelSize: 1 };
const CONV_1D = prototypeOf(tf.layers.conv1d(named));
/** What the convolutions of every rank inherit their `call` from. */
const CONV = prototypeOf(CONV_1D);

const repaired = new WeakSet<tf.layers.Layer>();

function asPadded<T>(layer: Convolution, padding: string, fn: () => T): T {
  const restore = replace(layer, 'padding', () => padding);
  try {
    return fn();
  } finally {
    restore();
  }
}

/** Makes this one layer run from now on, so that the model can predict once it is trained. */
function repair(layer: Convolution): void {
  if (repaired.has(layer)) return;
  repaired.add(layer);
  layer.call = (inputs, kwargs) =>
    tf.tidy(() => {
      const [x] = [inputs].flat();
      const time = layer.dataFormat === 'channelsFirst' ? 2 : 1;
      const past = (layer.kernelSize[0] - 1) * layer.dilationRate[0];
      const padded = tf.pad(
        x,
        x.shape.map((_, axis) => [axis === time ? past : 0, 0]),
      );
      return asPadded(layer, 'valid', () => CONV.call.call(layer, padded, kwargs));
    });
  layer.computeOutputShape = (shape) =>
    asPadded(layer, 'same', () => CONV.computeOutputShape.call(layer, shape));
}

const isCausal = (layer: tf.layers.Layer): layer is Convolution =>
  Object.getPrototypeOf(layer) === CONV_1D && (layer as Convolution).padding === 'causal';

const causalLayersOf = (layer: tf.layers.Layer): Convolution[] =>
  isCausal(layer) ? [layer] : childrenOf(layer).flatMap(([, child]) => causalLayersOf(child));

type Checking = { assertInputCompatibility(inputs: tf.SymbolicTensor[]): void };

/** Repairs a model's causal layers, and the shapes behind them, which it has as if nothing were padded. */
export function repairCausalModel(model: tf.LayersModel): void {
  const causal = causalLayersOf(model);
  if (causal.length === 0) return;
  causal.forEach(repair);
  const done = new Set(model.inputs);
  const reshape = (tensor: tf.SymbolicTensor): void => {
    if (done.size === done.add(tensor).size) return;
    const { sourceLayer: layer, outputTensorIndex = 0 } = tensor;
    // Attention's output also lists the probes of its masks, which its node in the model does not.
    const node = layer.inboundNodes.find(({ outputTensors }) => outputTensors.includes(tensor));
    const inputs = node?.inputTensors ?? tensor.inputs;
    inputs.forEach(reshape);
    const shapes = inputs.map(({ shape }) => [...shape]);
    try {
      // An RNN has no specification for its initial state.
      (layer as unknown as Checking).assertInputCompatibility(
        inputs.slice(0, layer.inputSpec?.length),
      );
      const given = layer.computeOutputShape(shapes.length === 1 ? shapes[0] : shapes);
      const shape = Array.isArray(given[0]) ? given[outputTensorIndex] : given;
      Object.assign(tensor, { shape });
    } catch (cause) {
      throw new UnsupportedModelError(
        `The layer ${layer.name} (${layer.getClassName()}) was built for too short a sequence, because TensorFlow.js gives the causal layer ${causal[0].name} the length of one with no padding. Pool over time before it, or pad with zeroPadding2d in front of a 'valid' convolution.`,
        { cause },
      );
    }
  };
  model.outputs.forEach(reshape);
}

/** Until the returned function is called, a causal layer is repaired as it is first run. */
export function repairCausalLayers(): () => void {
  const restoreModels = replace(tf.LayersModel.prototype, 'call', (original) => {
    return function (this: tf.LayersModel, ...args) {
      repairCausalModel(this);
      return original.apply(this, args);
    };
  });
  const restoreLayers = replace(CONV, 'call', (original) => {
    return function (this: Convolution, inputs, kwargs) {
      if (this.padding !== 'causal') return original.call(this, inputs, kwargs);
      if (Object.getPrototypeOf(this) !== CONV_1D) {
        throw new UnsupportedModelError(
          `The layer ${this.name} (${this.getClassName()}) has padding 'causal', which only tf.layers.conv1d can have. Pad its input with zeros, and use 'valid'.`,
        );
      }
      repair(this);
      return this.call(inputs, kwargs);
    };
  });
  return () => {
    restoreLayers();
    restoreModels();
  };
}
