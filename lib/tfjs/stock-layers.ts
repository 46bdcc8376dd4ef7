// Tells the layers of tf.layers from a user's. Names cannot: a user may register a class under any.
import * as tf from '@tensorflow/tfjs';

type Layer = tf.layers.Layer;

// prettier-ignore
const KINDS = [
  'activation', 'add', 'alphaDropout', 'average', 'averagePooling1d', 'averagePooling2d',
  'averagePooling3d', 'batchNormalization', 'bidirectional', 'categoryEncoding', 'centerCrop',
  'concatenate', 'conv1d', 'conv2d', 'conv2dTranspose', 'conv3d', 'conv3dTranspose', 'convLstm2d',
  'cropping2D', 'dense', 'depthwiseConv2d', 'dot', 'dropout', 'elu', 'embedding', 'flatten',
  'gaussianDropout', 'gaussianNoise', 'globalAveragePooling1d', 'globalAveragePooling2d',
  'globalMaxPooling1d', 'globalMaxPooling2d', 'gru', 'layerNormalization', 'leakyReLU', 'lstm',
  'masking', 'maxPooling1d', 'maxPooling2d', 'maxPooling3d', 'maximum', 'minimum', 'multiply',
  'permute', 'prelu', 'randomWidth', 'reLU', 'repeatVector', 'rescaling', 'reshape', 'resizing', 'rnn',
  'separableConv2d', 'simpleRNN', 'softmax', 'spatialDropout1d', 'thresholdedReLU', 'timeDistributed',
  'upSampling2d', 'zeroPadding2d',
] as const;

/** The function of tf.layers that makes a layer. */
export type LayerKind = (typeof KINDS)[number];

/** TensorFlow.js exports few of its classes, so each is taken from a layer. Naming it spares the counters. */
function sample(kind: LayerKind): Layer {
  const sizes = { units: 1, filters: 1, kernelSize: 1, poolSize: 1, inputDim: 1, outputDim: 1 };
  const others = { dims: [1], targetShape: [1], cropping: 0, factor: 0.5, padding: 'valid' };
  const options = { name: 'stock', ...sizes, ...others };
  if (kind === 'zeroPadding2d') return tf.layers.zeroPadding2d({ name: options.name });
  if (kind === 'rnn')
    return tf.layers.rnn({ ...options, cell: tf.layers.gruCell(options as never) });
  const wraps = kind === 'bidirectional' || kind === 'timeDistributed';
  return tf.layers[kind]({ ...options, ...(wraps && { layer: sample('gru') }) } as never);
}

const prototypes = new Map(
  KINDS.map((kind) => [kind, Object.getPrototypeOf(sample(kind)) as Layer]),
);
const kinds = new Map([...prototypes].map(([kind, prototype]) => [prototype, kind]));

export const stockPrototype = (kind: LayerKind): Layer => prototypes.get(kind)!;

/** Whether a layer is of that kind's class, or of one that extends it. */
export const descendsFrom = (layer: Layer, kind: LayerKind): boolean =>
  Object.prototype.isPrototypeOf.call(stockPrototype(kind), layer);

/** The layer of tf.layers that this one computes as, or nothing if its class has a `call` of the user's. */
export function kindOf(layer: Layer): LayerKind | undefined {
  for (let holder: Layer | null = layer; holder; holder = Object.getPrototypeOf(holder)) {
    if (kinds.has(holder)) return kinds.get(holder);
    if (holder !== layer && Object.hasOwn(holder, 'call')) return undefined;
  }
  return undefined;
}
