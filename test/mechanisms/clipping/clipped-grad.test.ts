import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import {
  addUp,
  expectMatchesLoop,
  flat,
  loopGradients,
  norm,
  onBackend,
  randint,
  randn,
  relativeError,
  shrink,
  variable,
} from './reference';

function mlp(widths) {
  const layers = widths
    .slice(1)
    .map((width, i) => [variable([widths[i], width]), variable([width])]);
  const apply = (x) =>
    layers.reduce((h, [w, b], i) => tf.add(tf.matMul(i ? tf.tanh(h) : h, w), b), x);
  return {
    variables: layers.flat(),
    apply,
    loss: (x, y) => tf.losses.meanSquaredError(y, apply(x)),
  };
}

describe.each(['native', 'cpu'])('on the %s backend', (backend) => {
  const on = (fn) => () => onBackend(backend, fn);

  test(
    '(3, 4) clipped to 1 is (0.6, 0.8), and a short gradient is left alone',
    on(() => {
      const w = variable([2]);
      const clip = clippedGrad((x) => tf.sum(tf.mul(x, w)), { variables: [w], clipNorm: 1 });
      expect(relativeError(flat(clip(tf.tensor([[3, 4]])).grads), [0.6, 0.8])).toBeLessThan(4e-5);
      expect(flat(clip(tf.tensor([[0.25, 0.5]])).grads)).toEqual([0.25, 0.5]);
    }),
  );

  test.each([
    'absoluteDifference',
    'hingeLoss',
    'huberLoss',
    'logLoss',
    'meanSquaredError',
    'sigmoidCrossEntropy',
    'softmaxCrossEntropy',
    'cosineDistance',
  ])('tf.losses.%s matches the loop', (name) =>
    on(() => {
      const { variables, apply } = mlp([5, 7, 3]);
      const loss = (x, y) => {
        const output = name === 'logLoss' ? tf.sigmoid(apply(x)) : apply(x);
        return name === 'cosineDistance'
          ? tf.losses[name](y, output, 1)
          : tf.losses[name](y, output);
      };
      expectMatchesLoop(loss, variables, [
        randn([7, 5]),
        tf.cast(tf.oneHot(randint([7], 3), 3), 'float32'),
      ]);
    })(),
  );

  test.each([8, 96])('a weight of width %i used twice keeps its cross terms', (width) =>
    on(() => {
      const w = variable([width, width], 0.1);
      expectMatchesLoop(
        (x) => tf.sum(tf.square(tf.matMul(tf.tanh(tf.matMul(x, w)), w))),
        [w],
        [randn([5, width])],
      );
      // Twice the same gradient has twice the norm, not 1.41 times.
      expectMatchesLoop(
        (x) => tf.sum(tf.add(tf.matMul(x, w), tf.matMul(x, w))),
        [w],
        [randn([5, width])],
      );
    })(),
  );

  test(
    'an embedding tied to the output layer',
    on(() => {
      const table = variable([12, 4]);
      const loss = (tokens) =>
        tf.sum(
          tf.logSumExp(
            tf.matMul(tf.gather(table, tf.reshape(tokens, [-1])), table, false, true),
            1,
          ),
        );
      expectMatchesLoop(loss, [table], [randint([5, 6], 12)]);
    }),
  );

  test(
    'one table looked up twice, with repeated tokens',
    on(() => {
      const table = variable([300, 4]);
      const loss = (a, b) =>
        tf.sum(tf.mul(tf.sum(tf.gather(table, a), 1), tf.sum(tf.gather(table, b), 1)));
      expectMatchesLoop(loss, [table], [randint([6, 5], 4), randint([6, 3], 4)]);
    }),
  );

  test(
    'a regulariser, a weight on the left, a captured tensor and an unused variable',
    on(() => {
      const [w, unused, mixing] = [variable([3, 5]), variable([2]), randn([3, 1])];
      const loss = (x) =>
        tf.add(tf.sum(tf.mul(tf.tanh(tf.matMul(w, x, false, true)), mixing)), tf.sum(tf.square(w)));
      expectMatchesLoop(loss, [w, unused], [randn([5, 5])]);
    }),
  );

  test.each([NaN, Infinity, 1e20])('an example holding %p contributes zero', (bad) =>
    on(() => {
      const { variables, loss } = mlp([3, 40, 2]);
      const [x, y] = [randn([4, 3]), randn([4, 2])];
      const clip = clippedGrad(loss, { variables, clipNorm: 1 });
      const spoilt = clip(
        tf.concat([
          tf.tensor([
            [1, bad, 1],
            [1, 1, 1],
          ]),
          x,
        ]),
        tf.concat([
          tf.tensor([
            [0, 0],
            [bad, 0],
          ]),
          y,
        ]),
      );
      expect(relativeError(flat(spoilt.grads), flat(clip(x, y).grads))).toBeLessThan(1e-6);
    })(),
  );

  test(
    'a token out of range contributes zero instead of throwing',
    on(() => {
      const table = variable([50, 3]);
      const clip = clippedGrad((tokens) => tf.sum(tf.square(tf.gather(table, tokens))), {
        variables: [table],
        clipNorm: 1,
      });
      const tokens = (rows) => tf.tensor(rows, undefined, 'int32');
      expect(
        flat(
          clip(
            tokens([
              [1, 50],
              [2, 3],
              [-1, 4],
            ]),
          ).grads,
        ),
      ).toEqual(flat(clip(tokens([[2, 3]])).grads));
    }),
  );

  test(
    'an empty batch gives zeros and the usual bound',
    on(() => {
      const { variables, loss } = mlp([3, 2]);
      const { grads, sensitivity } = clippedGrad(loss, { variables, clipNorm: 2, normalizeBy: 64 })(
        tf.zeros([0, 3]),
        tf.zeros([0, 2]),
      );
      expect(Object.keys(grads)).toEqual(variables.map(({ name }) => name));
      expect(flat(grads)).toEqual(new Array(8).fill(0));
      expect(sensitivity).toBe(2 / 64);
    }),
  );

  test(
    'padding adds nothing, whatever the chunk size',
    on(() => {
      const { variables, loss } = mlp([4, 6, 2]);
      const batch = [randn([71, 4]), randn([71, 2])];
      for (const chunkSize of [1, 7, 64, 1000])
        expectMatchesLoop(loss, variables, batch, { chunkSize });
    }),
  );

  test(
    'a kernel with no rule runs example by example, with one warning',
    on(() => {
      const warn = jest
        .spyOn(process, 'emitWarning')
        .mockClear()
        .mockImplementation(() => {});
      const w = variable([4, 4]);
      const [kernel, op] =
        backend === 'native'
          ? ['SearchSorted', (x) => tf.searchSorted([[0]], x)]
          : ['TopK', (x) => tf.topk(x, 1, false).values];
      const loss = (x) => tf.sum(tf.square(tf.matMul(tf.add(x, op(x)), w)));
      expectMatchesLoop(loss, [w], [randn([5, 4])]);
      expect(warn.mock.calls.map(([message]) => message)).toEqual([
        expect.stringContaining(kernel),
      ]);
    }),
  );

  test(
    'an example on which such a kernel throws contributes zero',
    on(() => {
      jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
      const [w, lookup] = [variable([2]), randn([3, 2])];
      const clip = clippedGrad((at) => tf.sum(tf.mul(tf.gatherND(lookup, at), w)), {
        variables: [w],
        clipNorm: 100,
      });
      expect(flat(clip(tf.tensor([[1], [9]], undefined, 'int32')).grads)).toEqual(
        lookup.arraySync()[1],
      );
    }),
  );
});

