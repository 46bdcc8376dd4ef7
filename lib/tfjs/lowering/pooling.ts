import { add, div, reduce, where } from '../../compiler/graph/arithmetic';
import { broadcast, reshape } from '../../compiler/graph/layout';
import { constant } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { slide, tapPixels } from '../../compiler/graph/windows';
import type { Rule, Rules } from './rule';
import { Sliding } from './sliding';
import type { SlidingAttrs } from './sliding';

type Attrs = SlidingAttrs & { filterSize: number | number[] };

function slidingOver({ shape }: Node, attrs: Attrs): Sliding {
  const { filterSize } = attrs;
  const size = typeof filterSize === 'number' ? shape.slice(2).map(() => filterSize) : filterSize;
  return new Sliding(shape, size, attrs);
}

/** How many taps fall on the image at each position: an average leaves the padding out. */
function tapCounts({ window, positions, taps }: Sliding): Node {
  const counts = new Float32Array(positions);
  tapPixels(window).forEach(
    (pixel, index) => (counts[Math.floor(index / taps)] += pixel >= 0 ? 1 : 0),
  );
  return constant(
    counts.map((count) => count || 1),
    { shape: [positions, 1, 1], dtype: 'float32' },
  );
}

const maxPool: Rule<Attrs> = ({ x }, attrs) => {
  const sliding = slidingOver(x, attrs);
  return sliding.asResult(slide('maxPool', sliding.window, sliding.flatImages(x)));
};

const maxPoolGrad: Rule<Attrs> = ({ dy, input }, attrs) => {
  const sliding = slidingOver(input, attrs);
  const gradient = slide(
    'maxPoolGrad',
    sliding.window,
    sliding.flatImages(input),
    sliding.flatResult(dy),
  );
  return reshape(gradient, input.shape);
};

const avgPool: Rule<Attrs> = ({ x }, attrs) => {
  const sliding = slidingOver(x, attrs);
  const { count, positions, taps, window } = sliding;
  const patches = reshape(slide('patches', window, sliding.flatImages(x)), [
    count,
    positions,
    taps,
    ...x.shape.slice(-1),
  ]);
  return sliding.asResult(div(reduce('sum', patches, [2]), tapCounts(sliding)));
};

const avgPoolGrad: Rule<Attrs> = ({ dy, input }, attrs) => {
  const sliding = slidingOver(input, attrs);
  const flat = sliding.flatResult(dy);
  const [count, positions, channels] = flat.shape;
  const share = div(reshape(flat, [count, positions, 1, channels]), tapCounts(sliding));
  const patches = broadcast(share, [count, positions, sliding.taps, channels]);
  const gradient = slide(
    'unpatches',
    sliding.window,
    reshape(patches, [count, positions, sliding.taps * channels]),
  );
  return reshape(gradient, input.shape);
};

/** Grayscale dilation: the largest sum of a pixel and its tap's weight. */
export const dilation: Rule<SlidingAttrs> = ({ x, filter }, attrs) => {
  const sliding = new Sliding(x.shape, filter.shape.slice(0, 2), attrs);
  const { count, positions, taps, window } = sliding;
  const channels = x.shape[3];
  const patches = slide('patches', window, sliding.flatImages(x));
  const sums = add(
    reshape(patches, [count, positions, taps, channels]),
    reshape(filter, [taps, channels]),
  );
  const inside = constant(
    tapPixels(window).map((pixel) => (pixel >= 0 ? 1 : 0)),
    { shape: [positions, taps, 1], dtype: 'bool' },
  );
  return sliding.asResult(reduce('max', where(inside, sums, Number.MIN_SAFE_INTEGER), [2]));
};

export const poolingRules: Rules = {
  MaxPool: maxPool,
  MaxPool3D: maxPool,
  MaxPoolGrad: maxPoolGrad,
  MaxPool3DGrad: maxPoolGrad,
  AvgPool: avgPool,
  AvgPool3D: avgPool,
  AvgPoolGrad: avgPoolGrad,
  AvgPool3DGrad: avgPoolGrad,
};
