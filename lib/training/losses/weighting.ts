// Clipping would undo a weight inside the loss. So a row's weight goes to the clipper beside its loss,
// as a share of the largest weight that the options allow. No bound is read from the data.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkNumber, describe } from '../../base/errors';
import type { Loss, WeightedLoss } from '../../mechanisms/clipping';
import type { AnyDataset } from '../data/dataset';
import type { Layout } from '../data/table';
import type { Objective, OutputLoss } from './objective';

/** The weight of each class, by its number. A class that is left out has the weight 1. */
export type ClassWeight = Readonly<Record<number, number>>;

/** The options that weigh rows. */
export interface WeightOptions {
  /**
   * Public weights for the classes, such as `{ 0: 1, 1: 30 }`, or a list with those of each output or
   * `null`. Only their ratios matter. They are applied after clipping, and do not change ε.
   */
  classWeight?: ClassWeight | readonly (ClassWeight | null)[];
  /** The public bound on `data.sampleWeight`, by default 1. A larger weight counts as this. */
  maxSampleWeight?: number;
}

const WEIGHT_RANGE = { min: 0, max: 1e30 };

function checkClasses(name: string, given: unknown): ClassWeight {
  const entries =
    Object.prototype.toString.call(given) === '[object Object]' && Object.entries(given!);
  if (!entries || entries.length === 0) {
    throw new ConfigurationError(
      `${name} must be an object from class numbers to weights, such as { 0: 1, 1: 30 }, got ${describe(given)}.`,
    );
  }
  for (const [label, weight] of entries) {
    if (!/^(0|[1-9]\d*)$/.test(label)) {
      throw new ConfigurationError(
        `${name} has the key ${describe(label)}. Classes are numbered from 0, as in the labels.`,
      );
    }
    checkNumber(`${name}[${label}]`, weight, WEIGHT_RANGE);
  }
  return Object.fromEntries(entries);
}

/** A copy, which later changes to the options do not reach. */
export function checkWeights({ classWeight, maxSampleWeight }: WeightOptions): WeightOptions {
  if (maxSampleWeight !== undefined)
    checkNumber('maxSampleWeight', maxSampleWeight, { ...WEIGHT_RANGE, min: 1e-30 });
  if (classWeight === undefined) return { maxSampleWeight };
  if (!Array.isArray(classWeight) || typeof classWeight[0] === 'number')
    return { maxSampleWeight, classWeight: checkClasses('classWeight', classWeight) };
  const lists = Array.from(classWeight, (each, output) =>
    each === null ? null : checkClasses(`classWeight[${output}]`, each),
  );
  return { maxSampleWeight, classWeight: lists };
}

/** Says, of the options and the columns alone, where they do not go together. */
export function checkWeightColumn({ maxSampleWeight }: WeightOptions, { weight }: Layout): void {
  if (weight === undefined && maxSampleWeight !== undefined) {
    throw new ConfigurationError(
      'maxSampleWeight is for data.sampleWeight, and the data has none. Leave it out.',
    );
  }
  if (weight !== undefined && maxSampleWeight === undefined) {
    process.emitWarning(
      'A sampleWeight above 1 counts as 1. Set maxSampleWeight to the largest weight that a row may have.',
      { type: 'HushgradWarning', code: 'HUSHGRAD_WEIGHT_BOUND' },
    );
  }
}

/** The weight of each of an output's classes. */
function tableOf(weights: ClassWeight, { output, link, yTrue, yPred }: OutputLoss): number[] {
  const width = yPred.shape[yPred.rank - 1];
  const refuse = (cause: string, remedy: string): never => {
    throw new ConfigurationError(
      `classWeight needs one class for each row, but ${cause}. ${remedy}`,
    );
  };
  const instead = 'Weigh rows with data.sampleWeight, or positions with data.mask.';
  if (yPred.size !== width || (yTrue.size !== 1 && yTrue.size !== width))
    refuse(`output ${output} has targets of shape [${yTrue.shape.slice(1)}] for each`, instead);
  if (link === 'sigmoid' && width > 1)
    refuse(`output ${output} has ${width} labels for each`, instead);
  const classes = Math.max(width, 2);
  const stray = Object.keys(weights).find((label) => Number(label) >= classes);
  if (stray !== undefined) {
    throw new ConfigurationError(
      `classWeight has the class ${stray}, but those of output ${output} are 0 to ${classes - 1}.`,
    );
  }
  return Array.from({ length: classes }, (_, label) => weights[label] ?? 1);
}