describe('what TensorFlow.js alone cannot differentiate', () => {
  const sumOf = (loss, variables, x) =>
    flat(clippedGrad(loss, { variables, clipNorm: 0.5 })(x).grads);

  test('a matrix broadcast over positions', () => {
    const [w, x] = [variable([4, 3]), randn([5, 2, 6, 4])];
    const expected = sumOf((rows) => tf.sum(tf.tanh(tf.matMul(rows.reshape([12, 4]), w))), [w], x);
    expect(
      relativeError(
        sumOf((rows) => tf.sum(tf.tanh(tf.matMul(rows, w))), [w], x),
        expected,
      ),
    ).toBeLessThan(1e-5);
  });

  test('a lookup at an index that depends on the variables', () => {
    const [codes, x] = [variable([6, 4]), randn([5, 4])];
    const nearest = (row) => tf.argMax(tf.matMul(row, codes, false, true), 1);
    const error = (row, at) => tf.sum(tf.squaredDifference(tf.gather(codes, at), row));
    const expected = addUp(
      loopGradients(error, [codes], [x, nearest(x)]).map((g) => shrink(g, 0.5)),
    );
    expect(
      relativeError(
        sumOf((row) => error(row, nearest(row)), [codes], x),
        expected,
      ),
    ).toBeLessThan(1e-4);
  });
});

