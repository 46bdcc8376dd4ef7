/** Nodes for windows that slide over images of shape [count, pixels, channels]. */
import { reshape } from './layout';
import { expect, makeNode, sameShape, sizeOf } from './node';
import type { Node, NodeOf, Window } from './node';

export function slide(kind: NodeOf<'window'>['kind'], window: Window, x: Node, dy?: Node): Node {
  const [pixels, positions, taps] = [window.input, window.output, window.size].map(sizeOf);
  const [count, length, width] = x.shape;
  expect(
    x.dtype === 'float32' && length === (kind === 'unpatches' ? positions : pixels),
    'float images',
  );
  expect(
    !dy || (dy.dtype === 'float32' && sameShape(dy.shape, [count, positions, width])),
    'a pooled gradient',
  );
  expect(
    window.before.every((padding) => padding >= 0),
    'no negative padding',
  );
  const shape = {
    patches: [count, positions, taps * width],
    unpatches: [count, pixels, width / taps],
    maxPool: [count, positions, width],
    maxPoolGrad: x.shape,
  }[kind];
  const pointwise =
    taps === 1 &&
    sizeOf(window.stride) === 1 &&
    sameShape(window.input, window.output) &&
    window.before.every((padding) => padding === 0);
  if (pointwise) return reshape(dy ?? x, shape);
  return makeNode({ op: 'window', kind, window }, dy ? [x, dy] : [x], { shape, dtype: 'float32' });
}

/** The pixel under each tap at each position, or −1 where the tap falls on padding. */
export function tapPixels({ input, output, size, stride, dilation, before }: Window): Int32Array {
  const taps = sizeOf(size);
  return new Int32Array(sizeOf(output) * taps).map((_, index) => {
    let [position, tap, pixel, pitch] = [Math.floor(index / taps), index % taps, 0, 1];
    for (let axis = 2; axis >= 0; axis--) {
      const at =
        (position % output[axis]) * stride[axis] +
        (tap % size[axis]) * dilation[axis] -
        before[axis];
      if (at < 0 || at >= input[axis]) return -1;
      pixel += at * pitch;
      pitch *= input[axis];
      position = Math.floor(position / output[axis]);
      tap = Math.floor(tap / size[axis]);
    }
    return pixel;
  });
}
