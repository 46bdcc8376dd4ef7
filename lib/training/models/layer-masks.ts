// Where each layer of tf.layers leaves the real positions. TensorFlow.js's own computeMask serves its
// forward pass, but not a loss: most layers drop the mask, and some pass on a wrong one.
import type * as tf from '@tensorflow/tfjs';
import { axesOf } from '../../compiler/graph/node';
import type { LayerKind } from '../../tfjs/stock-layers';
import {
  type MaybeMask,
  allOf,
  fromLeading,
  joined,
  lostIn,
  mixed,
  moved,
  resampled,
  reshaped,
} from './masks';

/** One use of a layer, and one of its outputs. */
export interface Use<Layer = tf.layers.Layer> {
  readonly layer: Layer;
  readonly inputs: tf.Tensor[];
  readonly masks: MaybeMask[];
  readonly output: tf.Tensor;
  readonly index: number;
}

type Sizes = number | number[];

/** The settings that the rules read, each from a layer that has it. */
type Configured = tf.layers.Layer & {
  axis: number;
  axes: Sizes;
  cropping: number[][];
  dataFormat?: string;
  dilationRate?: Sizes;
  dimsIncludingBatch: number[];
  forwardLayer: Configured;
  goBackwards: boolean;
  kernelSize?: Sizes;
  mergeMode: string | null;
  padding: unknown;
  poolSize: Sizes;
  returnSequences: boolean;
  strides: Sizes;
};

type Rule = (use: Use<Configured>) => MaybeMask;

const inPlace: Rule = ({ masks: [mask] }) => mask;

/** For a layer that adds an axis at the end, or removes the last ones. */
const leading = (mask: MaybeMask, rank: number, kept = rank): MaybeMask =>
  moved(mask, rank, (axis) => (axis < kept ? axis : undefined));

const channelsOf = ({ dataFormat }: Configured, rank: number): number =>
  dataFormat === 'channelsFirst' ? 1 : rank - 1;

/** What happens along one axis of an image or a sequence. `nth` counts those axes. */
type Along = (use: Use<Configured>, mask: MaybeMask, axis: number, nth: number) => MaybeMask;

function spatial(along: Along, channels: 'mixed' | 'kept'): Rule {
  return (use) => {
    const { layer, inputs, output } = use;
    const channel = channelsOf(layer, output.rank);
    const isKept = channels === 'kept' && inputs[0].shape[channel] === output.shape[channel];
    const axes = axesOf(output.shape).filter((axis) => axis > 0 && axis !== channel);
    return axes.reduce(
      (mask, axis, nth) => {
        if (!mask?.axes.includes(axis)) return mask;
        // A window as long as the sequence pools it, as global pooling does.
        const pools = output.shape[axis] === 1 && inputs[0].shape[axis] > 1;
        return pools ? mixed(mask, output.rank, [axis]) : along(use, mask, axis, nth);
      },
      mixed(use.masks[0], output.rank, isKept ? [] : [channel]),
    );
  };
}

/** The real outputs are those that the row would give without its padding. */
const sliding: Along = ({ layer, output }, mask, axis, nth) => {
  const { kernelSize, poolSize, strides, dilationRate = 1, padding } = layer;
  const [size, stride, dilation] = [kernelSize ?? poolSize, strides, dilationRate].map((sizes) =>
    Array.isArray(sizes) ? (sizes[nth] ?? sizes[0]) : sizes,
  );
  const length = padding === 'valid' ? size : 1;
  return resampled(mask, axis, output.shape[axis], (position) =>
    Array.from({ length }, (_, tap) => position * stride + tap * dilation),
  );
};

const repeating: Along = ({ inputs: [input], output }, mask, axis) => {
  const times = output.shape[axis] / input.shape[axis];
  return resampled(mask, axis, output.shape[axis], (position) => [Math.floor(position / times)]);
};

const cropping: Along = ({ layer, output }, mask, axis, nth) =>
  resampled(mask, axis, output.shape[axis], (position) => [position + layer.cropping[nth][0]]);

/** New positions, or ones between the old, are neither plainly real nor plainly padding. */
const resizing: Along = ({ layer, inputs: [input], output }, mask, axis) =>
  input.shape[axis] === output.shape[axis] ? mask : lostIn(layer, mask!.axes);

const transposed: Along = (use, ...rest) =>
  (use.layer.padding === 'same' ? repeating : resizing)(use, ...rest);

const globalPooling: Rule = ({ layer, inputs: [input], masks: [mask] }) =>
  moved(mask, 2, (axis) => (axis === channelsOf(layer, input.rank) ? 1 : undefined));

/** An input of lower rank gains axes after the first. */
const merging: Rule = ({ inputs, masks, output }) =>
  allOf(
    masks.map((mask, i) => moved(mask, output.rank, (axis) => axis + output.rank - inputs[i].rank)),
    output.shape,
  );

