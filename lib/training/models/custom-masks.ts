// Where a layer of the user's leaves the real positions: by its own word if it gives one, and
// otherwise by its shapes and a trial on made-up input.
import * as tf from '@tensorflow/tfjs';
import { axesOf, sameShape } from '../../compiler/graph/node';
import { unwatched } from '../../tfjs/tracing/engine';
import type { Use } from './layer-masks';
import {
  LostMask,
  type Mask,
  type MaybeMask,
  allOf,
  fromLeading,
  lostIn,
  maskOver,
  moved,
  spanOf,
  toLeading,
} from './masks';

/** Which outputs the first position reaches: only the first, others as well, or not the first. */
type Reach = 'own' | 'wider' | 'elsewhere';

/** By layer, and then by input and output. */
const reaches = new WeakMap<tf.layers.Layer, Map<string, Reach>>();

/** NaN gets through a weight of zero, so the answer does not depend on the weights. */
function tryReach({ layer, inputs, index }: Use, input: number, axes: readonly number[]): Reach {
  const firstOf = (shape: number[]): tf.Tensor => {
    const first = tf.buffer(spanOf(shape, axes), 'bool');
    first.values[0] = 1;
    return tf.broadcastTo(first.toTensor(), shape);
  };
  const run = (given: tf.Tensor[]): tf.Tensor =>
    [layer.call(given, { training: false })].flat()[index];
  const ones = inputs.map(({ shape, dtype }) => tf.ones(shape.with(0, 1), dtype));
  const { shape } = ones[input];
  const spoilt = ones.with(input, tf.where(firstOf(shape), tf.fill(shape, NaN), ones[input]));
  const changed = run(ones).equal(run(spoilt)).logicalNot();
  const first = firstOf(changed.shape);
  const changes = (places: tf.Tensor): boolean =>
    changed.logicalAnd(places).any().dataSync()[0] === 1;
  if (!changes(first)) return 'elsewhere';
  return changes(first.logicalNot()) ? 'wider' : 'own';
}

function reachOf(use: Use, input: number, axes: readonly number[]): Reach {
  if (axes.every((axis) => axis === 0 || use.output.shape[axis] === 1)) return 'own';
  const known = reaches.get(use.layer) ?? new Map<string, Reach>();
  reaches.set(use.layer, known);
  const name = `${input} ${use.index} ${axes.join()}`;
  if (!known.has(name)) {
    try {
      known.set(
        name,
        unwatched(() => tf.tidy(() => tryReach(use, input, axes))),
      );
    } catch {
      return 'elsewhere';
    }
  }
  return known.get(name)!;
}

/** The axes of an output that may hold the positions of a tensor with other lengths. */
function suspectAxes(from: tf.Tensor, { axes }: Mask, { shape, rank, size }: tf.Tensor): number[] {
  const lengths = axes.map((axis) => from.shape[axis]);
  const lastToo = rank === 2 ? size === from.size : lengths.includes(shape[rank - 1]);
  return axesOf(shape).filter(
    (axis) => axis > 0 && shape[axis] > 1 && (axis < rank - 1 || lastToo),
  );
}

/** For a layer that does not say. `reach` is asked only if the mask is needed. */
export function inferredMask(
  { layer, output }: Use,
  from: tf.Tensor,
  mask: MaybeMask,
  reach: (axes: readonly number[]) => Reach,
): MaybeMask {
  if (!mask) return undefined;
  const { axes } = mask;
  if (axes.some((axis) => output.shape[axis] !== from.shape[axis])) {
    return lostIn(layer, suspectAxes(from, mask, output));
  }
  const kept = moved(mask, output.rank, (axis) => axis)!;
  // A last axis may hold features that merely number as many as the positions.
  const mayBeFeatures = axes.includes(output.rank - 1);
  const pooled = from.shape.filter((_, axis) => axis === 0 || !axes.includes(axis));
  return maskOver(axes, () => {
    if (layer.supportsMasking && !mayBeFeatures) return kept.real();
    const found = reach(axes);
    if (found === 'own' || (found === 'wider' && !mayBeFeatures)) return kept.real();
    if (found === 'wider' && sameShape(pooled, output.shape)) {
      return tf.ones(spanOf(output.shape, axes));
    }
    if (layer.supportsMasking) return kept.real();
    throw new LostMask(layer);
  });
}

function declaredMask({ layer, inputs, masks, output, index }: Use): MaybeMask {
  let lost: LostMask | undefined;
  const given = masks.map((mask, i) => {
    try {
      return mask && toLeading(mask, inputs[i].shape).toBool();
    } catch (error) {
      if (!(error instanceof LostMask)) throw error;
      lost = error;
      return tf.ones(inputs[i].shape.slice(0, mask!.axes.at(-1)! + 1), 'bool');
    }
  });
  const unknown = lostIn(layer, axesOf(output.shape).slice(1, -1));
  let results: (tf.Tensor | null)[];
  try {
    results = [layer.computeMask(inputs, given as tf.Tensor[])].flat();
  } catch {
    // TensorFlow.js may never hand it these masks, and the loss may need none.
    return unknown;
  }
  const result = results[results.length > 1 ? index : 0];
  if (!result) return undefined;
  const mask = fromLeading(output.shape, result.rank, () => result);
  if (!sameShape(result.shape, output.shape.slice(0, result.rank))) return unknown;
  return mask && lost ? lostIn(lost.layer, mask.axes) : mask;
}

/** A model's own method runs the whole model again. */
export const declaresMask = ({ computeMask }: tf.layers.Layer): boolean =>
  ![tf.layers.Layer, tf.LayersModel].some(({ prototype }) => computeMask === prototype.computeMask);

export function customMask(use: Use): MaybeMask {
  const { layer, inputs, masks, output } = use;
  if (declaresMask(layer) && (layer.supportsMasking || masks.some(Boolean))) {
    return declaredMask(use);
  }
  const [first, ...others] = masks.map((mask, i) =>
    inferredMask(use, inputs[i], mask, (axes) => reachOf(use, i, axes)),
  );
  // As in Keras, the positions are those of the first input: the others may be keys to attend to.
  return masks[0] ? first : allOf(others, output.shape);
}
