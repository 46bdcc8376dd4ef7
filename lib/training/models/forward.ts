// Runs a LayersModel's graph, and follows the real positions to its outputs. Each layer is called as
// `predict` calls it, and in the same order, on which the numbering of dropout's draws depends.
import * as tf from '@tensorflow/tfjs';
import { axesOf, sameShape } from '../../compiler/graph/node';
import { kindOf } from '../../tfjs/stock-layers';
import { replace } from '../../tfjs/tracing/replace';
import { customMask, declaresMask, inferredMask } from './custom-masks';
import { MASK_RULES, type Use, ownMask } from './layer-masks';
import { layersIn } from './layer-tree';
import { type MaybeMask, allOf, joined, moved, resampled } from './masks';

type Layer = tf.layers.Layer;
type Kwargs = { training: boolean; mask?: tf.Tensor };

export interface Value {
  readonly tensor: tf.Tensor;
  /** Its real positions, for the loss. */
  readonly mask?: MaybeMask;
  /** The mask that TensorFlow.js hands to the next layer, which shapes what the model computes. */
  readonly handed?: tf.Tensor;
}

const tensorsOf = (values: Value[]): tf.Tensor[] => values.map(({ tensor }) => tensor);

const isPlainModel = (layer: Layer): layer is tf.LayersModel =>
  layer instanceof tf.LayersModel &&
  layer.apply === tf.LayersModel.prototype.apply &&
  [tf.LayersModel, tf.Sequential].some(({ prototype }) => layer.call === prototype.call);

function fed({ dtype }: tf.SymbolicTensor, value: Value): Value {
  const { tensor } = value;
  return !dtype || dtype === tensor.dtype ? value : { ...value, tensor: tensor.cast(dtype) };
}

export class ForwardPass {
  /** With `forLogits`, a softmax layer is spared a mask that is not over its entries. */
  constructor(
    private readonly training: boolean,
    private readonly forLogits: boolean,
  ) {}

  /** Use it inside tf.tidy, and ask for the masks before that ends. */
  run(model: tf.LayersModel, inputs: tf.Tensor[]): Value[] {
    const values = inputs.map((tensor) => ({ tensor }));
    if (!isPlainModel(model))
      return this.layer(model, values, { training: this.training }, 'apply');
    return this.entered(model, values, {}, () => this.graph(model, values));
  }

  /**
   * In `predict`, layers share their arguments from the first that is handed a mask, and within a
   * nested model from the start. So the last mask also reaches layers that are handed none.
   */
  private graph(model: tf.LayersModel, inputs: Value[], shared?: Kwargs): Value[] {
    const known = new Map(
      model.inputs.map((input, i) => [input, fed(input, { ...inputs[i], handed: undefined })]),
    );
    // An output keeps the type that its layer gave it.
    const raw = new Map<tf.SymbolicTensor, Value>();
    const evaluate = (symbol: tf.SymbolicTensor): Value => {
      if (known.has(symbol)) return known.get(symbol)!;
      const { sourceLayer: layer } = symbol;
      const given = symbol.inputs.toReversed().map(evaluate).reverse();
      const masks = given.map(({ handed }) => handed) as tf.Tensor[];
      if (masks.some(Boolean)) (shared ??= { training: this.training }).mask = masks[0];
      const results = this.layer(layer, given, shared ?? { training: this.training }, 'apply');
      const [handed] = layer.supportsMasking
        ? [layer.computeMask(tensorsOf(given), masks) ?? undefined].flat()
        : [];
      const node = layer.inboundNodes.find(({ outputTensors }) => outputTensors.includes(symbol));
      (node?.outputTensors ?? [symbol]).forEach((output, i) =>
        known.set(output, fed(output, { ...results[i], handed })),
      );
      raw.set(symbol, results[symbol.outputTensorIndex ?? 0]);
      return known.get(symbol)!;
    };
    return model.outputs.map((output) => {
      const value = evaluate(output);
      return raw.get(output) ?? value;
    });
  }

  /** Runs `body` as the layer's `call`, so that its inputs are checked and errors name it. */
  private entered(layer: Layer, inputs: Value[], kwargs: object, body: () => Value[]): Value[] {
    let results: Value[] = [];
    const restore = replace(layer, 'call', () => () => tensorsOf((results = body())));
    try {
      layer.apply(tensorsOf(inputs), kwargs);
    } finally {
      restore();
    }
    return results;
  }

