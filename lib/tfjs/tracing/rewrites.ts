/** Kernels that a trace writes as other operations, which have gradients and can be compiled. */
import * as tf from '@tensorflow/tfjs';

export interface Rewriting {
  /** The values of tensors that follow from constants alone, or undefined if one does not. */
  known(tensors: tf.Tensor[], fn: (values: tf.Tensor[]) => tf.Tensor): tf.Tensor | undefined;
  /** Calls the kernel itself on these inputs and attributes, off the tape. */
  kernel(inputs: tf.NamedTensorMap, attrs: object): tf.Tensor;
}

type Rewrite = (inputs: tf.NamedTensorMap, attrs: never, trace: Rewriting) => tf.Tensor | undefined;

/** Pixels are numbered in float32. */
const MOST_PIXELS = 2 ** 24;

/**
 * For a kernel that copies the nearest pixel. It is run on the pixels' numbers, so that a place midway
 * between two rounds exactly as it does in a prediction. `blank` asks it for −1 where it copies none.
 */
function copyPixels(
  { image, ...places }: tf.NamedTensorMap,
  blank: object,
  outside: number | number[],
  trace: Rewriting,
): tf.Tensor | undefined {
  const [count, height, width, channels] = image.shape;
  const pixels = count * height * width;
  if (image.dtype !== 'float32' || pixels >= MOST_PIXELS) return undefined;
  // From 1, since a crop of an image that is not there is left at 0.
  const find = (tensors: tf.Tensor[]): tf.Tensor => {
    const numbers = tf.reshape(tf.range(1, pixels + 1), [count, height, width, 1]);
    const given = Object.fromEntries(Object.keys(places).map((name, i) => [name, tensors[i]]));
    return trace.kernel({ ...given, image: numbers }, blank);
  };
  const found = trace.known(Object.values(places), find) ?? find(Object.values(places));
  const rows = tf.cast(tf.maximum(tf.sub(tf.squeeze(found, [3]), 1), 0), 'int32');
  const copied = tf.gather(tf.reshape(image, [pixels, channels]), rows);
  return tf.where(
    tf.greater(found, 0),
    copied,
    tf.mul(tf.cast(tf.less(found, 0), 'float32'), outside),
  );
}

/** The number of segments is the last id, so the ids must be known. */
const segments =
  (mean: boolean): Rewrite =>
  ({ data, indices, segmentIds }, _, trace) => {
    // The kernel also checks the ids, and its sum of ones counts each segment's rows.
    const sizes = trace.known([indices, segmentIds], (known) =>
      tf.sparse.sparseSegmentSum(
        tf.ones(data.shape.map((length, axis) => (axis === 0 ? length : 1))),
        known[0] as tf.Tensor1D,
        known[1] as tf.Tensor1D,
      ),
    );
    if (!sizes || sizes.size === 0 || data.dtype !== 'float32') return undefined;
    const rows = tf.gather(data, indices);
    const sums = tf.unsortedSegmentSum(rows, segmentIds as tf.Tensor1D, sizes.shape[0]);
    return mean ? tf.div(sums, tf.maximum(sizes, 1)) : sums;
  };

export const REWRITES: Partial<Record<string, Rewrite>> = {
  CropAndResize: (inputs, attrs: tf.CropAndResizeAttrs, trace) =>
    attrs.method === 'nearest'
      ? copyPixels(inputs, { ...attrs, extrapolationValue: -1 }, attrs.extrapolationValue, trace)
      : undefined,
  Transform: (inputs, attrs: tf.TransformAttrs, trace) =>
    attrs.interpolation === 'nearest'
      ? copyPixels(inputs, { ...attrs, fillValue: -1 }, attrs.fillValue, trace)
      : undefined,
  RotateWithOffset: (inputs, attrs: tf.RotateWithOffsetAttrs, trace) => {
    const { fillValue } = attrs;
    // A colour's fourth channel is opaque.
    const outside =
      typeof fillValue === 'number'
        ? fillValue
        : Array.from({ length: inputs.image.shape[3] as number }, (_, i) =>
            i === 3 ? 255 : fillValue[i],
          );
    return copyPixels(inputs, { ...attrs, fillValue: -1 }, outside, trace);
  },
  SparseSegmentSum: segments(false),
  SparseSegmentMean: segments(true),
};
