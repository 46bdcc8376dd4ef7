/** Kernels that move blocks of an image, or mirror it. */
import * as tf from '@tensorflow/tfjs';
import { equal, where } from '../../compiler/graph/arithmetic';
import {
  concat,
  flip,
  iota,
  padAxis,
  reshape,
  slice,
  sliceAxis,
  transpose,
} from '../../compiler/graph/layout';
import { expect, sizeOf } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import type { Rules } from './rule';

const { getPermuted, getReshaped, getReshapedPermuted, getSliceBeginCoords, getSliceSize } =
  tf.backend_util;

function moveBlocks(x: Node, blocks: number[], toSpace: boolean): Node {
  const [shape, count] = [[...x.shape], sizeOf(blocks)];
  const split = reshape(x, getReshaped(shape, blocks, count, toSpace));
  const moved = transpose(split, getPermuted(split.shape.length, blocks.length, toSpace));
  return reshape(moved, getReshapedPermuted(shape, blocks, count, toSpace));
}

export const rearrangingRules: Rules = {
  MirrorPad: ({ x }, { paddings, mode }: tf.MirrorPadAttrs) =>
    paddings.reduce((padded, [before, after], axis) => {
      const edge = mode === 'reflect' ? 1 : 0;
      const mirrored = (begin: number, length: number): Node[] =>
        length === 0 ? [] : [flip(sliceAxis(padded, axis, begin, length), axis)];
      const last = x.shape[axis] - edge - after;
      return concat([...mirrored(edge, before), padded, ...mirrored(last, after)], axis);
    }, x),
  FlipLeftRight: ({ image }) => flip(image, 2),
  SpaceToBatchND: ({ x }, { blockShape, paddings }: tf.SpaceToBatchNDAttrs) => {
    const padded = paddings.reduce((part, widths, i) => padAxis(part, i + 1, widths), x);
    return moveBlocks(padded, blockShape, false);
  },
  BatchToSpaceND: ({ x }, { blockShape, crops }: tf.BatchToSpaceNDAttrs) => {
    const whole = moveBlocks(x, blockShape, true);
    const begin = getSliceBeginCoords(crops, blockShape.length);
    const shape = getSliceSize([...whole.shape], crops, blockShape.length);
    return slice(
      whole,
      whole.shape.map((_, axis) => begin[axis] ?? 0),
      whole.shape.map((length, axis) => shape[axis] ?? length),
    );
  },
  DepthToSpace: ({ x }, { blockSize, dataFormat }: tf.DepthToSpaceAttrs) => {
    expect(dataFormat === 'NHWC', 'channels last');
    const [count, height, width, depth] = x.shape;
    const channels = depth / blockSize ** 2;
    const split = reshape(x, [count, height, width, blockSize, blockSize, channels]);
    const shape = [count, height * blockSize, width * blockSize, channels];
    return reshape(transpose(split, [0, 1, 3, 2, 4, 5]), shape);
  },
  Diag: ({ x }) => {
    const size = sizeOf(x.shape);
    const onDiagonal = equal(iota(size), reshape(iota(size), [size, 1]));
    return reshape(where(onDiagonal, reshape(x, [size]), 0), [...x.shape, ...x.shape]);
  },
};
