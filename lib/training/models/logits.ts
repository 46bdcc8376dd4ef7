// A cross-entropy applies its own softmax or sigmoid. This watches a forward pass for outputs that
// have had one already, and finds their logits. It watches kernels, so layers and functions are alike.
import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { sizeOf } from '../../compiler/graph/node';
import { stockPrototype } from '../../tfjs/stock-layers';
import { unwatched } from '../../tfjs/tracing/engine';
import { isPlaceholder } from '../../tfjs/tracing/recorder';
import { replace } from '../../tfjs/tracing/replace';
import { titleOf } from './layer-tree';
import type { Link } from '../losses/losses';

type Layer = tf.layers.Layer;
type Range = readonly [low: number, high: number];
type Attrs = Record<string, unknown>;

/** How a softmax's classes lie among a tensor's values. */
interface Classes {
  readonly count: number;
  readonly stride: number;
}

/** What is known of a tensor that follows from an activation, or from truth values. */
interface Known {
  readonly range: Range;
  readonly source?: { readonly activation: string; readonly layer?: Layer };
  /** Present for as long as the activation's values have only been moved. */
  readonly logits?: tf.Tensor;
  readonly classes?: Classes;
}

const UNIT: Range = [0, 1];
/** Room for rounding, and for a small constant that keeps a logarithm finite. */
const SLACK = 1e-2;

/** Kernels that keep the order of the values. */
const RESHAPES = new Set<string>([tf.Reshape, tf.ExpandDims, tf.Identity, tf.Cast]);

/** Other kernels that only move values, and where each puts an axis: from the end if negative. */
const MOVES: Record<string, (axis: number, attrs: Attrs, rank: number) => number> = {
  Transpose: (axis, { perm }) => (perm as number[]).indexOf(axis),
  Pack: (axis, attrs, rank) => axis + Number(axisOf(attrs, rank + 1) <= axis),
  Unpack: (axis, attrs, rank) =>
    axisOf(attrs, rank) === axis ? NaN : axis - Number(axisOf(attrs, rank) < axis),
  GatherV2: (axis, attrs, rank) => (axisOf(attrs, rank) < axis ? axis - rank : NaN),
  StridedSlice: (axis, _, rank) => axis - rank,
  Concat: (axis) => axis,
  Reverse: (axis) => axis,
  Slice: (axis) => axis,
  SplitV: (axis) => axis,
  Tile: (axis) => axis,
  ResizeNearestNeighbor: (axis) => axis,
};

const axisOf = ({ axis = 0 }: Attrs, rank: number): number => ((axis as number) + rank) % rank;

const hull = (values: readonly number[]): Range => [
  values.reduce((a, b) => Math.min(a, b)),
  values.reduce((a, b) => Math.max(a, b)),
];
const corners =
  (fn: (a: number, b: number) => number) =>
  ([a, b]: Range[]): Range =>
    hull(a.flatMap((x) => b.map((y) => fn(x, y))));
const within = (ranges: Range[]): Range => hull(ranges.flat());
const sum = (ranges: Range[]): Range => ranges.reduce((a, b) => [a[0] + b[0], a[1] + b[1]]);

/** The range of a kernel's result, from those of its inputs and how many values make each result. */
const RANGES: Record<string, (ranges: Range[], count: number) => Range> = {
  Add: sum,
  AddN: sum,
  Sub: corners((a, b) => a - b),
  Multiply: corners((a, b) => a * b),
  RealDiv: (ranges) => (ranges[1][0] > 0 ? corners((a, b) => a / b)(ranges) : [NaN, NaN]),
  Neg: ([[low, high]]) => [-high, -low],
  Sum: ([[low, high]], count) => [low * count, high * count],
  Maximum: corners(Math.max),
  Minimum: corners(Math.min),
  // prettier-ignore
  ...Object.fromEntries([
    'Abs', 'AvgPool', 'AvgPool3D', 'ClipByValue', 'Elu', 'LeakyRelu', 'Max', 'MaxPool', 'MaxPool3D',
    'Mean', 'Min', 'PadV2', 'Relu', 'Relu6', 'ResizeBilinear',
  ].map((name) => [name, within])),
};

/** Of a softmax's probabilities alone, these make a mixture, though their ranges do not show it. */
const MIXING = new Set<string>([tf.Add, tf.AddN, tf.Sum, tf.RealDiv, tf.BatchMatMul]);

const isProbability = ([low, high]: Range): boolean => low >= -SLACK && high <= 1 + SLACK;

const NOISE_LAYERS = ['gaussianNoise', 'gaussianDropout', 'alphaDropout'] as const;

