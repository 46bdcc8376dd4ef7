// Keeps padding out of a loss function that ignores its mask and reduces over the positions itself.
// Each way to do so suits some functions, and is used if it gives, on made-up rows with padding,
// what the function gives on those rows without it.
import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { withGradient } from '../../tfjs/fused/call';
import { unwatched } from '../../tfjs/tracing/engine';
import { vmap } from '../../tfjs/vmap';
import { type LossFunction, type Operands, spell } from './criterion';
import { covers, orOne, padWith, widened } from './positions';

/** Gives shape [1]. */
type Reduced = (yTrue: tf.Tensor, yPred: tf.Tensor) => tf.Tensor;
type Method = (loss: Reduced, yTrue: tf.Tensor, yPred: tf.Tensor, mask: tf.Tensor) => tf.Tensor;
type Row = [yTrue: tf.Tensor, yPred: tf.Tensor, mask: tf.Tensor];

const [LENGTH, REAL] = [7, 4];
const TOLERANCE = 1e-4;
/** The targets by which functions commonly know padding. */
const MARKS = [-1, -100, 0];
/** Made-up targets. The last ones tell a plain mean from one that leaves out marked targets. */
const TARGETS = [[1], [0, 1, 1], ...MARKS.map((mark) => [1, mark, 1, 1, 1])];

/**
 * For a mean or a sum of one term a position. The value is put together from those terms. The
 * gradient is the function's own for the whole row, weighted, as vmap would not keep a custom one.
 */
function byTerms(reduction: 'mean' | 'sum'): Method {
  return (loss, yTrue, yPred, mask) => {
    const weights = reduction === 'mean' ? mask.div(orOne(mask.sum())) : mask;
    const scales = widened(reduction === 'mean' ? weights.mul(mask.size) : weights, yPred.rank);
    const scaled = withGradient(
      [yPred],
      () => [yPred.clone(), scales],
      (dy, [kept]) => [padWith(dy.mul(kept), kept, 0)],
    );
    const apart = (x: tf.Tensor): tf.Tensor =>
      x.reshape([mask.size, ...mask.shape.map(() => 1), ...x.shape.slice(mask.rank)]);
    const value = (): tf.Tensor => {
      const terms = covers(mask, yTrue)
        ? vmap(loss)(apart(yTrue), apart(yPred))
        : vmap((output: tf.Tensor) => loss(yTrue, output))(apart(yPred));
      return padWith(terms.reshape(mask.shape), mask, 0).mul(weights).sum().reshape([1]);
    };
    return withGradient(
      [loss(yTrue, scaled)],
      () => [value()],
      (dy) => [dy.clone()],
    );
  };
}

const padTargets = (
  yTrue: tf.Tensor,
  mask: tf.Tensor,
  padding: (x: tf.Tensor) => tf.Tensor | number,
): tf.Tensor => (covers(mask, yTrue) ? padWith(yTrue, mask, padding(yTrue)) : yTrue);

/** For a function that looks at some positions only, such as the first. */
const asItIs: Method = (loss, yTrue, yPred) => loss(yTrue, yPred);

/** For one that leaves out marked targets by itself. */
const byMarks = MARKS.map(
  (mark): Method =>
    (loss, yTrue, yPred, mask) =>
      loss(
        padTargets(yTrue, mask, () => mark),
        yPred,
      ),
);

/** For one that looks at the last position, which becomes the last real one. */
const byLast: Method = (loss, yTrue, yPred, mask) => {
  const length = mask.shape[1]!;
  const places = tf.range(0, length).reshape(mask.shape);
  const isLastReal = places.equal(padWith(places, mask, 0).max());
  const moved = (x: tf.Tensor): tf.Tensor =>
    padWith(x, places.less(length - 1), padWith(x, isLastReal, 0).sum(1, true).cast(x.dtype));
  return loss(covers(mask, yTrue) ? moved(yTrue) : yTrue, moved(yPred));
};

/** For norms and overlaps. */
const byZeros: Method = (loss, yTrue, yPred, mask) =>
  loss(
    padTargets(yTrue, mask, () => 0),
    padWith(yPred, mask, 0),
  );

const isClose = (a: number, b: number): boolean =>
  Math.abs(a - b) <= TOLERANCE * Math.max(Math.abs(b), 1e-2);

/** A value, or NaN where the function does not take such a row. */
function attempt(compute: () => tf.Tensor): number {
  try {
    return tf.tidy(() => compute().dataSync()[0]);
  } catch {
    return NaN;
  }
}

function madeUp(shape: number[], dtype: tf.DataType, valueAt: (i: number) => number): tf.Tensor {
  const values = Float32Array.from({ length: tf.util.sizeFromShape(shape) }, (_, i) => valueAt(i));
  return tf.tensor(values, shape).cast(dtype);
}

