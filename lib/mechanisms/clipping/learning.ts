// Refuses a loss whose gradient is zero for every example, so that no budget buys noise alone. It
// reads no data and no trained weight. A gradient of zero on made-up rows would prove nothing, as a
// hinge or a ReLU may be flat there. So a loss is refused only if its graph shows the gradient to be
// zero, or if rows that have no gradient one by one have one together.
import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { fillUniform, indexKey, key } from '../../base/random';
import { unbroadcast, uniformValue } from '../../compiler/graph/layout';
import { type Node, type Spec, sizeOf } from '../../compiler/graph/node';
import { inOrder } from '../../compiler/graph/traversal';
import { constantValues } from '../../compiler/passes/constants';
import { interpreter } from '../../tfjs/interpreter/interpreter';
import { gradients } from '../../tfjs/tracing/engine';
import { type Trace, trace } from '../../tfjs/tracing/trace';
import type { Loss } from './traced-loss';

/** A larger graph is judged by its structure alone. */
const [MAX_NODES, MAX_VALUES] = [2000, 2 ** 24];
const ROWS = 4;
/** Of the weights. A sum over a batch may pass a threshold, which one row then does at a larger scale. */
const SCALES = [1, -1, 8, -8, 64, 1 / 8];
/** No rounding error is this large, and none is more than this part of a true gradient. */
const [CLEARLY, ROUNDING] = [1e-3, 1e-4];

const ADVICE =
  'A loss sees one example at a time, so it cannot compare the rows of a batch, as in-batch ' +
  'negatives, pairwise ranking or a variance do. For retrieval use sampledSoftmax; otherwise put ' +
  "what an example is compared with in that example's own row.";

/** The first output of `traced` is the loss, and `count` gradients follow. */
function isProvenFlat(traced: Trace, count: number): boolean {
  const outputs = traced.outputs.slice(0, 1 + count);
  const known = new Map<Node, number>();
  for (const [node, tensor] of traced.captured) {
    if (
      tensor.size === 1 &&
      tensor.dtype !== 'string' &&
      !(tensor instanceof tf.Variable) &&
      !tensor.isDisposed
    )
      known.set(node, tensor.dataSync()[0]);
  }
  // A loss that is multiplied by a literal 0 is meant to be flat, as when the noise alone is measured.
  const isZero = (x: Node): boolean => (uniformValue(x) ?? known.get(unbroadcast(x))) === 0;
  const learnt = new Set<Node>();
  for (const node of inOrder(outputs.slice(0, 1))) {
    const isWeight = traced.captured.get(node) instanceof tf.Variable;
    if (!isWeight && !node.inputs.some((input) => learnt.has(input))) continue;
    if (node.op === 'map' && node.fn === 'mul' && node.inputs.some(isZero)) return false;
    learnt.add(node);
  }
  const isFlat = ([, ...grads]: (number | undefined)[]): boolean => grads.every((x) => x === 0);
  const values = constantValues(outputs, known);
  if (isFlat(values)) return true;
  // TensorFlow.js gives a softmax over one class the gradient 1 − label, though its loss is constant.
  for (const argument of traced.arguments) known.set(argument, 1);
  return values[0] !== undefined && isFlat(constantValues(outputs, known));
}

function uniforms(size: number, seed: number): Float32Array {
  return fillUniform(indexKey(key('learning'), seed), new Float32Array(size));
}

/** Rows from `first` on: ones, then zeros and ones, then fractions that as tokens are still 0 or 1. */
function madeUpRows(
  { shape, dtype }: Spec,
  column: number,
  first: number,
  spread?: number,
): tf.Tensor {
  const width = sizeOf(shape.slice(1));
  const values = new Float32Array(sizeOf(shape));
  for (let i = 0; i < shape[0]; i++) {
    const row = first + i;
    const valueOf = (u: number): number => {
      if (spread) return spread * (2 * u - 1);
      return row === 0 ? 1 : row % 2 === 1 ? Math.floor(2 * u) : 1.9 * u;
    };
    values.set(uniforms(width, 2 * (column * 64 + row)).map(valueOf), i * width);
    // A row of zeros has no direction, and would make a whole batch NaN.
    if (!spread && width > 1) values[i * width + (row % width)] = 1;
  }
  return tf.tensor(values, [...shape]).cast(dtype);
}

function madeUpWeight({ shape, size }: tf.Tensor, position: number, scale: number): tf.Tensor {
  const reach = scale * Math.min(1, Math.sqrt((3 * (shape.at(-1) ?? 1)) / size) * 4);
  return tf.tensor(
    uniforms(size, 2 * position + 1).map((u) => reach * (2 * u - 1)),
    shape,
  );
}

