import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { bucketEdges } from '../../lib/training/data/buckets';
import { TracedLoss } from '../../lib/mechanisms/clipping/traced-loss';
import { activeDeviceBackend } from '../../lib/tfjs/backends';
import { expectClose } from './closeness';
import {
  VOCABULARY,
  crossEntropy,
  encoder,
  encoderData,
  ints,
  lists,
  loopOver,
  pooled,
  project,
  scattered,
  sentence,
  stepOf,
  trainedOf,
  variablesOf,
} from './ragged-problem';

const LENGTHS = [3, 17, 1, 8, 9, 20, 3, 14];
const ROWS = LENGTHS.map((length, seed) => sentence(length, seed));
const labelOf = (row) => row.length % 3;
const labels = (rows) => Int32Array.from(rows, labelOf);
const ones = (row) => row.map(() => 1);

/** The lengths at which the first column was clipped in the step, after set-up. */
let computedAt: number[];
beforeEach(() => {
  const { parts } = TracedLoss.prototype;
  computedAt = [];
  jest.spyOn(TracedLoss.prototype, 'parts').mockImplementation(function (...args) {
    const [first] = args[2];
    if (first.dataSync().some((value) => value !== 0) && first.rank > 1)
      computedAt.push(first.shape[1]);
    return parts.apply(this, args);
  });
});
afterEach(() => jest.restoreAllMocks());
const distinct = (values) => [...new Set<number>(values)].sort((a, b) => a - b);

function expectAsLoop(step, model, records) {
  const expected = loopOver(model, records);
  expect(Math.hypot(...expected.sum)).toBeGreaterThan(0.01);
  expectClose(step.sum, expected.sum, 3);
  const finite = (values) => Array.from(values, (value: number) => (isNaN(value) ? -1 : value));
  expectClose(finite(step.statistics.losses), finite(expected.losses), 3);
  expectClose(step.statistics.norms, expected.norms, 3);
}

const encoderLoss =
  (model, row, label = labelOf(row), mask = ones(row)) =>
  () =>
    crossEntropy(model.apply([ints(row), ints(mask)]), label);
const tokenLoss =
  (model, row, label = labelOf(row)) =>
  () =>
    crossEntropy(model.apply(ints(row)), label);

test('the edges end at the longest length, and waste little', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 5000 }), (maxLength) => {
      const edges = bucketEdges(maxLength);
      expect(edges.at(-1)).toBe(maxLength);
      edges.forEach((edge, i) => {
        const before = edges[i - 1] ?? 0;
        expect(edge).toBeGreaterThan(before);
        expect(edge - before).toBeLessThanOrEqual(8 + before / 8);
      });
    }),
    { seed: 1 },
  );
});

describe('a model that ignores padding', () => {
  test('is trained in buckets, as a loop over unpadded rows would', async () => {
    const model = encoder();
    const step = await stepOf(model, encoderData(ROWS), ROWS.length, { maxLength: 20 });
    expect(distinct(computedAt)).toEqual([8, 16, 20]);
    expectAsLoop(
      step,
      model,
      ROWS.map((row) => [encoderLoss(model, row)]),
    );
  });

  test('may have dropout, and a mask of floats', async () => {
    const data = { x: [lists(ROWS), lists(ROWS.map(ones), Float32Array)], y: labels(ROWS) };
    await stepOf(encoder(0.3), data, ROWS.length, { maxLength: 20 });
    expect(distinct(computedAt)).toEqual([8, 16, 20]);
  });

  test('is not padded for a row whose mask is no mask, or of another length', async () => {
    const model = encoder();
    const rows = [sentence(3), sentence(4), sentence(5), sentence(6)];
    const masks = [[0, 0, 0], [1, 0, 1, 1], [1, 1, 1], ones(rows[3])];
    const data = { x: [lists(rows), lists(masks)], y: labels(rows) };
    const step = await stepOf(model, data, 4, { maxLength: 8 });
    const records = rows.map((row, i) =>
      i === 2 ? [] : [encoderLoss(model, row, undefined, masks[i])],
    );
    expectAsLoop(step, model, records);
  });

  test('takes two lists of unrelated lengths', async () => {
    const variables = variablesOf([VOCABULARY, 3], [VOCABULARY, 3]);
    const bag = (table, ids) =>
      tf.gather(table, ids).mul(ids.notEqual(0).toFloat().expandDims(2)).sum(1);
    const model = {
      variables,
      apply: ([a, b]) => bag(variables[0], a).mul(bag(variables[1], b)).tanh(),
    };
    const others = ROWS.toReversed();
    const data = { x: [lists(ROWS), lists(others)], y: labels(ROWS) };
    const step = await stepOf(model, data, ROWS.length, { maxLength: 20 });
    expect(distinct(computedAt)).toEqual([16, 20]);
    const loss = (row, i) => () =>
      crossEntropy(model.apply([ints(row), ints(others[i])]), labelOf(row));
    expectAsLoop(
      step,
      model,
      ROWS.map((row, i) => [loss(row, i)]),
    );
  });
});

