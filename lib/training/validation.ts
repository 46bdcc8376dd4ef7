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
import type { Objective, Scores } from './models/objective';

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
  /** The mean over the rows, but for ragged ones that are empty or that the model cannot run on. */
  readonly loss: number;
  /** Present with the named cross-entropy losses. */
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
): Scores {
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

/** Fails on a row of zeros wherever scoring the real rows would, before any budget is spent. */
export async function prepareValidation(
  objective: Objective,
  dataset: AnyDataset,
  variables: readonly tf.Variable[],
  signal?: AbortSignal,
): Promise<Validator> {
  const pass = dataset.ragged
    ? await raggedPass(objective, dataset, variables, signal)
    : fixedPass(objective, dataset);
  return async (step, withWeights) => {
    let [rows, loss] = [0, 0];
    let accuracy: number | undefined;
    await pass((columns, rowOf) =>
      withWeights(() =>
        tf.tidy(() => {
          const nameOf = (entry: number): string => `Row ${rowOf(entry)} of validation`;
          const scores = scoresOf(objective, dataset, columns, nameOf);
          rows += columns[0].shape[0];
          loss += scores.loss.sum().dataSync()[0];
          if (scores.accuracy) accuracy = (accuracy ?? 0) + scores.accuracy.sum().dataSync()[0];
        }),
      ),
    );
    const mean = { step, loss: loss / rows };
    return accuracy === undefined ? mean : { ...mean, accuracy: accuracy / rows };
  };
}