/** The largest entry of the gradients, for the rows from `first` on. */
type Slope = (first: number, scale: number) => number;

/** The gradients are by `trained`, or by the argument numbered `varied`. */
function slopeOf(
  traced: Trace,
  grads: readonly Node[],
  trained: readonly tf.Tensor[],
  varied?: number,
): Slope {
  const { arguments: args, captured, draws } = traced;
  const evaluate = interpreter([...args, ...captured.keys(), ...draws.keys()], grads, 'nan');
  return (first, scale) =>
    tf.tidy(() => {
      const results = evaluate([
        ...args.map((spec, i) => madeUpRows(spec, i, first, i === varied ? scale : undefined)),
        ...[...captured.values()].map((tensor) =>
          trained.includes(tensor) ? madeUpWeight(tensor, trained.indexOf(tensor), scale) : tensor,
        ),
        // Dropout keeps every unit.
        ...[...draws.keys()].map(({ shape }) => tf.fill([...shape], 1 - 2 ** -12)),
      ]);
      let most = 0;
      for (const result of results)
        for (const value of result.dataSync()) most = Math.max(most, Math.abs(value));
      return most;
    });
}

function isSmall({ outputs }: Trace): boolean {
  const nodes = inOrder(outputs);
  return (
    nodes.length <= MAX_NODES &&
    nodes.reduce((total, { shape }) => total + sizeOf(shape), 0) <= MAX_VALUES
  );
}

/** A gradient that is NaN is left out, and so teaches as little as zero does. */
function needsBatch(alone: Slope, together: () => Slope): boolean {
  try {
    if (alone(0, 1) > CLEARLY) return false;
    const slope = together()(0, 1);
    if (!(slope > CLEARLY && slope < Infinity)) return false;
    const isFlat = (row: number, scale: number): boolean => {
      const own = alone(row, scale);
      return !Number.isFinite(own) || own <= ROUNDING * Math.min(slope, 1);
    };
    return SCALES.every((scale) =>
      Array.from({ length: 2 * ROWS }).every((_, row) => isFlat(row, scale)),
    );
  } catch {
    // A loss need not take a batch, nor made-up rows.
    return false;
  }
}

const asBatch = (row: readonly Spec[]): Spec[] =>
  row.map(({ shape, dtype }) => ({ shape: shape.with(0, ROWS), dtype }));

function refuseBatchLoss(): never {
  throw new UnsupportedModelError(
    `The loss has a gradient for a batch but none for one example, so the run would spend its budget on noise. ${ADVICE}`,
  );
}

/** `traces` are those of `loss` for one row, at each shape that is known. One that can learn is enough. */
export function checkLearns(
  loss: Loss,
  variables: readonly tf.Variable[],
  traces: readonly Trace[],
): void {
  if (traces.every((traced) => isProvenFlat(traced, variables.length))) {
    throw new UnsupportedModelError(
      "Every example's gradient is zero, whatever the data and the weights, so the run would spend " +
        `its budget on noise. ${ADVICE} No gradient passes through argMax, round or a comparison either.`,
    );
  }
  const sizeOfRow = (traced: Trace): number =>
    traced.arguments.reduce((all, { shape }) => all + sizeOf(shape), 0);
  const traced = traces.reduce((a, b) => (sizeOfRow(b) > sizeOfRow(a) ? b : a));
  if (!isSmall(traced)) return;
  const together = (): Slope => {
    const whole = trace(
      (rows) => {
        const { grads } = gradients(() => {
          const result = loss(...rows);
          return tf.sum(result instanceof tf.Tensor ? result : result.loss);
        }, variables);
        return grads.filter((grad) => grad !== undefined && grad !== null);
      },
      asBatch(traced.arguments),
      variables,
    );
    return slopeOf(whole, whole.outputs, variables);
  };
  const alone = slopeOf(traced, traced.outputs.slice(1, 1 + variables.length), variables);
  if (needsBatch(alone, together)) refuseBatchLoss();
}

/** The same for one term of a loss, by the argument numbered `output`. A term may be flat on purpose. */
export function checkOutputLearns(
  loss: (args: tf.Tensor[]) => tf.Tensor,
  row: readonly Spec[],
  output: number,
): void {
  const traceAt = (specs: readonly Spec[]): Trace =>
    trace((args) => [tf.grad((own) => tf.sum(loss(args.with(output, own))))(args[output])], specs);
  const slopeAt = (traced: Trace): Slope => slopeOf(traced, traced.outputs, [], output);
  let traced: Trace;
  try {
    traced = traceAt(row);
  } catch {
    // It does not depend on that argument.
    return;
  }
  if (isSmall(traced) && needsBatch(slopeAt(traced), () => slopeAt(traceAt(asBatch(row)))))
    refuseBatchLoss();
}
