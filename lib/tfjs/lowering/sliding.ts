import * as tf from '@tensorflow/tfjs';
import { reshape } from '../../compiler/graph/layout';
import { expect, sameShape, sizeOf } from '../../compiler/graph/node';
import type { Node, Shape, Triple, Window } from '../../compiler/graph/node';

/** What the attributes of convolutions and pools have in common, in two dimensions or three. */
export interface SlidingAttrs {
  strides: number | number[];
  pad: 'valid' | 'same' | number;
  dilations?: number | number[];
  dimRoundingMode?: 'floor' | 'round' | 'ceil';
  dataFormat?: string;
}

/** A window over a batch of images with channels last, and the changes of shape around it. */
export class Sliding {
  readonly window: Window;
  readonly count: number;
  readonly positions: number;
  readonly taps: number;

  /** `size` is the window's extent along each spatial axis of `imageShape`. */
  constructor(
    readonly imageShape: Shape,
    size: Shape,
    attrs: SlidingAttrs,
  ) {
    const { strides, pad, dimRoundingMode } = attrs;
    // Layers pass null for a default.
    const [dilations, dataFormat] = [attrs.dilations ?? 1, attrs.dataFormat ?? 'NHWC'];
    expect(dataFormat.endsWith('C'), 'channels last');
    const { computeConv2DInfo, computeConv3DInfo, eitherStridesOrDilationsAreOne } =
      tf.backend_util;
    expect(eitherStridesOrDilationsAreOne(strides, dilations), 'strides or dilations, not both');
    const shapes = [imageShape, [...size, imageShape.at(-1), 1], strides, dilations] as [
      never,
      never,
      never,
      never,
    ];
    const info: Partial<tf.backend_util.Conv3DInfo> =
      size.length === 3
        ? computeConv3DInfo(...shapes, pad, false, 'channelsLast', dimRoundingMode)
        : (computeConv2DInfo(...shapes, pad, dimRoundingMode) as object);
    const triple = (prefix: 'in' | 'out' | 'filter' | 'stride' | 'dilation'): Triple => [
      info[`${prefix}Depth`] ?? 1,
      info[`${prefix}Height`] as number,
      info[`${prefix}Width`] as number,
    ];
    const { front = 0, top, left } = info.padInfo as tf.backend_util.Conv3DInfo['padInfo'];
    this.window = {
      input: triple('in'),
      output: triple('out'),
      size: triple('filter'),
      stride: triple('stride'),
      dilation: triple('dilation'),
      before: [front, top, left],
    };
    [this.count] = imageShape;
    this.positions = sizeOf(this.window.output);
    this.taps = sizeOf(size);
  }

  private resultShape(channels: number): Shape {
    return [this.count, ...this.window.output.slice(5 - this.imageShape.length), channels];
  }

  /** [count, …, channels] as [count, pixels, channels]. */
  flatImages(images: Node): Node {
    return reshape(images, [this.count, sizeOf(this.window.input), images.shape.at(-1) as number]);
  }

  /** A result, or its gradient, as [count, positions, channels]. */
  flatResult(result: Node): Node {
    const channels = result.shape.at(-1) as number;
    expect(
      sameShape(result.shape, this.resultShape(channels)),
      'a gradient shaped like the result',
    );
    return reshape(result, [this.count, this.positions, channels]);
  }

  asResult(flat: Node): Node {
    return reshape(flat, this.resultShape(sizeOf(flat.shape) / this.count / this.positions));
  }
}
