import { setImmediate } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkInteger } from '../base/errors';
import { IndexOutOfRange } from '../tfjs/mapped';
import { type DataSource, type Dataset, checkDataKind, consecutive } from './data/dataset';
import type { Table } from './data/table';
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
  /** The mean over the rows. */
  readonly loss: number;
  /** Present with the named cross-entropy losses. */
  readonly accuracy?: number;
}

const ROWS_PER_BATCH = 256;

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
    if ([validation.x].flat().every((column, index) => column === inputs[index])) {
      throw new ConfigurationError(
        'validation.x is the private training data, so it cannot be public. Use other data.',
      );
    }
  }
}

/** `nameOf` says which row an entry of the batch is. The data is public, so an error may tell. */
function scoresOf(
  objective: Objective,
  dataset: Dataset,
  columns: tf.Tensor[],
  nameOf: (entry: number) => string,
): Scores {
  try {
    return objective.compiledScores(dataset, columns);
  } catch (error) {
    if (!(error instanceof IndexOutOfRange)) throw error;
    throw new ConfigurationError(
      `${nameOf(error.entry)} makes the model look up an index out of range. Check that every ` +
        "token is at least 0 and below the size of its embedding's table.",
    );
  }
}

/** Fails on a row of zeros wherever scoring the real rows would, before any budget is spent. */
export function rehearseValidation(objective: Objective, dataset: Dataset): void {
  tf.tidy(() => {
    const row = dataset.specs.map(({ shape, dtype }) => tf.zeros([1, ...shape], dtype));
    scoresOf(objective, dataset, row, () => 'A validation row of zeros');
  });
}

/** `withWeights` puts the weights to be scored in the model for the length of a call. */
export async function validate(
  objective: Objective,
  dataset: Dataset,
  step: number,
  withWeights: (use: () => void) => void,
): Promise<ValidationResult> {
  let loss = 0;
  let accuracy: number | undefined;
  for (let start = 0; start < dataset.rows; start += ROWS_PER_BATCH) {
    const end = Math.min(dataset.rows, start + ROWS_PER_BATCH);
    const columns = await dataset.read(consecutive(start, end));
    try {
      withWeights(() =>
        tf.tidy(() => {
          const nameOf = (entry: number): string => `Row ${start + entry} of validation`;
          const scores = scoresOf(objective, dataset, columns, nameOf);
          loss += scores.loss.sum().dataSync()[0];
          if (scores.accuracy) accuracy = (accuracy ?? 0) + scores.accuracy.sum().dataSync()[0];
        }),
      );
    } finally {
      tf.dispose(columns);
    }
    await setImmediate();
  }
  const mean = { step, loss: loss / dataset.rows };
  return accuracy === undefined ? mean : { ...mean, accuracy: accuracy / dataset.rows };
}
