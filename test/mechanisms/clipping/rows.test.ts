import * as tf from '@tensorflow/tfjs';
import { key } from '../../../lib/base/random';
import {
  adaptiveClippedGrad,
  autoClippedGrad,
  clippedGrad,
} from '../../../lib/mechanisms/clipping';
import {
  addUp,
  flat,
  loopGradients,
  norm,
  randint,
  randn,
  relativeError,
  shrink,
  variable,
} from './reference';

// One variable for each kind of piece: a tied table, a product, rows of a table, and a whole.
const [tied, dense, table, bias] = [[40, 4], [4, 4], [30, 4], [4]].map((shape) => variable(shape));
const variables = [tied, dense, table, bias];
function loss(ids, x) {
  const own = ids.reshape([-1]);
  const hidden = tf.gather(tied, own).add(tf.gather(table, own)).add(x.matMul(dense).tanh());
  // Where x starts with 0 the loss is finite, and its gradient is not.
  const kink = x.slice([0, 0], [1, 1]).mul(bias).abs().sqrt().sum();
  return tf.matMul(hidden, tied, false, true).square().mean().add(kink);
}
const weighted = (ids, x, weight) => ({ loss: loss(ids, x), weight });

const times = (vector, factor) => vector.map((value) => value * factor);
const DISTINCT = 7;
const distinct = [randint([DISTINCT, 2], 30), randn([DISTINCT, 4])];
const gradients = loopGradients(loss, variables, distinct);
const clipNorm = gradients.map(norm).sort((a, b) => a - b)[3];
const rowsOf = (count) =>
  distinct.map((column) =>
    tf.gather(
      column,
      Array.from({ length: count }, (_, i) => i % DISTINCT),
    ),
  );

describe('a weight beside the loss', () => {
  const given = [0.5, 1, 0, 7, -1, NaN, 0.01];
  const held = [0.5, 1, 0, 1, 0, 0, 0.01];
  const batch = [...distinct, tf.tensor1d(given)];

  test('multiplies the clipped gradient, and its square, and is held within [0, 1]', () => {
    const each = gradients.map((gradient, i) => times(shrink(gradient, clipNorm), held[i]));
    const clipped = clippedGrad(weighted, { variables, clipNorm, secondMoments: true })(...batch);
    expect(relativeError(flat(clipped.grads), addUp(each))).toBeLessThan(1e-4);
    const squares = addUp(each.map((gradient) => gradient.map((value) => value ** 2)));
    expect(relativeError(flat(clipped.secondMoments.grads), squares)).toBeLessThan(2e-4);
    expect(clipped.groups[0].sensitivity).toBe(clipNorm);
  });

  test('outlasts AUTO-S, which gives every gradient one length', () => {
    const each = gradients.map((gradient, i) => times(gradient, held[i] / (norm(gradient) + 0.01)));
    const { grads } = autoClippedGrad(weighted, { variables, clipNorm: 1 })(...batch);
    expect(relativeError(flat(grads), addUp(each))).toBeLessThan(1e-4);
  });

  test("leaves adaptive clipping's count alone", () => {
    const [withWeights, without] = [weighted, loss].map((own) => {
      const clip = adaptiveClippedGrad(own, {
        variables,
        clipNorm,
        expectedBatchSize: 7,
        key: key(1),
      });
      clip(...batch);
      return clip.state().bounds;
    });
    expect(withWeights).toEqual(without);
    expect(without).not.toEqual([clipNorm]);
  });

  test.each([
    [{ loss: 1, weight: 1 }, /The loss must return one float32/],
    [() => ({ loss: bias.sum(), weight: bias }), /As its weight.*float32\[4\]/],
    [() => ({ loss: bias.sum(), weight: tf.scalar(1), wieght: 1 }), /wieght/],
  ])('is refused in another form', (result, message) => {
    const clip = clippedGrad(typeof result === 'function' ? result : () => result, {
      variables,
      clipNorm,
    });
    expect(() => clip(distinct[1])).toThrow(message);
  });
});

describe('a user', () => {
  // One row, a few, and more than a chunk takes.
  const counts = [1, 4, 3, 300];
  const rows = counts.reduce((a, b) => a + b);

  /** Rows are weighted relative to the user's heaviest, and that weight comes after the clip. */
  function expected(weights, bound) {
    let end = 0;
    return addUp(
      counts.map((count) => {
        const own = Array.from({ length: count }, () => end++);
        const most = Math.max(...own.map((row) => weights[row])) || 1;
        const total = addUp(
          own.map((row) => times(gradients[row % DISTINCT], weights[row] / most)),
        );
        return times(shrink(total, bound), most);
      }),
    );
  }

  test.each([clipNorm, 1e6])('has weighted rows under one clip at %d', (bound) => {
    const weights = Array.from({ length: rows }, (_, row) => [0.5, 0, 0.1, 0.25][row % 4]);
    const clip = clippedGrad(weighted, { variables, clipNorm: bound });
    const { grads } = clip.byUser(counts, ...rowsOf(rows), tf.tensor1d(weights));
    expect(relativeError(flat(grads), expected(weights, bound))).toBeLessThan(1e-4);
  });

  const clip = clippedGrad(loss, { variables, clipNorm, unsafeStatistics: true });
  test.each([
    ['an id outside the table', 0, 35],
    ['a negative id', 0, -1],
    ['NaN', 1, NaN],
    ['an infinity that tanh hides', 1, Infinity],
    ['a value whose square overflows', 1, 1e38],
    ['a finite loss with no gradient', 1, 0],
  ])('loses only the row that has %s', (_, column, value) => {
    const bad = [0, 2, 5, 6, 7, 100];
    const columns = rowsOf(rows).map((own) => own.bufferSync());
    for (const row of bad) columns[column].set(value, row, 0);
    const clipped = clip.byUser(
      counts,
      ...columns.map((own) => tf.tensor(own.values.slice(), own.shape)),
    );
    const kept = Array.from({ length: rows }, (_, row) => Number(!bad.includes(row)));
    expect(relativeError(flat(clipped.grads), expected(kept, clipNorm))).toBeLessThan(1e-4);
    expect([...clipped.unsafeStatistics.losses].map(Number.isNaN)).toEqual([
      true,
      false,
      true,
      false,
    ]);
  });
});

test.each([
  [[{ dtype: 'float32' }], /shape in argument 0 of prepare.*got undefined/],
  [[{ shape: [null, 4], dtype: 'float32' }], /without the batch axis, got \[ null, 4 \]/],
  [[{ shape: [0], dtype: 'float32' }], /at least 1/],
  [[{ shape: [2], dtype: 'int32' }, { shape: [4] }], /dtype in argument 1 of prepare/],
  [[[{ shape: [4], dtype: 'float32' }]], /Argument 0 of prepare must be \{ shape, dtype \}/],
  [[null], /Argument 0 of prepare/],
  [[], /for each argument of the loss/],
])('prepare names what is wrong with %j', (example, message) => {
  expect(() => clippedGrad(loss, { variables, clipNorm }).prepare(...example)).toThrow(message);
});
