import * as tf from '@tensorflow/tfjs';
import { turn } from '../base/turns';
import { ConfigurationError, checkInteger } from '../base/errors';
import { IndexOutOfRange } from '../tfjs/mapped';
import { type Trace, trace } from '../tfjs/tracing/trace';
import { Buckets } from './data/buckets';
import {
  type AnyDataset,
  type DataSource,
  type Dataset,
  type RaggedDataset,
  checkDataKind,
  consecutive,
} from './data/dataset';
import { type Extent, evenExtent, specsAt, stack } from './data/examples';
import type { RowSpec } from './data/columns';
import { isLists } from './data/lists';
import type { Layout, Table } from './data/table';
import { findPadding } from './models/padding';
import type { Objective, OutputScores } from './losses/objective';

/** Data to score the model on. The scores get no noise, so it must be declared public. */
export type Validation = (Table | DataSource) & {
  public: true;
  /** How often to score. The default is once an epoch; the last step is always scored. */
  everySteps?: number;
};

/** One scoring of the validation data. It has no noise. */
export interface ValidationResult {
  /** The number of steps that had been taken. */
  readonly step: number;
  /** The mean over the rows, but for those that are all padding or that the model cannot run on. */
  readonly loss: number;
  /** Present with the named cross-entropy losses and `sampledSoftmax`. */
  readonly accuracy?: number;
}

const ROWS_PER_BATCH = 256;

function isSameColumn(a: unknown, b: unknown): boolean {
  return a === b || (isLists(a) && isLists(b) && a.values === b.values && a.offsets === b.offsets);
}

export function checkValidation(validation: Validation, training: Table | DataSource): void {
  checkDataKind('validation', validation, ['public', 'everySteps']);
  if (validation.public !== true) {
    throw new ConfigurationError(
      'Scores on validation data are released without noise, and ε does not cover them. ' +
        'Declare that this data needs no protection with validation.public: true.',
    );
  }
  if (validation.everySteps !== undefined) {
    checkInteger('validation.everySteps', validation.everySteps, { min: 1 });
  }
  if ('x' in validation && 'x' in training) {
    const inputs = [training.x].flat();
    if ([validation.x].flat().every((column, index) => isSameColumn(column, inputs[index]))) {
      throw new ConfigurationError(
        'validation.x is the private training data, so it cannot be public. Use other data.',
      );
    }
  }
}

/** `nameOf` says which row an entry of the batch is. The data is public, so an error may tell. */
function scoresOf(
  objective: Objective,
  layout: Layout,
  columns: tf.Tensor[],
  nameOf: (entry: number) => string,
): OutputScores[] {
  try {
    return objective.compiledScores(layout, columns);
  } catch (error) {
    if (!(error instanceof IndexOutOfRange)) throw error;
    throw new ConfigurationError(
      `${nameOf(error.entry)} makes the model look up an index out of range. Check that every ` +
        "token is at least 0 and below the size of its embedding's table.",
    );
  }
}

/** Scores the model. `withWeights` puts the weights to be scored in it for the length of a call. */
export type Validator = (
  step: number,
  withWeights: (use: () => void) => void,
) => Promise<ValidationResult>;

/** Shows `see` all the rows that have a score, some at a time. The columns last for that call. */
type Pass = (
  see: (columns: tf.Tensor[], rowOf: (entry: number) => number) => void,
) => Promise<void>;

function rehearse(objective: Objective, layout: Layout, specs: readonly RowSpec[]): void {
  tf.tidy(() => {
    const row = specs.map(({ shape, dtype }) => tf.zeros([1, ...shape], dtype));
    scoresOf(objective, layout, row, () => 'A validation row of zeros');
  });
}

function fixedPass(objective: Objective, dataset: Dataset): Pass {
  rehearse(objective, dataset, dataset.specs);
  const stride = Math.min(ROWS_PER_BATCH, dataset.rowsPerPiece);
  return async (see) => {
    for (let start = 0; start < dataset.rows; start += stride) {
      const columns = await dataset.read(
        consecutive(start, Math.min(dataset.rows, start + stride)),
      );
      try {
        see(columns, (entry) => start + entry);
      } finally {
        tf.dispose(columns);
      }
      await turn();
    }
  };
}

