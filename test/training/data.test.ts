import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { ConfigurationError } from '../../lib/errors';
import {
  type DataSource,
  checkDataKind,
  hashDataset,
  openDataset,
} from '../../lib/training/data/dataset';
import type { Table } from '../../lib/training/data/table';
import { Users } from '../../lib/training/data/users';

const signature = { inputs: [[2]], outputs: [[3]] };
const values = Uint8Array.of(0, 1, 10, 11, 20, 21, 30, 31);
const labels = Int32Array.of(0, 1, 2, 0);
const x = tf.tensor2d(Float32Array.from(values), [4, 2]);
const y = tf.tensor1d(labels, 'int32');

const forms: Record<string, Table | DataSource> = {
  tensors: { x, y },
  'typed arrays': { x: values, y: labels },
  'values with a shape': { x: { values, shape: [4, 2] }, y: { values: labels, shape: [4] } },
  'an async source': {
    length: 4,
    get: async (indices) => tf.tidy(() => ({ x: x.gather(indices), y: y.gather(indices) })),
  },
};

describe.each(Object.keys(forms))('data as %s', (form) => {
  test('gives the rows that were asked for, and keeps no tensor', async () => {
    const before = tf.memory().numTensors;
    const dataset = await openDataset('data', forms[form], signature);
    const batch = await dataset.read(Int32Array.of(2, 0));
    expect(batch.map((column) => [...column.dataSync()])).toEqual([
      [20, 21, 0, 1],
      [2, 0],
    ]);
    const empty = await dataset.read(new Int32Array(0));
    expect(empty.map(({ shape, dtype }) => [shape, dtype])).toEqual([
      [[0, 2], 'float32'],
      [[0], 'int32'],
    ]);
    tf.dispose([batch, empty]);
    expect(tf.memory().numTensors).toBe(before);
  });

  test('hashes by content', async () => {
    const hash = async (data: Table | DataSource): Promise<string> =>
      hashDataset(await openDataset('data', data, signature));
    expect(await hash(forms[form])).toBe(await hash({ x, y }));
    expect(await hash(forms[form])).not.toBe(await hash({ x, y: Int32Array.of(0, 1, 2, 1) }));
  });
});

test.each<[string, unknown, RegExp]>([
  ['rows that differ', { x, y: tf.zeros([3]) }, /data.y has 3 rows, but data.x has 4/],
  ['another input shape', { x: tf.zeros([4, 5]), y }, /\[rows, 5\].*takes \[rows, 2\]/],
  ['a partial row', { x: new Float32Array(7), y }, /7 values/],
  ['too many inputs', { x: [x, x], y }, /2 column\(s\).*needs 1/],
  ['nested arrays', { x: [[1, 2]], y }, /tf.tensor\(\)/],
  ['no targets', { x }, /data.y must be a tensor/],
  ['strings', { x, y: tf.tensor1d(['a', 'b', 'c', 'd']) }, /numeric/],
  ['no rows', { x: tf.zeros([0, 2]), y: tf.zeros([0]) }, /number of rows/],
  ['a source that drops rows', { length: 4, get: () => ({ x: values, y: labels }) }, /each index/],
])('refuses %s', async (_, data, message) => {
  await expect(openDataset('data', data as Table, signature)).rejects.toThrow(message);
});

test('a source may not pad each batch to its own length', async () => {
  const get = ({ length }: Int32Array): Table => ({
    x: tf.zeros([length, length]),
    y: tf.zeros([length]),
  });
  const dataset = await openDataset('data', { length: 4, get }, {});
  await expect(dataset.read(Int32Array.of(0, 1))).rejects.toThrow(/fixed length/);
});

test('streams are refused, with the reason', () => {
  async function* rows(): AsyncGenerator<number> {
    yield 1;
  }
  for (const stream of [tf.data.array([1, 2]).shuffle(2), rows(), rows, [1].values()]) {
    expect(() => checkDataKind('data', stream, [])).toThrow(/sampled independently/);
  }
  expect(() => checkDataKind('data', { x, y, userIDs: [] }, ['userIds'])).toThrow(/'userIDs'/);
});

describe('users', () => {
  test("a batch holds all of its users' rows, each user's together", () => {
    fc.assert(
      fc.property(fc.array(fc.nat(6), { minLength: 1 }), (ids) => {
        const users = new Users(ids, ids.length);
        const distinct = [...new Set(ids)];
        const picked = distinct.map((_, user) => user).filter((user) => user % 2 === 0);
        const rows = picked.map((user) => [...ids.keys()].filter((i) => ids[i] === distinct[user]));
        const { indices, rowCounts } = users.batch(Int32Array.from(picked));
        expect(users.count).toBe(distinct.length);
        expect([...indices]).toEqual(rows.flat());
        expect([...rowCounts]).toEqual(rows.map(({ length }) => length));
      }),
      { seed: 2 },
    );
  });

  test('an id is one user in any spelling', () => {
    expect(new Users([7, '7', 7n] as never, 3).count).toBe(1);
  });

  test.each([[[1]], [[1, NaN]], [[1, undefined]], ['ab']])('refuses the ids %j', (ids) => {
    expect(() => new Users(ids as number[], 2)).toThrow(ConfigurationError);
  });
});
