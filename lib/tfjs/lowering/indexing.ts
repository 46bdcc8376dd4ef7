import * as tf from '@tensorflow/tfjs';
import { add, equal, mul, where } from '../../compiler/graph/arithmetic';
import { gather, scatter } from '../../compiler/graph/indexing';
import { around, broadcast, fill, iota, reshape } from '../../compiler/graph/layout';
import { constant, expect, sizeOf } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { parseAxes } from './rule';
import type { Rule, Rules } from './rule';

/** Where the pixels of a resized axis come from, and with what weight if it is not 1. */
type Source = { pixels: number[]; weights?: number[] };
type Resampler = (from: number, to: number, attrs: tf.ResizeBilinearAttrs) => Source[];

function ratio(from: number, to: number, { alignCorners }: tf.ResizeBilinearAttrs): number {
  return alignCorners && to > 1 ? (from - 1) / (to - 1) : from / to;
}

const nearest: Resampler = (from, to, attrs) => {
  const snap = attrs.alignCorners ? Math.round : Math.floor;
  const place = (i: number): number =>
    ratio(from, to, attrs) * (attrs.halfPixelCenters ? i + 0.5 : i);
  return [{ pixels: Array.from({ length: to }, (_, i) => Math.min(from - 1, snap(place(i)))) }];
};

const bilinear: Resampler = (from, to, attrs) => {
  const shift = attrs.halfPixelCenters ? 0.5 : 0;
  const places = Array.from({ length: to }, (_, i) =>
    Math.max(0, ratio(from, to, attrs) * (i + shift) - shift),
  );
  return [
    { pixels: places.map(Math.floor), weights: places.map((at) => 1 - (at % 1)) },
    {
      pixels: places.map((at) => Math.min(from - 1, Math.ceil(at))),
      weights: places.map((at) => at % 1),
    },
  ];
};

/** Resizes one axis to `length`, or with `backward` sends a gradient back to an axis of that length. */
function resampleAxis(
  x: Node,
  axis: number,
  length: number,
  sources: Source[],
  backward: boolean,
): Node {
  const rows = around(x, axis);
  const terms = sources.map(({ pixels, weights }) => {
    const count = pixels.length;
    const indices = broadcast(constant(pixels, { shape: [count], dtype: 'int32' }), [
      rows.shape[0],
      count,
    ]);
    const weight = weights ? constant(weights, { shape: [count, 1], dtype: 'float32' }) : 1;
    return backward
      ? scatter(mul(rows, weight), indices, length)
      : mul(gather(rows, indices), weight);
  });
  return reshape(terms.reduce(add), x.shape.with(axis, length));
}

function resize(resampler: Resampler): Rule<tf.ResizeBilinearAttrs> {
  return ({ images, dy }, attrs) => {
    expect(images.dtype === 'float32', 'float images');
    const resized = dy ? dy.shape.slice(1, 3) : attrs.size;
    return [1, 2].reduce((x, axis) => {
      const [from, to] = [images.shape[axis], resized[axis - 1]];
      return resampleAxis(x, axis, dy ? from : to, resampler(from, to, attrs), Boolean(dy));
    }, dy ?? images);
  };
}

export const indexingRules: Rules = {
  GatherV2: ({ x, indices }, attrs: tf.GatherV2Attrs) => {
    const [axis] = parseAxes(attrs.axis, x.shape);
    const { batchSize, outerSize, outputShape } =
      tf.backend_util.segment_util.collectGatherOpShapeInfo(
        x as unknown as tf.TensorInfo,
        indices as unknown as tf.TensorInfo,
        axis,
        attrs.batchDims ?? 0,
      );
    const count = sizeOf(indices.shape) / batchSize;
    const repeated = broadcast(reshape(indices, [batchSize, 1, count]), [
      batchSize,
      outerSize,
      count,
    ]);
    const perGroup = reshape(repeated, [batchSize * outerSize, count]);
    return reshape(gather(around(x, axis), perGroup, true), outputShape);
  },
  UnsortedSegmentSum: ({ x, segmentIds }, { numSegments }: tf.UnsortedSegmentSumAttrs) => {
    expect(segmentIds.shape.length === 1, 'one id a row');
    const sums = scatter(around(x, 0), reshape(segmentIds, [1, ...segmentIds.shape]), numSegments);
    return reshape(sums, x.shape.with(0, numSegments));
  },
  OneHot: ({ indices }, { depth, onValue, offValue, dtype }: tf.OneHotAttrs) => {
    const hot = equal(reshape(indices, [...indices.shape, 1]), iota(depth));
    return where(hot, fill(onValue, [], dtype), offValue);
  },
  ResizeNearestNeighbor: resize(nearest),
  ResizeNearestNeighborGrad: resize(nearest),
  ResizeBilinear: resize(bilinear),
  ResizeBilinearGrad: resize(bilinear),
};
