// A batch that is larger than what is held, or asked of a source, at once.
import { setTimeout } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { TracedLoss } from '../../lib/mechanisms/clipping/traced-loss';
import { train } from '../../lib/training';
import { divide } from '../../lib/training/batches';
import { openDataset } from '../../lib/training/data/dataset';
import { hashDataset } from '../../lib/training/data/digest';
import { expectClose } from './closeness';
import { FEATURES, dropoutModel, linearModel, points, settings, weightsOf } from './problem';
import { crossEntropy, loopOver, stepOf, variablesOf } from './ragged-problem';

const table = points(64);
const rowsOf = (indices) => ({
  x: tf.tensor2d(
    Array.from(indices, (i: number) => [...table.x.subarray(FEATURES * i, FEATURES * (i + 1))]),
  ),
  y: Int32Array.from(indices, (i: number) => table.y[i]),
});

function source(before: (call: number) => unknown = () => {}) {
  const asked: number[] = [];
  let running = 0;
  async function get(indices) {
    expect(++running).toBe(1);
    try {
      await before(asked.push(indices.length) - 1);
      return rowsOf(indices);
    } finally {
      running--;
    }
  }
  return { length: 64, get, asked, isIdle: () => running === 0 };
}

afterEach(() => jest.restoreAllMocks());

test('pieces hold whole records in order, and only a lone record exceeds the limit', () => {
  const counts = fc.array(fc.integer({ min: 1, max: 9 }));
  fc.assert(
    fc.property(counts, fc.integer({ min: 1, max: 12 }), (counts, limit) => {
      const indices = Int32Array.from(counts.flatMap((count, user) => Array(count).fill(user)));
      const pieces = divide({ indices, rowCounts: Int32Array.from(counts) }, limit);
      expect(pieces.flatMap((piece) => [...piece.indices])).toEqual([...indices]);
      expect(pieces.flatMap((piece) => [...piece.rowCounts])).toEqual(counts);
      for (const piece of pieces) {
        expect(new Set(piece.indices).size).toBe(piece.rowCounts.length);
        expect(piece.indices.length <= limit || piece.rowCounts.length === 1).toBe(true);
      }
    }),
    { seed: 1 },
  );
});

describe('a source', () => {
  test.each([
    ['examples', undefined],
    [
      'users, some with more rows than that',
      Array.from({ length: 64 }, (_, row) => (row < 40 ? 0 : 1 + (row % 7))),
    ],
  ])('is asked for at most chunkSize rows, of %s', async (_, userIds) => {
    const [model, data] = [linearModel(), source()];
    const ids = userIds ?? [...table.y.keys()];
    const users = [...new Set(ids)].map((id) => [...ids.keys()].filter((row) => ids[row] === id));
    const validation = { ...source(), public: true };
    const step = await stepOf(model, { ...data, userIds }, users.length, {
      chunkSize: 5,
      validation,
    });
    expect(Math.max(...data.asked)).toBe(5);
    expect(Math.max(...validation.asked)).toBe(5);
    const loss = (row) => () => crossEntropy(model.apply(rowsOf([row]).x), table.y[row]);
    const expected = loopOver(
      model,
      users.map((rows) => rows.map(loss)),
    );
    expectClose(step.sum, expected.sum, 2);
    expectClose(step.statistics.norms, expected.norms, 3);
  });

  test('has the hash of its table, however little it is asked for', async () => {
    const hash = async (data, chunkSize?) =>
      hashDataset(await openDataset('data', data, { inputs: [[FEATURES]] }, chunkSize));
    const data = source();
    expect(await hash(data, 7)).toBe(await hash(table));
    expect(Math.max(...data.asked)).toBe(7);
  });

  test('is asked for the next chunk before this one runs', async () => {
    const events = [];
    const { parts } = TracedLoss.prototype;
    jest.spyOn(TracedLoss.prototype, 'parts').mockImplementation(function (...args) {
      events.push('run');
      return parts.apply(this, args);
    });
    const data = source(async (call) => {
      for (let turn = 0; turn < 20; turn++) await null;
      events.push(call);
    });
    await stepOf(linearModel(), data, 64, { chunkSize: 22 });
    expect(events).toEqual([0, 1, 2, 'run', 3, 'run', 'run']);
  });

  test('draws the same dropout masks as its table, whatever chunkSize is', async () => {
    const weights = async (data, chunkSize?) => {
      const model = dropoutModel();
      await train(model, data, settings({ steps: 4, chunkSize }));
      return weightsOf(model);
    };
    const data = source();
    expectClose(await weights(data, 3), await weights(table), 5);
    expect(Math.max(...data.asked)).toBe(3);
  });

  test.each([
    ['at once', () => {}],
    ['later', () => setTimeout(5)],
  ])('that fails %s ends the run with its error, and nothing is left', async (_, wait) => {
    const model = linearModel();
    const data = source(async (call) => {
      if (call !== 3) return;
      await wait();
      throw new Error('no disk');
    });
    const [before, weights] = [tf.memory().numTensors, weightsOf(model)];
    await expect(stepOf(model, data, 64, { chunkSize: 8 })).rejects.toThrow('no disk');
    expect([tf.memory().numTensors, data.asked.length]).toEqual([before, 4]);
    expect(weightsOf(model)).toEqual(weights);
  });

  test.each([false, true])(
    'is waited for when a chunk fails (and it fails too: %s)',
    async (too) => {
      const model = linearModel();
      jest.spyOn(TracedLoss.prototype, 'parts').mockImplementation(() => {
        throw new Error('no memory');
      });
      const data = source(async (call) => {
        await setTimeout(5);
        if (too && call === 2) throw new Error('no disk');
      });
      const before = tf.memory().numTensors;
      await expect(stepOf(model, data, 64, { chunkSize: 8 })).rejects.toThrow('no memory');
      expect([data.isIdle(), tf.memory().numTensors]).toEqual([true, before]);
    },
  );

  test('has its step finished when the signal comes in the middle', async () => {
    const controller = new AbortController();
    const data = source((call) => call === 2 && controller.abort());
    const options = { chunkSize: 16, steps: 5, signal: controller.signal };
    const { run } = await stepOf(linearModel(), data, 64, options);
    expect([run.report.steps, data.asked]).toEqual([1, [1, 16, 16, 16, 16]]);
  });
});

