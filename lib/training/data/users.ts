import { createHash } from 'node:crypto';
import { types } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { isMissingId } from '../../base/csv/ids';
import { ConfigurationError } from '../../base/errors';

/** For each row, the user it belongs to. */
export type UserIds = ArrayLike<number | bigint | string> | tf.Tensor;

/** A batch of users as rows: each user's rows are consecutive, and `rowCounts` says how many. */
export interface UserBatch {
  readonly indices: Int32Array;
  readonly rowCounts: Int32Array;
}

function listIds(userIds: UserIds, rows: number): ArrayLike<unknown> {
  const isTensor = userIds instanceof tf.Tensor;
  const length = isTensor ? userIds.size : (Object(userIds) as ArrayLike<unknown>).length;
  if (typeof userIds === 'string' || length !== rows) {
    throw new ConfigurationError(`data.userIds must list one id for each of the ${rows} rows.`);
  }
  if (isTensor && (userIds.isDisposed || userIds.dtype === 'complex64')) {
    throw new ConfigurationError('data.userIds must be a live tensor of integers or strings.');
  }
  const ids = isTensor ? userIds.dataSync() : userIds;
  // 2^24 itself is what 2^24 + 1 rounds to.
  if (types.isFloat32Array(ids) && ids.some((id) => Math.abs(id) >= 2 ** 24)) {
    throw new ConfigurationError(
      'data.userIds is float32 and has ids from 2²⁴ (16,777,216) up, where rounding merges ' +
        'different users. Give the original ids as a plain array, strings, a BigInt64Array or an ' +
        'int32 tensor. Casting the rounded ones does not bring them back.',
    );
  }
  return ids;
}

/** An id as text, so that 7 and '7' are one user. No message quotes it, as it is private. */
function nameOf(id: unknown): string {
  if (typeof id === 'string' || typeof id === 'bigint' || Number.isSafeInteger(id)) {
    return String(id);
  }
  throw new ConfigurationError(
    Number.isInteger(id)
      ? 'data.userIds has numbers from 2⁵³ up, where rounding merges different users. Give the ' +
          'original ids as strings or bigints.'
      : 'Every entry of data.userIds must be a string or an integer. Give each row the id of ' +
          'its user, or leave out the rows that have none.',
  );
}

function checkPresent(name: string): string {
  if (!isMissingId(name)) return name;
  throw new ConfigurationError(
    'data.userIds has an id that is blank or stands for a missing one, such as NULL or NA, and ' +
      'would pool different people. Give each row the id of its user, or leave out the rows that have none.',
  );
}

/**
 * The rows of each user. Users are numbered in the order they first appear. Each keeps their first
 * `maxRows`, which no other user's rows can change.
 */
export class Users {
  readonly ids: readonly string[];
  private readonly rowsOf: number[][];

  constructor(userIds: UserIds, rows: number, maxRows = Infinity) {
    const ids = listIds(userIds, rows);
    const byId = new Map<string, number[]>();
    for (let row = 0; row < rows; row++) {
      const name = nameOf(ids[row]);
      const own = byId.get(name);
      if (!own) byId.set(checkPresent(name), [row]);
      else if (own.length < maxRows) own.push(row);
    }
    this.ids = [...byId.keys()];
    this.rowsOf = [...byId.values()];
  }

  get count(): number {
    return this.rowsOf.length;
  }

  batch(users: Int32Array): UserBatch {
    const rowCounts = users.map((user) => this.rowsOf[user].length);
    const indices = new Int32Array(rowCounts.reduce((sum, count) => sum + count, 0));
    let filled = 0;
    for (const user of users) {
      indices.set(this.rowsOf[user], filled);
      filled += this.rowsOf[user].length;
    }
    return { indices, rowCounts };
  }

  /** A digest of which rows belong together. */
  hash(): string {
    const hash = createHash('sha256');
    for (const rows of this.rowsOf) hash.update(`${rows};`);
    return hash.digest('hex');
  }
}