describe('a model that padding would change keeps exact lengths', () => {
  const masked = (h, ids) => h.mul(ids.notEqual(0).toFloat().expandDims(2));
  test.each<[string, (h, ids) => tf.Tensor]>([
    ['a mean', (h) => h.mean(1)],
    ['a maximum', (h) => h.max(1)],
    ['the last position', (h) => h.slice([0, h.shape[1] - 1], [1, 1]).squeeze([1])],
    ['a masked sum over the length', (h, ids) => masked(h, ids).sum(1).div(h.shape[1])],
    [
      'the last 12 positions',
      (h, ids) =>
        masked(h, ids)
          .slice([0, Math.max(0, h.shape[1] - 12)])
          .sum(1),
    ],
  ])('%s', async (_, pool) => {
    const model = pooled(pool);
    const step = await stepOf(model, { x: lists(ROWS), y: labels(ROWS) }, ROWS.length, {
      maxLength: 20,
    });
    expect(distinct(computedAt)).toEqual(distinct(LENGTHS));
    expectAsLoop(
      step,
      model,
      ROWS.map((row) => [tokenLoss(model, row)]),
    );
  });

  const signals = LENGTHS.slice(0, 4).map((length, seed) =>
    Array.from({ length }, (_, t) => [-1 - Math.abs(scattered(seed, t)), scattered(seed + 9, t)]),
  );
  test.each<[string, (x, w, bias) => tf.Tensor]>([
    [
      'one that does so only once its bias has moved',
      (x, w, bias) => project(x, w).add(bias).relu().sum(1),
    ],
    ['one that does so only for negative values', (x, w) => tf.matMul(x.max(1), w)],
  ])('%s', async (_, apply) => {
    const variables = [...variablesOf([2, 3]), tf.variable(tf.zeros([3]))];
    const model = { variables, apply: (x) => apply(x, ...variables) };
    const { values, offsets } = lists(signals, Float32Array);
    const x = { values: { values, shape: [values.length / 2, 2] }, offsets };
    const step = await stepOf(model, { x, y: labels(signals) }, 4, { maxLength: 20 });
    expect(distinct(computedAt)).toEqual([1, 3, 8, 17]);
    const loss = (row) => () => crossEntropy(model.apply(tf.tensor([row])), labelOf(row));
    expectAsLoop(
      step,
      model,
      signals.map((row) => [loss(row)]),
    );
  });
});

