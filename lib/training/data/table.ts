import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { type Column, type ColumnReader, type ShapeGuess, readColumn } from './columns';

/** Rows of data. A model with several inputs or outputs takes a list, in the model's order. */
export interface Table {
  /** The model's inputs, with one entry a row along the first axis. */
  x: Column | readonly Column[];
  /** The targets, in the same order. */
  y: Column | readonly Column[];
  /** Zero at the padded positions of a sequence, which then do not count towards the loss. */
  mask?: Column;
}

/** What a model says about one example, where it says anything. `null` is a free size. */
export interface Signature {
  readonly inputs?: readonly tf.Shape[];
  readonly outputs?: readonly tf.Shape[];
  /** How many views of an example each row of `x` holds, on an axis of their own. */
  readonly views?: number;
}

/** How many of a table's columns are inputs and how many are targets. A mask comes after them. */
export interface Layout {
  readonly inputs: number;
  readonly targets: number;
}

export interface TableReader extends Layout {
  readonly rows: number;
  readonly columns: readonly ColumnReader[];
}

function isKnown(shape: tf.Shape | undefined): shape is number[] {
  return shape !== undefined && shape.every((size) => size !== null);
}

function spell(shape: tf.Shape): string {
  return `[${['rows', ...shape.map((size) => size ?? 'any')].join(', ')}]`;
}

function named(name: string, given: unknown, expected?: readonly tf.Shape[]): [string, unknown][] {
  // A list of numbers or of lists is one column in the wrong form, and is refused as that.
  const several = Array.isArray(given) && typeof given[0] === 'object' && !Array.isArray(given[0]);
  const columns: [string, unknown][] = several
    ? given.map((column, index) => [`${name}[${index}]`, column])
    : [[name, given]];
  if (expected && columns.length !== expected.length) {
    throw new ConfigurationError(
      `${name} has ${columns.length} column(s), but the model needs ${expected.length}. ` +
        "Give a list with one column for each, in the model's order.",
    );
  }
  return columns;
}

function readInput(name: string, column: unknown, shape?: tf.Shape, views?: number): ColumnReader {
  const expected = shape && (views ? [views, ...shape] : shape);
  const reader = readColumn(name, column, () => {
    if (isKnown(expected)) return expected;
    throw new ConfigurationError(
      `The model does not fix the shape of ${name}. Give it as a tensor or as { values, shape }.`,
    );
  });
  if (views && reader.shape[0] !== views) {
    throw new ConfigurationError(
      `With views: ${views}, ${name} must have shape [rows, ${views}, ...], ` +
        `got ${spell(reader.shape)}.`,
    );
  }
  if (
    expected &&
    (expected.length !== reader.shape.length ||
      expected.some((size, axis) => size !== null && size !== reader.shape[axis]))
  ) {
    throw new ConfigurationError(
      `${name} has shape ${spell(reader.shape)}, but the model takes ${spell(expected)}.`,
    );
  }
  return reader;
}

/** A bare array of targets or mask values has the shape of the output, or of its leading axes. */
function shapeAlong(rows: number, outputs: readonly tf.Shape[] = []): ShapeGuess {
  return (length) => {
    const width = Math.max(1, Math.round(length / Math.max(rows, 1)));
    const candidates = outputs.flatMap((output) => [output, output.slice(0, -1)]).filter(isKnown);
    const fitting = candidates.find((shape) => tf.util.sizeFromShape(shape) === width);
    return fitting ?? (width === 1 ? [] : [width]);
  };
}

/** Checks that the columns fit one another and the model, without reading their values. */
export function readTable(owner: string, table: Table, signature: Signature): TableReader {
  const inputs = named(`${owner}.x`, table.x, signature.inputs).map(([name, column], index) =>
    readInput(name, column, signature.inputs?.[index], signature.views),
  );
  const { rows } = inputs[0];
  const targets = named(`${owner}.y`, table.y, signature.outputs).map(([name, column], index) =>
    readColumn(name, column, shapeAlong(rows, signature.outputs?.slice(index, index + 1))),
  );
  const columns = [...inputs, ...targets];
  if (table.mask !== undefined) {
    columns.push(readColumn(`${owner}.mask`, table.mask, shapeAlong(rows, signature.outputs)));
  }
  const uneven = columns.find((column) => column.rows !== rows);
  if (uneven) {
    throw new ConfigurationError(
      `${uneven.name} has ${uneven.rows} rows, but ${inputs[0].name} has ${rows}.`,
    );
  }
  return { rows, columns, inputs: inputs.length, targets: targets.length };
}