/** A row of `length` positions, of which the first `real` are. Outputs are probabilities, or far apart. */
function madeUpRow(
  { yTrue, yPred, mask }: Operands,
  length: number,
  real: number,
  targets: number[],
  wide: boolean,
): Row {
  const shapeOf = (x: tf.Tensor): number[] =>
    covers(mask!, x) ? x.shape.with(1, length) : x.shape;
  const width = mask!.size / mask!.shape[1]!;
  const perPosition = covers(mask!, yTrue) ? yTrue.size / mask!.shape[1]! : 1;
  // A mark fills its position, while zeros and ones alternate within one.
  const targetAt = (i: number): number =>
    targets[(targets[0] === 0 ? i : Math.floor(i / perPosition)) % targets.length];
  return [
    madeUp(shapeOf(yTrue), yTrue.dtype, targetAt),
    madeUp(shapeOf(yPred), yPred.dtype, (i) =>
      wide ? -3 * Math.sin(1.7 * i + 4) * (1 + (i % 5)) : 0.5 + 0.4 * Math.sin(2.3 * i + 1),
    ),
    madeUp(shapeOf(mask!), 'float32', (i) => Number(i < real * width)),
  ];
}

/** For a function of one length alone, which must leave out marked targets and not be diluted by them. */
function findMark(loss: Reduced, example: Operands): Method | undefined {
  const length = example.yPred.shape[1]!;
  const [yTrue, yPred, mask] = madeUpRow(example, length, length >> 1, [1], false);
  const even = tf.fill(yPred.shape, 0.3, yPred.dtype);
  const whole = attempt(() => loss(yTrue, even));
  const outputs = [even, padWith(even, mask, yPred)];
  if (!(Math.abs(whole) > 0)) return undefined;
  return [asItIs, ...byMarks].find((method) =>
    outputs.every((output) =>
      isClose(
        attempt(() => method(loss, yTrue, output, mask)),
        whole,
      ),
    ),
  );
}

function findMethod(loss: Reduced, example: Operands, trains: boolean): Method | undefined {
  let found: Method | undefined;
  tf.tidy(() => {
    const trials = TARGETS.flatMap((targets) =>
      [false, true].flatMap((wide) => {
        const [yTrue, yPred] = madeUpRow(example, REAL, REAL, targets, wide);
        const expected = attempt(() => loss(yTrue, yPred));
        const row = madeUpRow(example, LENGTH, REAL, targets, wide);
        // Padding that stands out, whatever the function takes the largest or the least of.
        row[1] = padWith(row[1], row[2], wide ? row[1].mul(9).cast(row[1].dtype) : row[1]);
        return Number.isFinite(expected) ? [{ row, expected }] : [];
      }),
    );
    const methods = [
      ...(trains ? [] : [byTerms('mean'), byTerms('sum')]),
      asItIs,
      ...byMarks,
      byZeros,
      byLast,
    ];
    found =
      trials.length === 0
        ? findMark(loss, example)
        : methods.find((method) =>
            trials.every(({ row, expected }) =>
              isClose(
                attempt(() => method(loss, ...row)),
                expected,
              ),
            ),
          );
  });
  return found;
}

export class Unpadding {
  /** By the shape of a position, so that what was found before any data holds at every length. */
  private readonly found = new Map<string, Method | undefined>();

  constructor(private readonly loss: LossFunction) {}

  /** `trains` says that the function has variables of its own, whose gradient `byTerms` cannot weigh. */
  methodFor(example: Operands, trains: boolean): LossFunction {
    const { yTrue, yPred, mask, mayBeExact } = example;
    const name = [yTrue, yPred, mask!]
      .map((x) => `${x.dtype}${covers(mask!, x) ? x.shape.with(1, 0) : x.shape}`)
      .join();
    const loss: Reduced = (y, output) =>
      this.loss(y, output, tf.ones(output.shape.slice(0, mask!.rank)));
    if (!this.found.has(name))
      this.found.set(
        name,
        unwatched(() => findMethod(loss, example, trains)),
      );
    const method = this.found.get(name) ?? (mayBeExact ? asItIs : undefined);
    if (method)
      return (y, output, own) => padWith(method(loss, y, output, own!), own!.max().reshape([1]), 0);
    throw new UnsupportedModelError(
      `The output has padded positions, with a mask of shape ${spell(mask!)}, but the loss function ` +
        'ignores its mask and does not return one value for each position, so it would train on ' +
        'the padding. Return one value for each position, or use its third argument, the mask.',
    );
  }
}