describe('layers', () => {
  const rows = [3, 2, 10, 6].map((length) => sentence(length));
  const recurrent = (maskZero, length, returnSequences = false) =>
    tf.sequential({
      layers: [
        tf.layers.embedding({ inputDim: VOCABULARY, outputDim: 3, maskZero, inputShape: [length] }),
        tf.layers.simpleRNN({ units: 3, returnSequences, recurrentInitializer: 'glorotUniform' }),
        tf.layers.dense({ units: 3 }),
      ],
    });

  test.each([
    [true, 10, undefined],
    [false, null, 10],
  ])('an RNN with maskZero %s and a length of %s', async (maskZero, length, maxLength) => {
    const warn = jest.spyOn(console, 'warn');
    const model = recurrent(maskZero, length);
    const step = await stepOf(model, { x: lists(rows, Uint8Array), y: labels(rows) }, 4, {
      maxLength,
    });
    expect(warn).not.toHaveBeenCalled();
    expect(distinct(computedAt)).toEqual(maskZero ? [8, 10] : [2, 3, 6, 10]);
    expectAsLoop(
      step,
      model,
      rows.map((row) => [tokenLoss(model, row)]),
    );
  });

  test('an RNN takes a row of one position', async () => {
    const model = recurrent(false, null);
    const step = await stepOf(model, { x: lists([[4]]), y: labels([[4]]) }, 1, { maxLength: 4 });
    // TensorFlow.js has no gradient for such a row, so its one step is written out.
    const [table, kernel, , bias, head, offset] = trainedOf(model);
    const state = () => tf.gather(table, [4]).matMul(kernel).add(bias).tanh();
    expectAsLoop(step, model, [[() => crossEntropy(state().matMul(head).add(offset), 1)]]);
  });

  test('padded targets do not count, with no mask of any kind', async () => {
    const model = recurrent(false, null, true);
    const tags = rows.map((row) => row.map((token) => token % 3));
    const step = await stepOf(model, { x: lists(rows), y: lists(tags) }, 4, { maxLength: 10 });
    expect(distinct(computedAt)).toEqual([8, 10]);
    expectAsLoop(
      step,
      model,
      rows.map((row, i) => [tokenLoss(model, row, tags[i])]),
    );
  });

  test('bare targets with several values a position, under a ragged mask', async () => {
    const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [null, 2], units: 2 })] });
    const made = (seed) =>
      rows.map((row, i) => row.map((_, t) => [scattered(seed + i, t), scattered(seed - i, t + 1)]));
    const [x, y] = [made(1), made(20)];
    const mask = rows.map((row) => row.map((_, t) => Number(t !== 1)));
    const data = {
      x: lists(x, Float32Array),
      y: lists(y, Float64Array),
      mask: lists(mask, Uint8Array),
    };
    const step = await stepOf(model, data, 4, { maxLength: 10, loss: 'meanSquaredError' });
    expect(distinct(computedAt)).toEqual([8, 10]);
    const real = (row) => tf.tensor([row.filter((_, t) => t !== 1)]);
    const loss = (i) => () => tf.squaredDifference(model.apply(real(x[i])), real(y[i])).mean();
    expectAsLoop(
      step,
      model,
      rows.map((_, i) => [loss(i)]),
    );
  });

  test("a loss of one's own that takes no notice of the mask", async () => {
    const model = recurrent(false, null, true);
    const loss = (y, logits) => logits.sum(2).sub(y).square().sum();
    const step = await stepOf(model, { x: lists(rows), y: lists(rows) }, 4, {
      maxLength: 10,
      loss,
    });
    expectAsLoop(
      step,
      model,
      rows.map((row) => [() => loss(ints(row), model.apply(ints(row)))]),
    );
  });

  test('a model for one length alone is refused, and so is a longer maxLength', async () => {
    const model = tf.sequential({
      layers: [
        tf.layers.embedding({ inputDim: VOCABULARY, outputDim: 2, inputLength: 10 }),
        tf.layers.flatten(),
        tf.layers.dense({ units: 3 }),
      ],
    });
    const data = { x: lists(rows), y: labels(rows) };
    await expect(stepOf(model, data, 4)).rejects.toThrow(/not on shorter ones/);
    await expect(stepOf(model, data, 4, { maxLength: 11 })).rejects.toThrow(/takes 10 positions/);
  });
});