test('a constant that the loss caches at its first call is accepted', () => {
  const w = variable([3]);
  let cached;
  const clip = clippedGrad(
    (x) => tf.sum(tf.mul(tf.add(x, (cached ??= tf.keep(tf.range(0, 3)))), w)),
    { variables: [w], clipNorm: 10 },
  );
  expect(flat(clip(tf.ones([1, 3])).grads)).toEqual([1, 2, 3]);
});

test('random networks match the loop', () => {
  fc.assert(
    fc.property(
      fc.array(fc.integer({ min: 1, max: 70 }), { minLength: 2, maxLength: 4 }),
      fc.integer({ min: 1, max: 20 }),
      (widths, count) => {
        const { variables, loss } = mlp(widths);
        expectMatchesLoop(loss, variables, [
          randn([count, widths[0]]),
          randn([count, widths.at(-1)]),
        ]);
      },
    ),
    { seed: 2, numRuns: 20 },
  );
});

test('it reads the variables as they are now, and gives the statistics only when asked', () => {
  const { variables, loss } = mlp([3, 2]);
  const batch = [randn([4, 3]), randn([4, 2])];
  const clip = clippedGrad(loss, { variables, clipNorm: 0.5, unsafeStatistics: true });
  clip(...batch);
  for (const v of variables) v.assign(randn(v.shape));
  const gradients = loopGradients(loss, variables, batch);
  const { grads, unsafeStatistics } = clip(...batch);
  expect(relativeError(flat(grads), addUp(gradients.map((g) => shrink(g, 0.5))))).toBeLessThan(
    1e-4,
  );
  expect(relativeError([...unsafeStatistics.norms], gradients.map(norm))).toBeLessThan(1e-5);
  expect(unsafeStatistics.losses[2]).toBeCloseTo(
    loss(...batch.map((x) => x.slice(2, 1))).arraySync(),
    5,
  );
  expect(Object.keys(clippedGrad(loss, { variables, clipNorm: 1 })(...batch)).sort()).toEqual([
    'adaptive',
    'grads',
    'groups',
    'sensitivity',
  ]);
});

test('it leaves no tensors behind, after a refusal either', () => {
  const { variables, loss } = mlp([3, 4, 2]);
  const [x, y, scale] = [randn([4, 3]), randn([4, 2]), tf.scalar(2)];
  const before = tf.memory().numTensors;
  const clip = clippedGrad((a, b) => tf.mul(loss(a, b), scale), { variables, clipNorm: 1 });
  tf.dispose([clip(x, y).grads, clip.byUser([1, 3], x, y).grads]);
  clip.dispose();
  expect(() =>
    clippedGrad((a, b) => tf.stack([loss(a, b), loss(a, b)]), { variables, clipNorm: 1 })(x, y),
  ).toThrow(/one float32 number/);
  expect(tf.memory().numTensors).toBe(before);
});