test('large rows are held a few at a time, of a table and of a source', async () => {
  const [rows, width] = [11, 2 ** 20];
  const x = new Uint8Array(rows * width);
  for (let row = 0; row < rows; row++) x[row * width] = row;
  const y = new Int32Array(rows);
  const variables = variablesOf([1, 2]);
  const model = { variables, apply: (own) => tf.matMul(own.slice([0, 0], [1, 1]), variables[0]) };
  const get = (indices) => ({
    x: {
      values: x.subarray(indices[0] * width, (indices.at(-1) + 1) * width),
      shape: [indices.length, width],
    },
    y: y.subarray(0, indices.length),
  });
  const loss = (row) => [() => crossEntropy(model.apply(tf.tensor([[row]])), 0)];
  const expected = loopOver(model, [...y.keys()].map(loss));
  const parts = jest.spyOn(TracedLoss.prototype, 'parts');
  for (const data of [
    { x: { values: x, shape: [rows, width] }, y },
    { length: rows, get },
  ]) {
    parts.mockClear();
    expectClose((await stepOf(model, data, rows)).sum, expected.sum, 3);
    expect(parts.mock.calls.map(([, records]) => records)).toEqual([4, 4, 3]);
  }
});

describe('maxRowsPerUser', () => {
  const userIds = Array.from({ length: 64 }, (_, row) => (row < 62 ? row % 3 : row));

  test("keeps each user's first rows, and the report says so", async () => {
    const model = linearModel();
    const step = await stepOf(model, { ...table, userIds }, 5, { maxRowsPerUser: 2 });
    const loss = (row) => () => crossEntropy(model.apply(rowsOf([row]).x), table.y[row]);
    const expected = loopOver(
      model,
      [[0, 3], [1, 4], [2, 5], [62], [63]].map((rows) => rows.map(loss)),
    );
    expectClose(step.sum, expected.sum, 3);
    expect(step.run.report.maxRowsPerUser).toBe(2);
    expect((await stepOf(model, { ...table, userIds }, 5)).run.report).not.toHaveProperty(
      'maxRowsPerUser',
    );
  });

  test('needs users, and a positive integer', async () => {
    await expect(stepOf(linearModel(), table, 5, { maxRowsPerUser: 2 })).rejects.toThrow(
      /needs data.userIds/,
    );
    await expect(
      stepOf(linearModel(), { ...table, userIds }, 5, { maxRowsPerUser: 0 }),
    ).rejects.toThrow(/maxRowsPerUser/);
  });
});