describe('rows that a loop would stumble on', () => {
  test('a long row is cut, and an empty one adds nothing', async () => {
    const model = encoder();
    const rows = [[], sentence(90), sentence(4), []];
    const step = await stepOf(model, encoderData(rows), 4, { maxLength: 12 });
    const cut = encoderLoss(model, rows[1].slice(0, 12), labelOf(rows[1]));
    expectAsLoop(step, model, [[], [cut], [encoderLoss(model, rows[2])], []]);
  });

  test('a batch of empty rows is a step like any other', async () => {
    const { sum } = await stepOf(encoder(), encoderData([[], []]), 2, { maxLength: 4 });
    expect(sum.every((value) => value === 0)).toBe(true);
  });

  test('a length that the model cannot take adds nothing, and says nothing', async () => {
    const [filter] = variablesOf([4, 4, 4]);
    const model = pooled((h) => {
      if (h.shape[1] === 135) console.warn('a length that is traced late');
      const mixed = h.shape[1] === 135 ? tf.unique(h.flatten()).values.sum().add(h) : h;
      return tf.conv1d(mixed, filter, 1, 'valid').mean(1);
    });
    const warnings = [jest.spyOn(console, 'warn'), jest.spyOn(process, 'emitWarning')];
    const rows = [1, 2, 3, 4, 135, 9].map((length) => sentence(length));
    const step = await stepOf(model, { x: lists(rows), y: labels(rows) }, 6, { maxLength: 140 });
    for (const warning of warnings) expect(warning).not.toHaveBeenCalled();
    const kept = (row) => [4, 9].includes(row.length);
    expectAsLoop(
      step,
      model,
      rows.map((row) => (kept(row) ? [tokenLoss(model, row)] : [])),
    );
  });

  test('a maxLength that the model cannot take is refused', async () => {
    await expect(stepOf(encoder(), encoderData(ROWS), 8, { maxLength: 65 })).rejects.toThrow(
      /placeholder data \(int32\[1, 65\]/,
    );
  });
});

describe.each([
  ['in buckets', () => pooled((h, ids) => h.mul(ids.notEqual(0).toFloat().expandDims(2)).sum(1))],
  ['at exact lengths', () => pooled((h) => h.mean(1))],
])('%s', (_, build) => {
  const options = { maxLength: 20 };

  test('users', async () => {
    const model = build();
    const many = Array.from({ length: 40 }, (_, i) => sentence(2 + (i % 2), i));
    const users = [ROWS.slice(0, 3), [ROWS[3]], [[], ROWS[0], ROWS[6]], [[]], many];
    const rows = users.flat();
    const userIds = users.flatMap((own, user) => own.map(() => user));
    const step = await stepOf(model, { x: lists(rows), y: labels(rows), userIds }, 5, options);
    const losses = (own) => own.filter((row) => row.length).map((row) => tokenLoss(model, row));
    expectAsLoop(step, model, users.map(losses));
  });

  test('views, each of its own length', async () => {
    const model = build();
    const views = [...ROWS.slice(0, 4), ROWS[0], ROWS[6]];
    const y = Int32Array.of(2, 0, 1);
    const step = await stepOf(model, { x: lists(views), y }, 3, { ...options, views: 2 });
    const half = (row, view) => () => tokenLoss(model, views[2 * row + view], y[row])().div(2);
    expectAsLoop(
      step,
      model,
      [0, 1, 2].map((row) => [half(row, 0), half(row, 1)]),
    );
  });

  test('a source that reuses its buffer and returns tensors, in chunks, with no leak', async () => {
    const model = build();
    const buffer = new Int32Array(100);
    const asked = [];
    async function get(indices) {
      asked.push(indices.length);
      const rows = Array.from(indices, (i: number) => ROWS[i]);
      const { values, offsets } = lists(rows);
      buffer.set(values);
      return {
        x: { values: buffer, offsets: tf.tensor1d(offsets, 'int32') },
        y: tf.tensor1d(labels(rows), 'int32'),
      };
    }
    const before = tf.memory().numTensors;
    const step = await stepOf(model, { length: 8, get }, 8, { ...options, chunkSize: 3 });
    expect(tf.memory().numTensors).toBe(before);
    expect(asked).toEqual([1, 3, 3, 2]);
    expectAsLoop(
      step,
      model,
      ROWS.map((row) => [tokenLoss(model, row)]),
    );
  });

  test('validation', async () => {
    const model = build();
    const rows = [...ROWS, []];
    const validation = { x: lists(rows), y: labels(rows), public: true };
    const { run } = await stepOf(model, { x: lists(ROWS), y: labels(ROWS) }, 8, {
      ...options,
      validation,
    });
    const mean = (values) => values.reduce((a, b) => a + b) / values.length;
    const { losses } = loopOver(
      model,
      ROWS.map((row) => [tokenLoss(model, row)]),
    );
    const hits = ROWS.map((row) =>
      Number(model.apply(ints(row)).argMax(1).dataSync()[0] === labelOf(row)),
    );
    expectClose([run.validation[0].loss, run.validation[0].accuracy], [mean(losses), mean(hits)]);
  });

  // With every other record's loss NaN, the sum is the first record's contribution in that company.
  test.each(['examples', 'users'])('one of the %s keeps its bits in any company', async (unit) => {
    const inner = build();
    const model = {
      variables: inner.variables,
      apply: ([ids, poison]) => inner.apply(ids).add(poison),
    };
    const witness = unit === 'users' ? [sentence(11), sentence(2)] : [sentence(11)];
    async function among(lengths, place) {
      const others = lengths.map((length, seed) => [sentence(length, seed)]);
      const records = others.toSpliced(place % (others.length + 1), 0, witness);
      const rows = records.flat();
      const poison = Float32Array.from(rows, (row) => (witness.includes(row) ? 0 : NaN));
      const data = {
        x: [lists(rows), { values: poison, shape: [rows.length, 1] }],
        y: labels(rows),
        ...(unit === 'users' && { userIds: records.flatMap((own, user) => own.map(() => user)) }),
      };
      // Every record is sampled, and the divisor stays the same.
      const { sum } = await stepOf(model, data, 1, { ...options, datasetSize: 1 });
      return sum.map((value) => value + 0);
    }
    const alone = await among([], 0);
    expect(Math.hypot(...alone)).toBeGreaterThan(0.1);
    const company = fc.array(fc.constantFrom(0, 2, 9, 11, 11, 16, 17, 30), {
      minLength: 1,
      maxLength: 9,
    });
    await fc.assert(
      fc.asyncProperty(company, fc.nat(), async (lengths, place) => {
        const sum = await among(lengths, place);
        // TensorFlow's own kernels do not promise the bits.
        if (activeDeviceBackend()) expect(sum).toEqual(alone);
        else expectClose(sum, alone, 5);
      }),
      { seed: 4, numRuns: 3, endOnFailure: true },
    );
  });
});

test.each([4, 140])(
  'an earlier row of length %i does not decide which JavaScript value a later one gets',
  async (length) => {
    const [withIt, without] = [[], []];
    for (const [earlier, sums] of [
      [length, withIt],
      [2, without],
    ]) {
      let [scale, rows] = [1, [sentence(earlier)]];
      const model = pooled((h) => h.mean(1).mul(scale));
      const source = { length: 1, get: () => ({ x: lists(rows), y: Int32Array.of(1) }) };
      const onStep = () => void ([scale, rows] = [3, [sentence(length)]]);
      sums.push(...(await stepOf(model, source, 1, { maxLength: 150, steps: 2, onStep })).sum);
    }
    expect(withIt).toEqual(without);
    expect(withIt.some((value) => value !== 0)).toBe(true);
  },
);
