// Which entries of a tensor are real and which are padding, and the ways that layers rearrange that.
import * as tf from '@tensorflow/tfjs';
import { axesOf, sizeOf } from '../../compiler/graph/node';

export interface Mask {
  /** The axes that hold positions, in order. Axis 0 is among them only if whole rows are masked. */
  readonly axes: readonly number[];
  /**
   * Zeros and ones, of the tensor's rank, with length 1 on the axes that hold neither rows nor
   * positions. Most masks end in a layer that pools, so this is computed only if a loss needs it.
   * It throws `LostMask` if it cannot be known.
   */
  real(): tf.Tensor;
}

export type MaybeMask = Mask | undefined;

export class LostMask extends Error {
  constructor(readonly layer: tf.layers.Layer) {
    super(`The mask is lost in ${layer.name}.`);
  }
}

/** A tensor without positions has no mask. */
export function maskOver(axes: readonly number[], compute: () => tf.Tensor): MaybeMask {
  if (axes.length === 0) return undefined;
  let real: tf.Tensor | undefined;
  return { axes: [...new Set(axes)].sort((a, b) => a - b), real: () => (real ??= compute()) };
}

export const lostIn = (layer: tf.layers.Layer, axes: readonly number[]): MaybeMask =>
  maskOver(axes, () => {
    throw new LostMask(layer);
  });

/** The shape of `real` for a tensor of this shape. */
export const spanOf = (shape: readonly number[], axes: readonly number[]): number[] =>
  shape.map((length, axis) => (axis === 0 || axes.includes(axis) ? length : 1));

const spread = (real: tf.Tensor, shape: number[]): tf.Tensor =>
  real.size === sizeOf(shape) ? real : tf.broadcastTo(real, shape);

/** From TensorFlow.js's form of a mask, which spans the first `rank` axes of a tensor of this shape. */
export function fromLeading(shape: number[], rank: number, compute: () => tf.Tensor): MaybeMask {
  const axes = axesOf(shape).slice(rank > 1 ? 1 : 0, rank);
  return maskOver(axes, () => compute().toFloat().reshape(spanOf(shape, axes)));
}

/** To that form: it spans every axis up to the last that holds positions. */
export function toLeading(mask: Mask, shape: number[]): tf.Tensor {
  const rank = mask.axes.at(-1)! + 1;
  const real = mask.real();
  return spread(real.reshape(real.shape.slice(0, rank)), shape.slice(0, rank));
}

/**
 * For a result of this rank, where `to` says what becomes of each axis but the rows'. Along an axis
 * that goes nowhere, a result is real if any of its entries is.
 */
export function moved(
  mask: MaybeMask,
  rank: number,
  to: (axis: number) => number | undefined,
): MaybeMask {
  if (!mask) return undefined;
  const target = (axis: number): number => (axis === 0 ? 0 : (to(axis) ?? -1));
  const kept = mask.axes.filter((axis) => target(axis) >= 0);
  return maskOver(kept.map(target), () => {
    const real = mask.real();
    const order = [...new Set([0, ...kept])].sort((a, b) => target(a) - target(b));
    const shape = Array<number>(rank).fill(1);
    for (const axis of order) shape[target(axis)] = real.shape[axis];
    if (mask.axes.every((axis) => target(axis) === axis)) return real.reshape(shape);
    const rest = axesOf(real.shape).filter((axis) => !order.includes(axis));
    const rows = real.transpose([...order, ...rest]).reshape([sizeOf(shape), -1]);
    return rows.max(1).reshape(shape);
  });
}

/** After a layer that mixes the entries along these axes. */
export const mixed = (mask: MaybeMask, rank: number, axes: readonly number[]): MaybeMask =>
  mask?.axes.some((axis) => axes.includes(axis))
    ? moved(mask, rank, (axis) => (axes.includes(axis) ? undefined : axis))
    : mask;

/** Real where all are, for a result of this shape. */
export function allOf(masks: readonly MaybeMask[], shape: number[]): MaybeMask {
  const given = [...new Set(masks)].filter((mask) => mask !== undefined);
  const axes = given.flatMap((mask) => mask.axes);
  return maskOver(axes, () => {
    const product = given.map((mask) => mask.real()).reduce((all, real) => all.mul(real));
    return spread(product, spanOf(shape, axes));
  });
}

/** For tensors of these shapes, joined along an axis. One without a mask is real throughout. */
export function joined(masks: readonly MaybeMask[], shapes: number[][], axis: number): MaybeMask {
  if (masks.every((mask) => !mask)) return undefined;
  const axes = [axis, ...masks.flatMap((mask) => mask?.axes ?? [])];
  return maskOver(axes, () => {
    const parts = masks.map((mask, i) => {
      const span = spanOf(shapes[i], axes);
      return mask ? spread(mask.real(), span) : tf.ones(span);
    });
    return tf.concat(parts, axis);
  });
}

/** Position j of the result is real if all of `sources(j)` are. Each j must have as many. */
export function resampled(
  mask: MaybeMask,
  axis: number,
  length: number,
  sources: (position: number) => number[],
): MaybeMask {
  if (!mask?.axes.includes(axis)) return mask;
  return maskOver(mask.axes, () => {
    const indices = Array.from({ length }, (_, position) => sources(position));
    return tf.gather(mask.real(), tf.tensor2d(indices, undefined, 'int32'), axis).min(axis + 1);
  });
}

export function reshaped(mask: MaybeMask, from: number[], to: number[]): MaybeMask {
  if (!mask) return undefined;
  const before = (shape: number[], axis: number): number => sizeOf(shape.slice(1, axis));
  // Between two axes of positions the mask is constant, and so along any new axis that divides that run.
  const edges = [0, ...mask.axes.filter((axis) => axis > 0), from.length];
  const isConstant = (axis: number): boolean =>
    to[axis] === 1 ||
    edges.slice(1).some((end, i) => {
      const [low, high] = [before(from, edges[i] + 1), before(from, end)];
      return before(to, axis) % low === 0 && high % before(to, axis + 1) === 0;
    });
  const varying = axesOf(to).filter((axis) => axis > 0 && !isConstant(axis));
  // A sequence of one position still has an axis of them.
  if (varying.length === 0 && edges.length > 2 && to.length > 1) varying.push(1);
  const axes = [...mask.axes.filter((axis) => axis === 0), ...varying];
  return maskOver(axes, () => {
    const whole = spread(mask.real(), from).reshape(to);
    return whole.slice(Array<number>(to.length).fill(0), spanOf(to, axes));
  });
}