async function raggedPass(
  objective: Objective,
  dataset: RaggedDataset,
  variables: readonly tf.Variable[],
  signal?: AbortSignal,
): Promise<Pass> {
  const traceAt = (extent: Extent): Trace =>
    trace(
      (row) => [objective.scores(dataset, row).loss],
      specsAt(dataset, extent).map(({ shape, dtype }) => ({ shape: [1, ...shape], dtype })),
    );
  const rehearseAt = (extent: Extent): void =>
    rehearse(objective, dataset, specsAt(dataset, extent));
  const padding = await findPadding(dataset, traceAt, variables, signal);
  rehearseAt(evenExtent(dataset, dataset.maxLength, padding !== undefined));
  const sorter = new Buckets(dataset, padding, rehearseAt);
  return async (see) => {
    for (let start = 0; start < dataset.rows; start += dataset.rowsPerPiece) {
      const indices = consecutive(start, Math.min(dataset.rows, start + dataset.rowsPerPiece));
      const { buckets } = sorter.sort(await dataset.examples(indices));
      for (const { examples, extent, places } of buckets) {
        for (let first = 0; first < examples.length; first += ROWS_PER_BATCH) {
          const some = examples.slice(first, first + ROWS_PER_BATCH);
          tf.tidy(() =>
            see(stack(dataset, some, extent), (entry) => start + places[first + entry]),
          );
          await turn();
        }
      }
    }
  };
}

/** One output's sums over the rows. */
interface Sums {
  loss: number;
  weight: number;
  accuracy?: number;
}

const sumOf = (values: tf.Tensor): number => values.sum().dataSync()[0];

/** A row that is all padding is left out. Any other must have a valid label for some output. */
function checkLabels(
  objective: Objective,
  scores: readonly OutputScores[],
  nameOf: (entry: number) => string,
): void {
  const [real, weight] = (['real', 'weight'] as const).map((name) =>
    tf.addN(scores.map((each) => each[name])).dataSync(),
  );
  const entry = real.findIndex((own: number, i: number) => own > 0 && weight[i] === 0);
  if (entry < 0) return;
  throw new ConfigurationError(
    `${nameOf(entry)} has no valid label, which is ${objective.labelRules().join('; or ')}. ` +
      'Mend the row, or leave it out.',
  );
}

function meansOf(outputs: readonly Sums[]): Omit<ValidationResult, 'step'> {
  if (outputs.length === 0 || outputs.some(({ weight }) => weight === 0)) {
    const subject = outputs.length > 1 ? 'an output of the model' : 'the model';
    throw new ConfigurationError(
      `No row of validation can score ${subject}: each is empty, all padding or without a valid ` +
        'label. Give other rows, or leave validation out.',
    );
  }
  const total = (values: number[]): number => values.reduce((sum, value) => sum + value);
  const loss = total(outputs.map((sums) => sums.loss / sums.weight));
  const hits = outputs.flatMap(({ accuracy, weight }) =>
    accuracy === undefined ? [] : accuracy / weight,
  );
  return hits.length > 0 ? { loss, accuracy: total(hits) / hits.length } : { loss };
}

/** Scores every row once, so that whatever must fail does so before any budget is spent. */
export async function prepareValidation(
  objective: Objective,
  dataset: AnyDataset,
  variables: readonly tf.Variable[],
  signal?: AbortSignal,
): Promise<Validator> {
  const pass = dataset.ragged
    ? await raggedPass(objective, dataset, variables, signal)
    : fixedPass(objective, dataset);
  const validate: Validator = async (step, withWeights) => {
    const outputs: Sums[] = [];
    await pass((columns, rowOf) =>
      withWeights(() =>
        tf.tidy(() => {
          const nameOf = (entry: number): string => `Row ${rowOf(entry)} of validation`;
          const scores = scoresOf(objective, dataset, columns, nameOf);
          checkLabels(objective, scores, nameOf);
          scores.forEach(({ loss, weight, accuracy }, output) => {
            const sums = (outputs[output] ??= { loss: 0, weight: 0 });
            sums.loss += sumOf(loss);
            sums.weight += sumOf(weight);
            if (accuracy) sums.accuracy = (sums.accuracy ?? 0) + sumOf(accuracy);
          });
        }),
      ),
    );
    return { step, ...meansOf(outputs) };
  };
  await validate(0, (use) => {
    signal?.throwIfAborted();
    use();
  });
  return validate;
}