function classesAfter(
  name: string,
  attrs: Attrs,
  { shape }: tf.Tensor,
  classes: Classes,
  output: tf.Tensor,
): Classes | undefined {
  if (RESHAPES.has(name)) return classes;
  const { count, stride } = classes;
  const from = shape.findIndex(
    (n, axis) => n === count && sizeOf(shape.slice(axis + 1)) === stride,
  );
  if (from < 0) return undefined;
  const to = (MOVES[name](from, attrs, shape.length) + output.rank) % output.rank;
  if (output.shape[to] !== count) return undefined;
  return { count, stride: sizeOf(output.shape.slice(to + 1)) };
}

export class LogitFinder {
  private readonly known = new Map<number, Known>();
  private readonly kept: tf.Tensor[] = [];
  private layer?: Layer;

  /** Runs a forward pass. Call `dispose` afterwards, whether or not it throws. */
  watch<T>(forward: () => T): T {
    const engine = tf.engine();
    const around = this.around.bind(this);
    const noted = this.passOn.bind(this);
    let busy = false;
    const undo = [
      replace(engine, 'runKernel', (original) => (name, inputs, attrs) => {
        const result = original.call(engine, name, inputs, attrs) as never;
        if (busy) return result;
        busy = true;
        try {
          this.kernel(name, inputs, attrs ?? {}, [result].flat());
        } finally {
          busy = false;
        }
        return result;
      }),
      replace(tf.layers.Layer.prototype, 'apply', (original) => {
        return function (this: Layer, ...args) {
          return around(this, () => original.apply(this, args));
        };
      }),
      ...NOISE_LAYERS.map((kind) =>
        replace(stockPrototype(kind), 'call', (original) => {
          return function (this: Layer, inputs, kwargs) {
            const result = original.call(this, inputs, kwargs);
            noted([inputs].flat()[0], [result].flat()[0]);
            return result;
          };
        }),
      ),
    ];
    try {
      return forward();
    } finally {
      undo.reverse().forEach((restore) => restore());
    }
  }

  /** What to give a loss that applies `link`: the output itself, unless it has had an activation. */
  logitsOf(output: tf.Tensor, link: Link): tf.Tensor {
    const { source, range, logits, classes } = this.known.get(output.id) ?? { range: UNIT };
    if (!source) return output;
    const { activation, layer } = source;
    // Logarithms of probabilities are logits for a softmax, and so is whatever leaves [0, 1].
    if (activation === 'logSoftmax' ? link === 'softmax' : !isProbability(range)) return output;
    const overLastAxis = classes?.stride === 1 && classes.count === output.shape.at(-1);
    if (activation === link && logits && (link === 'sigmoid' || overLastAxis))
      return logits.clone();
    const subject = layer ? `the layer ${titleOf(layer)}` : 'the model';
    const other = { sigmoid: 'sigmoid', softmax: 'softmax', logSoftmax: 'softmax' }[activation];
    throw new UnsupportedModelError(
      `${link}CrossEntropy needs logits, but ${subject} applies ${activation}` +
        (activation === link
          ? ', and what follows it keeps that from being set aside. Make the activation the last ' +
            `step${link === 'softmax' ? ', over the last axis' : ''}, leave it out, `
          : `. End the model in ${link} or in no activation, ` +
            (other ? `use ${other}CrossEntropy, ` : '')) +
        'or give a loss function that takes probabilities.',
    );
  }

  dispose(): void {
    tf.dispose(this.kept);
  }

  private around<T>(layer: Layer, apply: () => T): T {
    const outer = this.layer;
    this.layer = layer;
    try {
      const result = apply();
      const activation = hiddenActivation(layer);
      const [output] = [result].flat() as tf.Tensor[];
      if (activation && !this.known.get(output.id)?.logits) this.begin(output, activation);
      return result;
    } finally {
      this.layer = outer;
    }
  }

  /** Noise is added to probabilities, or some are dropped: they are no more logits than before. */
  private passOn(input: tf.Tensor, output: tf.Tensor): void {
    const known = this.known.get(input.id);
    if (!known?.source || input === output) return;
    this.known.set(output.id, { range: known.range, source: known.source });
  }

  private begin(output: tf.Tensor, activation: string, logits?: () => tf.Tensor): void {
    const count = output.shape.at(-1) ?? 1;
    this.known.set(output.id, {
      range: UNIT,
      source: { activation, layer: this.layer },
      logits: logits && this.keep(logits)?.[0],
      classes: activation === 'softmax' ? { count, stride: 1 } : undefined,
    });
  }

  /** Inside a custom gradient nothing is on the tape, so what is made there could not be trained. */
  private keep(make: () => tf.Tensor | tf.Tensor[]): tf.Tensor[] | undefined {
    const { gradientDepth, kernelDepth } = tf.engine().state;
    if (gradientDepth > 0 && kernelDepth > 0) return undefined;
    const made = [make()].flat().map((tensor) => tf.keep(tensor));
    this.kept.push(...made);
    return made;
  }

