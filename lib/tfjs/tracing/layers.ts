/** How the layers of tf.layers that draw, keep state or have a fused form behave while traced. */
import * as tf from '@tensorflow/tfjs';
import { gelu, normalize } from '../fused';
import { type LayerKind, stockPrototype } from '../stock-layers';
import { unwatched } from './engine';
import type { Recorder } from './recorder';
import { replace } from './replace';

interface Cell {
  cells?: Cell[];
  dropoutMask?: tf.Tensor | tf.Tensor[] | null;
  recurrentDropoutMask?: tf.Tensor | tf.Tensor[] | null;
}

/** The settings that the substitutes read, each from a layer that has it. */
type Configured = tf.layers.Layer & {
  rate: number;
  stddev: number;
  noiseShape?: (number | null)[];
  cell: Cell;
  axis: number[];
  epsilon: number;
  widthLower: number;
  widthUpper: number;
  gamma: tf.LayerVariable | null;
  beta: tf.LayerVariable | null;
};
type Call = tf.layers.Layer['call'];
type Substitute = (
  layer: Configured,
  recorder: Recorder,
  original: Call,
  ...args: Parameters<Call>
) => ReturnType<Call>;

/** A layer that adds noise in training, and is otherwise left as it is. */
function noisy(
  perturb: (x: tf.Tensor, layer: Configured, recorder: Recorder) => tf.Tensor,
): Substitute {
  return (layer, recorder, original, inputs, kwargs) => {
    const idle = !kwargs.training || layer.rate <= 0 || layer.rate >= 1;
    return idle ? original(inputs, kwargs) : perturb([inputs].flat()[0], layer, recorder);
  };
}

/** A cell keeps its masks from one call to the next, unless its layer remembers to drop them. */
function dropMasks(cell: Cell): void {
  tf.dispose([cell.dropoutMask, cell.recurrentDropoutMask] as tf.TensorContainer);
  cell.dropoutMask = cell.recurrentDropoutMask = null;
  cell.cells?.forEach(dropMasks);
}

// Dropout, spatial and recurrent dropout need no entry: the engine's hooks catch tf.dropout itself.
const SUBSTITUTES: Partial<Record<LayerKind, Substitute>> = {
  gaussianNoise: noisy((x, { stddev }, recorder) =>
    tf.add(x, tf.mul(recorder.draw('gaussian', x.shape), stddev)),
  ),
  gaussianDropout: noisy((x, { rate }, recorder) =>
    tf.mul(x, tf.add(tf.mul(recorder.draw('gaussian', x.shape), Math.sqrt(rate / (1 - rate))), 1)),
  ),
  // Klambauer et al. 2017: dropped units take SELU's limit, and mean and variance are then restored.
  alphaDropout: noisy((x, { rate, noiseShape }, recorder) => {
    const limit = -tf.backend_util.SELU_SCALEALPHA;
    const gain = 1 / Math.sqrt((1 - rate) * (1 + rate * limit ** 2));
    const shape = noiseShape?.map((length, axis) => length ?? x.shape[axis]) ?? x.shape;
    const kept = tf.cast(tf.greaterEqual(recorder.draw('uniform', shape), rate), 'float32');
    return tf.mul(tf.add(tf.mul(tf.sub(x, limit), kept), limit * (1 - rate)), gain);
  }),
  batchNormalization: (layer, recorder, original, inputs, kwargs) => {
    // Freezing a model leaves its layers marked trainable, but takes their weights out of training.
    const weights = layer.trainableWeights.map((weight) => weight.read() as tf.Variable);
    const hasGainOrOffset = layer.weights.length > 2;
    const learns = hasGainOrOffset
      ? weights.some((weight) => recorder.trained?.includes(weight) ?? true)
      : layer.trainable;
    if (learns && kwargs.training) {
      throw recorder.refusal(
        'learns statistics of the batch, which mixes examples and stores them without noise. Use groupNormalization or tf.layers.layerNormalization in its place, as withGroupNormalization(model) from hushgrad/layers does, or freeze it with trainable = false.',
      );
    }
    // TensorFlow.js would go on learning statistics in a frozen layer.
    return original(inputs, { ...kwargs, training: false });
  },
  layerNormalization: ({ axis, epsilon, gamma, beta }, _, original, inputs, kwargs) => {
    const [x] = [inputs].flat();
    const first = x.rank - axis.length;
    if (x.dtype !== 'float32' || axis.some((own, i) => own !== first + i))
      return original(inputs, kwargs);
    const rows = tf.reshape(x, [...x.shape.slice(0, first), -1]);
    const standard = tf.reshape(normalize(rows, { epsilon, centred: true }), x.shape);
    const scaled = gamma ? tf.mul(standard, gamma.read()) : standard;
    return beta ? tf.add(scaled, beta.read()) : scaled;
  },
  // Two traces may well draw the same width, which would then serve every example.
  randomWidth: ({ widthLower, widthUpper }, recorder, original, inputs, kwargs) => {
    if (widthLower === widthUpper) return original(inputs, kwargs);
    throw recorder.refusal(
      'draws a new shape in each call, and a model is traced once. Resize the images in a data source instead.',
    );
  },
  rnn: (layer, recorder, original, inputs, kwargs) => {
    if (layer.stateful) {
      throw recorder.refusal(
        'is stateful, so it carries one example into the next. Use stateful: false.',
      );
    }
    dropMasks(layer.cell);
    try {
      return original(inputs, kwargs);
    } finally {
      dropMasks(layer.cell);
    }
  },
};

type Activation = (x: tf.Tensor) => tf.Tensor;
const isGelu = new WeakMap<Activation, boolean>();

/** TensorFlow.js does not export its activations, so a user's is told from them by its values. */
function fusedIfSame(original: Activation, approximate: boolean): Activation {
  return function (this: unknown, x) {
    const agrees = (): boolean => {
      const probe = tf.reshape(
        tf.linspace(-12, 12, 64),
        x.shape.map((_, axis) => (axis ? 1 : -1)),
      );
      const gap = tf.sub(original.call(this, probe), gelu(probe, { approximate }));
      return gap.dataSync().every((value: number) => Math.abs(value) < 1e-5);
    };
    if (!isGelu.has(original))
      isGelu.set(
        original,
        unwatched(() => tf.tidy(agrees)),
      );
    const fuses = isGelu.get(original) && x.dtype === 'float32';
    return fuses ? gelu(x, { approximate }) : original.call(this, x);
  };
}

/** Runs `fn` with the substitutes in place, telling `recorder()` which layer is at work. */
export function withTraceableLayers<T>(recorder: () => Recorder, fn: () => T): T {
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  const undo = Object.entries(SUBSTITUTES).map(([name, substitute]) =>
    replace(stockPrototype(name as LayerKind), 'call', (original) => {
      return function (this: Configured, inputs, kwargs) {
        return substitute(this, recorder(), original.bind(this), inputs, kwargs ?? {});
      };
    }),
  );
  for (const [name, approximate] of Object.entries({ gelu: false, gelu_new: true })) {
    const activation: { apply: Activation } = classNameMap[name][0].prototype;
    undo.push(replace(activation, 'apply', (original) => fusedIfSame(original, approximate)));
  }
  undo.push(
    replace(tf.layers.Layer.prototype, 'apply', (original) => {
      return function (this: tf.layers.Layer, ...args) {
        const outer = recorder().layer;
        recorder().layer = this;
        const result = original.apply(this, args);
        recorder().layer = outer; // not after a throw, whose message will name this layer
        return result;
      };
    }),
  );
  try {
    return fn();
  } finally {
    for (const restore of undo) restore();
  }
}