/** The weight of a row's class, or the mean weight under a soft label. It is 0 where there is no class. */
function weightOf({ yTrue, yPred }: OutputLoss, table: readonly number[]): tf.Tensor {
  const label = yTrue.toFloat().reshape([-1]);
  let shares = label;
  if (yPred.size === 1) shares = tf.concat([tf.sub(1, label), label]);
  else if (label.size === 1) shares = label.equal(tf.range(0, table.length)).toFloat();
  const mean = shares
    .mul(tf.tensor1d([...table]))
    .sum()
    .div(shares.sum());
  return tf.where(shares.greaterEqual(0).all().logicalAnd(mean.greater(0)), mean, 0);
}

/** One set of weights serves every output that has a cross-entropy, or the only output. */
function byOutput(
  classWeight: NonNullable<WeightOptions['classWeight']>,
  terms: readonly OutputLoss[],
  outputs: number,
): (ClassWeight | null)[] {
  const chosen = terms.map(({ output, link }) => {
    if (Array.isArray(classWeight)) return classWeight[output] as ClassWeight | null;
    return link || outputs === 1 ? (classWeight as ClassWeight) : null;
  });
  if ((Array.isArray(classWeight) && classWeight.length !== outputs) || !chosen.some(Boolean)) {
    throw new ConfigurationError(
      `classWeight does not say which of the model's ${outputs} output(s) it weighs. Give a list ` +
        'with the weights of each, and null for one that has no classes.',
    );
  }
  return chosen;
}

/** Outputs may differ in weight. The largest is applied after clipping, and the rest relative to it. */
function byClass(
  classWeight: NonNullable<WeightOptions['classWeight']>,
  terms: readonly OutputLoss[],
  outputs: number,
): WeightedLoss {
  const tables = byOutput(classWeight, terms, outputs).map(
    (weights, i) => weights && tableOf(weights, terms[i]),
  );
  const most = tables.flatMap((table) => table ?? 1).reduce((a, b) => Math.max(a, b));
  if (most === 0) {
    throw new ConfigurationError(
      'classWeight is 0 for every class, so the run would learn nothing. Give a class a weight above 0.',
    );
  }
  const weights = tables.map((table, i) => {
    const shares = table?.map((weight) => weight / most);
    return shares ? weightOf(terms[i], shares) : tf.scalar(1 / most);
  });
  if (terms.length === 1) return { loss: terms[0].loss, weight: weights[0] };
  const weight = weights.reduce((a, b) => a.maximum(b));
  const losses = terms.map(({ loss }, i) =>
    loss.mul(tf.where(weight.greater(0), weights[i].div(weight), 1)),
  );
  return { loss: tf.addN(losses), weight };
}

/** One example's training loss, with its weight if rows have any. */
export function weightedLoss(
  objective: Objective,
  { classWeight, maxSampleWeight = 1 }: WeightOptions,
  layout: Layout,
  columns: tf.Tensor[],
): { loss: tf.Tensor; weight?: tf.Tensor } {
  const { loss, weight } = classWeight
    ? byClass(classWeight, objective.exampleTerms(layout, columns), layout.targets)
    : { loss: objective.exampleLoss(layout, columns), weight: undefined };
  if (layout.weight === undefined) return { loss, weight };
  const given = columns[layout.weight].toFloat().reshape([]);
  // Not clipByValue, which may turn NaN into either bound.
  const own = tf.where(given.greater(0), given.minimum(maxSampleWeight).div(maxSampleWeight), 0);
  return { loss, weight: weight?.mul(own) ?? own };
}

/** The loss that a clipper gets. The views of a ragged row reach it as rows, so their mean is taken here. */
export function clippedLoss(
  objective: Objective,
  options: WeightOptions,
  dataset: AnyDataset,
): Loss {
  return (...example) => {
    const { loss, weight } = weightedLoss(objective, options, dataset, example);
    const shared = dataset.ragged && dataset.views > 1 ? tf.div(loss, dataset.views) : loss;
    return weight ? { loss: shared, weight } : shared;
  };
}
