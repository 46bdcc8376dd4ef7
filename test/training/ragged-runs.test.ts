// Rows of different lengths in the rest of a run: its checks, its checkpoint and its audit.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { train } from '../../lib/training';
import { openDataset } from '../../lib/training/data/dataset';
import { hashDataset } from '../../lib/training/data/digest';
import { expectClose } from './closeness';
import { points, linearModel, settings, stoppingAt } from './problem';
import {
  crossEntropy,
  encoder,
  encoderData,
  ints,
  lists,
  loopOver,
  pooled,
  sentence,
  valuesOf,
} from './ragged-problem';

const open = (x, y = new Int32Array(2), signature = {}) =>
  openDataset('data', { x, y }, { maxLength: 9, ...signature });
const values = Int32Array.of(5, 6, 7);

describe('the forms of one column', () => {
  const hash = async (x) => hashDataset(await open(x));

  test.each([
    ['bigint offsets', () => ({ values, offsets: BigInt64Array.of(0n, 1n, 3n) })],
    [
      'a slice',
      () => ({ values: Int32Array.of(1, 1, 5, 6, 7, 1), offsets: Uint32Array.of(2, 3, 5) }),
    ],
    ['tensors', () => ({ values: tf.tensor1d(values), offsets: tf.tensor1d([0, 1, 3], 'int32') })],
    ['values with a shape', () => ({ values: { values, shape: [3] }, offsets: [0, 1, 3] })],
  ])('%s have the same hash', async (_, column) => {
    expect(await hash(column())).toBe(await hash({ values, offsets: [0, 1, 3] }));
  });

  test('the hash follows the values, and where the rows part', async () => {
    const y = { values: new Int32Array(0), offsets: [0, 0, 0] };
    const columns = [
      { values, offsets: [0, 1, 3] },
      { values, offsets: [0, 2, 3] },
      { values: Int32Array.of(5, 6, 8), offsets: [0, 1, 3] },
    ];
    const hashes = await Promise.all(columns.map(async (x) => hashDataset(await open(x, y))));
    expect(new Set(hashes).size).toBe(3);
  });
});

test.each(
  [
    ['offsets that fall', { values, offsets: [0, 3, 2] }, /never fall/],
    ['offsets past the end', { values, offsets: [0, 1, 777] }, /at most the number/],
    ['negative offsets', { values, offsets: [-777, 1, 3] }, /from 0/],
    ['fractional offsets', { values, offsets: [0, 0.777, 3] }, /whole numbers/],
    ['offsets as text', { values, offsets: ['0', '1', '3'] }, /whole numbers/],
    ['no offsets', { values, offsets: undefined }, /offsets must be an array/],
    ['too many offsets', { values, offsets: [0, 1, 2, 3] }, /data.y has 2 rows, but data.x has 3/],
    ['values as a plain array', { values: [777], offsets: [0, 1, 1] }, /values must be a tensor/],
    [
      'a shape that is not filled',
      { values: { values, shape: [777, 2] }, offsets: [0, 1, 1] },
      /values fill/,
    ],
    ['a shape beside the offsets', { values, offsets: [0, 1, 3], shape: [3] }, /'shape'/],
    [
      'a partial position',
      { values: new Int32Array(777), offsets: [0, 1, 3] },
      /shape \[2\]/,
      { inputs: [[null, 2]] },
    ],
    [
      'another position',
      { values: tf.zeros([777, 3]), offsets: [0, 1, 3] },
      /\[rows, any, 3\].*\[rows, any, 2\]/,
      { inputs: [[null, 2]] },
    ],
    [
      'lists that the views do not divide',
      { values, offsets: [0, 1, 2, 3] },
      /2 lists for each row/,
      { views: 2 },
    ],
    [
      'no longest length',
      { values, offsets: [0, 1, 3] },
      /needs maxLength/,
      { maxLength: undefined },
    ],
  ].map((entry) => [...entry, {}].slice(0, 4)),
)('refuses %s, and gives no length', async (_, x, message, signature) => {
  const error = await open(x, undefined, signature).catch((error) => error);
  expect(error).toMatchObject({
    code: 'ERR_CONFIGURATION',
    message: expect.stringMatching(message),
  });
  expect(error.message).not.toContain('777');
});

const ROWS = Array.from({ length: 64 }, (_, row) => sentence((row * 7) % 15, row));

