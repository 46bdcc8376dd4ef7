/** Finds where a sequence's mask was made, past the layers and nested models that drop it. */
import * as tf from '@tensorflow/tfjs';

export interface MaskOrigin {
  /** What the mask is computed from, or else the model's input from which the sequence came. */
  readonly tensor: tf.SymbolicTensor;
  /** The layer that computes it. */
  readonly maker?: tf.layers.Layer;
}

const known = new WeakMap<tf.SymbolicTensor, MaskOrigin | undefined>();

/** The inputs of a tensor's layer, as the model has them. */
const inputsOf = ({ sourceLayer, nodeIndex }: tf.SymbolicTensor): tf.SymbolicTensor[] =>
  sourceLayer.inboundNodes[nodeIndex].inputTensors;

function throughModel(tensor: tf.SymbolicTensor, model: tf.LayersModel): MaskOrigin | undefined {
  const inner = maskOrigin(model.outputs[tensor.tensorIndex]);
  const outer = inner && inputsOf(tensor)[model.inputs.indexOf(inner.tensor)];
  if (!outer) return undefined;
  return inner.maker ? { tensor: outer, maker: inner.maker } : maskOrigin(outer);
}

function find(tensor: tf.SymbolicTensor): MaskOrigin | undefined {
  const { sourceLayer: layer, shape } = tensor;
  if (layer instanceof tf.LayersModel) return throughModel(tensor, layer);
  const [kind, inputs] = [layer.getClassName(), inputsOf(tensor)];
  if (kind === 'InputLayer') return { tensor };
  if (kind === 'Masking' || kind === 'Embedding')
    return layer.supportsMasking ? { tensor: inputs[0], maker: layer } : undefined;
  if (kind === 'Permute' && (layer.getConfig().dims as number[])[0] !== 1) return undefined;
  // The positions of attention's output are those of its queries.
  const sources = 'attends' in layer ? inputs.slice(0, 1) : inputs;
  // A causal convolution keeps its positions, though TensorFlow.js gives it fewer.
  const { padding, strides } =
    kind === 'Conv1D' ? layer.getConfig() : ({} as tf.serialization.ConfigDict);
  const isCausal = padding === 'causal' && [strides].flat()[0] === 1;
  const origins = sources
    .filter((input) => input.rank >= 3 && (isCausal || input.shape[1] === shape[1]))
    .flatMap((input) => maskOrigin(input) ?? []);
  return origins.find(({ maker }) => maker) ?? origins[0];
}

export function maskOrigin(tensor: tf.SymbolicTensor): MaskOrigin | undefined {
  if (!known.has(tensor)) known.set(tensor, find(tensor));
  return known.get(tensor);
}