  private kernel(name: string, given: tf.NamedTensorMap, attrs: Attrs, outputs: tf.Tensor[]): void {
    const [output] = outputs;
    if (output?.dtype !== 'float32') return;
    const inputs = Object.values(given).filter(Boolean);
    const { scopeStack } = tf.engine().state;
    const inside = (op: string): boolean => scopeStack.some((scope) => scope.name === `${op}__op`);
    if (name === tf.Sigmoid || name === tf.Softmax) {
      return this.begin(output, name.toLowerCase(), () => inputs[0].clone());
    }
    if (attrs.activation === 'sigmoid') {
      const linear = { ...attrs, activation: 'linear' } as tf.NamedAttrMap;
      return this.begin(output, 'sigmoid', () => tf.engine().runKernel(name, given, linear));
    }
    if (name === tf.Sub && inside('logSoftmax')) return this.begin(output, 'logSoftmax');
    if (name === tf.Cast && inputs[0].dtype === 'bool') {
      return void this.known.set(output.id, { range: UNIT });
    }
    const follows = inputs.some(({ id }) => this.known.has(id));
    if (name === tf.ClipByValue && attrs.clipValueMin === 0 && attrs.clipValueMax === 1) {
      const source = this.known.get(inputs[0].id)?.source;
      if (source) return void this.known.set(output.id, { range: UNIT, source });
      return this.begin(output, 'hardSigmoid, or another cut to [0, 1]');
    }
    if (!follows) return;
    if (RESHAPES.has(name) || name in MOVES) return this.move(name, given, attrs, outputs);
    if (inside('dropout')) return inputs.forEach((input) => this.passOn(input, output));
    this.compute(name, inputs, output);
  }

  /** For a kernel that makes new values, some of whose inputs are known. */
  private compute(name: string, inputs: tf.Tensor[], output: tf.Tensor): void {
    const sourced = inputs.flatMap(({ id }) => this.known.get(id) ?? []).filter((of) => of.source);
    const source = sourced[0]?.source;
    if (source?.activation === 'logSoftmax') {
      if (name === tf.Exp) this.begin(output, 'softmax');
      return;
    }
    const mixes =
      MIXING.has(name) &&
      sourced.length === inputs.length &&
      sourced.every(({ range }) => isProbability(range)) &&
      sourced.some((of) => of.source!.activation === 'softmax');
    let range: Range | undefined;
    if (mixes) range = UNIT;
    else if (name === tf.Select && source) range = within(sourced.map((of) => of.range));
    else if (name in RANGES) {
      const ranges = inputs.map((input) => this.rangeOf(input));
      if (ranges.every((each) => each !== undefined))
        range = RANGES[name](ranges, inputs[0].size / output.size);
    }
    if (range) this.known.set(output.id, { range, source });
  }

  private rangeOf(tensor: tf.Tensor): Range | undefined {
    const known = this.known.get(tensor.id);
    if (known || tensor.rank > 0 || tensor instanceof tf.Variable || isPlaceholder(tensor)) {
      return known?.range;
    }
    const [value] = unwatched(() => tensor.dataSync());
    return [value, value];
  }

  /** The logits are moved as their probabilities are. */
  private move(name: string, given: tf.NamedTensorMap, attrs: Attrs, outputs: tf.Tensor[]): void {
    const entries = Object.entries(given).filter(([, { dtype }]) => dtype === 'float32');
    const parts = entries.map(([, { id }]) => this.known.get(id));
    const source = parts.find((part) => part?.source)?.source;
    if (!source && !parts.every(Boolean)) return;
    const range = within(parts.flatMap((part) => (part ? [part.range] : [])));
    const exact = parts.every(
      (part) => part?.logits && part.source!.activation === source!.activation,
    );
    const swapped = Object.fromEntries(entries.map(([key], i) => [key, parts[i]?.logits]));
    const inputs = Object.assign(Array.isArray(given) ? [] : {}, given, swapped);
    const logits = exact
      ? this.keep(() => tf.engine().runKernel(name, inputs, attrs as tf.NamedAttrMap))
      : undefined;
    outputs.forEach((output, i) => {
      const [classes, ...others] = entries.map(([, input], part) => {
        const before = parts[part]?.classes;
        return before && classesAfter(name, attrs, input, before, output);
      });
      const agree = others.every(
        (other) => other?.count === classes?.count && other?.stride === classes?.stride,
      );
      const found = { logits: logits?.[i], classes: agree ? classes : undefined };
      this.known.set(output.id, { range, source, ...found });
    });
  }
}

/** An activation that a layer's kernels do not show: in a masked recurrence, or over several axes. */
function hiddenActivation(layer: Layer): string | undefined {
  if (layer.call === stockPrototype('softmax').call) return 'softmax';
  type Recurrent = { forwardLayer?: Recurrent; cell?: { activation?: Layer } };
  const { cell } = (layer as Recurrent).forwardLayer ?? (layer as Recurrent);
  const name = cell?.activation?.getClassName?.();
  return name === 'sigmoid' || name === 'softmax' ? name : undefined;
}
