/** Asks the traced model what it makes of each row: of its labels, its ids and its weight. */
import * as tf from '@tensorflow/tfjs';
import { LRUCache } from 'lru-cache';
import { cast } from '../../compiler/graph/arithmetic';
import { indicesInRange } from '../../compiler/graph/indexing';
import type { Spec } from '../../compiler/graph/node';
import { inOrder } from '../../compiler/graph/traversal';
import { batch } from '../../compiler/passes/batch';
import { keyOrSecret } from '../../base/random';
import { ChunkedFunction } from '../../tfjs/interpreter/chunked-function';
import { drawFor } from '../../tfjs/tracing/draws';
import { trace } from '../../tfjs/tracing/trace';
import type { Criterion, Operands } from '../losses/criterion';
import type { Objective } from '../losses/objective';
import { jointMask } from '../losses/positions';
import type { WeightOptions } from '../losses/weighting';
import { weightedLoss } from '../losses/weighting';
import type { Layout } from '../data/table';

/** One entry for each example. Each is 0 or 1, but for the weights. */
export interface Probed {
  readonly badLabel: ArrayLike<number>;
  readonly weight: ArrayLike<number>;
  /** Absent if the model looks nothing up. */
  readonly inRange?: ArrayLike<number>;
}

/**
 * Whether one example has a label that is not valid, outside its padding. Beside valid labels, one
 * that is negative or all zeros is the usual way to write padding.
 */
function hasBadLabel({ labels }: Criterion, operands: Operands): tf.Tensor {
  if (!labels) return tf.scalar(false);
  const valid = labels.valid(operands);
  const targets = operands.yTrue.toFloat().reshape([...valid.shape, -1]);
  const usual = targets.lessEqual(0).logicalAnd(targets.greater(-Infinity)).all(-1);
  const any = (where: tf.Tensor): tf.Tensor =>
    jointMask(operands.mask, where.toFloat())!.greater(0).any();
  const invalid = valid.equal(0);
  const unlabelled = any(invalid).logicalAnd(any(valid).logicalNot());
  return unlabelled.logicalOr(any(invalid.logicalAnd(usual.logicalNot())));
}

type Run = (columns: tf.Tensor[]) => Probed;

export class Probe {
  /** Room for every bucket of lengths. */
  private readonly runs = new LRUCache<string, Run>({ max: 256 });

  constructor(
    private readonly objective: Objective,
    private readonly weights: WeightOptions,
    private readonly layout: Layout,
  ) {}

  /** `columns` have one example an entry, and no axis of views. */
  run(columns: tf.Tensor[]): Probed {
    const specs = columns.map(({ shape, dtype }) => ({ shape: shape.with(0, 1), dtype }));
    const name = JSON.stringify(specs);
    if (!this.runs.has(name)) this.runs.set(name, this.prepare(specs));
    return this.runs.get(name)!(columns);
  }

  private outputsOf(example: tf.Tensor[]): tf.Tensor[] {
    const { objective, weights, layout } = this;
    const { loss, weight = tf.scalar(1) } = weightedLoss(objective, weights, layout, example);
    const bad = objective
      .terms(layout, example, true)
      .filter((_, output) => objective.lossWeights?.[output] !== 0)
      .map(({ criterion, operands }) => hasBadLabel(criterion, operands))
      .reduce((a, b) => a.logicalOr(b));
    return [loss, bad.toFloat(), weight];
  }

  /** The loss is traced for its look-ups, and is not computed. */
  private prepare(specs: readonly Spec[]): Run {
    const traced = trace((example) => this.outputsOf(example), specs);
    const [loss, ...wanted] = traced.outputs;
    const inRange = indicesInRange(inOrder([loss]));
    if (inRange) wanted.push(cast(inRange, 'float32'));
    const shared = [...traced.captured.keys()];
    const mapped = new ChunkedFunction((size) => {
      const { inputs, outputs } = batch(
        wanted,
        [...traced.arguments, ...traced.draws.keys()],
        size,
      );
      return { shared, sliced: inputs, stacked: outputs, summed: [] };
    }, 'nan');
    return (columns) => {
      const [count] = columns[0].shape;
      const [badLabel, weight, found] = tf.tidy(() => {
        const drawn = drawFor(traced, count, keyOrSecret(undefined));
        return mapped
          .run([...traced.captured.values()], [...columns, ...drawn], count)
          .map((result) => result.dataSync().slice());
      });
      return { badLabel, weight, inRange: found };
    };
  }
}