test('refuses maxLength with no ragged rows, and the training rows as public ones', async () => {
  await expect(train(linearModel(), points(64), settings({ maxLength: 4 }))).rejects.toThrow(
    /data has none/,
  );
  const data = encoderData(ROWS);
  const validation = { x: data.x.map((column) => ({ ...column })), y: data.y, public: true };
  await expect(train(encoder(), data, settings({ maxLength: 4, validation }))).rejects.toThrow(
    /private training data/,
  );
});

test('a run with dropout resumes to the bit, with its own settings and data alone', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'hushgrad-ragged-'));
  const userIds = ROWS.map((_, row) => row % 20);
  async function run(changes = {}, rows = ROWS) {
    const model = encoder(0.3);
    const options = settings({
      steps: 4,
      datasetSize: 20,
      batchSize: 4,
      maxLength: 12,
      maxRowsPerUser: 2,
      ...changes,
    });
    await train(model, { ...encoderData(rows), userIds }, options);
    return valuesOf(model);
  }
  try {
    const checkpoint = { path: join(folder, 'run') };
    await run({ checkpoint, ...stoppingAt(2) });
    await expect(run({ checkpoint, maxLength: 13 })).rejects.toThrow(
      'maxLength was 12 and is now 13',
    );
    await expect(run({ checkpoint, maxRowsPerUser: undefined })).rejects.toThrow(
      'maxRowsPerUser was 2',
    );
    await expect(run({ checkpoint }, ROWS.with(1, sentence(6)))).rejects.toThrow(
      'the data differs',
    );
    expect(await run({ checkpoint })).toEqual(await run());
  } finally {
    rmSync(folder, { recursive: true });
  }
});

test.each(['loss', 'gradient'])('an audit scores the %s of each unpadded canary', async (score) => {
  const rows = ROWS.slice(0, 24).map((row) => row.slice(0, 3));
  const y = Int32Array.from(rows, (_, row) => row % 3);
  const model = pooled((h) => h.mean(1));
  const scores = () => {
    const records = rows.map((row, i) =>
      row.length ? [() => crossEntropy(model.apply(ints(row)), y[i])] : [],
    );
    const { losses, norms } = loopOver(model, records);
    return score === 'loss' ? losses.map((loss) => -loss || 0) : norms.map((norm) => -(norm ** 2));
  };
  const before = scores();
  const options = settings({
    steps: 3,
    datasetSize: 24,
    batchSize: 4,
    maxLength: 8,
    audit: { canaries: 24, score },
  });
  const { estimate, flip } = (await train(model, { x: lists(rows), y }, options)).audit;
  const gains = scores().map((value, row) => value - before[row]);
  const trained = new Set(flip.trainIndices);
  const sorted = (list) => [...list].sort((a, b) => a - b);
  expectClose(sorted(estimate.inScores), sorted(gains.filter((_, row) => trained.has(row))), 3);
  expectClose(sorted(estimate.outScores), sorted(gains.filter((_, row) => !trained.has(row))), 3);
});

test('a resumed run tries padding with the frozen weights that it will restore', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'hushgrad-'));
  const rows = [3, 1, 5, 2].map((length) => sentence(length));
  const run = async (offset, changes = {}) => {
    const [w, b] = [tf.variable(tf.ones([1, 2])), tf.variable(tf.scalar(offset), false)];
    const apply = (x) => tf.matMul(x.toFloat().div(9).add(b).tanh().sum(1, true), w);
    const data = { x: lists(rows), y: Int32Array.of(0, 1, 1, 0) };
    const options = { steps: 4, datasetSize: 4, batchSize: 3, maxLength: 8, ...changes };
    await train({ variables: [w, b], apply }, data, settings(options));
    return [...w.dataSync()];
  };
  try {
    const checkpoint = { path: join(folder, 'run') };
    await run(0.5, { checkpoint, ...stoppingAt(2) });
    expect(await run(0, { checkpoint })).toEqual(await run(0.5));
  } finally {
    rmSync(folder, { recursive: true });
  }
});

test('no row decides what a position of bare targets holds', async () => {
  const signature = { inputs: [[null]], outputs: [[null, 2]] };
  const shapes = async (x, Type) =>
    (
      await open(
        lists(x),
        lists(
          [
            [0, 1],
            [1, 0],
          ].map((pair) => [pair]),
          Type,
        ),
        signature,
      )
    ).specs[1].shape;
  for (const x of [
    [[1], [1]],
    [
      [1, 1],
      [1, 1],
    ],
    [[], [1]],
  ])
    expect([await shapes(x, Float32Array), await shapes(x, Int32Array)]).toEqual([[2], []]);
});
