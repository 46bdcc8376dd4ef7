import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { ConfigurationError } from '../../lib/base/errors';
import { type DataSource, checkDataKind, openDataset } from '../../lib/training/data/dataset';
import { hashDataset } from '../../lib/training/data/digest';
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

describe('a source with other fields', () => {
  const source = { length: 4, get: () => ({ x, y }) };
  const check = (data: object) => () => checkDataKind('data', data, ['userIds']);

  test.each(
    'userId userID userIDs user_ids user_id userids UserIds usrIds userIsd userIdz userIdss usersId'.split(
      ' ',
    ),
  )('is refused if one is %s, unless it has userIds too', (name) => {
    expect(check({ ...source, [name]: [] })).toThrow(`'${name}'`);
    expect(check({ ...source, [name]: [], userIds: undefined })).toThrow(/userIds/);
    expect(check({ ...source, [name]: [], userIds: [] })).not.toThrow();
  });

  test('is refused if it inherits a getter with such a name, which is not called', () => {
    class Base {
      get userId(): never {
        throw new Error('called');
      }
    }
    class Derived extends Base {}
    for (const data of [source, { x, y }]) {
      expect(check(Object.assign(new Derived(), data))).toThrow(/'userId'/);
    }
  });

  test('is accepted otherwise', () => {
    const others = { user: 1, users: 1, db: 1, rows: 1, ids: 1, userIndex: 1, userName: 1 };
    expect(check({ ...source, ...others })).not.toThrow();
  });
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

  test.each<[string, unknown]>([
    ['float32 below 2^24', tf.tensor1d([2 ** 24 - 1, 2 ** 24 - 2, 2 ** 24 - 1])],
    ['an int32 tensor', tf.tensor1d([100000001, 100000002, 100000001], 'int32')],
    ['a string tensor', tf.tensor1d(['上海', '上', '上海'])],
    ['doubles', Float64Array.of(2 ** 53 - 1, 2 ** 53 - 2, 2 ** 53 - 1)],
    ['bigints', [2n ** 70n, 2n ** 70n + 1n, 2n ** 70n]],
    ['a BigInt64Array', BigInt64Array.of(-(2n ** 62n), 1n - 2n ** 62n, -(2n ** 62n))],
    ['a BigUint64Array', BigUint64Array.of(2n ** 63n, 2n ** 63n + 1n, 2n ** 63n)],
    ['strings of another case', ['aB1', 'Ab1', 'aB1']],
    ['strings of one number', ['7', '7.0', '7']],
  ])('ids stay exact as %s', (_, ids) => {
    expect([...new Users(ids as never, 3).batch(Int32Array.of(0, 1)).indices]).toEqual([0, 2, 1]);
  });

  test.each<[unknown, RegExp]>([
    [tf.tensor1d([100000001, 100000002]), /float32.*strings/],
    [Float32Array.of(100000, 2 ** 24), /float32/],
    [Float32Array.of(100000, -(2 ** 24)), /float32/],
    [[100000, 2 ** 53], /strings or bigints/],
    [tf.tensor1d(['100000', '']), /pool/],
    ...['', ' \t', '\u200b', 'null', 'NA', '\\N', ' n/a ', 'undefined', '<NA>', '-'].map(
      (id): [unknown, RegExp] => [['100000', id], /pool/],
    ),
  ])('refuses ids that merge people, and quotes none (%#)', (ids, message) => {
    expect(() => new Users(ids as never, 2)).toThrow(message);
    expect(() => new Users(ids as never, 2)).not.toThrow('100000');
  });

  test.each([[[1]], [[1, NaN]], [[1, undefined]], ['ab']])('refuses the ids %j', (ids) => {
    expect(() => new Users(ids as number[], 2)).toThrow(ConfigurationError);
  });
});
