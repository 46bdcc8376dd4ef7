import * as tf from '@tensorflow/tfjs';
import { dpsgd } from '../../../lib/accounting';
import {
  adaptiveClippedGrad,
  autoClippedGrad,
  clippedGrad,
} from '../../../lib/mechanisms/clipping';
import { FormatError } from '../../../lib/base/errors';
import { fillGaussian, indexKey, key, purposeKey } from '../../../lib/base/random';
import {
  addUp,
  flat,
  loopGradients,
  norm,
  onBackend,
  randint,
  randn,
  relativeError,
  shrink,
} from './reference';

// One variable of each kind: table rows, a product over positions, a single product, and a plain one.
const variables = [[200, 4], [4, 50], [50, 60], [60]].map((shape) =>
  tf.variable(randn(shape, 0.3)),
);
function loss(tokens, target) {
  const [table, inner, outer, bias] = variables;
  const hidden = tf.mean(
    tf.tanh(tf.matMul(tf.gather(table, tf.reshape(tokens, [-1])), inner)),
    0,
    true,
  );
  return tf.mean(tf.square(tf.sub(tf.add(tf.matMul(hidden, outer), bias), target)));
}
const rows = (count) => [randint([count, 3], 5), randn([count, 60])];
const closeTo = (grads, expected) =>
  expect(relativeError(flat(grads), expected)).toBeLessThan(1e-4);
const scaled = (vector, by) => vector.map((value) => value * by);

describe.each(['native', 'cpu'])('on the %s backend', (backend) => {
  const run = (options, fn) =>
    onBackend(backend, () => fn(clippedGrad(loss, { variables, clipNorm: 0.4, ...options })));

  test('each group is clipped on its own, and the bounds add in squares', () => {
    const batch = rows(6);
    const clipNorm = [
      { variables: variables.slice(1), clipNorm: 0.3 },
      { variables: [variables[0]], clipNorm: 0.04 },
    ];
    const { grads, groups, sensitivity } = run({ clipNorm, normalizeBy: 2 }, (clip) =>
      clip(...batch),
    );
    const each = loopGradients(loss, variables, batch).map((g) => [
      ...shrink(g.slice(0, 800), 0.04),
      ...shrink(g.slice(800), 0.3),
    ]);
    closeTo(grads, scaled(addUp(each), 1 / 2));
    expect(groups).toEqual(
      clipNorm.map((group) => ({
        names: group.variables.map(({ name }) => name),
        sensitivity: group.clipNorm / 2,
      })),
    );
    expect(sensitivity).toBeCloseTo(Math.hypot(0.3, 0.04) / 2, 12);
  });

  test('second moments square each clipped gradient before the sum', () => {
    const batch = rows(6);
    const { grads, secondMoments } = run({ secondMoments: true, normalizeBy: 4 }, (clip) =>
      clip(...batch),
    );
    const each = loopGradients(loss, variables, batch).map((g) => shrink(g, 0.4));
    closeTo(grads, scaled(addUp(each), 1 / 4));
    closeTo(secondMoments.grads, addUp(each.map((g) => g.map((value) => value ** 2 / 4))));
    expect(secondMoments.sensitivity).toBeCloseTo(0.4 ** 2 / 4, 12);
  });

  test('views are averaged before clipping', () => {
    const batch = rows(12);
    const gradients = loopGradients(loss, variables, batch);
    const means = [0, 3, 6, 9].map((start) =>
      scaled(addUp(gradients.slice(start, start + 3)), 1 / 3),
    );
    const clipNorm = norm(means[0]);
    const { grads } = run({ views: true, clipNorm }, (clip) =>
      clip(...batch.map((x) => tf.reshape(x, [4, 3, -1]))),
    );
    closeTo(grads, addUp(means.map((g) => shrink(g, clipNorm))));
  });

  test.each([1, 2])(
    "a user's total is clipped, whatever their number of rows, with %i views",
    (views) => {
      const counts = [3, 1, 40, 2, 4, 1, 7];
      const batch = rows(58 * views);
      const gradients = loopGradients(loss, variables, batch);
      const totals = counts.map((count) =>
        scaled(addUp(gradients.splice(0, count * views)), 1 / views),
      );
      const clipNorm = norm(totals[3]);
      const { grads, secondMoments, unsafeStatistics } = run(
        { clipNorm, views: true, secondMoments: views === 2, unsafeStatistics: true },
        (clip) =>
          clip.byUser(new Int32Array(counts), ...batch.map((x) => tf.reshape(x, [58, views, -1]))),
      );
      const clipped = totals.map((g) => shrink(g, clipNorm));
      closeTo(grads, addUp(clipped));
      if (views === 2)
        closeTo(secondMoments.grads, addUp(clipped.map((g) => g.map((value) => value ** 2))));
      expect(relativeError([...unsafeStatistics.norms], totals.map(norm))).toBeLessThan(1e-4);
    },
  );

  test.each([3, 40])('one NaN among %i rows leaves only that row out', (count) => {
    const [tokens, targets] = rows(count + 2);
    const spoilt = tf.concat([tf.fill([1, 60], NaN), targets.slice(1)]);
    run({}, (clip) =>
      closeTo(
        clip.byUser([count, 2], tokens, spoilt).grads,
        flat(clip.byUser([count - 1, 2], tokens.slice(1), targets.slice(1)).grads),
      ),
    );
  });
});

