// A column whose rows differ in length. No message gives a length or an offset: those are private.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkOptions } from '../../base/errors';
import { type NumberArray, type RowSpec, dtypeOf, isNumberArray } from './columns';

/** `shape` is that of one position. */
export interface ListReader extends RowSpec {
  readonly ragged: true;
  readonly name: string;
  /** The number of lists. */
  readonly rows: number;
  /** How many positions the values hold, whether a list uses them or not. */
  readonly positions: number;
  /** The first `most` positions of a list, not copied. */
  list(index: number, most: number): NumberArray;
}

/** The shape of one position of a bare typed array. */
export type PositionGuess = (values: NumberArray) => readonly number[];

interface Positions extends RowSpec {
  readonly positions: number;
  read(): NumberArray;
}

export function isLists(column: unknown): column is { values: unknown; offsets: unknown } {
  return typeof column === 'object' && column !== null && 'offsets' in column;
}

function readPositions(name: string, given: unknown, guess: PositionGuess): Positions {
  const fault = (problem: string): ConfigurationError =>
    new ConfigurationError(`${name}.values ${problem}.`);
  if (given instanceof tf.Tensor) {
    const { dtype } = given;
    if (given.isDisposed) throw fault('has been disposed');
    if (given.rank === 0 || dtype === 'string' || dtype === 'complex64')
      throw fault('must be a numeric tensor whose first axis runs over the positions of all rows');
    const [positions, ...shape] = given.shape;
    let values: NumberArray | undefined;
    return { positions, shape, dtype, read: () => (values ??= given.dataSync()) };
  }
  if (isNumberArray(given)) {
    const shape = [...guess(given)];
    const positions = given.length / tf.util.sizeFromShape(shape);
    if (!Number.isInteger(positions))
      throw fault(`does not divide into positions of shape [${shape}]. Give { values, shape }`);
    return { positions, shape, dtype: dtypeOf(given), read: () => given };
  }
  const { values, shape: sizes } = Object(given) as { values?: unknown; shape?: unknown };
  if (!isNumberArray(values) || !Array.isArray(sizes))
    throw fault('must be a tensor, a typed array or { values, shape }');
  checkOptions(`${name}.values`, given, ['values', 'shape']);
  const whole = sizes.length > 0 && sizes.every((size) => Number.isInteger(size) && size >= 0);
  if (!whole || tf.util.sizeFromShape(sizes) !== values.length)
    throw fault('must have a shape [positions, ...] that its values fill');
  const [positions, ...shape] = sizes as number[];
  return { positions, shape, dtype: dtypeOf(values), read: () => values };
}

function readOffsets(name: string, given: unknown, positions: number): Float64Array {
  const isTensor = given instanceof tf.Tensor && !given.isDisposed && given.dtype === 'int32';
  const listed: unknown = isTensor ? given.dataSync() : given;
  if (!Array.isArray(listed) && !ArrayBuffer.isView(listed)) {
    throw new ConfigurationError(
      `${name}.offsets must be an array, a typed array or a live int32 tensor.`,
    );
  }
  const offsets = Float64Array.from(listed as ArrayLike<unknown>, (offset) =>
    typeof offset === 'number' || typeof offset === 'bigint' ? Number(offset) : NaN,
  );
  const inOrder = (offset: number, i: number): boolean =>
    Number.isInteger(offset) && offset >= (offsets[i - 1] ?? 0) && offset <= positions;
  if (offsets.length === 0 || !offsets.every(inOrder)) {
    throw new ConfigurationError(
      `${name}.offsets must be whole numbers that never fall, from 0 to at most the number of ` +
        'positions in values. Row i runs from offsets[i] up to offsets[i + 1], so there is one ' +
        'more offset than there are rows. They count positions, each of which may hold several values: ' +
        'to say how many, give values as { values, shape }.',
    );
  }
  return offsets;
}

export function readLists(
  name: string,
  column: { values: unknown; offsets: unknown },
  guess: PositionGuess,
): ListReader {
  checkOptions(name, column, ['values', 'offsets']);
  const { positions, shape, dtype, read } = readPositions(name, column.values, guess);
  const width = tf.util.sizeFromShape(shape);
  if (width === 0) throw new ConfigurationError(`A position of ${name} must hold a value.`);
  const offsets = readOffsets(name, column.offsets, positions);
  function list(index: number, most: number): NumberArray {
    const start = offsets[index];
    return read().subarray(start * width, Math.min(offsets[index + 1], start + most) * width);
  }
  return { ragged: true, name, rows: offsets.length - 1, positions, shape, dtype, list };
}
