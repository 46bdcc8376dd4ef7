import * as tf from '@tensorflow/tfjs';
import {
  broadcast,
  concat,
  padAxis,
  reshape,
  slice,
  sliceAxis,
  transpose,
} from '../../compiler/graph/layout';
import { empty, expect, sizeOf } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { parseAxes } from './rule';
import type { Rules } from './rule';

/** TensorFlow.js's shape functions ask for a tensor, but read only its shape. */
const standIn = ({ shape }: Node): tf.Tensor => ({ shape }) as tf.Tensor;

function expand(x: Node, axis: number): Node {
  return reshape(x, x.shape.toSpliced(axis < 0 ? axis + x.shape.length + 1 : axis, 0, 1));
}

export const layoutRules: Rules = {
  Identity: ({ x }) => x,
  Reshape: ({ x }, { shape }: tf.ReshapeAttrs) =>
    reshape(x, tf.util.inferFromImplicitShape(shape, sizeOf(x.shape))),
  ExpandDims: ({ input }, { dim }: tf.ExpandDimsAttrs) => expand(input, dim),
  Transpose: ({ x }, { perm }: tf.TransposeAttrs) => transpose(x, perm),
  Tile: ({ x }, { reps }: tf.TileAttrs) => {
    const tiled = x.shape.map((length, axis) => length * reps[axis]);
    if (x.shape.every((length, axis) => length === 1 || reps[axis] === 1))
      return broadcast(x, tiled);
    const spaced = reshape(
      x,
      x.shape.flatMap((length) => [1, length]),
    );
    return reshape(
      broadcast(
        spaced,
        x.shape.flatMap((length, axis) => [reps[axis], length]),
      ),
      tiled,
    );
  },

  Slice: ({ x }, attrs: tf.SliceAttrs) => {
    const [begin, size] = tf.slice_util.parseSliceParams(standIn(x), attrs.begin, attrs.size);
    return slice(x, begin, size);
  },
  StridedSlice: ({ x }, a: tf.StridedSliceAttrs) => {
    const masks = [
      a.beginMask,
      a.endMask,
      a.ellipsisMask,
      a.newAxisMask,
      a.shrinkAxisMask,
    ] as const;
    const info = tf.slice_util.sliceInfo([...x.shape], a.begin, a.end, a.strides, ...masks);
    const shape = info.begin.map((begin, axis) =>
      Math.ceil((info.end[axis] - begin) / info.strides[axis]),
    );
    return reshape(slice(x, info.begin, shape, info.strides), info.finalShape);
  },
  Reverse: ({ x }, { dims }: tf.ReverseAttrs) => {
    const axes = parseAxes(dims, x.shape);
    const begin = x.shape.map((length, axis) => (axes.includes(axis) ? length - 1 : 0));
    return slice(
      x,
      begin,
      x.shape,
      begin.map((first) => (first > 0 ? -1 : 1)),
    );
  },
  SplitV: ({ x }, attrs: tf.SplitVAttrs) => {
    const [axis] = parseAxes(attrs.axis, x.shape);
    let end = 0;
    return tf.backend_util
      .prepareSplitSize(standIn(x), attrs.numOrSizeSplits, axis)
      .map((length) =>
        length === 0
          ? empty({ shape: x.shape.with(axis, 0), dtype: x.dtype })
          : sliceAxis(x, axis, (end += length) - length, length),
      );
  },
  Unpack: ({ value }, attrs: tf.UnpackAttrs) => {
    const [axis] = parseAxes(attrs.axis, value.shape);
    const shape = value.shape.toSpliced(axis, 1);
    return Array.from({ length: value.shape[axis] }, (_, i) =>
      reshape(sliceAxis(value, axis, i, 1), shape),
    );
  },

  Concat: (parts, { axis }: tf.ConcatAttrs) =>
    concat(Object.values(parts), parseAxes(axis, parts[0].shape)[0]),
  Pack: (parts, { axis }: tf.PackAttrs) => {
    const expanded = Object.values(parts).map((part) => expand(part, axis));
    expect(
      expanded.every((part) => part.shape.length === expanded[0].shape.length),
      'one rank',
    );
    return concat(expanded, parseAxes(axis, expanded[0].shape)[0]);
  },
  PadV2: ({ x }, { paddings, constantValue }: tf.PadV2Attrs) =>
    paddings.reduce((padded, widths, axis) => padAxis(padded, axis, widths, constantValue), x),
};
