/** Convolutions as products with patches, so that a filter's gradient factors like a dense layer's. */
import { matMul, mul, reduce } from '../../compiler/graph/arithmetic';
import { reshape, swapAxes, transpose } from '../../compiler/graph/layout';
import { expect, sizeOf } from '../../compiler/graph/node';
import type { Node, Shape } from '../../compiler/graph/node';
import { slide } from '../../compiler/graph/windows';
import { activate } from './elementwise';
import type { Rule, Rules } from './rule';
import { Sliding } from './sliding';
import type { SlidingAttrs } from './sliding';

type Attrs = SlidingAttrs & { inputShape: Shape; filterShape: Shape; activation?: string };

/** The three products of patches [rows, taps × in], filter and result [rows, out]. */
interface Products {
  result(patches: Node, filter: Node): Node;
  patches(dy: Node, filter: Node): Node;
  filter(patches: Node, dy: Node, filterShape: Shape): Node;
}

const asMatrix = (x: Node): Node =>
  reshape(x, [sizeOf(x.shape.slice(0, -1)), ...x.shape.slice(-1)]);

const dense: Products = {
  result: (patches, filter) => matMul(patches, asMatrix(filter)),
  patches: (dy, filter) => matMul(dy, swapAxes(asMatrix(filter))),
  filter: (patches, dy) => matMul(swapAxes(patches), dy),
};

// Each factor is seen along [rows, taps, in, multiplier], and the axis that the product lacks is summed.
const byTap = (patches: Node, [h, w, channels]: Shape): Node =>
  reshape(patches, [patches.shape[0], h * w, channels, 1]);
const byChannel = (dy: Node, filterShape: Shape): Node =>
  reshape(dy, [dy.shape[0], 1, ...filterShape.slice(2)]);
const flatFilter = (filter: Node): Node =>
  reshape(filter, [filter.shape[0] * filter.shape[1], ...filter.shape.slice(2)]);

const depthwise: Products = {
  result: (patches, filter) =>
    reduce('sum', mul(byTap(patches, filter.shape), flatFilter(filter)), [1]),
  patches: (dy, filter) => reduce('sum', mul(byChannel(dy, filter.shape), flatFilter(filter)), [3]),
  filter: (patches, dy, shape) =>
    reduce('sum', mul(byTap(patches, shape), byChannel(dy, shape)), [0]),
};

const patchesOf = (x: Node, sliding: Sliding): Node =>
  asMatrix(slide('patches', sliding.window, sliding.flatImages(x)));

function forward(products: Products): Rule<Attrs> {
  return (inputs, attrs) => {
    const { x, filter } = inputs;
    const sliding = new Sliding(x.shape, filter.shape.slice(0, -2), attrs);
    return activate(
      sliding.asResult(products.result(patchesOf(x, sliding), filter)),
      inputs,
      attrs,
    );
  };
}

function toInput(products: Products): Rule<Attrs> {
  return ({ dy, filter }, attrs) => {
    // The count comes from dy, which may be a chunk of the batch that inputShape describes.
    const shape = attrs.inputShape.with(0, dy.shape[0]);
    const sliding = new Sliding(shape, filter.shape.slice(0, -2), attrs);
    const patches = products.patches(asMatrix(sliding.flatResult(dy)), filter);
    const perImage = reshape(patches, [
      sliding.count,
      sliding.positions,
      sliding.taps * shape[shape.length - 1],
    ]);
    return reshape(slide('unpatches', sliding.window, perImage), shape);
  };
}

function toFilter(products: Products): Rule<Attrs> {
  return ({ x, dy }, attrs) => {
    const sliding = new Sliding(x.shape, attrs.filterShape.slice(0, -2), attrs);
    const gradient = products.filter(
      patchesOf(x, sliding),
      asMatrix(sliding.flatResult(dy)),
      attrs.filterShape,
    );
    return reshape(gradient, attrs.filterShape);
  };
}

const toLast = <T>([count, channels, ...rest]: readonly T[]): T[] => [count, ...rest, channels];

/** Lets a rule for two dimensions take channels first too. */
function eitherFormat(rule: Rule<Attrs>, givesImages: boolean = true): Rule<Attrs> {
  return (inputs, attrs) => {
    if (attrs.dataFormat !== 'NCHW') return rule(inputs, attrs);
    const moved = Object.entries(inputs).map(([name, node]) => {
      const isImages = name === 'x' || name === 'dy';
      expect(isImages || name === 'filter' || node.shape.length < 2, 'one value a channel');
      return [name, isImages ? transpose(node, [0, 2, 3, 1]) : node];
    });
    const result = rule(Object.fromEntries(moved), {
      ...attrs,
      dataFormat: 'NHWC',
      pad: (Array.isArray(attrs.pad) ? toLast(attrs.pad) : attrs.pad) as Attrs['pad'],
      inputShape: attrs.inputShape && toLast(attrs.inputShape),
    }) as Node;
    return givesImages ? transpose(result, [0, 3, 1, 2]) : result;
  };
}

export const convolutionRules: Rules = {
  Conv2D: eitherFormat(forward(dense)),
  FusedConv2D: eitherFormat(forward(dense)),
  Conv2DBackpropInput: eitherFormat(toInput(dense)),
  Conv2DBackpropFilter: eitherFormat(toFilter(dense), false),
  Conv3D: forward(dense),
  Conv3DBackpropInputV2: toInput(dense),
  Conv3DBackpropFilterV2: toFilter(dense),
  DepthwiseConv2dNative: forward(depthwise),
  FusedDepthwiseConv2D: forward(depthwise),
  DepthwiseConv2dNativeBackpropInput: toInput(depthwise),
  DepthwiseConv2dNativeBackpropFilter: toFilter(depthwise),
};