function recurrent(use: Use<Configured>, backwards: boolean, sequences: number): MaybeMask {
  const { layer, inputs, masks, output, index } = use;
  const isSequence = layer.returnSequences && index < sequences;
  const channel = channelsOf((layer as { cell?: Configured }).cell ?? layer, inputs[0].rank);
  // Only a convolutional cell has axes besides time and channels. Its first channel axis follows time.
  const mask = moved(masks[0], output.rank, (axis) => {
    const to = isSequence ? axis : axis - 1;
    if (axis === 1) return isSequence ? 1 : undefined;
    const isChannel = axis === (channel === 1 ? 2 : channel);
    return !isChannel && output.shape[to] === inputs[0].shape[axis] ? to : undefined;
  });
  if (!isSequence || !backwards) return mask;
  // The outputs come in the order of the steps.
  const [, steps] = output.shape as number[];
  return resampled(mask, 1, steps, (step) => [steps - 1 - step]);
}

const rnn: Rule = (use) => recurrent(use, use.layer.goBackwards, 1);

/** The mask that an embedding or a masking layer finds in its input. */
export function ownMask(layer: tf.layers.Layer, input: tf.Tensor, output: tf.Tensor): MaybeMask {
  if (!layer.supportsMasking) return undefined;
  return fromLeading(output.shape, output.rank - 1, () => layer.computeMask(input) as tf.Tensor);
}

const makingMask: Rule = ({ layer, inputs: [input], masks: [mask], output }) =>
  allOf([leading(mask, output.rank), ownMask(layer, input, output)], output.shape);

const convolution = spatial(sliding, 'mixed');
const pooling = spatial(sliding, 'kept');

/** timeDistributed has none, as it is run step by step. */
export const MASK_RULES: Record<Exclude<LayerKind, 'timeDistributed'>, Rule> = {
  embedding: makingMask,
  masking: makingMask,

  activation: inPlace,
  alphaDropout: inPlace,
  batchNormalization: inPlace,
  dropout: inPlace,
  elu: inPlace,
  gaussianDropout: inPlace,
  gaussianNoise: inPlace,
  layerNormalization: inPlace,
  leakyReLU: inPlace,
  prelu: inPlace,
  reLU: inPlace,
  rescaling: inPlace,
  softmax: inPlace,
  spatialDropout1d: inPlace,
  thresholdedReLU: inPlace,

  dense: ({ masks: [mask], output: { rank } }) => mixed(mask, rank, [rank - 1]),
  categoryEncoding: ({ masks: [mask], output: { rank } }) => leading(mask, rank, rank - 1),

  reshape: ({ inputs: [input], masks: [mask], output }) =>
    reshaped(mask, input.shape, output.shape),
  flatten({ layer, inputs: [{ shape, rank }], masks: [mask], output }) {
    if (layer.dataFormat !== 'channelsFirst') return reshaped(mask, shape, output.shape);
    const channelsLast = moved(mask, rank, (axis) => (axis === 1 ? rank : axis) - 1);
    const [rows, channels, ...rest] = shape as number[];
    return reshaped(channelsLast, [rows, ...rest, channels], output.shape);
  },
  permute: ({ layer, masks: [mask], output }) =>
    moved(mask, output.rank, (axis) => layer.dimsIncludingBatch.indexOf(axis)),
  repeatVector: ({ masks: [mask] }) => moved(mask, 3, () => 2),

  conv1d: convolution,
  conv2d: convolution,
  conv3d: convolution,
  separableConv2d: convolution,
  depthwiseConv2d: pooling,
  conv2dTranspose: spatial(transposed, 'mixed'),
  conv3dTranspose: spatial(transposed, 'mixed'),
  averagePooling1d: pooling,
  averagePooling2d: pooling,
  averagePooling3d: pooling,
  maxPooling1d: pooling,
  maxPooling2d: pooling,
  maxPooling3d: pooling,
  globalAveragePooling1d: globalPooling,
  globalAveragePooling2d: globalPooling,
  globalMaxPooling1d: globalPooling,
  globalMaxPooling2d: globalPooling,
  cropping2D: spatial(cropping, 'kept'),
  upSampling2d: spatial(repeating, 'kept'),
  centerCrop: spatial(resizing, 'kept'),
  randomWidth: spatial(resizing, 'kept'),
  resizing: spatial(resizing, 'kept'),
  zeroPadding2d: spatial(resizing, 'kept'),

  add: merging,
  average: merging,
  maximum: merging,
  minimum: merging,
  multiply: merging,
  concatenate({ layer, inputs, masks, output }) {
    const axis = (layer.axis + output.rank) % output.rank;
    if (!masks.some((mask) => mask?.axes.includes(axis))) return allOf(masks, output.shape);
    const shapes = inputs.map(({ shape }) => shape);
    return joined(masks, shapes, axis);
  },
  dot({ layer, inputs, masks, output }) {
    const placed = inputs.map(({ rank }, i) => {
      const summed = ((Array.isArray(layer.axes) ? layer.axes[i] : layer.axes) + rank) % rank;
      const first = i === 0 ? 0 : inputs[0].rank - 2;
      return moved(masks[i], output.rank, (axis) =>
        axis === summed ? undefined : first + axis - Number(axis > summed),
      );
    });
    return allOf(placed, output.shape);
  },

  convLstm2d: rnn,
  gru: rnn,
  lstm: rnn,
  rnn,
  simpleRNN: rnn,
  bidirectional: (use) =>
    recurrent(use, use.layer.forwardLayer.goBackwards, use.layer.mergeMode === null ? 2 : 1),
};