  /** A wrapper reaches its layer by `call`, with a bare tensor. */
  private layer(layer: Layer, given: Value[], kwargs: Kwargs, how: 'apply' | 'call'): Value[] {
    const kind = kindOf(layer);
    if (isPlainModel(layer) || kind === 'timeDistributed') {
      const body = (): Value[] =>
        layer instanceof tf.LayersModel
          ? this.graph(layer, given, kwargs)
          : [this.steps((layer as Layer & { layer: Layer }).layer, given[0], kwargs)];
      return how === 'apply' ? this.entered(layer, given, kwargs, body) : body();
    }
    const inputs = tensorsOf(given);
    const masks = given.map(({ mask }) => mask);
    const spared =
      this.forLogits && kind === 'softmax' && !sameShape(kwargs.mask?.shape ?? [], inputs[0].shape);
    const bare = how === 'call' || (layer instanceof tf.LayersModel && inputs.length === 1);
    const call = (): tf.Tensor[] =>
      [
        layer[how](bare ? inputs[0] : inputs, spared ? { ...kwargs, mask: undefined } : kwargs),
      ].flat() as tf.Tensor[];
    const useOf = (output: tf.Tensor, index: number): Use => ({
      layer,
      inputs,
      masks,
      output,
      index,
    });
    if (!kind) return this.custom(layer, call, useOf);
    return call().map((tensor, index) => ({
      tensor,
      mask: MASK_RULES[kind](useOf(tensor, index) as never),
    }));
  }

  /** A layer of the user's may hold an embedding with maskZero, and say nothing of its mask. */
  private custom(
    layer: Layer,
    call: () => tf.Tensor[],
    useOf: (output: tf.Tensor, index: number) => Use,
  ): Value[] {
    const makers = (declaresMask(layer) ? [] : layersIn(layer)).filter(
      (part) => part.supportsMasking && ['embedding', 'masking'].includes(kindOf(part) ?? ''),
    );
    const made = new Map<Layer, [input: tf.Tensor, output: tf.Tensor]>();
    const undo = makers.map((maker) =>
      replace(maker, 'call', (original) => (inputs, kwargs) => {
        const output = original.call(maker, inputs, kwargs) as tf.Tensor;
        if (!made.has(maker)) made.set(maker, [tf.keep([inputs].flat()[0].clone()), output]);
        return output;
      }),
    );
    try {
      return call().map((tensor, index) => {
        const use = useOf(tensor, index);
        const within = [...made].map(([maker, [input, output]]) =>
          inferredMask(use, output, ownMask(maker, input.clone(), output), () => 'wider'),
        );
        return { tensor, mask: allOf([customMask(use), ...within], tensor.shape) };
      });
    } finally {
      undo.forEach((restore) => restore());
      made.forEach(([input]) => input.dispose());
    }
  }

  /** What timeDistributed does. */
  private steps(layer: Layer, { tensor, mask }: Value, kwargs: Kwargs): Value {
    const timeFirst = tensor.transpose([1, 0, ...axesOf(tensor.shape).slice(2)]);
    const results = timeFirst.unstack().map((step, time) => {
      const slice = resampled(mask, 1, 1, () => [time]);
      const within = moved(slice, step.rank, (axis) => (axis > 1 ? axis - 1 : undefined));
      return this.layer(layer, [{ tensor: step, mask: within }], kwargs, 'call')[0];
    });
    const stacked = tf.stack(tensorsOf(results), 1);
    const { rank, shape } = stacked;
    const ofSteps = joined(
      results.map((result) => moved(result.mask, rank, (axis) => axis + 1)),
      results.map(() => shape.with(1, 1)),
      1,
    );
    // A step's rows are not masked as such: that is a mask over time.
    const inner = ofSteps && { ...ofSteps, axes: ofSteps.axes.filter((axis) => axis > 0) };
    const overTime = moved(mask, rank, (axis) => (axis === 1 ? 1 : undefined));
    return { tensor: stacked, mask: allOf([overTime, inner], shape) };
  }
}
