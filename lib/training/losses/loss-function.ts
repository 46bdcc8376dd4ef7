// A loss function of the user's. What it does with its arguments is read off a trace, with no data.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { jointShape, unbroadcast } from '../../compiler/graph/layout';
import { type Node, type Shape, type Spec, sameShape, sizeOf } from '../../compiler/graph/node';
import { inOrder } from '../../compiler/graph/traversal';
import { checkOutputLearns } from '../../mechanisms/clipping/learning';
import { type Trace, trace } from '../../tfjs/tracing/trace';
import { type Criterion, type Link, type LossFunction, type Operands, spell } from './criterion';
import { sameButForOnes } from './labels';
import { covers, meanPerExample, padWith, widened } from './positions';
import { Unpadding } from './unpadding';

/** Their third argument is not a mask: it lines up with the last axes, or is an axis itself. */
const STOCK_LOSSES = new Set<unknown>(Object.values(tf.losses));

/** These take logits, as the named cross-entropies do. */
const STOCK_LINKS = new Map<unknown, Link>([
  [tf.losses.softmaxCrossEntropy, 'softmax'],
  [tf.losses.sigmoidCrossEntropy, 'sigmoid'],
]);

/** The nodes of a trace that follow from `source`. */
function following(nodes: readonly Node[], source: Node): Set<Node> {
  const found = new Set([source]);
  for (const node of nodes) if (node.inputs.some((input) => found.has(input))) found.add(node);
  return found;
}

const wouldCross = (a: Shape, b: Shape): boolean =>
  sizeOf(jointShape([a, b])) > Math.max(sizeOf(a), sizeOf(b));

/** Whether an argument meets the output with both in their own shapes, so that both are repeated. */
function crossesOutput({ arguments: args, outputs }: Trace, argument: number): boolean {
  const [own, output] = [args[argument], args[1]];
  if (!wouldCross(own.shape, output.shape)) return false;
  const joint = jointShape([own.shape, output.shape]);
  const nodes = inOrder(outputs);
  const isRepeated = (source: Node): ((node: Node) => boolean) => {
    const aligned: Shape = joint.map(
      (_, axis) => source.shape[axis - joint.length + source.shape.length] ?? 1,
    );
    const derived = following(nodes, source);
    return (node) => derived.has(node) && sameShape(unbroadcast(node).shape, aligned);
  };
  const sides = [own, output].map(isRepeated);
  return nodes.some(({ op, inputs }) => op === 'map' && sides.every((is) => inputs.some(is)));
}

function checkBroadcasts(traced: Trace, { yTrue, yPred, mask }: Operands): void {
  const refuse = (subject: string, remedy: string): never => {
    throw new ConfigurationError(
      `${subject}, but the model's output has shape ${spell(yPred)}. The loss function broadcasts ` +
        `one against the other, and so pairs each position with all the others. ${remedy}`,
    );
  };
  if (yTrue.size === yPred.size && crossesOutput(traced, 0))
    refuse(`The targets have shape ${spell(yTrue)}`, "Give the targets the output's shape.");
  if (mask && crossesOutput(traced, 2))
    refuse(`The mask has shape ${spell(mask)}`, 'Use mask.expandDims(-1) in the function.');
}

/** A shape with a leading axis of 1 and then the positions of `mask`, if `shape` is that but for ones. */
function byPosition(shape: Shape, mask: tf.Tensor): number[] | undefined {
  const long = (sizes: Shape): number[] => sizes.filter((size) => size !== 1);
  const starts = long(mask.shape).every((size, axis) => size === long(shape)[axis]);
  return starts ? [...mask.shape, sizeOf(shape) / mask.size] : undefined;
}

/** Padded targets may be NaN, whose gradient no weight of 0 would clear. Others stay as they are. */
function finiteWherePadded(yTrue: tf.Tensor, mask: tf.Tensor): tf.Tensor {
  if (yTrue.dtype !== 'float32') return yTrue;
  const own = sameButForOnes(mask.shape, yTrue.shape) ? mask.reshape(yTrue.shape) : mask;
  if (!covers(own, yTrue)) return yTrue;
  return tf.where(widened(own, yTrue.rank).greater(0).logicalOr(yTrue.isFinite()), yTrue, 0);
}

function specsOf({ yTrue, yPred, mask }: Operands): Spec[] {
  return [yTrue, yPred, ...(mask ? [mask] : [])].map(({ shape, dtype }) => ({
    shape: shape.with(0, 1),
    dtype,
  }));
}

/** The functions that are criteria in their own right. */
const builtIn = new WeakMap<LossFunction, Criterion>();

export function standFor(loss: LossFunction, criterion: Criterion): void {
  builtIn.set(loss, criterion);
}

export function fromFunction(loss: LossFunction): Criterion {
  const known = builtIn.get(loss);
  if (known) return known;

  const call: LossFunction = (yTrue, yPred, mask) => {
    const values: unknown = loss(yTrue, yPred, STOCK_LOSSES.has(loss) ? undefined : mask);
    if (values instanceof tf.Tensor) return values;
    throw new ConfigurationError(`A loss function must return a tensor, got ${typeof values}.`);
  };
  const mean: LossFunction = (...args) =>
    call(...args)
      .mean()
      .reshape([1]);
  const unpadding = new Unpadding(mean);

  /** How to take the loss of examples that are shaped as this one. */
  function methodFor(example: Operands): LossFunction {
    const { yTrue, yPred, mask } = example;
    if (!mask && !(yTrue.size === yPred.size && wouldCross(yTrue.shape, yPred.shape))) return mean;
    const traced = trace(([y, output, own]) => [call(y, output, own)], specsOf(example));
    checkBroadcasts(traced, example);
    if (!mask) return mean;
    if (mask.size === 1)
      return (y, output, own) => padWith(mean(y, output, own), own!.reshape([1]), 0);
    const shape = byPosition(traced.outputs[0].shape, mask);
    // The weights are applied here, and would count twice if the function were given them too.
    if (shape)
      return (y, output, own) =>
        meanPerExample(call(y, output, own!.greater(0).toFloat()).reshape(shape), own);
    if (inOrder(traced.outputs).includes(traced.arguments[2]))
      return (y, output, own) => padWith(mean(y, output, own), own!.max().reshape([1]), 0);
    const trains = [...traced.captured.values()].some(
      (each) => each instanceof tf.Variable && each.trainable,
    );
    return unpadding.methodFor(example, trains);
  }

  let largest: Spec[] | undefined;
  return {
    link: STOCK_LINKS.get(loss),
    checkLearns: () =>
      largest && checkOutputLearns(([y, output, mask]) => mean(y, output, mask), largest, 1),
    loss(operands) {
      const { yPred, mask } = operands;
      if (!largest || yPred.size > sizeOf(largest[1].shape)) largest = specsOf(operands);
      const yTrue = mask ? finiteWherePadded(operands.yTrue, mask) : operands.yTrue;
      if (yPred.shape[0] === 1) return methodFor(operands)(yTrue, yPred, mask);
      const rowAt = (row: number): Parameters<LossFunction> => [
        yTrue.slice(row, 1),
        yPred.slice(row, 1),
        mask?.slice(row, 1),
      ];
      const first = rowAt(0);
      const method = methodFor({ ...operands, yTrue: first[0], yPred: first[1], mask: first[2] });
      return tf.concat(
        Array.from({ length: yPred.shape[0] }, (_, row) => tf.tidy(() => method(...rowAt(row)))),
      );
    },
  };
}
