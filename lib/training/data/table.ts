import { types } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { type Column, type ColumnReader, type ShapeGuess, readColumn } from './columns';
import { type ListReader, type PositionGuess, isLists, readLists } from './lists';

/** Rows of data. A model with several inputs or outputs takes a list, in the model's order. */
export interface Table {
  /** The model's inputs, with one entry a row along the first axis. */
  x: Column | readonly Column[];
  /** The targets, in the same order. */
  y: Column | readonly Column[];
  /** Zero at the padded positions of a sequence, which then do not count towards the loss. */
  mask?: Column;
}

/** Rows to train on. */
export interface WeightedTable extends Table {
  /**
   * A weight for each row, from 0 to the option `maxSampleWeight`. It is applied after clipping, and
   * must not depend on the other rows.
   */
  sampleWeight?: Column;
}

/** What a model says about one example, where it says anything. `null` is a free size. */
export interface Signature {
  readonly inputs?: readonly tf.Shape[];
  readonly outputs?: readonly tf.Shape[];
  /** How many views of an example each row of `x` holds, on an axis of their own. */
  readonly views?: number;
  /** The most positions in a ragged row, where the caller has said. */
  readonly maxLength?: number;
  /** Whether rows may have weights. */
  readonly weighted?: boolean;
}

/** How many of a table's columns are inputs and how many are targets. A mask comes after them. */
export interface Layout {
  readonly inputs: number;
  readonly targets: number;
  /** For each ragged target, the column that is 1 at its real positions. Only padded rows have it. */
  readonly marks?: readonly (number | undefined)[];
  /** The column of sample weights, if there is one. It comes after the mask. */
  readonly weight?: number;
}

/** Whichever of `columns` stands for the mask, if there is one. */
export function maskOf<T>(layout: Layout, columns: readonly T[]): T | undefined {
  const column = layout.inputs + layout.targets;
  return layout.marks?.includes(column) || layout.weight === column
    ? undefined
    : columns.at(column);
}

type Reader = ColumnReader | ListReader;

export interface TableReader extends Layout {
  readonly rows: number;
  readonly columns: readonly Reader[];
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

function fits(shape: readonly number[], expected: tf.Shape): boolean {
  return (
    expected.length === shape.length &&
    expected.every((size, axis) => size === null || size === shape[axis])
  );
}

/** With views, each view of a row is a list of its own. */
function checkListsInput(reader: ListReader, shape?: tf.Shape, views = 1): ListReader {
  const { name, rows } = reader;
  if (shape && !(shape.length > 0 && fits(reader.shape, shape.slice(1)))) {
    throw new ConfigurationError(
      `${name} has shape ${spell([null, ...reader.shape])}, but the model takes ${spell(shape)}.`,
    );
  }
  if (rows % views !== 0) {
    throw new ConfigurationError(
      `With views: ${views}, ${name} must have ${views} lists for each row, one after another.`,
    );
  }
  return { ...reader, rows: rows / views };
}

function readInput(name: string, column: unknown, shape?: tf.Shape, views?: number): Reader {
  if (isLists(column)) {
    const reader = readLists(name, column, () => {
      const position = shape?.slice(1) ?? [];
      if (isKnown(position)) return position;
      throw new ConfigurationError(
        `The model does not fix the shape of a position of ${name}. Give its values as a tensor ` +
          'or as { values, shape }.',
      );
    });
    return checkListsInput(reader, shape, views);
  }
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
  if (expected && !fits(reader.shape, expected)) {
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

/**
 * A position of bare ragged targets holds one integer, or as many floats as one of the output. Were
 * it told from the number of values, one row could decide how all are read.
 */
function positionAlong(output?: tf.Shape): PositionGuess {
  const whole = output?.slice(1);
  return (values) =>
    isKnown(whole) && (types.isFloat32Array(values) || types.isFloat64Array(values)) ? whole : [];
}

function readWeights(name: string, column: unknown): ColumnReader {
  const reader = isLists(column) ? undefined : readColumn(name, column, () => []);
  if (reader && tf.util.sizeFromShape(reader.shape) === 1) return reader;
  throw new ConfigurationError(
    `${name} must have one number for each row, got ${spell(reader?.shape ?? [null])}. To weigh ` +
      'the positions of a sequence, use mask.',
  );
}

/** Checks that the columns fit one another and the model, without reading their values. */
export function readTable(owner: string, table: WeightedTable, signature: Signature): TableReader {
  const { outputs, views } = signature;
  const inputs = named(`${owner}.x`, table.x, signature.inputs).map(([name, column], index) =>
    readInput(name, column, signature.inputs?.[index], views),
  );
  const { rows } = inputs[0];
  const targets = named(`${owner}.y`, table.y, outputs).map(([name, column], index) => {
    if (!isLists(column))
      return readColumn(name, column, shapeAlong(rows, outputs?.slice(index, index + 1)));
    return readLists(name, column, positionAlong(outputs?.[index]));
  });
  const columns = [...inputs, ...targets];
  const { mask } = table;
  if (isLists(mask)) columns.push(readLists(`${owner}.mask`, mask, () => []));
  else if (mask !== undefined)
    columns.push(readColumn(`${owner}.mask`, mask, shapeAlong(rows, outputs)));
  const weight = table.sampleWeight === undefined ? undefined : columns.length;
  if (weight) columns.push(readWeights(`${owner}.sampleWeight`, table.sampleWeight));
  const uneven = columns.find((column) => column.rows !== rows);
  if (uneven) {
    throw new ConfigurationError(
      `${uneven.name} has ${uneven.rows} rows, but ${inputs[0].name} has ${rows}.`,
    );
  }
  return { rows, columns, inputs: inputs.length, targets: targets.length, weight };
}
