// A model's regularisers and constraints get neither clipping nor noise, so they may read no data.
import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { compileGradients } from '../../tfjs/mapped';
import { unwatched } from '../../tfjs/tracing/engine';
import { isPlaceholder } from '../../tfjs/tracing/recorder';
import { replace } from '../../tfjs/tracing/replace';
import { activeRecorder } from '../../tfjs/tracing/trace';
import { layersIn, titleOf } from './layer-tree';

type Layer = tf.layers.Layer;

const refusal = (layer: Layer, problem: string): UnsupportedModelError =>
  new UnsupportedModelError(
    `The layer ${titleOf(layer)} ${problem}. A layer's penalties may read only its weights: give ` +
      'addLoss a function of them, in build. To penalise activations, make them another output of ' +
      'the model, with a loss of its own.',
  );

/** Such a layer answers for the layers within it. A model's own method skips nested ones. */
const gathersOwn = (layer: Layer): boolean =>
  ![tf.layers.Layer, tf.LayersModel].some(
    ({ prototype }) => layer.calculateLosses === prototype.calculateLosses,
  );

/** Whether `compute` reads a tensor that the trace in progress has made. */
function readsTrace(compute: () => unknown): boolean {
  let reads = false;
  const note = (tensors: unknown[]): void => {
    reads ||= tensors.some((tensor) => tensor instanceof tf.Tensor && isPlaceholder(tensor));
  };
  const engine = tf.engine();
  const undo = [
    replace(engine, 'runKernel', (original) => (name, inputs, attrs) => {
      note(Object.values(inputs));
      return original.call(engine, name, inputs, attrs) as never;
    }),
    replace(tf.Tensor.prototype, 'dataSync', (original) => {
      return function (this: tf.Tensor) {
        note([this]);
        return original.call(this) as never;
      };
    }),
    // A constraint may keep a state, which a trace would refuse, and this trial must not move.
    replace(tf.Variable.prototype, 'assign', () => (value) => note([value])),
  ];
  try {
    unwatched(() => tf.tidy(() => note([compute()].flat())));
  } catch (error) {
    // What the layer made has often been disposed by now.
    reads ||= /Tensor is disposed/.test(String(error));
    if (!reads) throw error;
  } finally {
    undo.forEach((restore) => restore());
  }
  return reads;
}

/** A constraint is never traced, so it may do what a trace refuses, such as making a variable. */
function constraintReadsTrace(project: () => tf.Tensor): boolean {
  try {
    return readsTrace(project);
  } catch (error) {
    if (error instanceof UnsupportedModelError) return false;
    throw error;
  }
}

export class Penalties {
  private readonly layers: Layer[];
  /** Each penalty once, however often its layer is used, and the innermost layer that has it. */
  private readonly terms = new Map<() => tf.Scalar | tf.Scalar[], Layer>();
  private readOnlyWeights = false;

  /** `projections` gives each constrained variable, and a function that applies its constraint. */
  constructor(
    model: tf.LayersModel,
    private readonly projections: readonly (readonly [tf.Variable, () => tf.Tensor])[],
  ) {
    this.layers = layersIn(model);
    // TensorFlow.js refuses these itself, except where a wrapper calls the layer.
    const active = this.layers.find(({ activityRegularizer }) => activityRegularizer);
    if (active) throw refusal(active, 'has an activityRegularizer');
    for (const layer of layersIn(model, gathersOwn)) {
      const terms = gathersOwn(layer) ? [() => layer.calculateLosses()] : layer.losses;
      for (const term of terms) {
        if (typeof term !== 'function') throw refusal(layer, 'gave addLoss a value');
        this.terms.set(term, layer);
      }
    }
  }

  /** The gradient of their sum, as a function of the present weights, if there are any. */
  gradients(variables: tf.Variable[]): (() => tf.NamedTensorMap) | undefined {
    if (this.terms.size === 0) return undefined;
    // A gradient is refused where nothing is connected, as when only frozen layers are regularised.
    const total = (): tf.Tensor =>
      tf.addN([
        ...[...this.terms.keys()].flatMap((term) => term()).map((x) => (x.rank ? x.sum() : x)),
        variables[0].flatten().slice(0, 1).sum().mul(0),
      ]);
    // Not before a forward pass has shown that the penalties read only weights.
    let compiled: (() => tf.NamedTensorMap) | undefined;
    return () => (compiled ??= compileGradients(total, variables))();
  }

  /** Runs a forward pass, and in training refuses any penalty that follows from it. */
  guard<T>(training: boolean, forward: () => T): T {
    const counts = this.layers.map(({ losses }) => losses.length);
    try {
      const result = forward();
      if (training) this.check(counts);
      return result;
    } finally {
      this.layers.forEach(({ losses }, i) => losses.splice(counts[i]));
    }
  }

  private check(counts: number[]): void {
    const adding = this.layers.findLast(({ losses }, i) => losses.length > counts[i]);
    if (adding) throw refusal(adding, 'calls addLoss while it runs');
    if (this.readOnlyWeights || !activeRecorder()) return;
    for (const [term, layer] of this.terms) {
      if (readsTrace(term)) throw refusal(layer, 'has a penalty on what it computes while it runs');
    }
    for (const [{ name }, project] of this.projections) {
      if (!constraintReadsTrace(project)) continue;
      throw new UnsupportedModelError(
        `The constraint on ${name} reads what a layer computes while it runs. It is applied ` +
          'without clipping or noise, so it may read only weights.',
      );
    }
    this.readOnlyWeights = true;
  }
}