test('row counts must add up', () => {
  const clip = clippedGrad(loss, { variables, clipNorm: 1 });
  for (const counts of [[1, 1], [3, 0], [1.5, 1.5], 3])
    expect(() => clip.byUser(counts, ...rows(3))).toThrow(/rowCounts/);
});

describe('with a gradient that is the example itself', () => {
  const w = tf.variable(tf.zeros([2]));
  const linear = (x) => tf.sum(tf.mul(x, w));
  const ofNorms = (norms) =>
    tf.tensor(
      norms.map((size) => [size, 0]),
      [norms.length, 2],
    );

  test('AUTO-S takes (3, 4) to (0.598802, 0.798403), and scales a short gradient up', () => {
    const clip = autoClippedGrad(linear, { variables: [w], clipNorm: 1 });
    closeTo(clip(tf.tensor([[3, 4]])).grads, [0.598802, 0.798403]);
    closeTo(clip(ofNorms([0.01, 0])).grads, [0.5, 0]);
    expect(clip(ofNorms([1])).adaptive).toBe(false);
  });

  const adaptive = (options) =>
    adaptiveClippedGrad(linear, {
      variables: [w],
      clipNorm: 1,
      expectedBatchSize: 64,
      key: key(1),
      ...options,
    });

  test('40 of 60 clipped multiplies the bound by 1.031743, from the next step on', () => {
    const clip = adaptive({ fractionNoiseStd: 1e-12 });
    const clipped = clip(ofNorms([...Array(40).fill(2), ...Array(20).fill(0.5), NaN]));
    expect(clipped).toMatchObject({ sensitivity: 1 / 64, adaptive: true });
    expect(clip(ofNorms([])).sensitivity * 64).toBeCloseTo(1.031743, 6);
  });

  test('the count gets the stated noise, on empty batches too', () => {
    const clip = adaptive({ learningRate: 1, minClipNorm: 1e-9, maxClipNorm: 1e9 });
    const stream = purposeKey(key(1), 'clipped fraction');
    for (let step = 0; step < 20; step++) {
      const [before] = clip.state().bounds;
      tf.tidy(() => void clip(ofNorms([])));
      const [z] = fillGaussian(indexKey(stream, step), new Float32Array(1));
      expect(Math.log(clip.state().bounds[0] / before)).toBeCloseTo(0.05 * z, 12);
    }
  });

  test('the bound finds the median, and a restored clipper goes on identically', () => {
    const [clip, resumed] = [adaptive({ clipNorm: undefined }), adaptive()];
    const batch = ofNorms(Array.from({ length: 64 }, (_, i) => 1 + i / 8));
    for (let step = 0; step < 200; step++) tf.tidy(() => void clip(batch));
    expect(Math.abs(clip.state().bounds[0] - 5)).toBeLessThan(0.5);
    resumed.restore(JSON.parse(JSON.stringify(clip.state())));
    for (const each of [clip, resumed]) each(batch);
    expect(resumed.state()).toEqual(clip.state());
    expect(() => resumed.restore({ step: 1, bounds: [NaN] })).toThrow(FormatError);
    expect(() =>
      clippedGrad(linear, { variables: [w], clipNorm: 1 }).restore(clip.state()),
    ).toThrow(FormatError);
  });

  test('its process charges for the count', () => {
    const process = adaptive({ expectedBatchSize: 256 }).process(1.1);
    expect(process.epsilonAt(1e-5)).toBeCloseTo(dpsgd.gaussian(1.0989859).epsilonAt(1e-5), 5);
  });
});
