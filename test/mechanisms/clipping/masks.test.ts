// A resumed run repeats its noise, so it must repeat its masks. The losses are those of version 0.1.0.
import * as tf from '@tensorflow/tfjs';
import { key } from '../../../lib/base/random';
import { device } from '../../../lib/compiler/devices/cpu';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { piecewise } from '../../../lib/mechanisms/clipping/clipper';
import './reference';

afterEach(() => jest.restoreAllMocks());

/** Each loss tells much of its record's mask. A width of 300,000 fills a page with 28 rows. */
function lossesOf(width, counts, rowCounts, size) {
  const w = tf.variable(tf.ones([1]));
  const loss = (x) =>
    tf
      .dropout(tf.tile(x, [1, width]), 0.5)
      .slice(0, [1, 50])
      .mul(tf.range(1, 51))
      .sum()
      .mul(w)
      .sum();
  const clip = clippedGrad(loss, {
    variables: [w],
    clipNorm: 1e9,
    key: key(1),
    unsafeStatistics: true,
  });
  const open = piecewise(clip).open({ rowCounts });
  for (let first = 0; first < counts.length; first += size) {
    const own = counts.slice(first, first + size);
    tf.tidy(() => open.add([tf.ones([own.reduce((a, b) => a + b), 1])], rowCounts && own));
  }
  return [...open.finish().unsafeStatistics.losses];
}

describe.each([
  ['in the program, at once', true, 100],
  ['in the program, in pieces', true, 3],
  ['as tensors, in pieces', false, 5],
])('masks that are drawn %s', (_, draws, size) => {
  beforeEach(() => jest.replaceProperty(device(), 'draws', draws));

  test.each([
    [50, [3, 1, 40, 2, 33, 3, 300, 64], [4070, 1302, 50052, 2140, 41024, 4006, 378128, 82684]],
    [300000, [2, 1, 40, 2, 16, 16, 16], [3008, 1302, 49204, 2392, 19216, 20858, 21662]],
  ])('for users with rows of %i', (width, counts, expected) => {
    expect(lossesOf(width, counts, counts, size)).toEqual(expected);
  });

  test('for examples on either side of a page', () => {
    const losses = lossesOf(300000, Array(29).fill(1), undefined, size);
    expect([losses[0], losses[27], losses[28]]).toEqual([1106, 1176, 1352]);
  });
});
